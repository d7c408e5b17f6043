"""Dates and times of day as they are written in tables."""

import warnings

import numpy as np
import pandas as pd

from data_schemas.calendars import DAY, STANDARD, without_jitter
from data_schemas.periods import step_between

_NUMERIC = r"^(\d\d?)[-./ ] ?(\d\d?)[-./ ] ?(\d{4}|\d\d)\.?(?:,?[ T](.+))?$"
_SPREADSHEET_EPOCH = -25_569 * DAY


class AmbiguousDatesError(ValueError):
    pass


def parse_dates(texts: pd.Series, order: str | None) -> tuple[np.ndarray, str | None]:
    """Seconds in UTC, NaN for what is no date; and the order of day and month, if that had to be settled."""
    parts = texts.str.extract(_NUMERIC)
    numeric = parts[0].notna()
    if not numeric.any():
        return _unambiguous(texts), None
    year = pd.Series(full_year(pd.to_numeric(parts[2]).to_numpy(float)), texts.index).astype("Int64").astype(str)
    readings = {
        name: _unambiguous(
            texts.mask(numeric, year + "-" + parts[month] + "-" + parts[day] + " " + parts[3].fillna(""))
        )
        for name, day, month in (("day-first", 0, 1), ("month-first", 1, 0))
    }
    if order is None and np.array_equal(readings["day-first"], readings["month-first"], equal_nan=True):
        return readings["day-first"], None
    order = order or _regular_reading(readings, texts[numeric].iloc[0])
    return readings[order], order


def full_year(year: np.ndarray) -> np.ndarray:
    """Observations lie in the past, so two digits mean the latest such year up to the next one."""
    latest = pd.Timestamp.now().year + 1
    return np.where(year < 100, latest - (latest - year) % 100, year)


def _regular_reading(readings: dict[str, np.ndarray], example: str) -> str:
    failures = {name: np.isnan(seconds).sum() for name, seconds in readings.items()}
    if len(set(failures.values())) > 1:
        return min(failures, key=lambda name: failures[name])
    regularity = {name: _regularity(seconds) for name, seconds in readings.items()}
    worse, better = sorted(regularity, key=lambda name: regularity[name])
    if regularity[better] < 0.5 or regularity[worse] > regularity[better] / 2:
        raise AmbiguousDatesError(example)
    return better


def _regularity(seconds: np.ndarray) -> float:
    """The share of the steps from the first date to the last that have a date."""
    labels = np.unique(seconds[np.isfinite(seconds)]).astype(np.int64)
    if len(labels) < 3:
        return 0
    step = step_between(labels, STANDARD)
    if step.seconds and (np.diff(labels) % step.seconds).any():
        return 0
    return len(labels) / (np.ptp(labels) / DAY / step.days + 1)


def _unambiguous(texts: pd.Series) -> np.ndarray:
    texts = texts.str.strip().str.replace(r"^(\d{4})[./](\d\d?)[./](\d\d?)\.?", r"\1-\2-\3", regex=True)
    # Midnight in a time zone is a local date, which UTC would move to the evening before.
    local = texts.str.replace(r"[ T]00:00(:00(\.0+)?)? ?(Z|[-+]\d\d(:?\d\d)?)$", "", regex=True)
    if not local.str.contains(":").any():
        texts = local
    day_end = texts.str.contains("[ T]24:00")
    texts = texts.str.replace("([ T])24:00", r"\g<1>00:00", regex=True)
    dated = texts.str.match(r"\d{4}-\d\d?-\d\d?|\d{8}(\d\d){0,3}$|\d{8}[T ]")
    compact = texts.str.replace(r"^(\d{8})(\d{2,6})$", r"\1T\2", regex=True)
    times = pd.to_datetime(compact.where(dated), format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    spelled = texts.str.contains(r"[A-Za-z]{3}") & texts.str.contains(r"(?<![\d:])\d\d?(?![\d:])\D.*\d\d")
    if (rest := times.isna() & (dated | spelled)).any():
        with warnings.catch_warnings(action="ignore"):
            times[rest] = pd.to_datetime(texts[rest], format="mixed", errors="coerce", utc=True).dt.as_unit("us")
    seconds = (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy() + DAY * day_end.to_numpy()
    serial = pd.to_numeric(texts.where(texts.str.fullmatch(r"[1-6]\d{4}([.,]\d+)?")).str.replace(",", ".")).to_numpy(
        float
    )
    if np.isfinite(serial).mean() > 0.5:
        seconds = np.where(np.isnan(seconds), np.round(serial * 1440) * 60 + _SPREADSHEET_EPOCH, seconds)
    unix = texts.str.fullmatch(r"1[0-8]\d{8}")
    seconds = np.where(unix, texts.where(unix, "0").astype(float), seconds)
    return without_jitter(np.where(np.abs(seconds) < 9e9, np.round(seconds), np.nan))
