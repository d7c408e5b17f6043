"""Places on every kind of grid, against pyproj's geodesic areas and shapely's intersections."""

import numpy as np
import pyproj
import pytest
import shapely
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from data_schemas.errors import InputError
from data_schemas.geometry import with_cf_geometry
from data_schemas.observations import LONGITUDE
from pipelines.estimates.layout import Coordinate
from pipelines.estimates.places import Everywhere, GridPoint, Named, Point, Region, areas_of, chosen
from pipelines.estimates.sites import sites_of

ROTATED = {
    "grid_mapping_name": "rotated_latitude_longitude",
    "grid_north_pole_latitude": 39.25,
    "grid_north_pole_longitude": -162.0,
}
ROWS, COLUMNS = np.arange(12.0), np.arange(15.0)


def km2(shape):
    dense = shapely.orient_polygons(shapely.segmentize(shape, 0.01))
    return pyproj.Geod(ellps="WGS84").geometry_area_perimeter(dense)[0] / 1e6


def grid(y, x, mapping=None, *, units="m", axes=True, degrees=False):
    """The sites, and the longitude and latitude of each."""
    lon, lat = np.meshgrid(x * (1000 if units == "km" else 1), y * (1000 if units == "km" else 1))
    layout = {"y": Coordinate(("y",), y, {}), "x": Coordinate(("x",), x, {"units": units} if mapping else LONGITUDE)}
    if mapping:
        lon, lat = pyproj.Transformer.from_crs(pyproj.CRS.from_cf(mapping), 4326, always_xy=True).transform(lon, lat)
        layout = (layout | {"crs": Coordinate((), np.array(0), mapping)}) if axes else {}
    if degrees:
        layout |= {"lon": Coordinate(("y", "x"), lon, {}), "lat": Coordinate(("y", "x"), lat, {})}
    return sites_of(layout, {"y": len(y), "x": len(x)}), lon.ravel(), lat.ravel()


def epsg(code):
    return pyproj.CRS(code).to_cf()


GRIDS = {
    "degrees": lambda: grid(50 + 0.2 * ROWS, 8 + 0.3 * COLUMNS),
    "falling": lambda: grid(50 - 0.2 * ROWS, 8 - 0.3 * COLUMNS),
    "uneven": lambda: grid(50 + 0.1 * ROWS**1.3, 8 + 0.3 * COLUMNS),
    "0..360": lambda: grid(40 + 0.2 * ROWS, 250 + 0.3 * COLUMNS),
    "date line": lambda: grid(-18 + 0.2 * ROWS, 178 + 0.3 * COLUMNS),
    "utm": lambda: grid(6.4e6 - 2e4 * ROWS, 3e5 + 3e4 * COLUMNS, epsg(32633)),
    "km": lambda: grid(6400 - 20 * ROWS, 300 + 30 * COLUMNS, epsg(32633), units="km"),
    "mercator": lambda: grid(8e6 + 4e4 * ROWS, 1e6 + 4e4 * COLUMNS, epsg(3857), degrees=True),
    "utm at the date line": lambda: grid(8e6 + 2e4 * ROWS, 6e5 + 3e4 * COLUMNS, epsg(32760)),
    "rotated": lambda: grid(-1 + 0.2 * ROWS, -9 + 0.2 * COLUMNS, ROTATED),
    "rotated, from 0": lambda: grid(-1 + 0.2 * ROWS, 351 + 0.2 * COLUMNS, ROTATED),
    "2-D": lambda: grid(-1 + 0.2 * ROWS, -9 + 0.2 * COLUMNS, ROTATED, axes=False, degrees=True),
    "2-D at the date line": lambda: grid(8e6 + 2e4 * ROWS, 6e5 + 3e4 * COLUMNS, epsg(32760), axes=False, degrees=True),
}


@pytest.fixture(scope="module", params=GRIDS)
def placed(request):
    return GRIDS[request.param]()


