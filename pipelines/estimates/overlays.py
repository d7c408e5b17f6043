"""Laying some values over a variable of the observations."""

import numpy as np
import pandas as pd
import xarray as xr

from data_schemas.calendars import calendar_of, from_seconds, spell, to_seconds
from data_schemas.errors import InputError
from data_schemas.named_times import locate
from data_schemas.observations import space_of, step_of
from data_schemas.units import RainUnit
from pipelines.estimates.names import Names

_MOST_ADDED, _MOST_DAYS = 1000, 7305  # after the origin: so many slices, within twenty years


def extended_for(observations: xr.Dataset, added: xr.DataArray) -> xr.Dataset:
    """With empty slices after the origin, up to the last time of `added`."""
    step, times, bounds = step_of(observations), observations["time"].values, observations["time_bounds"].values
    calendar, ahead = calendar_of(times), np.arange(1, min(_MOST_ADDED, int(_MOST_DAYS / step.days)) + 1)
    later = from_seconds(step.advance(to_seconds(times[-1:]), ahead, calendar), calendar)
    count = _slices(np.concatenate([times, later]), added["time"]).max() + 1 - len(times)
    if count <= 0:
        return observations
    spans = from_seconds(step.advance(to_seconds(bounds[-1:]), ahead[:count, None], calendar), calendar)
    padded = observations.drop_vars(["time", "time_bounds"]).pad(time=(0, count), keep_attrs=True)
    return padded.assign_coords(
        time=("time", np.concatenate([times, later[:count]]), observations["time"].attrs),
        time_bounds=(("time", "bounds"), np.concatenate([bounds, spans])),
    )


def laid_over(before: xr.DataArray, given: xr.DataArray | float, observations: xr.Dataset) -> xr.DataArray:
    """`given` may cover some times and sites, and counts all along a dimension it lacks. NaN changes nothing."""
    if not isinstance(given, xr.DataArray | int | float | np.number):
        raise InputError(f"{before.name} is given a {type(given).__name__}. Give a DataArray, a number or a function.")
    given = xr.DataArray(given)
    given = given.expand_dims([dim for dim in before.dims if dim in given.coords and dim not in given.dims])
    if not set(given.dims) <= set(before.dims) or given.dtype.kind not in "fiub":
        raise InputError(f"The values for {before.name} must be numbers over some of {before.dims}, not {given.dims}.")
    given = given.transpose(*(dim for dim in before.dims if dim in given.dims))
    indices = {dim: _indices(str(dim), given, observations) for dim in given.dims}
    values = given.variable.astype(float) * _factors(given, before, indices.get("time"), observations)
    patch = np.full([given.sizes[dim] if dim == "time" else before.sizes[dim] for dim in given.dims], np.nan)
    patch[np.ix_(*(np.arange(len(found)) if dim == "time" else found for dim, found in indices.items()))] = (
        values.transpose(*given.dims).values
    )
    laid = xr.Variable(given.dims, patch)
    if "time" not in given.dims:
        return before.copy(data=laid.fillna(before.variable).transpose(*before.dims).data)
    after = before.copy(deep=True)
    after.data[indices["time"]] = laid.fillna(before.variable[indices["time"]].load()).transpose(*before.dims).values
    return after


def _indices(dim: str, given: xr.DataArray, observations: xr.Dataset) -> np.ndarray:
    if dim not in given.coords or dim not in observations.coords:
        if given.sizes[dim] != observations.sizes[dim]:
            raise InputError(f'The values need the coordinate "{dim}", or all {observations.sizes[dim]} along it.')
        return np.arange(given.sizes[dim])
    ours, theirs = observations[dim].values, given[dim].values
    if dim == "time":
        found = _slices(ours, given[dim])
    elif len(space_of(observations)) == 1:
        names = Names.of(observations, dim)
        found = np.array([names.number(str(name)) for name in theirs], int)
    else:
        found = pd.Index(ours).get_indexer(theirs, "nearest", tolerance=np.abs(np.diff(ours)).max(initial=0) / 2 + 1e-5)
        if (found < 0).any():
            raise InputError(f"{dim} {theirs[found < 0][0]} is off the grid, which spans {ours[0]:g} to {ours[-1]:g}.")
    if (twice := pd.Index(found).duplicated()).any():
        raise InputError(
            f"{dim} {theirs[twice][0]} falls on the same {dim} of the forecast as another. Give one value."
        )
    return found


def _slices(times: np.ndarray, given: xr.DataArray) -> np.ndarray:
    """The slices that these times name, as `--origin` would read them."""
    wanted = np.atleast_1d(given.values)
    if not len(wanted):
        raise InputError("The values are for no time at all. Check how they were selected.")
    dated = wanted.dtype.kind == "M" or hasattr(wanted[0], "calendar")
    if dated and calendar_of(wanted) == calendar_of(times) and np.isin(to_seconds(wanted), to_seconds(times)).all():
        return np.searchsorted(to_seconds(times), to_seconds(wanted))
    texts = [spell(int(time), calendar_of(wanted)) for time in to_seconds(wanted)] if dated else [*map(str, wanted)]
    return np.array([locate(times, text if "T" in text or not dated else f"{text}T00:00") for text in texts])


def _factors(
    given: xr.DataArray, before: xr.DataArray, slices: np.ndarray | None, observations: xr.Dataset
) -> xr.Variable | float:
    """What brings the values to the variable's unit. Rain may come as any rate; ERA5's "m" is too ambiguous."""
    ours, theirs = before.attrs.get("units"), given.attrs.get("units")
    if theirs in (None, ours) or ours is None:
        return 1.0
    try:
        unit = RainUnit.parse(theirs) if ours == "mm" and slices is not None else None
    except ValueError:
        unit = None
    if unit is None or unit.per is None:
        raise InputError(f'The values for {before.name} are in "{theirs}". Give them in "{ours}", per time step.')
    bounds = to_seconds(observations["time_bounds"].values[slices])
    return xr.Variable("time", unit.factors(bounds, step_of(observations)))
