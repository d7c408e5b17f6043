"""Estimates for places, with their Monte Carlo error."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypedDict, Unpack

import numpy as np
import pandas as pd
import xarray as xr

from data_schemas import forecasts
from data_schemas.errors import InputError
from fieldcast.api.arguments import Numbers, checked_members, listed, optional_list, span_text
from fieldcast.api.labels import Labels
from fieldcast.api.samples import lazy_members
from pipelines.estimates import datasets, formats
from pipelines.estimates.estimate import Estimate, answer
from pipelines.estimates.members import Members
from pipelines.estimates.places import Place, areas_of
from pipelines.estimates.published import Published
from pipelines.estimates.question import Question
from pipelines.estimates.setting import Setting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_USUAL_MEMBERS = 1000
_USUAL_VALUES = 50_000_000  # a few seconds of drawing


class Measure(TypedDict, total=False):
    """What to take of each member. The leads are first added up, or for anything but rain and cases averaged."""

    statistic: str  # total, mean, maximum, peak, area-above or incidence; by default total for cases, else mean
    leads: int | str | Sequence[int]  # N for the first N, or "FIRST..LAST"; by default all
    above: float  # gives the area in which the value is above this
    per: float  # gives the incidence per so many people


class Asked(Measure, total=False):
    quantiles: Numbers
    thresholds: Numbers  # in the unit of the answer
    members: int  # by default 1,000, or fewer over a large area, but at least those stored
    seed: int


class Selection:
    """Some places of a forecast. Results have the dimensions `place` and `period`: each lead, and then their span."""

    def __init__(self, labels: Labels, places: list[Place], published: Published) -> None:
        self._labels, self._file, self._published = labels, published.file, published
        self.places, self._areas = areas_of(places, self._file.sites)

    def __repr__(self) -> str:
        more = f" and {len(self.places) - 5} more" * (len(self.places) > 5)
        return f"<fieldcast.Selection: {', '.join(self.places[:5])}{more}>"

    def estimate(self, **asked: Unpack[Asked]) -> xr.Dataset:
        """`mean`, `quantiles` and `exceedance`, each with its `_error`, and the share `covered` of each place."""
        return datasets.as_dataset(self._answer(asked))

    def table(self, *, full: bool = False, **asked: Unpack[Asked]) -> pd.DataFrame:
        """The figures and `covered`, by place and period; if `full`, the table of `fieldcast query --format csv`."""
        estimate = self._answer(asked)
        table = formats.as_frame(estimate)
        table.attrs = estimate.described
        if full:
            return table
        index = pd.MultiIndex.from_product([estimate.places, [*map(str, estimate.periods)]], names=["place", "period"])
        return table[[*estimate.figure_names, "covered"]].set_axis(index)

    def sample(self, n: int, seed: int | None = None) -> xr.DataArray:
        """(time, realization, site): the members of `Forecast.sample(n, seed)`, lazily, at one place's sites alone.

        The coordinate `share` is how much of each site is within the place, and `km2` the area of that part. Sites
        without a forecast are left out, so that none is NaN.
        """
        if len(self._areas) > 1:
            raise InputError(f"{len(self._areas)} places are selected. Select one, or take them together.")
        (area,), (n, seed) = self._setting({}, Measure).areas, self._checked(n, seed)
        if not area.sites.size:
            raise InputError(f"{self.places[0]} has no forecast, since nothing was ever observed there.")
        members = lazy_members(self._published.predictive_at(area.sites), area.sites.shape, n, seed)
        extent = {"share": ("site", area.shares)} | ({"km2": ("site", area.sizes)} if area.in_km2 else {})
        return self._labels.at_sites(forecasts.MEMBERS, members, area.sites, realization=np.arange(n), **extent)

    def measure(self, n: int, seed: int | None = None, **measure: Unpack[Measure]) -> xr.DataArray:
        """(place, period, realization): the statistic of each of the members of `Forecast.sample(n, seed)`."""
        setting = self._setting(measure, Measure)
        values = setting.statistic.of_members(setting.areas, self._members(setting, n, seed))
        coordinates = datasets.labels(setting.labels, setting.names, setting.periods)
        coordinates |= {"realization": range(values.shape[2]), "covered": ("place", [a.covered for a in setting.areas])}
        dims = ("place", "period", "realization")
        return xr.DataArray(values, coordinates, dims, setting.statistic.name, {"units": setting.units})

    def plot(self, history: int | None = None, **measure: Unpack[Measure]) -> "Figure":
        """A fan chart for each place, after `history` steps of what was observed there."""
        from fieldcast.api.plots import plot_fans
        from pipelines.pictures import FAN_LEVELS

        setting = self._setting(measure, Measure, quantiles=FAN_LEVELS)
        return plot_fans(setting, self._members(setting, None, None), self._published.observations, history)

    def _answer(self, asked: Asked) -> Estimate:
        setting = self._setting(asked, Asked)
        return answer(setting, self._members(setting, asked.get("members"), asked.get("seed")))

    def _setting(self, asked: Measure, kind: type, **more: Numbers) -> Setting:
        if unknown := asked.keys() - kind.__annotations__.keys():
            raise TypeError(
                f"unexpected keyword argument {unknown.pop()!r}; choose from {', '.join(kind.__annotations__)}"
            )
        given = {**asked, **more}
        levels, thresholds = (optional_list(given.get(name), name) for name in ("quantiles", "thresholds"))
        above, per = (None if given.get(name) is None else listed(given[name], name, 1)[0] for name in ("above", "per"))
        question = Question(asked.get("statistic"), span_text(asked.get("leads")), levels, thresholds, above, per)
        return Setting.on(self._file, self.places, self._areas, question)

    def _members(self, setting: Setting, count: int | None, seed: int | None) -> Members:
        file = self._file
        if count is None:
            values = max(1, len(setting.sites)) * len(file.leads)
            count = max(file.members, min(_USUAL_MEMBERS, _USUAL_VALUES // values))
        return self._published.members(setting.sites, *self._checked(count, seed))

    def _checked(self, count: int, seed: int | None) -> tuple[int, int]:
        return checked_members(count, self._file.seed(seed))
