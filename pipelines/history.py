"""A project's observations as they stood at an origin."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import xarray as xr

from data_schemas.calendars import calendar_of, spell, to_seconds
from data_schemas.named_times import locate
from data_schemas.observations import variable_of
from pipelines.project import Project
from pipelines.store.windows import first_slices


@dataclass(frozen=True)
class History:
    """The slices of one snapshot up to and including the origin. A stage that holds this cannot see later ones."""

    project: Project
    snapshot: str
    observations: xr.Dataset

    @classmethod
    def open(cls, project: Project, snapshot: str, origin: str | None = None) -> Self:
        whole = cls(project, snapshot, project.observations.open(snapshot))
        return whole if origin is None else whole.until(whole.index_of(origin))

    def __len__(self) -> int:
        return self.observations.sizes["time"]

    def until(self, index: int) -> Self:
        return replace(self, observations=first_slices(self.observations, index + 1))

    def index_of(self, time: str) -> int:
        return locate(self.observations["time"].values, time)

    @property
    def values(self) -> xr.DataArray:
        return self.observations[variable_of(self.observations)]

    @property
    def labels(self) -> np.ndarray:
        """Each slice's label in seconds since 1970."""
        return to_seconds(self.observations["time"].values)

    @property
    def origin(self) -> str:
        return spell(int(self.labels[-1]), calendar_of(self.observations["time"].values))

    def digest(self) -> str:
        return self.project.observations.digest(self.snapshot, self.observations["time"].values[-1])
