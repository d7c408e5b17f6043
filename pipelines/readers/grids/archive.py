"""Many grid files as one series of slices, each file decoded by itself."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

from data_schemas.errors import InputError
from data_schemas.input_settings import DataSettings
from data_schemas.timeline import Timeline
from pipelines.readers.accumulation import NOISE_MM, Accumulation, amounts_between
from pipelines.readers.fill_values import as_millimetres, rain_codes, without_codes, without_impossible_rain
from pipelines.readers.grids.grid_file import GridFile
from pipelines.readers.grids.meaning import rain_unit, stated_units
from pipelines.readers.grids.space import flips_onto
from pipelines.readers.reading import Findings
from pipelines.store.manifest import block_length


@dataclass
class Archive:
    paths: list[Path]
    spans: np.ndarray
    """(file, 2): the first and last slot in each file."""
    open: Callable[[Path], GridFile]
    timeline: Timeline
    layout: xr.Dataset
    space: tuple[str, str]
    data: DataSettings
    rain: bool
    units: str | None
    noise: float = NOISE_MM

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.layout.sizes[dim] for dim in self.space)

    def amounts(self, slots: np.ndarray, accumulation: Accumulation, findings: Findings) -> np.ndarray:
        """The forecast variable, with rain as the mm that fell in each step."""
        if accumulation == "none":
            values = self.values(None, slots, findings)
        else:
            needed = np.union1d(slots - 1, slots)
            totals = self.values(None, needed, findings).reshape(len(needed), -1)
            at, starts = np.searchsorted(needed, slots), self.timeline.bounds(slots)[:, 0]
            values = amounts_between(totals[at - 1], totals[at], starts, accumulation, self.noise)
        if self.rain:
            where = f"{next(self._holding(slots), self.paths[0])}, from {self.timeline.spell(slots[0])}"
            values = without_impossible_rain(values, self.timeline.step, where, findings)
        return values.reshape(len(slots), *self.shape)

    def pairs(self, slots: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
        """Consecutive slices as they stand in the files, for `detect_accumulation`."""
        length = min(block_length(self.shape), 48)
        for begin in range(0, len(slots), length):
            some = slots[begin : begin + length + 1]
            values, starts = self.values(None, some, Findings()), self.timeline.bounds(some)[:, 0]
            yield from ((values[i], values[i + 1], starts[i + 1]) for i in np.flatnonzero(np.diff(some) == 1))

    def values(self, covariate: str | None, slots: np.ndarray, findings: Findings) -> np.ndarray:
        """What the files hold at these slots. Where files overlap they must agree."""
        merged = np.full((len(slots), *self.shape), np.nan, np.float32)
        sources: dict[int, tuple[Path, float]] = {}
        for path in self._holding(slots):
            file = self.open(path)
            held = self.timeline.slots(file.times.labels)
            positions = np.flatnonzero(np.isin(held, slots))
            if not len(positions):
                continue
            values, tolerance = self._decoded(file, covariate, positions, findings)
            for row, value in zip(np.searchsorted(slots, held[positions]).tolist(), values, strict=True):
                if row in sources:
                    other, slack = sources[row]
                    if (np.abs(merged[row] - value) > tolerance + slack + 1e-5 * np.abs(value)).any():
                        raise InputError(
                            f"{other} and {path} give different values for {self.timeline.spell(slots[row])}. "
                            "Keep only the right one."
                        )
                    value = np.where(np.isnan(merged[row]), value, merged[row])
                merged[row], sources[row] = value, (path, tolerance)
        return merged

    def _holding(self, slots: np.ndarray) -> Iterator[Path]:
        overlap = np.searchsorted(slots, self.spans[:, 1], side="right") > np.searchsorted(slots, self.spans[:, 0])
        return (self.paths[i] for i in np.flatnonzero(overlap))

    def _decoded(
        self, file: GridFile, covariate: str | None, positions: np.ndarray, findings: Findings
    ) -> tuple[np.ndarray, float]:
        """The slices on the common grid, and how far packing may have moved their values."""
        layout = file.layout.rename({a: b for a, b in zip(file.space, self.space, strict=True) if a != b})
        flips = flips_onto(layout, self.layout, self.space)
        if flips is None:
            raise InputError(f"{file.path} is on another grid than the other files. Regrid it, or take it out.")
        raw = file.read(covariate, positions) if covariate else file.valid(positions, findings)
        raw, step = raw[(slice(None), *flips)], self.timeline.step
        if covariate or not self.rain:
            if not covariate and not self.data.units and stated_units(file) != self.units:
                raise InputError(f'{file.path} is in "{stated_units(file)}", the others in "{self.units}". Convert it.')
            return without_codes(raw, self.data.missing_values, findings), file.resolution
        raw = without_codes(raw, [*self.data.missing_values, *rain_codes(step)], findings)
        bounds = self.timeline.bounds(self.timeline.slots(file.times.labels[positions]))
        factors = rain_unit(file, self.data, step, findings).factors(bounds, step)
        amounts = as_millimetres(raw, factors[:, None, None], file.resolution, findings)
        return amounts, file.resolution * factors.max() + 1e-6
