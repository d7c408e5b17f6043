"""When each slice in a weather model's file was issued, and what time it is for."""

from pathlib import Path

import numpy as np
import xarray as xr

from data_schemas.errors import InputError
from data_schemas.input_settings import DataSettings
from data_schemas.periods import SECONDS_IN
from pipelines.readers.grids.times import Times, is_time, read_times

ISSUE_NAMES = ("forecast_reference_time", "reference_time", "reftime", "init_time", "issue_time")
STEP_NAMES = ("forecast_period", "step", "lead_time", "leadtime")


def issue_and_step(dataset: xr.Dataset, name: str) -> tuple[str | None, str | None]:
    """The variables that hold the issue time and the time since it, by standard name or else by a customary one."""
    own = {str(key): each for key, each in dataset.variables.items() if set(each.dims) <= set(dataset[name].dims)}

    def find(names: tuple[str, ...]) -> str | None:
        declared = [key for key, each in own.items() if each.attrs.get("standard_name") == names[0]]
        return next(iter([*declared, *(key for key in names if key in own)]), None)

    issue, step = find(ISSUE_NAMES), find(STEP_NAMES)
    if not issue and step and "time" in own and ("valid_time" in own or set(own[step].dims) - set(own["time"].dims)):
        issue = "time"
    return issue if issue and is_time(own[issue]) else None, step


def run_times(dataset: xr.Dataset, name: str, space: tuple[str, ...], path: Path, data: DataSettings) -> Times:
    """The labels are the times that the slices are for."""
    issue, step = issue_and_step(dataset, name)
    if issue is None:
        raise InputError(
            f"{path} states no issue time, so nobody can tell when it was known, and it cannot be known ahead. "
            "Add a forecast_reference_time coordinate, or leave data.role out."
        )
    dims = set(dataset[name].dims) - set(space)
    others = [
        key for key, each in dataset.variables.items() if key != issue and is_time(each) and set(each.dims) <= dims
    ]

    def over(times: Times, seconds: np.ndarray) -> xr.DataArray:
        return xr.DataArray(seconds.reshape([dataset.sizes[dim] for dim in times.dims]), dims=times.dims)

    times = read_times(dataset.drop_vars(others), name, space, path, data)
    issued, edges = over(times, times.labels), []
    if others:
        times = read_times(dataset.drop_vars(issue), name, space, path, data)
        valid = over(times, times.labels)
        edges = [] if times.bounds is None else [over(times, edge) for edge in times.bounds.T]
    else:
        valid = issued + (_seconds(dataset[step], path) if step else 0)
    issued, valid, *edges = xr.broadcast(issued, valid, *edges)
    bounds = np.stack([edge.values.ravel() for edge in edges], 1) if edges else None
    return Times(
        tuple(map(str, valid.dims)), valid.values.ravel(), times.calendar, bounds, issued=issued.values.ravel()
    )


def _seconds(steps: xr.DataArray, path: Path) -> xr.DataArray:
    unit = SECONDS_IN.get(str(steps.attrs.get("units")).lower().removesuffix("s"))
    if unit is None or not np.isfinite(steps.values).all():
        raise InputError(f'{path}: "{steps.name}" must be numbers with units such as "hours". Or add a valid_time.')
    return xr.DataArray(np.rint(steps.values.astype(float) * unit).astype(np.int64), dims=steps.dims)
