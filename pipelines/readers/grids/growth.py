"""Telling that a file has only grown, without decoding the slices that it had before."""

import warnings
import zlib
from itertools import pairwise

import numpy as np
import xarray as xr

from pipelines.readers.grids.grid_file import GridFile
from pipelines.readers.inputs import format_of
from pipelines.readers.unpacking import refusing_damage
from pipelines.store.files import NETCDF_LOCK, fingerprint
from pipelines.store.layouts import layout_name
from pipelines.store.manifest import block_length


def checksums(file: GridFile, earlier: int) -> tuple[str | None, str | None]:
    """Of the first `earlier` slices and of all, as they stand in the file. None for a file that is never added to."""
    engine, labels = format_of(file.path), file.times.labels
    if engine not in ("netcdf4", "zarr") or file.path.suffix == ".gz" or len(file.times.dims) != 1 or len(labels) < 2:
        return None, None
    (time,), length = file.times.dims, block_length(file.shape)
    edges = sorted({*range(0, len(labels), length), min(earlier, len(labels)), len(labels)})
    sums, found = dict.fromkeys(file.varying, 0), {}
    options: dict = {"decode_cf": False, "cache": False, "create_default_indexes": False}
    with (
        NETCDF_LOCK,
        refusing_damage(file.path),
        warnings.catch_warnings(action="ignore"),
        xr.open_dataset(file.path, engine=engine, **options) as raw,
    ):
        variables = {name: raw[name].variable.isel(file.window) for name in file.varying}
        meaning = [layout_name(file.layout), *(repr(each.attrs) for each in variables.values())]
        for start, stop in pairwise(edges):
            for name, variable in variables.items():
                values = variable.isel({time: slice(start, stop)}).load().transpose(time, ...).values
                sums[name] = zlib.crc32(np.ascontiguousarray(values).data, sums[name])
            if stop in (earlier, len(labels)):
                found[stop] = fingerprint([meaning, sums, labels[:stop].tolist()])
    return found.get(earlier), found[len(labels)]
