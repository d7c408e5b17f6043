"""Where the cells of a grid are."""

import math
from collections.abc import Hashable
from pathlib import Path

import numpy as np
import xarray as xr

from data_schemas.errors import InputError
from data_schemas.limits import check_limit
from data_schemas.observations import LATITUDE, LONGITUDE
from pipelines.readers.coordinate_systems import Region, stated_crs, to_degrees

NAMES = {
    "longitude": ("lon", "longitude", "long", "xlong", "nav_lon"),
    "latitude": ("lat", "latitude", "xlat", "nav_lat"),
    "X": ("x", "rlon", "easting", "xc", "west_east"),
    "Y": ("y", "rlat", "northing", "yc", "south_north"),
}


def _find(dataset: xr.Dataset, name: str, role: str, declared: list[Hashable]) -> xr.DataArray | None:
    """The variable that plays `role` for `name`: one `declared` by its CF attributes, else one of a customary name."""
    for key in [*declared, *(key for key in dataset.variables if str(key).lower() in NAMES[role])]:
        found = dataset[key]
        rotated = role.islower() and str(found.attrs.get("standard_name")).startswith("grid_")
        spatial = 0 < found.ndim <= (2 if role.islower() else 1) and set(found.dims) <= set(dataset[name].dims)
        if spatial and not rotated:
            return found
    return None


def read_layout(dataset: xr.Dataset, name: str, path: Path, crs: str | None) -> tuple[xr.Dataset, tuple[str, str]]:
    """The grid's coordinates, and its dimensions in (y, x) order."""
    import cf_xarray  # noqa: F401

    known = dataset.set_coords([key for key in dataset.data_vars if key != name])
    declared = {**known.cf.axes, **known.cf.coordinates}
    lon, lat, x, y = (_find(known, name, role, declared.get(role, [])) for role in NAMES)
    dims: tuple[Hashable, ...]
    if lon is not None and lat is not None and lon.ndim == lat.ndim == 1:
        dims = (*lat.dims, *lon.dims)
    elif x is not None and y is not None:
        dims = (*y.dims, *x.dims)
    elif lon is not None and lat is not None and lon.ndim == lat.ndim == 2:
        dims = lat.dims[::-1] if str(lat.dims[0]).lower() in NAMES["X"] else lat.dims
    else:
        dims = tuple(dim for axis in "YX" for dim in dataset[name].dims if str(dim).lower() in NAMES[axis])
    if len(set(dims)) != 2:
        raise InputError(
            f'{path}: "{name}" has the dimensions {dataset[name].dims}, among which no grid of latitude and longitude, '
            "or of y and x, was found. Add those coordinates; give gauges or districts as a table."
        )
    space = (str(dims[0]), str(dims[1]))
    check_limit("cells in a slice", math.prod(dataset.sizes[d] for d in space), path, "Cut out the region you need.")
    mapping = _grid_mapping(dataset, name, crs)
    geographic = mapping.get("grid_mapping_name") == "latitude_longitude"
    layout = xr.Dataset()
    for dim, axis, degrees, attributes in zip(space, "YX", (lat, lon), (LATITUDE, LONGITUDE), strict=True):
        if degrees is not None and degrees.ndim == 2:
            layout.coords[attributes["long_name"][:3]] = (space, degrees.transpose(*space).values, attributes)
        if degrees is not None and degrees.ndim == 1:
            layout.coords[dim] = _axis(dim, degrees, {**attributes, "axis": axis}, path)
        elif dim in dataset.variables:
            own = attributes if geographic else _projected(dataset[dim], axis, mapping)
            layout.coords[dim] = _axis(dim, dataset[dim], {**own, "axis": axis}, path)
        elif lon is None:
            layout.coords[dim] = (dim, np.arange(float(dataset.sizes[dim])), {"long_name": "cell number", "axis": axis})
    if mapping:
        layout.coords["crs"] = ((), np.int32(0), mapping)
    return layout, space


def _axis(dim: str, coordinate: xr.DataArray, attributes: dict[str, str], path: Path) -> tuple:
    values = coordinate.values.astype(float)
    if attributes.get("standard_name") == "longitude":
        values = np.unwrap(values, period=360)  # Across the date line: 179, 181 and not 179, -179.
    steps = np.diff(values)
    if not len(values) or not np.isfinite(values).all() or not ((steps > 0).all() or (steps < 0).all()):
        raise InputError(f'{path}: the coordinate "{dim}" is empty, has gaps or is out of order. Sort the grid by it.')
    return dim, values, attributes


