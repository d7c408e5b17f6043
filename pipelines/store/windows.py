"""Lazy parts of a stored variable.

Dask reads only what one slicing asks for, but after a second it reads whole chunks, and each costs time for every chunk
of the record. A `Window` can be sliced any number of times for nothing.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import xarray as xr

from pipelines.store.files import fingerprint
from pipelines.store.manifest import Manifest
from pipelines.store.segments import Segments


@dataclass(frozen=True, eq=False)
class Window:
    """Slices give another window; `np.asarray`, or an index that is a number, reads it."""

    segments: Segments
    manifest: Manifest
    name: str
    axes: tuple[range, ...]  # the slots, and the positions along each dimension of space

    @classmethod
    def whole(cls, segments: Segments, manifest: Manifest, name: str) -> Self:
        return cls(segments, manifest, name, (range(manifest.first, manifest.last + 1), *map(range, segments.shape)))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))

    @property
    def ndim(self) -> int:
        return len(self.axes)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.segments.dtypes[self.name])

    def __getitem__(self, key: Any) -> Any:
        key = key if isinstance(key, tuple) else (key,)
        if not all(isinstance(part, slice | int | np.integer) for part in key):
            return self.chunked()[key]
        axes = [axis[part] for axis, part in zip(self.axes, (*key, *[slice(None)] * self.ndim), strict=False)]
        window = replace(self, axes=tuple(axis if isinstance(axis, range) else range(axis, axis + 1) for axis in axes))
        dropped = tuple(i for i, axis in enumerate(axes) if not isinstance(axis, range))
        return np.asarray(window).squeeze(dropped) if dropped else window

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        values, (time, *space) = np.empty(self.shape, self.dtype), self.axes
        if values.size:
            box = tuple(slice(min(axis[0], axis[-1]), max(axis[0], axis[-1]) + 1) for axis in space)
            strides = [slice(None, None, axis.step) for axis in space]
            for number, slots in self.manifest.form.by_block(np.sort(time)):
                read = self.segments.read(self.manifest.blocks.get(number), self.name, slots, box)
                values[(slots - time.start) // time.step] = read[:, *strides]
        return np.asarray(values, dtype)

    def chunked(self) -> Any:
        """As a Dask array, with a chunk for each block."""
        import dask.array

        time, *space = self.axes
        blocks = np.arange(time.start, time.stop, time.step) // self.manifest.form.block_length
        lengths = np.diff([0, *np.flatnonzero(np.diff(blocks)) + 1, len(blocks)]).tolist()
        token = f"{self.name}-{fingerprint([str(self.segments.folder), self.manifest.snapshot, repr(self.axes)])}"
        chunks, meta = (tuple(lengths), *map(len, space)), np.empty(0, self.dtype)
        return dask.array.from_array(self, chunks, name=token, meta=meta, asarray=True)


def sliceable(values: xr.DataArray) -> Any:
    """The `Window` behind a variable that is just as the store gave it; of any other, its own data."""
    source = values.data.dask.get(f"original-{values.data.name}") if values.variable.chunks else None
    return source if isinstance(source, Window) else values.data


def first_slices(observations: xr.Dataset, count: int) -> xr.Dataset:
    """As `isel` would give them, but still `sliceable`."""
    windows = {name: sliceable(values) for name, values in observations.data_vars.items()}
    stored = {name: window for name, window in windows.items() if isinstance(window, Window)}
    cut = {name: (observations[name].dims, stored[name][:count].chunked(), observations[name].attrs) for name in stored}
    return observations.drop_vars(stored).isel(time=slice(count)).assign(cut)[list(observations.variables)]
