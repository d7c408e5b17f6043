"""A published forecast with all that stands behind it. Each part is loaded only once it is needed."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pipelines.estimates.file import ForecastFile, open_forecast
from pipelines.estimates.members import Members, drawn
from pipelines.project_file import check_format
from pipelines.store.forecasts import ForecastStore

if TYPE_CHECKING:
    import xarray as xr

    from forecasting.predictive import Predictive
    from pipelines.project import Project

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
    # The latest is behind a link. Opening the project as well would treble the time that a query takes.
    if origin or not (path := ForecastStore(directory / "store" / "forecasts").latest()):
        from pipelines.on_demand import published_forecast
        from pipelines.project import Project

        path = published_forecast(Project.open(directory), origin)
    return Published(directory, open_forecast(path))