def _projected(coordinate: xr.DataArray, axis: str, mapping: dict) -> dict[str, str]:
    own = {
        key: str(coordinate.attrs[key]) for key in ("units", "standard_name", "long_name") if key in coordinate.attrs
    }
    if mapping.get("grid_mapping_name") == "rotated_latitude_longitude":
        return {"standard_name": "grid_longitude" if axis == "X" else "grid_latitude", "units": "degrees", **own}
    usual = {"standard_name": f"projection_{axis.lower()}_coordinate", "units": "m"} if mapping else {}
    return {"long_name": f"{axis.lower()} coordinate", **usual, **own}


def _grid_mapping(dataset: xr.Dataset, name: str, crs: str | None) -> dict:
    values = dataset[name]
    for key in (values.attrs.get("grid_mapping"), values.encoding.get("grid_mapping"), "crs", "spatial_ref"):
        attributes = dict(dataset[key].attrs) if key in dataset.variables else {}
        attributes.pop("GeoTransform", None)  # It would be wrong after a crop.
        if "grid_mapping_name" in attributes:
            return attributes
        if text := attributes.get("crs_wkt") or attributes.get("spatial_ref"):
            return stated_crs(text).to_cf()
    return stated_crs(crs).to_cf() if crs else {}


def cell_degrees(layout: xr.Dataset, space: tuple[str, str], path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The longitude and latitude of every cell, (y, x)."""
    if "lon" in layout.coords and layout["lon"].ndim == 2:
        return layout["lon"].values, layout["lat"].values
    x, y = np.broadcast_arrays(layout[space[1]].values[None], layout[space[0]].values[:, None])
    if layout[space[1]].attrs.get("standard_name") == "longitude":
        return x, y
    if "crs" not in layout.coords:
        raise InputError(f"{path} has no coordinate system, so it cannot be cropped. Set data.crs.")
    import pyproj

    scale = 1000 if layout[space[1]].attrs.get("units") == "km" else 1
    return to_degrees(pyproj.CRS.from_cf(layout["crs"].attrs), x * scale, y * scale)


def crop(layout: xr.Dataset, space: tuple[str, str], region: Region, path: Path) -> tuple[dict, np.ndarray]:
    """The rows and columns to keep, and which of their cells are in the region."""
    lon, lat = cell_degrees(layout, space, path)
    corner = (min(1, lon.shape[0] - 1), min(1, lon.shape[1] - 1))
    reach = float(np.hypot(lon[corner] - lon[0, 0], lat[corner] - lat[0, 0])) / 2
    inside = region.holds(lon, lat, reach)
    if not inside.any():
        raise InputError(f"{path} has no cell within data.crop. Give it as [west, south, east, north] in degrees.")
    rows, columns = (np.flatnonzero(inside.any(axis)) for axis in (1, 0))
    rows, every = np.arange(rows[0], rows[-1] + 1), np.arange(columns[0], columns[-1] + 1)
    if layout[space[1]].attrs.get("standard_name") == "longitude" and len(every) == lon.shape[1] > len(columns):
        turn = int(np.diff(columns).argmax())
        if np.ptp(lon[0]) + 4 * reach >= 360:  # The region lies across the seam of a global grid.
            every = np.concatenate([every[columns[turn + 1] :], every[: columns[turn] + 1]])
    return dict(zip(space, (rows, every), strict=True)), inside[np.ix_(rows, every)]


def flips_onto(layout: xr.Dataset, reference: xr.Dataset, space: tuple[str, str]) -> tuple[slice, ...] | None:
    """How to turn a slice on `layout` so that it lies on `reference`, or None if they are different grids."""
    if any(layout.sizes.get(dim) != reference.sizes.get(dim) for dim in space):
        return None
    for flips in ((1, 1), (-1, 1), (1, -1), (-1, -1)):
        turn = {dim: slice(None, None, flip) for dim, flip in zip(space, flips, strict=True)}
        turned = layout.isel(turn)
        if all(
            _same(turned.coords.get(key), reference[key]) for key in (*space, "lat", "lon") if key in reference.coords
        ):
            return tuple(turn.values())
    return None


def _same(ours: xr.DataArray | None, theirs: xr.DataArray) -> bool:
    if ours is None or ours.shape != theirs.shape:
        return False
    apart = ours.values - theirs.values
    if theirs.attrs.get("standard_name") == "longitude":
        apart = (apart + 180) % 360 - 180
    cell = np.ptp(np.nan_to_num(theirs.values)) / max(theirs.shape)
    return not (np.abs(apart) > max(0.02 * cell, 1e-5)).any()
