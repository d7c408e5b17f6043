"""Reading a published forecast from any thread: only the chunks that are needed, and without torch or xarray."""

import math
import weakref
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

from data_schemas import forecasts
from data_schemas.calendars import spell
from data_schemas.forecasts import Product, Provenance
from pipelines.estimates.layout import Coordinate, Layout
from pipelines.estimates.sites import Sites, sites_of
from pipelines.store.files import NETCDF_LOCK

_PIECE = 256  # cells along a side
_DENSE = 0.5  # of the window around some sites
_NOT_SPACE = {"time", "realization", "quantile", "threshold"}


def open_forecast(path: Path) -> "ForecastFile":
    """The file that `path` leads to now. The last few stay open, with the geometry that was worked out for them."""
    path = path.resolve()
    status = path.stat()
    return _opened(path, status.st_ino, status.st_mtime_ns)


@lru_cache(maxsize=8)
def _opened(path: Path, *version: int) -> "ForecastFile":
    return ForecastFile(path)


class ForecastFile:
    """Sites are numbered as the model numbers them: cells row by row, districts, or stations and then their map."""

    def __init__(self, path: Path) -> None:
        self.path, self.id = path, path.stem
        with NETCDF_LOCK:
            self.netcdf = file = netCDF4.Dataset(path)
            weakref.finalize(self, _close, file)
            file.set_auto_mask(False)
            self.provenance = Provenance.of(file.__dict__)
            self.variable: str = min((key for key in file.variables if f"{key}_quantile" in file.variables), key=len)
            self.units: str = file[self.variable].units
            self.calendar: str = file["time"].calendar
            self.members = len(file.dimensions["realization"])
            self.members_in_totals = int(getattr(file[f"{self.variable}_total_quantile"], "members", self.members))
            self.levels = tuple(file["quantile"][:].tolist())
            self.thresholds = tuple(file["threshold"][:].tolist()) if "threshold" in file.variables else ()
            self.labels, self.bounds = (np.rint(file[key][:]).astype(np.int64) for key in ("time", "time_bounds"))
            first = int(file["forecast_period"][0] > 0)
            names = [name for name in (self.variable, f"{self.variable}_grid") if name in file.variables]
            # The own sites' variable, and that of a station map, each with the sizes of its dimensions of space.
            self.outlets = {
                name: dict(zip(file[name].dimensions[2:], file[name].shape[2:], strict=True)) for name in names
            }
        self.leads = tuple(range(first, first + len(self.labels)))
        self.leads_in_totals = tuple(self.leads[index] for index in forecasts.leads_in_totals(self.leads))
        self.site_count = math.prod(self.outlets[self.variable].values())  # without a station map
        self.adds_up = forecasts.adds_up(self.variable)

    @cached_property
    def layout(self) -> Layout:
        with NETCDF_LOCK:
            return {
                name: _coordinate(variable)
                for name, variable in self.netcdf.variables.items()
                if not _NOT_SPACE.intersection(variable.dimensions)
            }

    @cached_property
    def sites(self) -> Sites:
        return sites_of(self.layout, *self.outlets.values())

    def seed(self, given: int | None) -> int:
        return self.provenance.seed if given is None else given

    def holds(self, count: int | None, seed: int | None) -> bool:
        """Whether the first `count` members of that seed are stored. Both are by default the forecast's own."""
        return (count or 0) <= self.members and self.seed(seed) == self.provenance.seed

    def interval(self, first: int, last: int) -> tuple[str, str]:
        """When the lead `first` starts and the lead `last` ends."""
        start, end = self.bounds[self.leads.index(first), 0], self.bounds[self.leads.index(last), 1]
        return spell(int(start), self.calendar), spell(int(end), self.calendar)

    def sites_of(self, outlet: str) -> np.ndarray:
        counts = [math.prod(space.values()) for space in self.outlets.values()]
        index = [*self.outlets].index(outlet)
        return sum(counts[:index]) + np.arange(counts[index])

    def pieces(self, sites: np.ndarray) -> list[np.ndarray]:
        """Ascending sites in groups that lie close together, and whose members fit in memory."""
        return [
            sites[np.sort(own[group])]
            for _, space, own, positions in self.located(sites)
            for group in _by_chunk(positions, [_PIECE if len(space) == 2 else _PIECE**2] * len(space))
        ]

    def window(self, name: str, index: Any) -> np.ndarray:
        """Part of any variable, by numbers and slices."""
        with NETCDF_LOCK:
            return self.netcdf[name][index]

    def read(self, product: Product, sites: np.ndarray, **where: slice) -> np.ndarray:
        """(*product.dims, site), cut along the dimensions named in `where`. Missing is NaN."""
        index = tuple(where.get(dim, slice(None)) for dim in product.dims)
        sizes = {
            "time": len(self.leads),
            "realization": self.members,
            "quantile": len(self.levels),
            "threshold": len(self.thresholds),
        }
        shape = [len(range(sizes[dim])[part]) for dim, part in zip(product.dims, index, strict=True)]
        parts, found = [np.empty((*shape, 0), np.float32)], [np.empty(0, int)]
        for name, _, own, positions in self.located(sites):
            for group in _by_window(positions, self.chunks(product, name)[len(index) :]):
                low, high = positions[:, group].min(1), positions[:, group].max(1) + 1
                block = self.window(name + product.suffix, (*index, *map(slice, low, high))).reshape(*shape, -1)
                parts.append(block.take(np.ravel_multi_index(positions[:, group] - low[:, None], high - low), -1))
                found.append(own[group])
        values, order = np.concatenate(parts, -1), np.concatenate(found)
        return values if (np.diff(order) > 0).all() else values.take(order.argsort(), -1)

    def located(self, sites: np.ndarray) -> Iterator[tuple[str, dict[str, int], np.ndarray, np.ndarray]]:
        """Each outlet's name and space, which of the sites are its own, and their indices (dimension, site) in it."""
        first = 0
        for name, space in self.outlets.items():
            stop = first + math.prod(space.values())
            own = np.flatnonzero((sites >= first) & (sites < stop))
            yield name, space, own, np.stack(np.unravel_index(sites[own] - first, tuple(space.values())))
            first = stop

    def chunks(self, product: Product = forecasts.MEMBERS, outlet: str | None = None) -> list[int]:
        with NETCDF_LOCK:
            return self.netcdf[(outlet or self.variable) + product.suffix].chunking()


def _by_window(positions: np.ndarray, chunks: list[int]) -> list[np.ndarray]:
    """Groups of the positions (dimension, site) that are best read at once: all, if they lie close together."""
    count = positions.shape[1]
    close = count and count >= _DENSE * np.prod(np.ptp(positions, axis=1) + 1)
    return [np.arange(count)] if close else _by_chunk(positions, chunks)


def _by_chunk(positions: np.ndarray, chunks: list[int]) -> list[np.ndarray]:
    """Groups of the positions (dimension, site) that share a chunk."""
    tiles = positions // np.array(chunks)[:, None]
    order = np.lexsort(tiles)
    return np.split(order, np.flatnonzero(np.diff(tiles[:, order]).any(0)) + 1) if order.size else []


def _coordinate(variable: netCDF4.Variable) -> Coordinate:
    values = np.asarray(variable[...])
    return Coordinate(variable.dimensions[: values.ndim], values, variable.__dict__)


def _close(file: netCDF4.Dataset) -> None:
    with NETCDF_LOCK:
        file.close()
