"""A CF NetCDF file that is filled piece by piece, so that it may be larger than memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr

from data_schemas.forecasts import Product
from data_schemas.observations import variable_of
from pipelines.outputs.places import Outlet, places_of
from pipelines.store.files import NETCDF_LOCK, replacing

_TILE = 64
MEMBERS_PER_CHUNK = 8
# Shuffling the bytes would break up runs of zeros, which makes rain slower to write and to read, and larger.
_STORAGE: dict[str, Any] = {"compression": "zlib", "complevel": 1, "shuffle": False, "fill_value": np.nan}
_TIME_COORDINATES = ("forecast_reference_time", "forecast_period", "time")


@dataclass(frozen=True)
class Writer:
    file: netCDF4.Dataset
    outlets: list[Outlet]
    box: tuple[slice, ...] = ()  # of a grid; else all the sites

    def within(self, box: tuple[slice, ...] | None) -> "Writer":
        return replace(self, box=box or ())

    def put(self, product: Product, values: np.ndarray, **where: int | slice) -> None:
        """Write `values` (..., site) at `where`, which indexes the product's dimensions by name."""
        index = tuple(where.get(dim, slice(None)) for dim in product.dims)
        with NETCDF_LOCK:
            for outlet in self.outlets:
                variable = self.file[outlet.name + product.suffix]
                space = [span.stop - span.start for span in self.box] or variable.shape[len(index) :]
                variable[*index, *self.box] = values[..., outlet.sites].reshape(*values.shape[:-1], *space)

    def describe(self, product: Product, **attributes: object) -> None:
        with NETCDF_LOCK:
            for outlet in self.outlets:
                self.file[outlet.name + product.suffix].setncatts(attributes)


@contextmanager
def writing(
    path: Path, observations: xr.Dataset, axes: xr.Dataset, products: list[Product], *, mapped: bool
) -> Iterator[Writer]:
    """A file with the coordinates and global attributes of `axes`, and room for `products`. It appears when whole."""
    places, outlets = places_of(observations, mapped=mapped)
    frame = places.merge(axes).reset_coords().assign_attrs(Conventions="CF-1.11", **axes.attrs)
    frame.attrs |= {key: np.int32(value) for key, value in frame.attrs.items() if isinstance(value, int)}
    encoding = {name: _encoding(values) for name, values in frame.variables.items()}
    # cdo wants time first, which CF allows ahead of other kinds of dimension only for the record dimension.
    records = [dim for dim in ("time", "origin") if dim in frame.dims]
    with replacing(path) as partial:
        with NETCDF_LOCK:
            frame.drop_encoding().to_netcdf(partial, engine="netcdf4", encoding=encoding, unlimited_dims=records)
            file = netCDF4.Dataset(partial, "a")
        try:
            with NETCDF_LOCK:
                for outlet in outlets:
                    for product in products:
                        _define(file, observations, frame, outlet, product)
            yield Writer(file, outlets)
        finally:
            with NETCDF_LOCK:
                file.close()


def _encoding(values: xr.Variable) -> dict[str, object]:
    if values.dtype.kind in "OUT":
        return {"dtype": "S1"}  # cdo skips a variable whose coordinate is a netCDF-4 string
    return {"_FillValue": None} | ({"dtype": "int32"} if values.dtype == np.int64 else {})


def _define(
    file: netCDF4.Dataset, observations: xr.Dataset, frame: xr.Dataset, outlet: Outlet, product: Product
) -> None:
    source = observations[variable_of(observations)]
    for dim in set(outlet.dims) - set(file.dimensions):
        file.createDimension(dim, observations.sizes[dim])
    side = _TILE if len(outlet.dims) == 2 else _TILE**2
    limits = dict.fromkeys(("time", "origin", "quantile", "threshold"), 1) | dict.fromkeys(outlet.dims, side)
    limits["realization"] = MEMBERS_PER_CHUNK
    dims = (*product.dims, *outlet.dims)
    chunks = [min(len(file.dimensions[dim]), limits.get(dim, _TILE)) for dim in dims]
    variable = file.createVariable(outlet.name + product.suffix, "f4", dims, chunksizes=chunks, **_STORAGE)
    kept = () if product.probability else ("units", "units_metadata", "standard_name")
    times = [
        name for name in _TIME_COORDINATES if name in frame.data_vars and set(frame[name].dims) <= set(product.dims)
    ]
    variable.setncatts(
        {"long_name": product.meaning.format(source.attrs.get("long_name", source.name)), "units": "1"}
        | {key: source.attrs[key] for key in kept if key in source.attrs}
        | {"coordinates": " ".join(outlet.coordinates + times)}
        | outlet.attributes
    )
