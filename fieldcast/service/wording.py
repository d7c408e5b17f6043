"""Periods and units as the viewer shows them."""

import cftime
import numpy as np
import xarray as xr

from data_schemas.calendars import DAY, EPOCH, from_seconds
from data_schemas.observations import step_of
from pipelines.estimates.file import ForecastFile

_TO = "\N{EN DASH}"


def period(bounds: np.ndarray, calendar: str) -> tuple[str, str]:
    """An interval in full, and briefly for an axis."""
    start, end = bounds.tolist()
    first, after, last = cftime.num2date([start, end, end - 1], EPOCH, calendar)
    day = f"{first.day} {first:%b}"
    if end - start < DAY:
        return f"{day} {first.year}, {first:%H:%M}{_TO}{after:%H:%M}", f"{after:%H:%M}"
    if end - start == DAY:
        return f"{day} {first.year}" + f", from {first:%H:%M}" * bool(start % DAY), day
    if first.day == after.day == 1:
        months = dict.fromkeys(f"{time:%b} {time.year}" for time in (first, last))
        return f" {_TO} ".join(months), f"{first:%b} {first.year}"
    if (first.year, first.month) == (last.year, last.month):
        return f"{first.day}{_TO}{last.day} {last:%b} {last.year}", day
    return f"{day} {_TO} {last.day} {last:%b} {last.year}", day


def steps(file: ForecastFile, count: int) -> str:
    """The length of `count` time steps, such as "30 minutes"."""
    labels, bounds = (from_seconds(seconds, file.calendar) for seconds in (file.labels, file.bounds))
    step = step_of(xr.Dataset({"time_bounds": (("time", "bounds"), bounds)}, {"time": labels}))
    length, name = str(step).split()
    return f"{count * int(length)} {name.removesuffix('s')}{'s' * (count * int(length) > 1)}"


def unit(file: ForecastFile) -> str:
    """Of one value, without the time over which it adds up."""
    return "cases" if file.variable == "cases" else "" if file.units == "1" else file.units


def during(file: ForecastFile, *, total: bool = False) -> str:
    """What follows the unit of an amount, such as " per week", or for the sum over the leads " in 4 weeks"."""
    if not file.adds_up:
        return ""
    return f" in {steps(file, max(file.leads[-1], 1))}" if total else f" per {steps(file, 1).removeprefix('1 ')}"
