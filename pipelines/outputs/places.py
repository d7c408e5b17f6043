"""Where a model's sites go in an output file."""

from dataclasses import dataclass

import xarray as xr

from data_schemas.geometry import with_cf_geometry
from data_schemas.observations import space_of, variable_of
from pipelines.series import map_of


@dataclass(frozen=True)
class Outlet:
    """A run of the model's sites, written as variables called `name` and `name_…` over `dims`."""

    name: str
    dims: tuple[str, ...]
    sites: slice
    coordinates: list[str]
    attributes: dict[str, str]


def places_of(observations: xr.Dataset, *, mapped: bool) -> tuple[xr.Dataset, list[Outlet]]:
    """The variables that describe space, and the outlets: the data's own sites, then with `mapped` a station map."""
    name, space = variable_of(observations), space_of(observations)
    timeless = observations.drop_vars([*observations.data_vars, "time", "time_bounds"]).drop_attrs(deep=False)
    places = with_cf_geometry(timeless).copy()
    for dim in space:
        if dim in places.coords and "standard_name" not in places[dim].attrs:
            places[dim].attrs.setdefault("long_name", dim)
    attributes = {"grid_mapping": "crs"} if "crs" in places.variables else {}
    if len(space) == 1:
        attributes["CDI_grid_type"] = "unstructured"  # else cdo takes members × districts for a map
    auxiliary = [str(key) for key, values in places.coords.items() if key not in space and values.ndim]
    sites = observations[name][0].size
    outlets = [Outlet(name, space, slice(0, sites), auxiliary, attributes)]
    if mapped and (frame := map_of(observations)):
        own = ("lat", "lon") if "lon" in places.coords else ("y", "x")
        for key, centres in zip(own, frame.centres(), strict=True):
            places.coords[f"grid_{key}"] = (f"grid_{key}", centres, places[key].attrs)
        outlets.append(Outlet(f"{name}_grid", (f"grid_{own[0]}", f"grid_{own[1]}"), slice(sites, None), [], {}))
    return places, outlets
