"""Periods as they are written in tables: weeks, months, quarters, years, ranges of dates, or dates."""

import re
from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pandas as pd

from data_schemas.calendars import DAY, STANDARD, month_start
from data_schemas.input_settings import WEEKDAYS, DataSettings
from data_schemas.periods import WEEK, Step, step_between
from pipelines.readers.spelling import words
from pipelines.readers.tables.dates import parse_dates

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
_RANGE = rf"^(?:.* )?{_DATE} ?(?:/|-|\u2013|to|_) ?{_DATE}$".replace(r"\u2013", "\u2013")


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


def _numbered(text: str) -> tuple[str, int, int, str | None] | None:
    """(kind, year, number within the year, weekday on which weeks start)"""
    parts = words(re.sub(r"(?<=\d{4})\.0$", "", text))
    named = [MONTHS[part] for part in parts if part in MONTHS]
    rest = [part for part in parts if part not in MONTHS and part != "de"]
    if len(named) == 1 and len(rest) == 1 and re.fullmatch(rf"{_YEAR}|\d\d", rest[0]):
        year = int(rest[0])
        if year < 100 and parts[0] == rest[0]:
            return None  # 05-Jan is a day without its year.
        return (
            "named month",
            year + (0 if year > 99 else 2000 if year <= date.today().year % 100 + 1 else 1900),
            named[0],
            None,
        )
    for kind, patterns in _NUMBERED.items():
        for pattern in patterns:
            if found := re.fullmatch(pattern, " ".join(parts)):
                groups = found.groupdict()
                return kind, int(found["year"]), int(groups.get("number") or 1), groups.get("day")
    return None


def _numbered_periods(parsed: list, data: DataSettings, weekly: bool) -> Periods:
    kinds = [one[0].removeprefix("named ") if one else None for one in parsed]
    kind = max(_NUMBERED, key=kinds.count)
    usable = np.array([own == kind for own in kinds])
    year, number = (np.array([one[i] if one else 1 for one in parsed]) for i in (1, 2))
    unnamed = not any(one and one[0] == "named month" for one in parsed)
    # Weeks run on past 12, whereas one 13 among months is a typing error.
    if (
        kind == "month"
        and unnamed
        and (weekly or data.step == "1 week" or len(set(number[usable & (number > 12)])) > 1)
    ):
        kind = "week"
    if kind != "week":
        length = {"month": 1, "quarter": 3, "year": 12}[kind]
        starts = month_start(12 * (year - 1970) + length * (number - 1), STANDARD)
        return Periods(np.where(usable & (number >= 1) & (number * length <= 12), starts, np.nan), Step(months=length))

    def weeks(start: str) -> np.ndarray:
        own = [one[3] if one and one[3] else start[:3] for one in parsed]
        weekday = np.array([[day[:3] for day in WEEKDAYS].index(name) for name in own])
        first, following = (_first_week(year + k, weekday) for k in (0, 1))
        starts = first + (number - 1) * WEEK
        return np.where(usable & (number >= 1) & (starts < following), starts, np.nan)

    # ISO and CDC weeks give different years a week 53, which can show which of them is meant.
    start = min([data.week_start] if data.week_start else CUSTOMARY, key=lambda day: np.isnan(weeks(day)).sum())
    stated = all(one[3] for one in parsed if one)
    return Periods(weeks(start), Step(seconds=WEEK), {} if stated else {"data.week_start": start})


def _first_week(year: np.ndarray, weekday: np.ndarray) -> np.ndarray:
    """For ISO, CDC and DHIS2 alike, week 1 is the one that holds 4 January."""
    fourth = month_start(12 * (year - 1970), STANDARD) // DAY + 3
    return (fourth - (fourth + 3 - weekday) % 7) * DAY  # Day 0 was a Thursday.
