"""Reading at a longer step than the files have."""

from dataclasses import replace

import numpy as np

from data_schemas.calendars import DAY, STANDARD
from data_schemas.errors import InputError
from data_schemas.periods import WEEK, Step
from data_schemas.timeline import Timeline
from pipelines.readers.reading import Reading
from pipelines.store.manifest import block_length


def aggregated(fine: Reading, step: Step, weekday: int) -> Reading:
    """Totals are summed and the rest is averaged. A period with any part missing is missing.

    Periods are labelled by their start; weeks start on `weekday`, with 0 for Monday.
    """
    old = fine.timeline
    start = (weekday + 4) % 7 * DAY if step.seconds and step.seconds % WEEK == 0 and old.calendar == STANDARD else 0
    if not old.step.months:
        start += old.start % min(old.step.seconds, DAY) * (not step.months)
    new = Timeline(step, old.calendar, start, start)
    if step.months:
        divides = step.months % old.step.months == 0 if old.step.months else DAY % old.step.seconds == 0
    else:
        divides = not old.step.months and step.seconds % old.step.seconds == 0
    if not divides:
        raise InputError(f"data.aggregate: {step} is not a whole number of the data's steps of {old.step}. Change it.")

    def holding(slots: np.ndarray) -> np.ndarray:
        return new.slots(old.bounds(slots).sum(1) // 2 - start) if len(slots) else slots

    everything = np.arange(fine.first, fine.last + 1)
    parents = holding(everything)
    first = int(parents[0]) + int(holding(everything[:1] - 1)[0] == parents[0])
    last = int(parents[-1]) - int(holding(everything[-1:] + 1)[0] == parents[-1])
    if last < first:
        raise InputError(f"data.aggregate: the data does not cover one whole period of {step}. Choose a shorter one.")

    def read(slots: np.ndarray) -> dict[str, np.ndarray]:
        sums = {name: np.zeros((len(slots), *fine.shape)) for name in fine.attributes}
        needed = np.flatnonzero(np.isin(parents, slots))
        rows = np.searchsorted(slots, parents[needed])
        length = block_length(fine.shape)
        for begin in range(0, len(needed), length):
            targets, starts = np.unique(rows[begin : begin + length], return_index=True)
            for name, values in fine.read(everything[needed[begin : begin + length]]).items():
                sums[name][targets] += np.add.reduceat(values, starts, dtype=float)
        parts = np.bincount(rows, minlength=len(slots)).reshape(-1, *[1] * len(fine.shape))
        summed = {name for name, attrs in fine.attributes.items() if attrs.get("cell_methods") == "time: sum"}
        return {
            name: np.where(parts, total / (1 if name in summed else np.maximum(parts, 1)), np.nan)
            for name, total in sums.items()
        }

    stale = None if fine.stale is None else holding(fine.stale)
    return replace(fine, timeline=new, first=first, last=last, read=read, stale=stale, gone=holding(fine.gone))
