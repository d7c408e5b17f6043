"""The pictures of a backtest."""

from collections.abc import Iterable, Iterator

import netCDF4
import numpy as np
from matplotlib.figure import Figure

from pipelines.backtest import Backtest
from pipelines.pictures import Painter, fan
from pipelines.series import series_of
from pipelines.store.files import NETCDF_LOCK
from pipelines.verification.scoring import BINS

_FAN_ORIGINS = 160
_MEMBERS_SHOWN = 3


def maps(result: Backtest) -> Figure:
    """The origin with the largest errors but for the worst tenth, at the first and last lead."""
    errors, leads = result.sums["crps"].sum("lead").values, result.sums["lead"].values
    index = int(np.argsort(errors)[int(0.9 * (len(errors) - 1))])
    [(members, truth)] = _cases(result, [index])
    painter, rows = Painter(result.history.observations), sorted({0, len(leads) - 1})
    scale = painter.scale(truth, members[:, :_MEMBERS_SHOWN])
    figure = Figure(figsize=(12, 2.7 * len(rows) + 0.4), layout="constrained")
    for row, panels in zip(rows, figure.subplots(len(rows), 3 + _MEMBERS_SHOWN, squeeze=False), strict=True):
        fields = {
            f"observed, lead {leads[row]}": truth[row],
            "mean": members[row].mean(0),
            "width of the 90% interval": np.ptp(np.quantile(members[row], [0.05, 0.95], 0), axis=0),
            **{f"member {number}": member for number, member in enumerate(members[row, :_MEMBERS_SHOWN])},
        }
        for axes, (title, values) in zip(panels, fields.items(), strict=False):
            painter.paint(axes, values, scale, title)
    units = result.history.values.attrs.get("units", "1")
    figure.colorbar(scale, ax=figure.axes, shrink=0.8, label=None if units == "1" else units)
    figure.suptitle(f"A hard case: from {result.history.until(result.origins[index]).origin}")
    return figure


def fans(result: Backtest) -> Figure:
    """The sum over all observed sites, as forecast at the first and last lead."""
    shown = np.arange(len(result.origins))[:: len(result.origins) // _FAN_ORIGINS + 1]
    drawn, real = [], []
    for members, truth in _cases(result, shown):
        missing = np.where(np.isfinite(truth).any(1), 0, np.nan)
        drawn.append(np.nansum(members * np.isfinite(truth)[:, None], 2) + missing[:, None])
        real.append(np.nansum(truth, 1) + missing)
    leads, steps = result.sums["lead"].values, np.array(result.origins)[shown]
    rows = sorted({0, len(leads) - 1})
    figure = Figure(figsize=(12, 2.6 * len(rows)), layout="constrained")
    for row, axes in zip(rows, figure.subplots(len(rows), squeeze=False)[:, 0], strict=True):
        fan(axes, steps + leads[row], np.array(drawn)[:, row].T)
        axes.plot(steps + leads[row], np.array(real)[:, row], "k.", markersize=4, label="observed")
        axes.set(ylabel=f"sum over sites, lead {leads[row]}")
        ticks = np.unique(np.linspace(steps[0], steps[-1], 6).round().astype(int)) + leads[row]
        axes.set_xticks(ticks, [result.history.until(tick).origin for tick in ticks])
    figure.axes[0].legend(frameon=False, ncols=4)
    return figure


def reliability(result: Backtest) -> Figure:
    total = result.sums.sum("origin")
    figure = Figure(figsize=(10, 4), layout="constrained")
    ranks, chances = figure.subplots(1, 2)
    ranks.stairs(total["ranks"] / total["ranks"].mean(), BINS, fill=True, color="#0072B2", alpha=0.6)
    ranks.axhline(1, color="k", linewidth=1)
    ranks.set(xlabel="randomised rank of the truth among the members", ylabel="frequency (1 if calibrated)")
    chances.plot([0, 1], [0, 1], "k", linewidth=1, label="calibrated")
    for threshold in total["threshold"].values:
        bins = total.sel(threshold=threshold)
        count = bins["bin_count"].where(bins["bin_count"] >= 10)
        chances.plot(bins["bin_chance"] / count, bins["bin_passed"] / count, "o-", label=f"above {threshold:g}")
    chances.set(xlabel="forecast probability", ylabel="observed share")
    chances.legend(frameon=False)
    return figure


def _cases(result: Backtest, indices: Iterable[int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The members (lead, member, site) and the truth (lead, site) of some of the origins."""
    outcomes = series_of(result.history.observations).outcomes(result.history.project.settings.forecast.lead_steps)
    with NETCDF_LOCK, netCDF4.Dataset(result.path) as file:
        file.set_auto_mask(False)
        for index in indices:
            members = file[str(result.history.values.name)][index]
            yield members.reshape(*members.shape[:2], -1), outcomes(result.origins[index])
