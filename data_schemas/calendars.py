"""Times in any CF calendar as plain integers: seconds, or months, since 1970 began in that calendar."""

import cftime
import numpy as np

STANDARD = "standard"
DAY = 86_400
EPOCH = "seconds since 1970-01-01"


def calendar_of(times: np.ndarray) -> str:
    return STANDARD if times.dtype.kind == "M" else times.flat[0].calendar


def to_seconds(times: np.ndarray) -> np.ndarray:
    """Rounded, because times kept as fractions of a day fall just short of the second they mean."""
    if times.dtype.kind == "M":
        return (times.astype("datetime64[ms]").astype(np.int64) + 500) // 1000
    return np.rint(np.asarray(cftime.date2num(times, EPOCH, calendar_of(times)), float)).astype(np.int64)


def without_jitter(seconds: np.ndarray) -> np.ndarray:
    """Radars and loggers stamp a reading a few seconds off the minute that it is for."""
    minutes = (seconds + 30) // 60 * 60
    return seconds if (np.abs(seconds - minutes) >= 10).any() else minutes


def from_seconds(seconds: np.ndarray, calendar: str) -> np.ndarray:
    seconds = np.asarray(seconds, np.int64)
    if calendar == STANDARD:
        return seconds.astype("datetime64[s]").astype("datetime64[ns]")
    return np.asarray(cftime.num2date(seconds, EPOCH, calendar))


def month_of(seconds: np.ndarray, calendar: str) -> np.ndarray:
    if calendar == STANDARD:
        return np.asarray(seconds).astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
    month = np.vectorize(lambda time: 12 * (time.year - 1970) + time.month - 1, otypes=[np.int64])
    return month(from_seconds(seconds, calendar))


def month_start(months: np.ndarray, calendar: str) -> np.ndarray:
    if calendar == STANDARD:
        return np.asarray(months).astype("datetime64[M]").astype("datetime64[s]").astype(np.int64)
    start = np.vectorize(lambda n: cftime.datetime(1970 + n // 12, n % 12 + 1, 1, calendar=calendar), otypes=[object])
    return to_seconds(start(months))


def spell(seconds: int, calendar: str = STANDARD) -> str:
    """ISO 8601, without the parts that are zero."""
    text = cftime.num2date(seconds, EPOCH, "proleptic_gregorian" if calendar == STANDARD else calendar).isoformat()
    return text.removesuffix("T00:00:00") if seconds % DAY == 0 else text.removesuffix(":00")
