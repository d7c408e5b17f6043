"""The span of time, and the slice, that a time typed by a user names."""

import re
from datetime import UTC, date, datetime

import cftime
import numpy as np

from data_schemas.calendars import DAY, STANDARD, calendar_of, month_start, spell, to_seconds
from data_schemas.errors import InputError
from data_schemas.periods import WEEK, Step, step_between


def locate(times: np.ndarray, text: str) -> int:
    """The index of the slice that `text` names. A time between two labels names the earlier one."""
    times = np.asarray(times)
    calendar, labels = calendar_of(times), to_seconds(times)
    span = f"The observations run from {spell(labels[0], calendar)} to {spell(labels[-1], calendar)}."
    try:
        start, end = named_span(text, calendar)
    except (ValueError, OverflowError):
        raise InputError(
            f'"{text}" is not a time such as 2021-12-27T23:55, 2021-12-27, 2021-W52 or 2021-12. {span}'
        ) from None
    step = step_between(labels[-25:], calendar) if len(labels) > 1 else Step(seconds=1)
    if end - start == WEEK == step.seconds:
        start = end = start + 3 * DAY  # Whichever day weeks start on, a numbered week holds its Thursday.
    inside = np.flatnonzero((labels >= start) & (labels < end))
    if len(inside) == 1 or (len(inside) and start < labels[0]):
        return int(inside[0])
    if start < labels[0] or start >= step.advance(labels[-1:], 1, calendar)[0]:
        raise InputError(f"{text} is outside the observations. {span}")
    return int(np.searchsorted(labels, start, side="right")) - 1


def named_span(text: str, calendar: str = STANDARD) -> tuple[int, int]:
    """The start and end, in seconds, of the year, quarter, month, ISO week, day or instant that `text` names."""
    text = text.strip().upper()
    if found := re.fullmatch(r"(\d{4})(?:-?Q([1-4])|-(0?[1-9]|1[0-2])|(0[1-9]|1[0-2]))?", text):
        length = 3 if found[2] else 1 if found[3] or found[4] else 12
        first = 12 * (int(found[1]) - 1970) + length * (int(found[2] or found[3] or found[4] or 1) - 1)
        start, end = month_start(np.array([first, first + length]), calendar)
        return int(start), int(end)
    clock, length = 0, DAY
    if found := re.fullmatch(r"(\d{4})-?W(\d\d?)", text):
        year, month, day = date.fromisocalendar(int(found[1]), int(found[2]), 1).timetuple()[:3]
        length = WEEK
    elif found := re.fullmatch(r"(\d{4})-?(\d\d)-?(\d\d)(?:[T ](.+))?", text):
        year, month, day = map(int, found.groups()[:3])
        if found[4]:
            time = datetime.fromisoformat(f"1970-01-01T{found[4]}")
            clock, length = int(time.replace(tzinfo=time.tzinfo or UTC).timestamp()), 1
    else:
        raise ValueError(text)
    named = cftime.datetime(year, month, day, calendar="proleptic_gregorian" if calendar == STANDARD else calendar)
    start = int(to_seconds(np.array([named]))[0]) + clock
    return start, start + length
