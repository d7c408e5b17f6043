"""One forecast, from Python."""

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from data_schemas import forecasts
from data_schemas.errors import InputError
from data_schemas.forecasts import Product
from fieldcast.api.arguments import Ids, Shapes, checked_members, listed, places_from
from fieldcast.api.labels import Labels
from fieldcast.api.samples import lazy_members
from fieldcast.api.selection import Selection
from fieldcast.api.wording import in_python_terms
from pipelines.alerts.outlook import Outlook
from pipelines.alerts.table import alert_table, period_table
from pipelines.destinations import open_project
from pipelines.estimates.places import chosen, each_of
from pipelines.estimates.published import Published
from pipelines.estimates.question import check_figures
from pipelines.store.files import NETCDF_LOCK, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from forecasting.predictive import Predictive
    from pipelines.estimates.scenarios import Change


class Forecast:
    """A distribution of the whole field over the leads. Its maps and its members describe the same one.

    Results are in the file's dimensions and unit. Of a forecast at stations, `grid=True` gives their map instead.
    """

    def __init__(self, published: Published) -> None:
        file = published.file
        self._published, self._file, self._labels = published, file, Labels(file)
        self.path: Path = file.path
        self.variable: str = file.variable
        self.origin: str = file.provenance.origin
        self.leads: tuple[int, ...] = file.leads

    def __repr__(self) -> str:
        space = ", ".join(f"{dim}: {size}" for dim, size in self._file.outlets[self.variable].items())
        start, end = self._file.interval(self.leads[0], self.leads[-1])
        return (
            f"<fieldcast.Forecast of {self.variable} ({space}) by {self._file.provenance.model_name}, "
            f"from origin {self.origin}: leads {self.leads[0]}..{self.leads[-1]}, {start} to {end}>"
        )

    @property
    def observations(self) -> xr.Dataset:
        """All that it saw, lazily: the variable and its covariates up to the origin."""
        return self._published.observations.copy(deep=True)

    def mean(self, *, grid: bool = False) -> xr.DataArray:
        """(time, *space)"""
        return self._labels.field(
            forecasts.MEAN, self._file.read(forecasts.MEAN, self._sites(grid)), self._outlet(grid)
        )

    def quantile(self, q: float | Sequence[float], *, grid: bool = False) -> xr.DataArray:
        """(time, quantile, *space): the values that the outcome stays at or below with these chances."""
        levels = listed(q, "q")
        check_figures(levels, ())

        def computed(predictive: "Predictive") -> np.ndarray:
            ascending = sorted(set(levels))
            return predictive.quantile(ascending).numpy(force=True)[[ascending.index(level) for level in levels]]

        maps = self._maps(forecasts.QUANTILE, self._file.levels, levels, computed, grid)
        return maps if np.ndim(q) else maps.squeeze("quantile")

    def exceedance(self, threshold: float | Sequence[float], *, grid: bool = False) -> xr.DataArray:
        """(time, threshold, *space): the chance of a value above each threshold, in the variable's unit per step."""
        thresholds = listed(threshold, "threshold")
        check_figures((), thresholds)

        def computed(predictive: "Predictive") -> np.ndarray:
            return np.stack([1 - predictive.cdf(threshold).numpy(force=True) for threshold in thresholds])

        maps = self._maps(forecasts.EXCEEDANCE, self._file.thresholds, thresholds, computed, grid)
        return maps if np.ndim(threshold) else maps.squeeze("threshold")

    def sample(self, n: int, seed: int | None = None, *, grid: bool = False) -> xr.DataArray:
        """(time, realization, *space): `n` coherent futures, as a lazy Dask array in chunks of whole members.

        Member k of a seed is the same however many are drawn. Without a seed, the first are those in the file.
        """
        n, seed = checked_members(n, self._file.seed(seed))
        outlet = self._outlet(grid)
        members = lazy_members(
            self._published.predictive_at(self._sites(grid)), (*self._file.outlets[outlet].values(),), n, seed
        )
        return self._labels.field(forecasts.MEMBERS, members, outlet, realization=np.arange(n))

    def sel(
        self,
        *,
        point: Sequence[float] | None = None,
        box: Sequence[float] | None = None,
        district: Ids | None = None,
        station: Ids | None = None,
        region: Shapes | None = None,
        each: bool = False,
        together: bool = False,
    ) -> Selection:
        """Places to ask about; by default, everywhere.

        `point` is (longitude, latitude) and `box` (west, south, east, north). A `district` or `station` is an id or a
        name, a list of them, or named groups of them. `region` is a file, a GeoDataFrame or a shapely geometry.
        `each` is every district or station. Every place gets its own answer, unless they are taken `together`.
        """
        places = places_from(point, box, [district, station], region, self._published.directory)
        places += each_of(self._file.sites) if each else []
        return Selection(self._labels, chosen(places, together=together), self._published)

    def alerts(self, *, periods: bool = False) -> pd.DataFrame:
        """Each district's chance of passing its epidemic threshold, or with `periods` that in each period."""
        if not (outlook := Outlook.of(self._published)):
            raise InputError(f"Alerts are for counts of cases, not {self.variable}. Use exceedance(threshold).")
        return (period_table if periods else alert_table)(outlook)

    def scenario(self, **changes: "Change") -> "Forecast":
        """The forecast that the same model makes once these variables of `observations` are changed.

        A change is a function of the variable, or a DataArray to lay over it, whose times may pass the origin.
        Nothing is trained or published.
        """
        from pipelines.estimates.scenarios import issue_scenario

        return Forecast(issue_scenario(self._published, changes))

    def plot(self, maps: xr.DataArray | None = None, *, grid: bool = False) -> "Figure":
        """Draw the mean, or any result that still has the dimensions of space, with a panel for each lead."""
        from fieldcast.api.plots import plot_maps

        return plot_maps(self.mean(grid=grid) if maps is None else maps, self._file)

    def plot_members(self, n: int = 3, seed: int | None = None, *, grid: bool = False) -> "Figure":
        """Draw a row of maps for each of `n` members."""
        return self.plot(self.sample(n, seed, grid=grid))

    def to_dataset(self) -> xr.Dataset:
        """All that the forecast's file holds, in memory."""
        with NETCDF_LOCK:
            return xr.load_dataset(self.path, engine="netcdf4")

    def to_netcdf(self, path: str | os.PathLike[str]) -> None:
        target = Path(path).expanduser()
        with in_python_terms(self._published.directory):
            open_project(self._published.directory, target)
        with replacing(target) as partial:
            shutil.copyfile(self.path, partial)

    def _outlet(self, grid: bool) -> str:
        """A grid is its own map."""
        name, space = [*self._file.outlets.items()][-1 if grid else 0]
        if grid and len(space) < 2:
            raise InputError("A forecast of districts has no grid. Leave out grid=True.")
        return name

    def _sites(self, grid: bool) -> np.ndarray:
        return self._file.sites_of(self._outlet(grid))

    def _maps(
        self,
        product: Product,
        stored: tuple[float, ...],
        wanted: list[float],
        computed: Callable[["Predictive"], np.ndarray],
        grid: bool,
    ) -> xr.DataArray:
        """From the file if it has them all, which spares loading the model."""
        sites, dim = self._sites(grid), product.dims[1]
        if set(wanted) <= set(stored):
            parts = [slice(index, index + 1) for index in map(stored.index, wanted)]
            values = np.concatenate([self._file.read(product, sites, **{dim: part}) for part in parts], 1)
        else:
            values = computed(self._published.predictive)[..., sites].swapaxes(0, 1)
        return self._labels.field(product, values, self._outlet(grid), **{dim: wanted})
