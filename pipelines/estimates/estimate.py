"""The answer to a question about some places: exact where the forecast's maps hold it, and otherwise from members."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from data_schemas import forecasts
from pipelines.estimates import monte_carlo
from pipelines.estimates.members import Members
from pipelines.estimates.monte_carlo import Summary
from pipelines.estimates.setting import Period, Setting
from pipelines.estimates.tables import exceedance_names, plain, quantile_names, rounded


@dataclass(frozen=True)
class Estimate:
    variable: str
    statistic: str
    above: float | None
    units: str
    origin: str
    places: list[str]  # the id of a district or station, or else a label
    names: list[str]
    periods: list[Period]  # each lead, and then the span
    levels: tuple[float, ...]
    thresholds: tuple[float, ...]
    covered: np.ndarray  # (place,): the share of it that has a forecast
    members: np.ndarray  # (place,): how many its inexact figures rest on
    summary: Summary  # (place, period, ...)

    @property
    def title(self) -> str:
        what = "Incidence" if self.statistic == "incidence" else f"{self.statistic.capitalize()} of {self.variable}"
        if self.above is not None:
            what = f"Area with {self.variable} above {self.above:g}"
        return f"{what}{f' in {self.units}' * (self.units not in (self.variable, '1'))}, forecast from {self.origin}"

    @property
    def described(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("variable", "statistic", "above", "units", "origin")}

    @property
    def figure_names(self) -> list[str]:
        return ["mean", *quantile_names(self.levels), *exceedance_names(self.thresholds)]

    def rows(self) -> Iterator[dict[str, Any]]:
        """One for each place and period, in plain types. Missing is None."""
        figures = {name: plain(rounded(values)) for name, values in self.summary.arrays().items()}
        covered = plain(rounded(self.covered))
        for i, (place, name) in enumerate(zip(self.places, self.names, strict=True)):
            about = {"covered": covered[i], "members": int(self.members[i])}
            for j, period in enumerate(self.periods):
                own = {figure: values[i][j] for figure, values in figures.items()}
                yield {"place": place, "name": name, **period._asdict(), **own, **about}


def answer(setting: Setting, members: Members) -> Estimate:
    statistic, areas = setting.statistic, setting.areas
    file, question = statistic.file, statistic.question
    levels = tuple(sorted(set(file.levels if question.levels is None else question.levels)))
    thresholds = tuple(sorted(set(_usual_thresholds(setting) if question.thresholds is None else question.thresholds)))
    summary = Summary.unknown((len(areas), len(statistic.periods)), len(levels), len(thresholds))
    for index, (area, mean) in enumerate(zip(areas, setting.means, strict=True)):
        if statistic.linear and area.sites.size:  # The mean of a sum is the sum of the means.
            summary.mean[index], summary.mean_error[index] = statistic.in_periods(mean) @ statistic.weights(area), 0
    _take_from_maps(summary, setting, levels, thresholds, totals=members.count <= file.members_in_totals)

    unanswered = np.isnan(summary.figures()).any((1, 2)) & np.array([area.sites.size > 0 for area in areas])
    if unanswered.any():
        values = statistic.of_members([areas[index] for index in np.flatnonzero(unanswered)], members)
        _complete(summary, unanswered, monte_carlo.summarise(values, levels, thresholds))
    return Estimate(
        variable=file.variable,
        statistic=statistic.name,
        above=question.above,
        units=setting.units,
        origin=file.provenance.origin,
        places=setting.labels,
        names=setting.names,
        periods=setting.periods,
        levels=levels,
        thresholds=thresholds,
        covered=np.array([area.covered for area in areas]),
        members=np.where(unanswered, members.count, file.members_in_totals),
        summary=summary,
    )


def _usual_thresholds(setting: Setting) -> tuple[float, ...]:
    """The forecast's own, where the answer is on the scale of one site's value."""
    statistic = setting.statistic
    lone = setting.units == "cases" and all(area.sites.size <= 1 for area in setting.areas)
    return statistic.file.thresholds if lone or statistic.greatest or statistic.name == "mean" else ()


def _take_from_maps(
    summary: Summary, setting: Setting, levels: tuple[float, ...], thresholds: tuple[float, ...], *, totals: bool
) -> None:
    """A place on one site has that site's distribution, scaled. With `totals`, so has its sum over the leads."""
    statistic, file = setting.statistic, setting.statistic.file
    lone = np.flatnonzero([area.sites.size == 1 for area in setting.areas])
    if not lone.size or statistic.name == "area-above":
        return
    sites = np.array([setting.areas[index].sites[0] for index in lone])
    scales = np.array([statistic.weights(setting.areas[index]) for index in lone])
    singles = slice(len(statistic.singles))
    time = slice(file.leads.index(statistic.singles[0]), file.leads.index(statistic.singles[-1]) + 1)
    whole_span = statistic.span == file.leads_in_totals and len(statistic.span) > 1
    totals = totals and whole_span and statistic.name != "peak"
    if set(levels) <= set(file.levels):
        wanted = [file.levels.index(level) for level in levels]
        each = file.read(forecasts.QUANTILE, sites, time=time).transpose(2, 0, 1)
        summary.quantiles[lone, singles] = each[..., wanted] * scales[..., None]
        summary.quantiles_error[lone, singles] = 0
        if totals and all(monte_carlo.members_needed(level) <= file.members_in_totals for level in levels):
            steps = 1 if file.adds_up else len(statistic.span)
            total = file.read(forecasts.TOTAL_QUANTILE, sites).T * scales / steps
            errors = monte_carlo.quantile_errors(np.array(file.levels), total, levels, file.members_in_totals)
            summary.quantiles[lone, -1], summary.quantiles_error[lone, -1] = total[:, wanted], errors
    if thresholds and set(thresholds) <= set(file.thresholds):
        wanted = [file.thresholds.index(threshold) for threshold in thresholds]
        lone, sites = lone[scales[:, 0] == 1], sites[scales[:, 0] == 1]
        each = file.read(forecasts.EXCEEDANCE, sites, time=time).transpose(2, 0, 1)
        summary.exceedance[lone, singles], summary.exceedance_error[lone, singles] = each[..., wanted], 0
        if totals and file.adds_up:
            chance = file.read(forecasts.TOTAL_EXCEEDANCE, sites).T[:, wanted]
            summary.exceedance[lone, -1] = chance
            summary.exceedance_error[lone, -1] = monte_carlo.chance_error(chance, file.members_in_totals)


def _complete(summary: Summary, places: np.ndarray, sampled: Summary) -> None:
    """Fill what is still unknown of these places."""
    ours, theirs = summary.arrays(), sampled.arrays()
    for figure in ("mean", "quantiles", "exceedance"):
        unknown = np.isnan(ours[figure][places])
        for name in (figure, f"{figure}_error"):
            ours[name][places] = np.where(unknown, theirs[name], ours[name][places])
