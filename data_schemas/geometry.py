"""District boundaries as CF geometries."""

import numpy as np
import xarray as xr

from data_schemas.observations import LATITUDE, LONGITUDE

GEOMETRY_CONTAINER = "district_geometry"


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
