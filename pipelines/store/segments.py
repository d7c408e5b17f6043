"""Segment files, each a set of time slices, and the blocks of time that they make up."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import netCDF4
import numpy as np

from pipelines.store.files import NETCDF_LOCK, fingerprint, replacing

# Past this many segments a block is written again as one, so that reading it stays quick.
MOST_SEGMENTS = 32

Values = dict[str, np.ndarray]


@dataclass(frozen=True)
class Block:
    """A fixed range of slots. Where its segments hold the same slot, the later one counts."""

    segments: list[str]
    digest: int
    observed: list[list[int]]
    """Runs of slots, as [first, last], in which the forecast variable has any value."""
    values: int


def slice_digests(slots: np.ndarray, values: Values) -> np.ndarray:
    """A hash of each slice and its slot. They are combined by XOR, so an empty slice has 0, like an absent one."""
    digests = np.zeros(len(slots), np.int64)
    for i, slot in enumerate(slots):
        content, empty = hashlib.sha256(str(slot).encode()), True
        for name in sorted(values):
            missing = np.isnan(values[name][i])
            empty &= bool(missing.all())
            content.update(np.where(missing, np.inf, values[name][i] + 0.0).tobytes())  # One form of NaN and of 0.
        digests[i] = 0 if empty else int.from_bytes(content.digest()[:7])
    return digests


@dataclass(frozen=True)
class Segments:
    """The segment files of datasets with one shape of slice."""

    folder: Path
    variable: str
    dtypes: dict[str, str]
    shape: tuple[int, ...]

    def contents(self, block: Block | None) -> dict[int, tuple[int, int]]:
        """Each slot's digest and number of observed values."""
        found: dict[int, tuple[int, int]] = {}
        for name in block.segments if block else ():
            with NETCDF_LOCK, netCDF4.Dataset(self.folder / name) as file:
                found.update({slot: (digest, count) for slot, digest, count in file["contents"][:].tolist()})
        return found

    def read(self, block: Block | None, name: str, slots: np.ndarray, window: tuple[slice, ...]) -> np.ndarray:
        """The values at ascending `slots` within `window`, NaN where there are none."""
        shape = [len(range(*part.indices(size))) for part, size in zip(window, self.shape, strict=True)]
        values = np.full((len(slots), *shape), np.nan, self.dtypes[name])
        for segment in block.segments if block and values.size else ():
            with NETCDF_LOCK, netCDF4.Dataset(self.folder / segment) as file:
                file.set_auto_mask(False)
                _, wanted, held = np.intersect1d(slots, file["contents"][:, 0], return_indices=True)
                if len(held):
                    values[wanted] = file["values"][name][(slice(held[0], held[-1] + 1), *window)][held - held[0]]
        return values

    def update(self, block: Block | None, slots: np.ndarray, values: Values) -> Block | None:
        """The block with these slices in it. Only those that differ from what it holds are written."""
        contents = self.contents(block)
        digests = slice_digests(slots, values)
        changed = digests != [contents.get(slot, (0, 0))[0] for slot in slots.tolist()]
        if not changed.any():
            return block
        counts = np.isfinite(values[self.variable]).reshape(len(slots), -1).sum(1)
        rows = np.column_stack([slots, digests, counts])[changed]
        contents.update({slot: (digest, count) for slot, digest, count in rows.tolist()})
        names = [*(block.segments if block else ()), self._write(rows, {k: v[changed] for k, v in values.items()})]
        rows = np.array([(slot, *contents[slot]) for slot in sorted(contents)])
        if len(names) > MOST_SEGMENTS:
            whole, everywhere = Block(names, 0, [], 0), (slice(None),) * len(self.shape)
            names = [self._write(rows, {name: self.read(whole, name, rows[:, 0], everywhere) for name in values})]
        digest = int(np.bitwise_xor.reduce(rows[:, 1]))
        return Block(names, digest, runs_of(rows[rows[:, 2] > 0, 0]), int(rows[:, 2].sum())) if digest else None

    def without(self, block: Block | None, slots: np.ndarray) -> Block | None:
        if set(self.contents(block)) <= set(slots.tolist()):
            return None
        empty = {name: np.full((len(slots), *self.shape), np.nan, dtype) for name, dtype in self.dtypes.items()}
        return self.update(block, slots, empty)

    def _write(self, contents: np.ndarray, values: Values) -> str:
        path = self.folder / f"{fingerprint([self.dtypes, self.shape, contents.tolist()])}.nc"
        if path.exists():
            return path.name
        tile = [min(size, 256 if len(self.shape) == 2 else 4096) for size in self.shape]
        chunks = [int(np.clip(2**16 // np.prod(tile), 1, len(contents))), *tile]
        with replacing(path) as partial, NETCDF_LOCK, netCDF4.Dataset(partial, "w") as file:
            dims = [file.createDimension(f"dim{i}", n).name for i, n in enumerate((len(contents), *self.shape))]
            file.createDimension("slot_digest_count", 3)
            file.createVariable("contents", "i8", (dims[0], "slot_digest_count"))[:] = contents
            group = file.createGroup("values")
            for name, array in values.items():
                group.createVariable(name, array.dtype, dims, "zlib", complevel=1, chunksizes=chunks)[:] = array
        return path.name


def runs_of(slots: np.ndarray) -> list[list[int]]:
    """Ascending slots as [first, last] of each unbroken run."""
    return [[int(run[0]), int(run[-1])] for run in np.split(slots, np.flatnonzero(np.diff(slots) > 1) + 1) if len(run)]
