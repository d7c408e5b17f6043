"""A weather model's files as runs, each a series of intervals with values on the project's sites."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data_schemas.calendars import DAY, spell
from data_schemas.errors import InputError
from data_schemas.input_settings import DataSettings
from data_schemas.periods import Step
from pipelines.covariates.sites import Averaging
from pipelines.readers.fill_values import RAIN_CODES, as_millimetres, without_codes
from pipelines.readers.grids.grid_file import GridFile
from pipelines.readers.grids.meaning import rain_unit, stated_units
from pipelines.readers.grids.space import flips_onto
from pipelines.readers.reading import Findings

# GRIB packs each step by itself, so a total can dip by this many mm.
DIP = 0.1


@dataclass(frozen=True)
class Run:
    """The slices of one issue time, in order."""

    issued: int
    places: list[tuple[Path, int]]
    """Each slice's file and position in it."""
    bounds: np.ndarray
    """(slice, 2), in seconds."""
    running: bool
    """Whether the files hold totals since the issue time."""


@dataclass(frozen=True)
class Runs:
    files: dict[int, list[Path]]
    """The files of each issue time."""
    open: Callable[[Path], GridFile]
    sample: GridFile
    averaging: Averaging
    data: DataSettings
    findings: Findings

    def run(self, issued: int, *, running: bool) -> Run:
        slices: dict[int, tuple[Path, int, np.ndarray | None]] = {}
        starts = self.data.time_label in ("start", "middle") and not running
        for path in self.files[issued]:
            times = self.open(path).times
            ends = times.labels + starts if times.bounds is None else times.bounds[:, 1]
            for position in np.flatnonzero((times.issued == issued) & (ends > issued)).tolist():
                if (valid := int(times.labels[position])) in slices:
                    raise InputError(
                        f"{slices[valid][0]} and {path} both hold the run of {spell(issued)} for {spell(valid)}. "
                        "Keep only the right one."
                    )
                slices[valid] = path, position, None if times.bounds is None else times.bounds[position]
        labels = np.array(sorted(slices), np.int64)
        stated = [edges for label in labels.tolist() if (edges := slices[label][2]) is not None]
        if running:
            bounds = np.stack([np.append(issued, labels)[:-1], labels], 1)
        elif len(stated) == len(labels):
            bounds = np.reshape(stated, (-1, 2))
        else:
            bounds = self._intervals(issued, labels)
        return Run(issued, [slices[label][:2] for label in labels.tolist()], bounds, running)

    def _intervals(self, issued: int, labels: np.ndarray) -> np.ndarray:
        """A model's steps only lengthen, so a gap that is longer than a later one holds a missing step."""
        side, gaps = self.data.time_label or "end", np.diff(labels, prepend=issued)
        if side != "end" and len(labels) > 1:
            gaps = np.append(gaps[1:], gaps[-1])
        lengths = np.minimum.accumulate(gaps[::-1])[::-1]
        if self.data.step:
            lengths = np.full(len(labels), round(Step.parse(self.data.step).days * DAY))
        starts = labels - {"start": 0, "middle": lengths // 2, "end": lengths}[side]
        return np.stack([starts, starts + lengths], 1)

    def values(self, run: Run, steps: np.ndarray) -> np.ndarray:
        """(step, site) at ascending steps, with rain as the mm that falls in each."""
        if not run.running:
            return np.concatenate([self._slice(run, step) for step in steps])
        needed = np.union1d(steps - 1, steps)
        nothing = np.zeros((1, self.averaging.weights.shape[0]))
        totals = np.concatenate([self._slice(run, step) if step >= 0 else nothing for step in needed])
        amounts = np.diff(totals, axis=0)[np.searchsorted(needed, steps) - 1]
        if len(fallen := steps[(amounts < -DIP).any(1)]):
            raise InputError(
                f"{run.places[fallen[0]][0]}: the total of the run of {spell(run.issued)} falls at "
                f"{spell(run.bounds[fallen[0], 1])}. Save totals since the issue time, or each step's amount with "
                'data.accumulation = "none".'
            )
        return np.maximum(amounts, 0)

    def _slice(self, run: Run, step: int) -> np.ndarray:
        path, position = run.places[step]
        file, data, findings = self.open(path), self.data, self.findings
        flips = flips_onto(file.layout, self.sample.layout, self.sample.space)
        if flips is None or file.times.calendar != self.sample.times.calendar:
            raise InputError(
                f"{path} has another grid or calendar than {self.sample.path}. Convert it, or take it out."
            )
        values = file.valid(np.array([position]), findings)[(slice(None), *flips)]
        if data.kind != "precipitation":
            if not data.units and stated_units(file) != stated_units(self.sample):
                raise InputError(f"{path} has another unit than {self.sample.path}. Convert it.")
            return self.averaging(without_codes(values, data.missing_values, findings))
        values = without_codes(values, [*data.missing_values, *RAIN_CODES], findings)
        factor = rain_unit(file, data, None, findings).factors(run.bounds[step, None], Step(seconds=1))
        return self.averaging(as_millimetres(values, factor, file.resolution, findings))

    def are_running(self) -> bool:
        """Whether rain is a total since the issue time, judged from the earliest runs that can tell."""
        if self.data.kind != "precipitation" or self.data.accumulation == "none":
            return False
        if self.data.accumulation or rain_unit(self.sample, self.data, None, self.findings).per is not None:
            return self.data.accumulation is not None
        # Wet steps and those with a fall, apart for the steps at which a model may restart its totals.
        wet, falls, rises = np.zeros(2, int), np.zeros(2, int), 0
        for issued in sorted(self.files):
            run, before = self.run(issued, running=False), None
            for step, (start, _) in enumerate(run.bounds):
                after = self._slice(run, step)
                if before is not None and (before > 2 * DIP).any():
                    restart = int((start - issued) % (6 * 3600) == 0)
                    wet[restart] += 1
                    falls[restart] += (after < 0.75 * before - DIP).any()  # More than coarse packing explains.
                    rises += (after > before + DIP).any()
                before = after
            if falls[0] or (falls[1] and not wet[0]):
                return False
            if wet.sum() >= 24:
                break
        if falls[1] or wet.sum() < 4 or not rises:
            doubt = "may be totals that restart within a run" if falls[1] else "are too few or too dry to tell"
            raise InputError(
                f'{self.sample.path}: its values {doubt}. Set data.accumulation to "running" for totals since the '
                'issue time, or "none" for amounts in each step; convert anything else to one of those.'
            )
        return True
