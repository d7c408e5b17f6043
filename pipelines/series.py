"""Observations as the series that a model reads."""

from dataclasses import replace

import numpy as np
import shapely
import xarray as xr

from data_schemas.calendars import to_seconds
from data_schemas.observations import space_of, step_of, variable_of
from forecasting.series import Series
from forecasting.supports import Cells, Support
from pipelines.rasters import Frame, unplaced, unwrapped
from pipelines.store.windows import sliceable

_KINDS = {"precipitation": "rain", "cases": "counts"}


def series_of(observations: xr.Dataset, *, mapped: bool = False) -> Series:
    """With `mapped`, stations are followed by the cells of `map_of` them, as sites that were never observed."""
    name, time = variable_of(observations), observations["time"].dt
    support = _support(observations, mapped)
    extra = support.sites - observations[name][0].size
    arrays = {
        str(key): (values.pad(station=(0, extra), keep_attrs=True) if extra else values)
        for key, values in observations.data_vars.items()
    }
    varying = {key: values for key, values in arrays.items() if "time" in values.dims and key != name}
    day_phase = (time.hour.values + time.minute.values / 60) / 24
    population = observations.coords.get("population")
    return Series(
        values=sliceable(arrays.pop(name)),
        support=support,
        kind=_KINDS.get(name, "real"),
        step_days=step_of(observations).days,
        labels=to_seconds(observations["time"].values),
        year_phase=(time.dayofyear.values - 1 + day_phase) / time.days_in_year.values,
        day_phase=day_phase,
        population=None if population is None else np.pad(population.values * 1.0, (0, extra), constant_values=np.nan),
        static={key: values.values for key, values in arrays.items() if "time" not in values.dims},
        past={key: sliceable(values) for key, values in varying.items() if "lead" not in values.attrs},
        ahead={key: sliceable(values) for key, values in varying.items() if "lead" in values.attrs},
    )


def map_of(observations: xr.Dataset) -> Frame | None:
    """The grid onto which stations are forecast; None for other data."""
    if space_of(observations) != ("station",):
        return None
    x, y = station_positions(observations)
    return Frame.around(np.array([x.min(), y.min(), x.max(), y.max()]), len(x), degrees="lon" in observations.coords)


def station_positions(observations: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    if "lon" in observations.coords:
        return unwrapped(observations["lon"].values), observations["lat"].values
    return observations["x"].values, observations["y"].values


def _support(observations: xr.Dataset, mapped: bool) -> Support:
    space = space_of(observations)
    if len(space) == 2:
        return Cells((observations.sizes[space[0]], observations.sizes[space[1]]))
    ids = observations[space[0]].values
    if frame := map_of(observations):
        x, y = station_positions(observations)
        if mapped:
            down, across = np.meshgrid(*frame.centres(), indexing="ij")
            x, y, ids = (
                np.append(x, across),
                np.append(y, down),
                np.append(ids, [f"cell {n}" for n in range(down.size)]),
            )
        return replace(frame.points(x, y, ids), observable=observations.sizes["station"])
    if "geometry" not in observations.coords:
        return unplaced(ids)
    shapes = shapely.transform(observations["geometry"].values, lambda xy: np.c_[unwrapped(xy[:, 0]), xy[:, 1]])
    return Frame.around(shapely.total_bounds(shapes), len(ids), degrees=True).polygons(shapely.make_valid(shapes), ids)
