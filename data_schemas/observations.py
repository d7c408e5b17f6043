"""What a dataset of observations looks like.

`attrs["variable"]` names the forecast variable. Its dimensions are `time` and then space: a grid's own (y, x),
`district` or `station`. Other data variables are covariates, with or without `time`. Missing is NaN.
"""

from dataclasses import replace

import xarray as xr

from data_schemas.calendars import DAY, calendar_of, month_of, month_start, to_seconds
from data_schemas.periods import Step, anchor_of

LONGITUDE = {"standard_name": "longitude", "long_name": "longitude", "units": "degrees_east"}
LATITUDE = {"standard_name": "latitude", "long_name": "latitude", "units": "degrees_north"}


def variable_of(observations: xr.Dataset) -> str:
    return observations.attrs["variable"]


def space_of(observations: xr.Dataset) -> tuple[str, ...]:
    return tuple(map(str, observations[variable_of(observations)].dims[1:]))


def step_of(observations: xr.Dataset) -> Step:
    times = observations["time"].values[:25]
    calendar, labels = calendar_of(times), to_seconds(times)
    bounds = to_seconds(observations["time_bounds"].values[:25])
    months = month_of(bounds, calendar)
    if (bounds - month_start(months, calendar) >= DAY).any() or (months[:, 0] == months[:, 1]).any():
        return Step(seconds=int(bounds[0, 1] - bounds[0, 0]))
    step = Step(months=int(months[0, 1] - months[0, 0]))
    return replace(step, anchor="middle" if (2 * labels == bounds.sum(1)).all() else anchor_of(labels, calendar))


def check_observations(observations: xr.Dataset) -> None:
    """Raise ValueError if the dataset breaks the contract. No values are read."""
    name, space = variable_of(observations), space_of(observations)
    if observations[name].dims[0] != "time" or not (len(space) == 2 or space in (("district",), ("station",))):
        raise ValueError(f"{name} must lie over time and then a grid, district or station")
    for other, values in observations.data_vars.items():
        if values.dims not in (("time", *space), space) or values.dtype.kind != "f":
            raise ValueError(f"{other} must hold floats over {space}, with or without time")
    if len(space) == 1:
        ids = observations[space[0]].values
        if not all(isinstance(one, str) for one in ids) or len(set(ids)) < len(ids):
            raise ValueError(f"{space[0]} ids must be distinct text")
    if space == ("station",) and not any(set(pair) <= set(observations.coords) for pair in (("lon", "lat"), "xy")):
        raise ValueError("stations need lon and lat, or x and y")
    bounds = observations["time_bounds"].values
    if (step_of(observations).shift(bounds[:, 0], 1) != bounds[:, 1]).any() or (bounds[1:, 0] != bounds[:-1, 1]).any():
        raise ValueError("time must be regular")
