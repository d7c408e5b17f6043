"""A published forecast with all that stands behind it. Each part is loaded only once it is needed."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from data_schemas.errors import InputError
from pipelines.estimates.file import ForecastFile, open_forecast
from pipelines.estimates.members import Members, drawn
from pipelines.project_file import check_format
from pipelines.store.forecasts import ForecastStore

if TYPE_CHECKING:
    import xarray as xr

    from forecasting.predictive import Predictive
    from pipelines.project import Project

_ORIGIN = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d)?)?", re.ASCII)
_QUICK_SITES = 2**18  # up to which the whole field is forecast, and kept for the next question


@dataclass(frozen=True)
class Published:
    directory: Path  # of the project
    file: ForecastFile

    @cached_property
    def project(self) -> "Project":
        from pipelines.project import Project

        return Project.open(self.directory)

    @cached_property
    def observations(self) -> "xr.Dataset":
        """Those that it saw, lazily."""
        from pipelines.history import History

        return History.open(self.project, self.file.provenance.snapshot, self.file.provenance.origin).observations

    @cached_property
    def predictive(self) -> "Predictive":
        """Its distribution at all the sites, from running the model again."""
        from pipelines.issuing import predictive_of

        return predictive_of(self.project, self.file.path)[1]

    def predictive_at(self, sites: np.ndarray) -> "Predictive":
        import torch

        from pipelines.issuing import predictive_of

        if self.file.site_count > max(_QUICK_SITES, len(sites)) and "predictive" not in vars(self):
            return predictive_of(self.project, self.file.path, sites)[1]
        return self.predictive.select(torch.tensor(sites))

    def members(self, sites: np.ndarray, count: int | None, seed: int | None) -> Members:
        """The first `count` of a seed, for any of these ascending sites: from the file, if it holds them."""
        if self.file.holds(count, seed):
            return Members.stored(self.file, count)
        predictive, numbers = cache(lambda: self.predictive_at(sites)), range(count or self.file.members)
        return Members(
            len(numbers), lambda some: drawn(predictive(), np.searchsorted(sites, some), numbers, self.file.seed(seed))
        )


def find_published(directory: Path, origin: str | None) -> Published:
    """The forecast last published, or that for `origin`. One is issued only if there is none."""
    check_format(directory)
    if not (path := published_path(directory, origin)):
        from pipelines.on_demand import current_forecast
        from pipelines.project import Project

        path = current_forecast(Project.open(directory), origin)
    return Published(directory, open_forecast(path))


def published_path(directory: Path, origin: str | None) -> Path | None:
    """The latest, and an origin spelt as forecasts spell it, are behind links. Opening the project takes far longer."""
    store = ForecastStore(directory / "store" / "forecasts")
    if not origin:
        return store.latest()
    if _ORIGIN.fullmatch(origin) and (path := store.issued_at(origin)):
        return path
    from pipelines.history import History
    from pipelines.project import Project

    project = Project.open(directory)
    if snapshot := project.observations.latest():
        with suppress(InputError):  # The origin may lie in input that has not been read yet.
            return store.issued_at(History.open(project, snapshot, origin).origin)
    return None
