"""The times of the slices in one grid file."""

import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import cftime
import numpy as np
import xarray as xr

from data_schemas.calendars import DAY, STANDARD, month_start, to_seconds, without_jitter
from data_schemas.errors import InputError
from data_schemas.input_settings import DataSettings
from data_schemas.limits import check_limit
from data_schemas.named_times import named_span
from data_schemas.periods import Step, step_between

CALENDARS = {
    "gregorian": STANDARD,
    "proleptic_gregorian": STANDARD,
    "365_day": "noleap",
    "366_day": "all_leap",
    "360": "360_day",
}
START_ATTRIBUTES = ("time_coverage_start", "BeginDate", "RangeBeginningDate")
_DATE = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-._]?(0[1-9]|1[0-2])"
    r"(?:[-._]?([0-3]\d)(?:[-._T ]?S?([0-2]\d)(?:[-:.]?([0-5]\d)(?:[-:.]?([0-5]\d))?)?)?)?(?!\d)"
)


@dataclass(frozen=True)
class Times:
    """`labels` and `bounds` are seconds, flattened over the dimensions `dims`: none, one, or GRIB's time and step."""

    dims: tuple[str, ...]
    labels: np.ndarray
    calendar: str = STANDARD
    bounds: np.ndarray | None = None
    step: Step | None = None
    """What the file itself implies, for when it holds a single slice."""
    issued: np.ndarray | None = None
    """The issue time of each slice, where the file is read as a weather model's runs."""


def is_time(values: xr.Variable) -> bool:
    return " since " in str(values.attrs.get("units", "")).lower()


def read_times(dataset: xr.Dataset, name: str, space: tuple[str, ...], path: Path, data: DataSettings) -> Times:
    others = [str(dim) for dim in dataset[name].dims if dim not in space]
    candidates = [
        dataset[key] for key, values in dataset.variables.items() if is_time(values) and set(values.dims) <= set(others)
    ]
    if not candidates:
        return _undated(dataset[name], dataset.attrs, others, path, data)
    time = max(candidates, key=lambda c: (c.name == "valid_time", c.size, c.ndim, c.name == "time"))
    check_limit("time slices", time.size, path, "Split it, or take a longer step.")
    calendar = str(time.attrs.get("calendar", STANDARD)).lower()
    calendar = CALENDARS.get(calendar, calendar)
    edges = dataset.get(time.attrs.get("bounds", f"{time.name}_bnds"))
    try:
        labels = _decode(time.values.ravel(), time.attrs, calendar)
        bounds = None
        if edges is not None and edges.shape == (*time.shape, 2) and np.isfinite(edges.values).all():
            bounds = np.sort(_decode(edges.values.ravel(), time.attrs, calendar).reshape(-1, 2))
    except (ValueError, OverflowError) as error:
        raise InputError(
            f'{path}: "{time.name}" in "{time.attrs["units"]}" cannot be read as times ({error}). Correct it.'
        ) from None
    if not len(labels):
        raise InputError(f"{path} holds no time slice. Replace or remove it.")
    if bounds is not None and (bounds[:, 0] == bounds[:, 1]).any():
        bounds = None
    step = Step(months=1) if time.attrs["units"].lower().startswith("month") else None
    return Times(
        tuple(map(str, time.dims)), labels, calendar, bounds, step if bounds is None else _span(bounds, calendar)
    )


def _decode(numbers: np.ndarray, attributes: dict, calendar: str) -> np.ndarray:
    if not np.isfinite(numbers).all():
        raise ValueError("some are missing")
    unit, _, origin = attributes["units"].strip().lower().partition(" since ")
    if unit.startswith(("month", "year")):  # UDUNITS would take a month for 30.44 days, which no producer means.
        year, month, day = (*map(int, re.findall(r"\d+", origin)), 1, 1)[:3]
        whole, part = np.divmod(np.round(numbers.astype(float) * (12 if unit.startswith("year") else 1), 3), 1)
        start, end = (month_start(whole.astype(int) + 12 * (year - 1970) + month - 1 + k, calendar) for k in (0, 1))
        seconds = start + np.minimum(np.rint(part * (end - start)).astype(int) + (day - 1) * DAY, end - start - DAY)
    else:
        own = str(attributes.get("calendar", STANDARD)).lower() if calendar == STANDARD else calendar
        zero, one = to_seconds(cftime.num2date(np.array([0, 1000]), f"{unit} since {origin.upper()}", own))
        seconds = zero + np.rint(numbers.astype(float) * ((one - zero) / 1000)).astype(np.int64)
        if numbers.dtype.kind == "f" and one - zero >= 3_600_000:  # Fractions of days and hours are inexact.
            seconds = (seconds + 30) // 60 * 60
    if calendar == STANDARD and len(seconds) and np.abs(seconds).max() > 9e9:
        raise ValueError("they lie outside the years 1685 to 2255")
    return without_jitter(seconds)


def _span(bounds: np.ndarray, calendar: str) -> Step:
    start, end = bounds[0]
    return step_between(np.array([start, end]), calendar)


def _undated(values: xr.DataArray, attributes: dict, dims: list[str], path: Path, data: DataSettings) -> Times:
    """Without a time coordinate, dates come from the setting, the bands' names, an attribute or the file's name."""
    stacked = tuple(dim for dim in dims if values.sizes[dim] > 1)[:1]
    count = values.sizes[stacked[0]] if stacked else 1
    check_limit("time slices", count, path, "Split it.")
    if data.start:
        start, end = named_span(data.start)
        if not data.step and end - start == 1:
            raise InputError(f'{path}: say how far apart its bands are, as in --set data.step="1 hour".')
        step = Step.parse(data.step) if data.step else step_between(np.array([start, end]), STANDARD)
        return Times(stacked, step.advance(np.array([start]), np.arange(count), STANDARD), step=step)
    described = values.attrs.get("long_name")
    bands = list(described) if isinstance(described, tuple | list) else []
    dated = [str(attributes[key]) for key in START_ATTRIBUTES if key in attributes]
    for texts in (bands, dated[:1], [path.name]):
        dates = [date for text in texts if (date := _date_in(str(text)))]
        if len(dates) == count:
            return Times(stacked, without_jitter(np.array([seconds for seconds, _ in dates])), step=dates[0][1])
    raise InputError(
        f"{path} has {count} slice{'s' * (count > 1)} but no dates. Give the first one, as in "
        "--set data.start=1983-01-01 for days or 1983-01 for months, or put a date in each file's name."
    )


def _date_in(text: str) -> tuple[int, Step | None] | None:
    for found in _DATE.finditer(text):
        year, month, day, hour, minute, second = (int(part or 0) for part in found.groups())
        try:
            time = np.datetime64(datetime(year, month, day or 1, hour, minute, second), "s")
        except ValueError:
            continue
        return int(time.astype(int)), None if found[3] else Step(months=1)
    return None
