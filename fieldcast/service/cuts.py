"""A part of a forecast file as a file of its own, with the same attributes and values."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import netCDF4
import numpy as np
import shapely

from pipelines.estimates import earth
from pipelines.estimates.file import ForecastFile
from pipelines.estimates.layout import Layout
from pipelines.estimates.places import Region, areas_of
from pipelines.estimates.published import Published
from pipelines.estimates.sites import Stations
from pipelines.store.files import NETCDF_LOCK

Positions = dict[str, np.ndarray]  # what is kept of each dimension that is cut, in ascending order


def dimensions_of(file: ForecastFile) -> dict[str, tuple[str, ...]]:
    """Of each variable that holds forecasts rather than coordinates."""
    with NETCDF_LOCK:
        variables = file.netcdf.variables
        return {name: values.dimensions for name, values in variables.items() if "_FillValue" in values.ncattrs()}


def within(file: ForecastFile, box: Region) -> Positions:
    """The rows and columns that reach into the box, the districts that overlap it, and the stations in it."""
    cells = file.sites.map
    window = cells.grid.window(box.shape) if cells else ()
    if not cells or not all(window):
        (area,) = areas_of([box], file.sites)[1]  # It refuses a box that is off the forecast.
        return _districts(file, area.sites)
    *_, space = file.outlets.values()
    kept = {dim: np.array(span) for dim, span in zip(space, window, strict=True)}
    if isinstance(file.sites, Stations):
        lon = earth.near(file.layout["lon"].values, box.shape.centroid.x)
        kept["station"] = np.flatnonzero(shapely.intersects_xy(box.shape, lon, file.layout["lat"].values))
    return kept


def _districts(file: ForecastFile, districts: np.ndarray) -> Positions:
    in_district, in_ring = file.layout["node_count"].values, file.layout["part_node_count"].values
    nodes = np.repeat(np.isin(np.arange(len(in_district)), districts), in_district)
    return {"district": districts, "node": np.flatnonzero(nodes), "part": np.flatnonzero(nodes[in_ring.cumsum() - 1])}


@dataclass(frozen=True)
class Cut:
    file: ForecastFile
    variables: list[str]
    kept: Positions
    attributes: dict[str, object] = field(default_factory=dict)

    def positions(self, dim: str) -> np.ndarray:
        with NETCDF_LOCK:
            return self.kept[dim] if dim in self.kept else np.arange(len(self.file.netcdf.dimensions[dim]))

    @property
    def size(self) -> int:
        dimensions = dimensions_of(self.file)
        return sum(math.prod(len(self.positions(dim)) for dim in dimensions[name]) for name in self.variables)

    def write(self, path: Path) -> None:
        with self._writing(path) as target:
            for name in self.variables:
                if name in target.variables:
                    self._copy(name, target[name])

    def write_members(self, path: Path, forecast: Published, seed: int) -> None:
        """With the members of that seed in place of the stored ones."""
        with self._writing(path) as target:
            for name in [name for name in self.variables if name in target.variables]:
                space, start = self.file.outlets[name], 0
                own = self.file.sites_of(name).reshape(*space.values())[np.ix_(*map(self.positions, space))]
                count, sites = len(self.positions("realization")), own.ravel()
                for group in forecast.members(sites, count, seed).at(sites):
                    for row, time in enumerate(self.positions("time")):
                        with NETCDF_LOCK:
                            target[name][row, start : start + len(group)] = group[:, time].reshape(-1, *own.shape)
                    start += len(group)

    @contextmanager
    def _writing(self, path: Path) -> Iterator[netCDF4.Dataset]:
        """The file with its coordinates, and room for the variables."""
        layout = self.file.layout  # Not under the lock: a cached property has one of its own, and takes that one first.
        with NETCDF_LOCK:
            target = netCDF4.Dataset(path, "w")
        try:
            with NETCDF_LOCK:
                target.setncatts(self.file.netcdf.__dict__ | self.attributes)
                self._define(target, layout)
            yield target
        finally:
            with NETCDF_LOCK:
                target.close()

    def _define(self, target: netCDF4.Dataset, layout: Layout) -> None:
        source, products = self.file.netcdf, dimensions_of(self.file)
        used = {dim for name in self.variables for dim in products[name]}
        unused = {dim for dims in products.values() for dim in dims} - used
        for name, variable in source.variables.items():
            sizes = {dim: len(self.positions(dim)) for dim in variable.dimensions}
            if not all(sizes.values()) or unused & set(sizes) or (name in products and name not in self.variables):
                continue
            for dim in [dim for dim in sizes if dim not in target.dimensions]:
                target.createDimension(dim, None if source.dimensions[dim].isunlimited() else sizes[dim])
            attributes = variable.__dict__
            if name in products:
                chunks, fill = np.minimum(variable.chunking(), [*sizes.values()]).tolist(), attributes.pop("_FillValue")
                target.createVariable(
                    name, variable.dtype, tuple(sizes), "zlib", complevel=1, chunksizes=chunks, fill_value=fill
                ).setncatts(attributes)
            else:
                target.createVariable(name, variable.dtype, tuple(sizes)).setncatts(attributes)
                target[name][...] = self._coordinate(name, layout)

    def _coordinate(self, name: str, layout: Layout) -> np.ndarray:
        variable = self.file.netcdf[name]
        if name == "realization":
            return self.positions(name)
        values = layout[name].values if name in layout else variable[...]
        return values[np.ix_(*map(self.positions, variable.dimensions[: values.ndim]))]

    def _copy(self, name: str, target: netCDF4.Variable) -> None:
        """A row of chunks at a time, so that other requests get the lock in between."""
        with NETCDF_LOCK:
            positions, steps = [self.positions(dim) for dim in target.dimensions], [*map(int, target.chunking())]
            target.set_var_chunk_cache(size=1)  # Else all the compression is left to the closing of the file.
        steps[-1] = len(positions[-1])
        pieces = (
            [slice(start, min(start + step, len(own))) for start in range(0, len(own), step)]
            for own, step in zip(positions, steps, strict=True)
        )
        for piece in product(*pieces):
            wanted = [own[part] for own, part in zip(positions, piece, strict=True)]
            block = self.file.window(name, tuple(slice(own[0], own[-1] + 1) for own in wanted))
            with NETCDF_LOCK:
                target[piece] = block[..., wanted[-1] - wanted[-1][0]]
