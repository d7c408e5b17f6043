"""One site's recent observations and its forecast, for a fan chart."""

import math
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from data_schemas import forecasts
from data_schemas.calendars import to_seconds
from data_schemas.errors import InputError
from fieldcast.service import wording
from fieldcast.service.alerts import alerts_of
from fieldcast.service.layers import interval
from fieldcast.service.plane import directions
from pipelines.estimates.file import ForecastFile
from pipelines.estimates.published import Published
from pipelines.estimates.sites import Cells
from pipelines.estimates.tables import plain
from pipelines.store.observations import ObservationStore

_PAST = 20  # steps shown, or twice the leads if that is more


def fan(forecast: Published, site: int | None, cell: tuple[int, int] | None) -> dict[str, Any]:
    """For a district or station, or a cell of the plane; with neither, for where the most is expected."""
    file = forecast.file
    number, name, place = _located(file, site, cell)
    sites = np.array([number])
    quantiles = file.read(forecasts.QUANTILE, sites)[..., 0]
    bands = [
        {
            "share": file.levels[high] - file.levels[low],
            "low": plain(quantiles[:, low]),
            "high": plain(quantiles[:, high]),
        }
        for low, high in dict.fromkeys(interval(file, share) for share in (0.9, 0.5))
        if low < high
    ]
    alerts = alerts_of(forecast) if "site" in place and file.variable == "cases" else None
    return {
        "name": name,
        "place": place,
        "observed": _observed(forecast, number),
        "mean": plain(file.read(forecasts.MEAN, sites)[:, 0]),
        "bands": bands,
        "exceedance": plain(file.read(forecasts.EXCEEDANCE, sites)[..., 0]) if file.thresholds else None,
        "epidemic": plain(alerts.thresholds[:, number]) if alerts else None,
        "outbreak": plain(alerts.chances[:, number]) if alerts else None,
    }


def _located(file: ForecastFile, site: int | None, cell: tuple[int, int] | None) -> tuple[int, str, dict[str, int]]:
    """The site's number in the file, its name, and how the viewer refers to it."""
    sites, cells = file.sites, file.sites.map
    if site is None and cell is None:
        mean = np.nan_to_num(file.window(file.variable + forecasts.MEAN.suffix, len(file.leads) - 1), nan=-np.inf)
        if not isinstance(sites, Cells):
            return _located(file, int(mean.argmax()), None)
        return _located(file, None, _turned(sites, divmod(int(mean.argmax()), mean.shape[1])))
    if site is not None and not isinstance(sites, Cells) and site < len(sites.names.ids):
        return site, sites.names.names[site], {"site": site}
    if not (cell and cells and all(at < size for at, size in zip(cell, cells.space.values(), strict=True))):
        raise InputError("The forecast has no such site or cell.")
    row, column = _turned(cells, cell)
    number = cells.first + row * [*cells.space.values()][1] + column
    return number, _cell_name(cells, row, column), {"row": cell[0], "column": cell[1]}


def _turned(cells: Cells, cell: tuple[int, int]) -> tuple[int, int]:
    """From the plane's row and column to the file's, or back."""
    row, column = (
        at if way > 0 else size - 1 - at
        for at, size, way in zip(cell, cells.space.values(), directions(cells), strict=True)
    )
    return row, column


def _cell_name(cells: Cells, row: int, column: int) -> str:
    if not cells.placed:
        down, across = (cells.layout[dim].values[at] for dim, at in zip(cells.space, (row, column), strict=True))
        return f"x {across:.7g}, y {down:.7g}"
    lon, lat = (float(angle[0]) for angle in cells.placed.degrees(np.array([row + 0.5]), np.array([column + 0.5])))
    lon = (lon + 180) % 360 - 180
    return f"{abs(lat):.3f}°{'SN'[lat >= 0]}, {abs(lon):.3f}°{'WE'[lon >= 0]}"


def _observed(forecast: Published, site: int) -> list[dict[str, Any]]:
    """Up to the origin, and on through the leads where their outcome has been observed since."""
    file, store = forecast.file, forecast.project.observations
    seen, newest = file.provenance.snapshot, store.latest()
    same_places = newest and store.manifest(newest).form == store.manifest(seen).form
    observations = _observations(store.folder, newest if same_places else seen)
    origin_label = int(file.layout["forecast_reference_time"].values)
    origin = int(np.searchsorted(to_seconds(observations["time"].values), origin_label))
    first = max(origin - max(_PAST, 2 * len(file.leads)), 0)
    recent, values = slice(first, origin + file.leads[-1] + 1), observations[file.variable].data
    bounds = to_seconds(observations["time_bounds"].values[recent])
    found = np.full(len(bounds), np.nan)
    if site < math.prod(values.shape[1:]):  # A cell of a station map has no observations.
        # In one step, or Dask reads whole slices.
        found = values[recent, *map(int, np.unravel_index(site, values.shape[1:]))].compute(scheduler="synchronous")
    return [
        {"lead": lead, "tick": wording.period(own, file.calendar)[1], "value": value}
        for lead, (own, value) in enumerate(zip(bounds, plain(found), strict=True), first - origin)
    ]


@lru_cache(maxsize=8)
def _observations(folder: Path, snapshot: str) -> xr.Dataset:
    return ObservationStore(folder).open(snapshot)
