"""What the first reading of a set of grid files settles, and each later one brings up to date."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from data_schemas.input_settings import DataSettings
from data_schemas.timeline import Timeline
from pipelines.readers.accumulation import Accumulation
from pipelines.readers.grids.files import NAMELESS
from pipelines.readers.grids.grid_file import GridFile
from pipelines.readers.grids.inventory import Inventory
from pipelines.readers.grids.meaning import attributes_of, kind_of, stated_units
from pipelines.readers.grids.time_axis import timeline_of
from pipelines.readers.reading import Findings, described


@dataclass(frozen=True)
class Memo:
    inventory: Inventory
    timeline: Timeline
    sure_of_step: bool
    first: int | None
    space: list[str]
    rain: bool
    units: str | None
    names: list[str]
    """The variable and the covariates as the files name them, in the order of `attributes`."""
    attributes: dict[str, dict[str, str]]
    accumulation: Accumulation | None

    @classmethod
    def of(cls, sample: GridFile, labels: np.ndarray, where: str, data: DataSettings, findings: Findings) -> Self:
        """`sample` is the file with the first of the `labels`."""
        kind = kind_of(sample, data)
        name = data.variable if data.variable and sample.name in NAMELESS else sample.name
        findings.settled.update({"data.variable": name, "data.kind": kind})
        others = [described("other", other, sample.dataset[other].attrs) for other in sample.varying[1:]]
        return cls(
            inventory=Inventory(),
            timeline=timeline_of(labels, sample, where, data, findings),
            sure_of_step=len(labels) > 2 or data.step is not None,
            first=None,
            space=list(sample.space),
            rain=kind == "precipitation",
            units=stated_units(sample),
            names=sample.varying,
            attributes=dict([described(kind, name, attributes_of(sample, data)), *others]),
            accumulation=data.accumulation if kind == "precipitation" else None,
        )

    def to_json(self) -> dict[str, Any]:
        content = {**vars(self), **vars(self.inventory), "timeline": self.timeline.to_json()}
        del content["inventory"]
        return content

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        rest = {**content, "timeline": Timeline.from_json(content["timeline"])}
        return cls(Inventory(rest.pop("files"), rest.pop("slices"), rest.pop("checksum")), **rest)
