"""What a dataset of observations looks like.

`attrs["variable"]` names the forecast variable. Its dimensions are `time` and then space: a grid's own (y, x),
`district` or `station`. Other data variables are covariates, with or without `time`. Missing is NaN.
"""

from dataclasses import replace

import numpy as np
import xarray as xr

from data_schemas.calendars import DAY, calendar_of, month_of, month_start, to_seconds
from data_schemas.periods import Step, anchor_of

GEOMETRY_CONTAINER = "district_geometry"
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


def with_cf_geometry(dataset: xr.Dataset) -> xr.Dataset:
    """The dataset with its shapely `geometry` as CF geometry variables (CF section 7.5), ready to be written.

    Each district also gets the `lon` and `lat` of a point inside it. No data variable names the container in a
    `geometry` attribute, because compliance-checker fails every polygon container so named: it demands that the
    variable lie along the dimension of the nodes. Read the shapes with `cf_xarray.cf_to_shapely(ds, container=...)`.
    """
    if "geometry" not in dataset.coords:
        return dataset
    import pyproj
    import shapely

    shapes = shapely.orient_polygons(dataset["geometry"].values)
    rings, polygon_of = shapely.get_rings(shapely.get_parts(shapes), return_index=True)
    nodes = shapely.get_coordinates(rings)
    inside = shapely.get_coordinates(shapely.point_on_surface(shapes))
    container = {
        "long_name": "district boundaries",
        "geometry_type": "polygon",
        "node_coordinates": "node_lon node_lat",
        "node_count": "node_count",
        "part_node_count": "part_node_count",
        "interior_ring": "interior_ring",
    }
    parts: dict[str, tuple] = {
        GEOMETRY_CONTAINER: ((), np.int32(0), container),
        "crs": ((), np.int32(0), pyproj.CRS(4326).to_cf()),
        "node_lon": ("node", nodes[:, 0], {"long_name": "longitude of a node", "units": "degrees_east", "axis": "X"}),
        "node_lat": ("node", nodes[:, 1], {"long_name": "latitude of a node", "units": "degrees_north", "axis": "Y"}),
        "node_count": ("district", shapely.get_num_coordinates(shapes), {"long_name": "nodes in each district"}),
        "part_node_count": ("part", shapely.get_num_coordinates(rings), {"long_name": "nodes in each ring"}),
        "interior_ring": ("part", np.int32(np.diff(polygon_of, prepend=-1) == 0), {"long_name": "1 for a hole"}),
    }
    dataset = dataset.drop_vars("geometry").assign(parts)
    dataset = dataset.assign_coords(lon=("district", inside[:, 0], LONGITUDE), lat=("district", inside[:, 1], LATITUDE))
    for name in parts:
        dataset[name].encoding.update(_FillValue=None, coordinates=None)
    return dataset
