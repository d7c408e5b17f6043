"""The part of the observations that has no time: coordinates, boundaries and static covariates."""

import hashlib
from pathlib import Path

import numpy as np
import xarray as xr

from pipelines.store.files import NETCDF_LOCK, fingerprint, replacing


def layout_name(layout: xr.Dataset) -> str:
    """A file name that follows from the content."""
    parts = {}
    for name, variable in _storable(layout).variables.items():
        values = variable.values
        content = repr(values.tolist()).encode() if values.dtype.kind in "OUT" else values.tobytes()
        attributes = {key: np.ravel(value).tolist() for key, value in variable.attrs.items()}  # As netCDF keeps them.
        parts[name] = [variable.dims, attributes, hashlib.sha256(content).hexdigest()]
    return f"{fingerprint(parts)}.nc"


def write_layout(path: Path, layout: xr.Dataset) -> None:
    if not path.exists():
        with replacing(path) as partial, NETCDF_LOCK:
            _storable(layout).drop_encoding().to_netcdf(partial, engine="netcdf4")


def read_layout(path: Path) -> xr.Dataset:
    with NETCDF_LOCK:
        layout = xr.load_dataset(path, engine="netcdf4", decode_times=False, decode_timedelta=False).drop_encoding()
    if "geometry" in layout.coords:
        import shapely

        counts = layout["geometry"].values
        shapes = [part.tobytes() for part in np.split(layout["geometry_wkb"].values, np.cumsum(counts)[:-1])]
        layout = layout.drop_vars("geometry_wkb").assign_coords(geometry=("district", shapely.from_wkb(shapes)))
    return layout


def _storable(layout: xr.Dataset) -> xr.Dataset:
    """Boundaries become their well-known binary forms end to end, and the length of each."""
    if "geometry" not in layout.coords:
        return layout
    shapes = [shape.wkb for shape in layout["geometry"].values]
    return layout.assign_coords(geometry=("district", [len(shape) for shape in shapes])).assign(
        geometry_wkb=("byte", np.frombuffer(b"".join(shapes), np.uint8))
    )
