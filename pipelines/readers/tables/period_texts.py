"""Periods as they are written in tables: weeks, months, quarters, years, ranges of dates, or dates."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from data_schemas.calendars import DAY, STANDARD, month_start
from data_schemas.input_settings import WEEKDAYS, DataSettings
from data_schemas.periods import MONTHS_IN, WEEK, Step, step_between
from pipelines.readers.spelling import words
from pipelines.readers.tables.dates import full_year, parse_dates

CUSTOMARY = ["monday", "sunday"]
_MONTH_NAMES = (
    "january janvier janeiro enero januar,february fevrier fevereiro febrero februar,march mars marco marzo marz,"
    "april avril abril,may mai maio mayo,june juin junho junio juni,july juillet julho julio juli,"
    "august aout agosto,september septembre setembro septiembre,october octobre outubro octubre oktober,"
    "november novembre novembro noviembre,december decembre dezembro diciembre dezember"
)
MONTHS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES.split(","), 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"
}
_YEAR = r"(?P<year>(?:1[789]|2[01])\d\d)"
_WEEK = r"(?P<day>mon|tue|wed|thu|fri|sat|sun)? ?(?:w|wk|week|ew|epi ?week|se|semana|kw) ?(?P<number>\d\d?)"
_NUMBERED = {
    "week": [f"{_YEAR} ?{_WEEK}", f"{_WEEK} {_YEAR}"],
    "quarter": [f"{_YEAR} ?q(?P<number>[1-4])", f"q(?P<number>[1-4]) {_YEAR}"],
    "month": [rf"{_YEAR}(?: ?m| |(?=\d\d$))(?P<number>\d\d?)", rf"(?P<number>\d\d?) {_YEAR}"],
    "year": [f"{_YEAR}(?: 0)?"],
}
_DATE = r"(\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4})"
_RANGE = f"^(?:.* )?{_DATE} ?(?:/|-|\u2013|to|_) ?{_DATE}$"


@dataclass(frozen=True)
class Periods:
    """`seconds` is NaN for a text that is no period. `step` is None for dates, which do not show their length."""

    seconds: np.ndarray
    step: Step | None = None
    settled: dict[str, str] = field(default_factory=dict)


def parse_periods(texts: pd.Series, data: DataSettings, *, weekly: bool = False) -> Periods:
    """Read distinct texts together, as only the whole column tells whether 202305 is a month or a week."""
    ranges = texts.str.extract(_RANGE)
    if ranges[0].notna().mean() > 0.5:
        seconds, order = parse_dates(pd.concat([ranges[0], ranges[1]], ignore_index=True).fillna(""), data.date_order)
        starts, ends = np.split(seconds, 2)
        first = np.nanargmin(starts - ends) if (ends >= starts).any() else None
        step = None if first is None else step_between(np.array([starts[first], ends[first] + DAY], np.int64), STANDARD)
        if step and step.seconds and len(np.unique(starts)) > 2:  # The last day may be written as the next first.
            step = Step(seconds=min(step.seconds, int(np.nanmin(np.diff(np.unique(starts))))))
        return Periods(starts, step, {"data.date_order": order} if order else {})
    sample = texts.iloc[:: max(1, len(texts) // 50)].tolist()
    if sum(_numbered(text) is not None for text in sample) > len(sample) / 2:
        return _numbered_periods([_numbered(text) for text in texts.tolist()], data, weekly)
    seconds, order = parse_dates(texts, data.date_order)
    return Periods(seconds, None, {"data.date_order": order} if order else {})


class _Numbered(NamedTuple):
    kind: str
    year: int
    number: int
    """Of the week, month or quarter within the year."""
    weekday: str | None = None
    spelled: bool = False
    """Whether the month was given by name, and so cannot be a week."""


def _numbered(text: str) -> _Numbered | None:
    parts = words(re.sub(r"(?<=\d{4})\.0$", "", text))
    months = [MONTHS[part] for part in parts if part in MONTHS]
    rest = [part for part in parts if part not in MONTHS and part != "de"]
    if len(months) == len(rest) == 1:
        # Jan-05 has a year, but 05-Jan has a day and no year.
        if re.fullmatch(_YEAR, rest[0]) or (re.fullmatch(r"\d\d", rest[0]) and parts[0] != rest[0]):
            return _Numbered("month", int(full_year(np.array(int(rest[0])))), months[0], spelled=True)
        return None
    for kind, patterns in _NUMBERED.items():
        for pattern in patterns:
            if found := re.fullmatch(pattern, " ".join(parts)):
                groups = found.groupdict()
                return _Numbered(kind, int(found["year"]), int(groups.get("number") or 1), groups.get("day"))
    return None


def _numbered_periods(parsed: list[_Numbered | None], data: DataSettings, weekly: bool) -> Periods:
    texts = pd.DataFrame([one or _Numbered("", 1970, 1) for one in parsed])
    kind = texts["kind"][texts["kind"] != ""].mode()[0]
    year, number = texts["year"].to_numpy(), texts["number"].to_numpy()
    usable = (texts["kind"] == kind).to_numpy() & (number >= 1)
    # Weeks run on past 12, whereas one 13 among months is a typing error.
    weekly = weekly or data.step == "1 week" or len(set(number[usable & (number > 12)])) > 1
    if kind != "week" and not (kind == "month" and weekly and not texts["spelled"].any()):
        length = MONTHS_IN[kind]
        starts = month_start(12 * (year - 1970) + length * (number - 1), STANDARD)
        return Periods(np.where(usable & (number * length <= 12), starts, np.nan), Step(months=length))

    def weeks(start: str) -> np.ndarray:
        weekday = texts["weekday"].fillna(start[:3]).map([day[:3] for day in WEEKDAYS].index).to_numpy()
        first, following = (_first_week(year + k, weekday) for k in (0, 1))
        starts = first + (number - 1) * WEEK
        return np.where(usable & (starts < following), starts, np.nan)

    # ISO and CDC weeks give different years a week 53, which can show which of them is meant.
    start = min([data.week_start] if data.week_start else CUSTOMARY, key=lambda day: np.isnan(weeks(day)).sum())
    stated = texts["weekday"][usable].notna().all()
    return Periods(weeks(start), Step(seconds=WEEK), {} if stated else {"data.week_start": start})


def _first_week(year: np.ndarray, weekday: np.ndarray) -> np.ndarray:
    """For ISO, CDC and DHIS2 alike, week 1 is the one that holds 4 January."""
    fourth = month_start(12 * (year - 1970), STANDARD) // DAY + 3
    return (fourth - (fourth + 3 - weekday) % 7) * DAY  # Day 0 was a Thursday.
