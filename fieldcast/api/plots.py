"""Maps and fan charts, as pyplot figures."""

import math

import numpy as np
import xarray as xr
from matplotlib import colors
from matplotlib import pyplot as plt
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from data_schemas.calendars import spell, to_seconds
from data_schemas.errors import InputError
from pipelines.estimates.estimate import answer
from pipelines.estimates.file import ForecastFile
from pipelines.estimates.members import Members
from pipelines.estimates.setting import Setting
from pipelines.estimates.sites import Districts
from pipelines.pictures import Painter, bands

_MOST_COLUMNS = 6  # of more leads than this, an even choice is drawn
_MOST_ROWS = 12
_MOST_FANS = 24


def plot_maps(maps: xr.DataArray, file: ForecastFile) -> Figure:
    """A column for each lead, and a row for each member, quantile or threshold."""
    space = next((tuple(own) for own in file.outlets.values() if set(own) <= set(maps.dims)), None)
    others = [dim for dim in maps.dims if dim != "time" and dim not in (space or ())]
    if space is None or len(others) > 1 or any(maps.sizes[dim] > _MOST_ROWS for dim in others):
        raise InputError(
            f"Maps over {dict(maps.sizes)} cannot be drawn. Keep the dimensions of space, and besides time at most one "
            f"other, with up to {_MOST_ROWS} values."
        )
    if "time" in maps.dims:
        count = maps.sizes["time"]
        maps = maps.isel(time=np.linspace(0, count - 1, min(count, _MOST_COLUMNS)).round().astype(int))
    maps = maps.transpose(*others, ..., *space).compute()
    rows = [maps.isel({others[0]: index}) for index in range(maps.sizes[others[0]])] if others else [maps]
    panels = [list(row) if "time" in row.dims else [row] for row in rows]
    painter = _painter(panels[0][0], file)
    chance = str(maps.name).endswith("_exceedance") and not (maps < 0).any()
    scale = ScalarMappable(colors.Normalize(0, 1), "Purples") if chance else painter.scale(maps.values)
    size = (1.2 + max(2.3 * len(panels[0]), 4), 0.5 + max(2.4 * len(panels), 3))
    figure, axes = plt.subplots(len(panels), len(panels[0]), figsize=size, layout="constrained", squeeze=False)
    for own, panel in zip(axes.flat, (panel for row in panels for panel in row), strict=True):
        painter.paint(own, panel.values, scale, _caption(panel, file))
    units = "probability" if chance else file.variable if file.variable == "cases" else maps.attrs.get("units", "")
    figure.colorbar(scale, ax=axes, shrink=0.8, label=units, extend="neither" if chance else "max")
    figure.suptitle(f"{maps.attrs.get('long_name', file.variable)}, from {file.provenance.origin}", parse_math=False)
    return figure


def _painter(panel: xr.DataArray, file: ForecastFile) -> Painter:
    sites = file.sites
    if isinstance(sites, Districts) and sites.bounded:
        numbers = [sites.names.number(name) for name in panel["district"].values]
        panel = panel.assign_coords(geometry=("district", sites.shapes[numbers]))
    field = panel.drop_vars(["time"], errors="ignore").expand_dims("time")
    return Painter(xr.Dataset({file.variable: field}, attrs={"variable": file.variable}))


def _caption(panel: xr.DataArray, file: ForecastFile) -> str:
    words = {"realization": "member {:g}", "quantile": "quantile {:g}", "threshold": "above {:g}", "lead": "lead {:g}"}
    caption = ", ".join(text.format(panel[name].item()) for name, text in words.items() if name in panel.coords)
    if "time" not in panel.coords:
        return caption
    return f"{caption}\n{spell(int(to_seconds(panel['time'].values.reshape(1))[0]), file.calendar)}"


def plot_fans(setting: Setting, members: Members, observations: xr.Dataset, history: int | None) -> Figure:
    count, statistic, file = len(setting.areas), setting.statistic, setting.statistic.file
    if count > _MOST_FANS:
        raise InputError(f"{count} places are too many to chart. Select up to {_MOST_FANS}, or take them together.")
    estimate, leads = answer(setting, members), np.array(statistic.singles)
    values = observations[estimate.variable]
    past = values[max(0, len(values) - (max(24, 6 * leads[-1]) if history is None else history)) :]
    observed = past.values.reshape(len(past), values[0].size)
    labels = zip([*range(1 - len(past), 1), *file.leads], [*to_seconds(past["time"].values), *file.labels], strict=True)
    dates = {step: spell(int(label), file.calendar) for step, label in labels}
    columns = min(count, 3)
    rows = math.ceil(count / columns)
    figure = plt.figure(figsize=(max(7, 4.2 * columns), 0.8 + 2.8 * rows), layout="constrained")
    for index, area in enumerate(setting.areas):
        axes = figure.add_subplot(rows, columns, index + 1)
        if area.sites.size and area.sites[-1] < observed.shape[1]:  # A cell of a station map was never observed.
            series = statistic.of_observed(area, observed[:, area.sites])
            axes.plot(
                np.arange(1 - len(past), 1), series, ".-", color="0.2", linewidth=1, markersize=3, label="observed"
            )
        bands(axes, leads, estimate.summary.quantiles[index, : len(leads)].T)
        part = f" ({area.covered:.0%} covered)" * (area.covered < 1)
        axes.set_title(estimate.names[index] + part, fontsize=10, parse_math=False)
        axes.set_ylabel(estimate.units)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        axes.xaxis.set_major_formatter(lambda step, _: dates.get(step, "").replace("T", "\n"))
        if file.adds_up:
            axes.set_ylim(bottom=0)
    figure.axes[0].legend(fontsize=8, frameon=False)
    figure.suptitle(estimate.title, parse_math=False)
    return figure
