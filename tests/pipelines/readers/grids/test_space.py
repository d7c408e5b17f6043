import numpy as np
import pyproj
import pytest
import shapely
from numpy.testing import assert_allclose

from data_schemas.errors import InputError
from tests.input_files import boundaries, grid, read, save


@pytest.mark.parametrize("order", [("time", "lon", "lat"), ("lon", "lat", "time")])
@pytest.mark.parametrize("direction", [1, -1])
def test_any_order_and_direction_puts_the_same_values_at_the_same_places(tmp_path, order, direction):
    truth = grid().isel(lat=slice(None, None, direction))
    found = read(save(truth.transpose(*order), tmp_path / "rain.nc"))["precipitation"]
    assert found.dims == ("time", "lat", "lon")
    assert_allclose(found["lat"], truth["lat"])
    assert_allclose(found, truth["pr"], 1e-6)


def test_a_domain_across_the_date_line_is_continuous(tmp_path):
    fiji = grid().assign_coords(lon=[178.0, 179, -180, -179])
    found = read(save(fiji, tmp_path / "fiji.nc"))
    assert found["lon"].values.tolist() == [178, 179, 180, 181]
    assert_allclose(found["precipitation"], fiji["pr"], 1e-6)


def test_a_box_across_the_seam_of_a_global_grid_is_one_piece(tmp_path):
    world = grid(shape=(3, 36)).assign_coords(lon=np.arange(0.0, 360, 10))
    found = read(save(world, tmp_path / "world.nc"), crop=[-20, 10.05, 10, 11])
    assert found["lon"].values.tolist() == [-20, -10, 0, 10]
    assert_allclose(found["precipitation"], world["pr"].isel(lat=[1, 2], lon=[34, 35, 0, 1]), 1e-6)


def test_cropping_to_boundaries_masks_what_lies_outside(tmp_path):
    triangle = shapely.Polygon([(30.2, 10.2), (30.8, 10.2), (30.2, 10.8)])
    outline = save(boundaries([{"name": "a"}], [triangle]), tmp_path / "outline.geojson")
    found = read(save(grid(shape=(12, 12)), tmp_path / "rain.nc"), crop=str(outline))["precipitation"]
    assert found.shape[1:] == (7, 7)
    assert found[:, 0].notnull().all()
    assert found[:, -1, -1].isnull().all()


@pytest.mark.parametrize(
    ("mapping", "names", "x", "y"),
    [
        (pyproj.CRS(32633).to_cf(), ("y", "x"), 500e3 + 2000 * np.arange(4), 6e6 - 1000 * np.arange(3)),
        (
            {
                "grid_mapping_name": "rotated_latitude_longitude",
                "grid_north_pole_latitude": 40.0,
                "grid_north_pole_longitude": -170.0,
            },
            ("rlat", "rlon"),
            np.arange(4.0),
            np.arange(3.0),
        ),
    ],
)
def test_a_projected_grid_is_kept_and_a_point_in_degrees_finds_its_cell(tmp_path, mapping, names, x, y):
    projected = (
        grid().assign_coords(lat=y, lon=x).rename(lat=names[0], lon=names[1]).assign(projection=((), 0, mapping))
    )
    projected["pr"].attrs["grid_mapping"] = "projection"
    path = save(projected, tmp_path / "rain.nc")
    found = read(path)
    assert found["precipitation"].dims == ("time", *names)
    lon, lat = pyproj.Transformer.from_crs(pyproj.CRS.from_cf(found["crs"].attrs), 4326, always_xy=True).transform(
        x[2], y[1]
    )
    cell = read(path, crop=[lon - 0.001, lat - 0.001, lon + 0.001, lat + 0.001])["precipitation"]
    assert_allclose(cell.squeeze(), projected["pr"][:, 1, 2], 1e-6)


def test_two_dimensional_coordinates_are_kept(tmp_path):
    lon, lat = np.meshgrid(np.arange(4.0), np.arange(3.0))
    skewed = grid().drop_vars(["lat", "lon"]).rename(lat="j", lon="i")
    found = read(
        save(skewed.assign(latitude=(("j", "i"), lat + lon / 9), longitude=(("j", "i"), lon)), tmp_path / "rain.nc")
    )
    assert found["precipitation"].dims == ("time", "j", "i")
    assert_allclose(found["lat"], lat + lon / 9)


def test_a_box_that_misses_the_grid_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"no cell within data\.crop"):
        read(save(grid(), tmp_path / "rain.nc"), crop=[10, 30, 11, 31])
