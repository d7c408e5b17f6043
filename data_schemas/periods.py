"""The time step."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from data_schemas.calendars import DAY, calendar_of, from_seconds, month_of, month_start, to_seconds

WEEK = 7 * DAY
MEAN_MONTH = 2_629_746
MONTHS_IN = {"year": 12, "quarter": 3, "month": 1}
SECONDS_IN = {"week": WEEK, "day": DAY, "hour": 3600, "minute": 60, "second": 1}

Anchor = Literal["day", "middle", "end"]


@dataclass(frozen=True)
class Step:
    """A fixed number of seconds or a number of calendar months.

    Months differ in length, so `anchor` says where their labels lie: on the same day of each month, in the middle of
    the period, or on the last day of a month.
    """

    seconds: int = 0
    months: int = 0
    anchor: Anchor = "day"

    def __post_init__(self) -> None:
        if min(self.seconds, self.months) != 0 or max(self.seconds, self.months) <= 0:
            raise ValueError("a step is a positive number of either seconds or months")

    @classmethod
    def parse(cls, text: str) -> "Step":
        found = re.fullmatch(r"(\d{0,6})\s*([a-z]+?)s?", text.strip().lower())
        unit = found and {"min": "minute", "h": "hour", "d": "day"}.get(found[2], found[2])
        if not found or not unit or unit not in MONTHS_IN | SECONDS_IN:
            raise ValueError('must be a length of time such as "5 minutes", "1 day", "1 week" or "1 month"')
        count = int(found[1] or 1)
        return cls(count * SECONDS_IN.get(unit, 0), count * MONTHS_IN.get(unit, 0))

    def __str__(self) -> str:
        length, units = (self.months, MONTHS_IN) if self.months else (self.seconds, SECONDS_IN)
        count, unit = next((length // size, unit) for unit, size in units.items() if length % size == 0)
        return f"{count} {unit}{'s' * (count > 1)}"

    @property
    def days(self) -> float:
        """The mean length."""
        return (self.seconds + self.months * MEAN_MONTH) / DAY

    def shift(self, times: np.ndarray, n: int) -> np.ndarray:
        """Labels or bounds of any shape, moved by `n` steps."""
        times = np.asarray(times)
        calendar = calendar_of(times)
        return from_seconds(self.advance(to_seconds(times), n, calendar), calendar)

    def advance(self, seconds: np.ndarray, n: int | np.ndarray, calendar: str) -> np.ndarray:
        """`shift` for times given in seconds."""
        if not self.months:
            return seconds + np.asarray(n, np.int64) * self.seconds
        month = month_of(seconds, calendar)
        day, clock = np.divmod(seconds - month_start(month, calendar), DAY)
        start, end = (month_start(month + n * self.months + k, calendar) for k in (0, 1))
        last_day = (end - start) // DAY - 1
        moved = start + DAY * np.minimum(day, last_day) + clock
        if self.anchor == "end":
            return np.where(day >= 27, start + DAY * last_day + clock, moved)
        if self.anchor == "middle":
            first = self.first_month(seconds, calendar) + n * self.months
            middle = (month_start(first, calendar) + month_start(first + self.months, calendar)) // 2
            return np.where((day == 0) & (clock == 0), moved, middle)  # The start of a month is a bound.
        return moved

    def first_month(self, middles: np.ndarray, calendar: str) -> np.ndarray:
        """The month in which each period starts, given its middle."""
        return month_of(middles - (self.months - 1) * MEAN_MONTH // 2, calendar)


def step_between(labels: np.ndarray, calendar: str) -> Step:
    """The usual distance between two or more ascending labels in seconds. Gaps among them do no harm."""
    gaps = np.diff(labels)
    months = np.diff(month_of(labels, calendar))
    every_few_weeks = not (gaps % WEEK).any() and len(gaps) > 1
    if months.min() < 1 or every_few_weeks or np.abs(gaps - months * MEAN_MONTH).max() > (4 + months.max() / 2) * DAY:
        return Step(seconds=_usual(gaps))
    return Step(months=_usual(months), anchor=anchor_of(labels, calendar))


def anchor_of(labels: np.ndarray, calendar: str) -> Anchor:
    month = month_of(labels, calendar)
    if (month_of(labels + DAY, calendar) > month).all():
        return "end"
    offsets = labels - month_start(month, calendar)
    return "day" if np.ptp(offsets) == 0 or offsets.max() < DAY else "middle"


def _usual(gaps: np.ndarray) -> int:
    """The commonest gap, or a shorter one that divides all the others and is too common to be a stray label."""
    lengths, counts = np.unique(gaps, return_counts=True)
    if not (lengths % lengths[0]).any() and counts[0] * 4 >= counts.max():
        return int(lengths[0])
    return int(lengths[counts.argmax()])
