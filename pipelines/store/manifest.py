"""The description of one snapshot of the observations."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from data_schemas.timeline import Timeline
from pipelines.store.blocks import Blocks, Page
from pipelines.store.files import fingerprint, write_json


def block_length(shape: tuple[int, ...]) -> int:
    """Slices in a block: about four million values, which bounds the memory that reading and writing take."""
    return max(1, min(512, 2**22 // math.prod(shape)))


@dataclass(frozen=True)
class Form:
    """All that slices must have in common to belong to one dataset."""

    variable: str
    attributes: dict[str, dict[str, Any]]
    dtypes: dict[str, str]
    space: list[str]
    shape: list[int]
    layout: str
    timeline: Timeline
    block_length: int

    def by_block(self, slots: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """Ascending slots, dealt out to the numbers of their blocks."""
        numbers, starts = np.unique(slots // self.block_length, return_index=True)
        return list(zip(numbers.tolist(), np.split(slots, starts)[1:], strict=True))

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "timeline": self.timeline.to_json()}


@dataclass(frozen=True)
class Manifest:
    """Block n holds the slots from n × block_length. The snapshot shows those from `first` to `last`."""

    form: Form
    blocks: Blocks
    first: int
    last: int
    covariates: list[str] = field(default_factory=list)
    """Snapshots of the covariates that have files of their own, on the same sites and slots."""

    @property
    def snapshot(self) -> str:
        """A name that follows from the content alone, however that came to be cut into segments."""
        return fingerprint([self.form.to_json(), self.first, self.last, self.blocks.digest, *self.covariates])

    def write(self, path: Path) -> None:
        pages = {number: vars(page) for number, page in self.blocks.pages.items()}
        write_json(path, {**vars(self), "form": self.form.to_json(), "blocks": pages})

    @classmethod
    def read(cls, path: Path, pages: Path) -> "Manifest":
        content = json.loads(path.read_text(encoding="utf-8"))
        form = Form(**{**content["form"], "timeline": Timeline.from_json(content["form"]["timeline"])})
        blocks = Blocks(pages, {int(number): Page(**page) for number, page in content["blocks"].items()})
        return cls(form, blocks, content["first"], content["last"], content["covariates"])