def test_each_centre_is_in_its_own_cell_however_longitude_is_counted(placed):
    sites, lon, lat = placed
    for counted in (lon % 360, (lon + 180) % 360 - 180):
        assert sites.grid.holding(counted, lat).tolist() == list(range(len(lon)))
    assert (sites.grid.holding(lon + 180, -lat) == -1).all() and (sites.grid.holding(lon, lat - 30) == -1).all()


@given(st.floats(-0.15, 0.15), st.floats(-0.15, 0.15), st.floats(0.001, 0.4))
def test_the_parts_of_a_polygon_add_up_to_its_true_area(placed, east, north, radius):
    sites, lon, lat = placed
    x, y = (lon[97] + 180) % 360 - 180 + east, lat[97] + north
    shape = shapely.Point(x, y).buffer(radius, 2) - shapely.Point(x, y).buffer(radius / 3, 1)
    area = sites.within(Region.of(shape).shape)
    tolerance = 1e-2 if sites.layout.keys() >= {"crs", "lon"} else 1e-3  # Mercator's scale varies that much in a cell.
    assert area.sizes.sum() == pytest.approx(km2(shape), rel=tolerance) and area.covered == 1
    assert area.shares.max() <= 1 and (np.diff(area.sites) > 0).all()
    assert sites.at(x + radius / 2, y)[1].sites[0] in area.sites


def test_the_whole_earth_takes_every_cell_in_full(placed):
    sites, lon, _ = placed
    area = sites.within(Region.box(-180, -90, 180, 90).shape)
    assert area.sites.tolist() == list(range(len(lon))) and area.shares == pytest.approx(1)
    assert area.sizes == pytest.approx(sites.among().sizes) and area.whole == pytest.approx(510_065_622, rel=1e-6)


def test_a_place_off_the_grid_is_refused_with_the_extent(placed):
    sites, lon, lat = placed
    for place in (Point(lon[0] % 180 - 90, -lat[0]), Region.box(-30, -80, -20, -70)):
        with pytest.raises(InputError, match=r"outside the forecast, which lies within longitude .* longitude first"):
            areas_of([place], sites)


def test_shares_are_of_the_true_area_even_in_coarse_cells():
    sites, _, _ = grid(np.array([55.0, 65, 75]), np.array([5.0, 15]))
    area = sites.within(shapely.box(0, 60, 12.5, 65))
    lower = km2(shapely.box(0, 60, 10, 65)) / km2(shapely.box(0, 60, 10, 70))
    assert area.sites.tolist() == [2, 3] and area.shares == pytest.approx([lower, lower / 4]) and lower > 0.54


def test_a_box_partly_off_the_grid_says_how_much_is_covered():
    area = grid(0.5 + ROWS, 0.5 + COLUMNS)[0].within(shapely.box(-3, 2, 1, 4))
    assert area.covered == pytest.approx(0.25)


@pytest.mark.parametrize("first", [0.0, -177.5])
def test_a_global_grid_has_no_seam(first):
    sites, lon, _ = grid(np.arange(-90.0, 91, 5), first + np.arange(0.0, 360, 5))
    assert sites.among().sizes.sum() == pytest.approx(510_065_622, rel=1e-6)
    ring = shapely.Polygon([(170, 0), (-170, 0), (-170, 9), (170, 9)])
    for place, middle in ((Region.box(170, 0, -170, 9), 180), (Region.of(ring), 180), (Region.box(350, 0, 10, 9), 0)):
        area = place.on(sites)[1]
        assert area.sizes.sum() == pytest.approx(km2(shapely.box(0, 0, 20, 9)))
        assert np.abs((lon[area.sites] - middle + 180) % 360 - 180).max() <= 10


def test_a_cap_around_the_pole():
    sites, _, _ = grid(1e5 * (ROWS - 5.5), 1e5 * (COLUMNS - 7), epsg(3413))
    area = sites.within(Region.box(-180, 87, 180, 90).shape)
    assert area.sizes.sum() == pytest.approx(4 * km2(shapely.box(0, 87, 90, 90)), rel=1e-3) and area.covered == 1


