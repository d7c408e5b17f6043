"""The one time axis on which the slices of all the grid files lie."""

from pathlib import Path

import numpy as np

from data_schemas.calendars import DAY
from data_schemas.errors import InputError
from data_schemas.input_settings import DataSettings
from data_schemas.periods import Step
from data_schemas.timeline import Timeline
from pipelines.readers.grids.grid_file import GridFile
from pipelines.readers.grids.meaning import kind_of, rain_unit
from pipelines.readers.grids.times import Times
from pipelines.readers.reading import Findings


def timeline_of(labels: np.ndarray, sample: GridFile, where: str, data: DataSettings, findings: Findings) -> Timeline:
    """`sample` is the file with the first of these labels."""
    times = sample.times
    step = Step.parse(data.step) if data.step else times.step if len(labels) < 3 else None
    if step is None and len(labels) == 1:
        step = _step_of_one(sample, data)
        findings.note(f"A single slice does not show its step, so it is taken as {step} (data.step).")
    side = data.time_label or ("end" if "step" in sample.field.dims else None)
    timeline = Timeline.through(labels, times.calendar, where, step=step, side=side)
    if times.bounds is not None and times.step and not data.time_label:
        start = int(times.bounds[times.labels.argmin(), 0])
        if times.step.days == timeline.step.days:
            return Timeline.through(labels, times.calendar, where, step=timeline.step, start=start)
        if kind_of(sample, data) == "precipitation" and not data.accumulation:
            raise InputError(
                f"{where}: the slices are {timeline.step} apart, but their time bounds span {times.step}. "
                "If the bounds are wrong, say what the times mark with data.time_label, and check data.units."
            )
    if not data.time_label and not timeline.step.months:
        findings.note(f"Each time is taken to mark the {timeline.side} of its interval (data.time_label).")
    return timeline


def _step_of_one(sample: GridFile, data: DataSettings) -> Step:
    """The unit of time in a rate, so that the numbers stay as they are; otherwise a day or an hour."""
    rate = rain_unit(sample, data, None, Findings()).per if kind_of(sample, data) == "precipitation" else None
    if rate and rate > 1:
        return Step(months=1) if rate > 27 * DAY else Step(seconds=int(rate))
    return Step(seconds=3600 if sample.times.labels[0] % (DAY // 2) else DAY)


def check_steps(times: dict[Path, Times], timeline: Timeline, data: DataSettings) -> None:
    for path, each in times.items():
        if each.calendar != timeline.calendar:
            raise InputError(f"{path} has another calendar than the other files. Convert it, or take it out.")
        timeline.check_part(np.unique(each.labels), path, stated=data.step is not None)
