"""The description of one snapshot of the observations."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from data_schemas.timeline import Timeline
from pipelines.store.files import fingerprint, write_json
from pipelines.store.segments import Block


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

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "timeline": self.timeline.to_json()}


@dataclass(frozen=True)
class Manifest:
    """Block n holds the slots from n × block_length. The snapshot shows those from `first` to `last`."""

    form: Form
    blocks: dict[int, Block]
    first: int
    last: int
    covariates: list[str] = field(default_factory=list)
    """Snapshots of the covariates that have files of their own, on the same sites and slots."""

    @property
    def snapshot(self) -> str:
        """A name that follows from the content alone, however that came to be cut into segments."""
        digests = [self.blocks[number].digest for number in sorted(self.blocks)]
        return fingerprint([self.form.to_json(), self.first, self.last, digests, *self.covariates])

    def write(self, path: Path) -> None:
        blocks = {number: vars(block) for number, block in self.blocks.items()}
        write_json(path, {**vars(self), "form": self.form.to_json(), "blocks": blocks})

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        content = json.loads(path.read_text(encoding="utf-8"))
        form = Form(**{**content["form"], "timeline": Timeline.from_json(content["form"]["timeline"])})
        blocks = {int(number): Block(**block) for number, block in content["blocks"].items()}
        return cls(form, blocks, content["first"], content["last"], content.get("covariates", []))