def test_where_the_projection_and_the_centres_disagree_the_centres_are_right():
    sites, lon, lat = GRIDS["mercator"]()
    sites.layout["lon"].values[:] += 1
    assert sites.at(lon[40], lat[40])[1].sites.tolist() == [40]


def test_a_grid_of_one_row():
    assert grid(np.array([5.0]), COLUMNS)[0].at(3.2, 5.4)[1].sites.tolist() == [3]


def test_a_grid_that_is_nowhere_is_asked_in_its_own_coordinates():
    sites = sites_of({"y": Coordinate(("y",), ROWS, {}), "x": Coordinate(("x",), COLUMNS, {})}, {"y": 12, "x": 15})
    assert GridPoint(3.2, 1.9).on(sites)[1].sites.tolist() == [33] and not Everywhere().on(sites)[1].in_km2
    with pytest.raises(InputError, match=r"data\.crs"):
        Point(3, 2).on(sites)


@pytest.fixture(scope="module")
def districts():
    town = shapely.box(0.4, 0.4, 0.6, 0.6)
    islands = shapely.box(179, 0, 180, 1) | shapely.box(-180, 0, -179.5, 1)
    shapes = np.array([shapely.box(0, 0, 1, 1) - town, town, shapely.box(1, 0, 3, 1), islands])
    names = {"district": ["08111", "2", "3", "4"], "district_name": ("district", ["Abim", "São Tomé", "Lake", "Lake"])}
    layout = with_cf_geometry(xr.Dataset(coords={**names, "geometry": ("district", shapes)}))
    return sites_of(
        {key: Coordinate(v.dims, v.values, v.attrs) for key, v in layout.variables.items()}, {"district": 4}
    )


def test_a_point_finds_its_district_among_holes_and_islands(districts):
    found = [districts.at(*point)[0] for point in [(0.1, 0.1), (0.5, 0.5), (180.2, 0.5), (-179.8, 0.5), (9, 9)]]
    assert found == ["08111", "2", "4", "4", None]


def test_a_polygon_takes_its_share_of_each_district(districts):
    area = districts.within(shapely.box(0, 0, 1.5, 1))
    assert area.sites.tolist() == [0, 1, 2] and area.shares == pytest.approx([1, 1, 0.25])
    assert Region.box(179.5, 0, -179.5, 1).on(districts)[1].shares == pytest.approx([2 / 3])


@pytest.mark.parametrize("typed", ["08111", "8111", " abim ", "ABIM District"])
def test_a_district_is_found_as_people_spell_it(districts, typed):
    assert Named((typed,)).on(districts)[0] == "08111"


def test_an_unknown_or_ambiguous_name_is_refused_with_the_choices(districts):
    with pytest.raises(InputError, match='Nearest: "São Tomé"'):
        Named(("sao tomo",)).on(districts)
    with pytest.raises(InputError, match='"3", "4"'):
        Named(("Lake",)).on(districts)


def test_what_places_share_counts_once(districts):
    (group,) = chosen([Named(("Abim",)), Named(("08111", "2"))], together=True)
    (region,) = chosen([Region.box(1, 0, 2.5, 1), Region.box(2, 0, 3, 1)], together=True)
    assert group.on(districts)[1].sites.tolist() == [0, 1] and region.on(districts)[1].shares.tolist() == [1]


@pytest.mark.parametrize(
    "place",
    [
        lambda: Point(10, 95),
        lambda: Point(float("nan"), 0),
        lambda: Point(500_000, 6e6),
        lambda: Region.box(20, 0, 10, 5),
        lambda: Region.box(10, 5, 20, 0),
        lambda: Region.of(shapely.LineString([(0, 0), (1, 1)])),
        lambda: Region.of(shapely.Polygon()),
        lambda: Region.of(shapely.box(3e5, 6e6, 4e5, 7e6)),
    ],
)
def test_what_is_no_place_is_refused(place):
    with pytest.raises(InputError):
        place()


def test_a_ring_that_crosses_itself_is_repaired():
    assert Region.of(shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])).shape.area == 2
