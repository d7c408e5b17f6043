"""The coordinates of output files, already encoded as CF asks."""

import numpy as np
import xarray as xr

from data_schemas.calendars import EPOCH, calendar_of, to_seconds
from data_schemas.observations import step_of


def forecast_times(observations: xr.Dataset, origin: int, leads: tuple[int, ...]) -> xr.Dataset:
    """`time` with its bounds, `forecast_period`, and the scalar `forecast_reference_time`."""
    step, label = step_of(observations), observations["time"].values[origin : origin + 1]
    bounds = observations["time_bounds"].values[origin : origin + 1]
    times = np.concatenate([step.shift(label, lead) for lead in leads])
    spans = np.concatenate([step.shift(bounds, lead) for lead in leads])
    hours = (to_seconds(times) - to_seconds(label)) / 3600
    return xr.Dataset(
        {"time_bounds": (("time", "bounds"), to_seconds(spans).astype(float))},
        {
            "time": _time("time", times, standard_name="time", axis="T", bounds="time_bounds"),
            "forecast_reference_time": _time("time", label, standard_name="forecast_reference_time")[0],
            "forecast_period": ("time", hours, {"standard_name": "forecast_period", "units": "hours"}),
        },
    )


def backtest_times(observations: xr.Dataset, origins: list[int], leads: tuple[int, ...]) -> xr.Dataset:
    times = observations["time"].values
    return xr.Dataset(
        coords={
            "origin": _time("origin", times[origins], standard_name="forecast_reference_time"),
            "lead": ("lead", np.array(leads, np.int32), {"long_name": "time steps after the origin", "units": "1"}),
            "time": _time(("origin", "lead"), times[np.add.outer(origins, leads)], standard_name="time"),
        }
    )


def realizations(members: int) -> xr.Variable:
    return xr.Variable(
        "realization", np.arange(members, dtype=np.int32), {"standard_name": "realization", "units": "1"}
    )


def quantiles(levels: list[float]) -> xr.Variable:
    return xr.Variable("quantile", np.array(levels, float), {"long_name": "quantile level", "units": "1"})


def thresholds(values: list[float], units: str) -> xr.Variable:
    return xr.Variable("threshold", np.array(values, float), {"long_name": "threshold", "units": units})


def _time(dims: str | tuple[str, ...], times: np.ndarray, **attributes: str) -> xr.Variable:
    calendar = calendar_of(times)
    leap = {"units_metadata": "leap_seconds: none"} if calendar in ("standard", "proleptic_gregorian", "julian") else {}
    return xr.Variable(
        dims, to_seconds(times).astype(float), {**attributes, "units": EPOCH, "calendar": calendar, **leap}
    )
