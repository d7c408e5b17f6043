import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
import xarray as xr
from numpy.testing import assert_allclose

from data_schemas.errors import InputError
from tests.covariate_files import field, on_districts, on_grid, with_covariate
from tests.input_files import cases, gauges, geotiff, observed, save

HEIGHTS = np.arange(12.0).reshape(2, 6) ** 2


def heights(values=HEIGHTS, **options):
    return field(values, name="height", units="m", **options)


@pytest.mark.parametrize("turn", [1, -1])
def test_a_district_has_the_mean_over_its_area_and_a_tiny_one_its_cell(tmp_path, turn):
    shapes = [shapely.box(30.25, 1, 31, 1.5), shapely.box(31.6, 1.6, 31.601, 1.601), shapely.box(40, 1, 41, 2)]
    path = save(heights().isel(lat=slice(None, None, turn)), tmp_path / "height.nc")
    found = observed(on_districts(path, tmp_path, shapes))
    assert found["extra"].dims == ("district",)
    assert_allclose(found["extra"], [2 / 3, 81, np.nan], rtol=1e-5)
    assert 'Covariate extra: a static grid of "height"; known at 2 of 3 sites.' in found.report


def test_cells_without_a_value_do_not_pull_the_mean_down(tmp_path):
    values = np.full((2, 6), 7.0)
    values[:, 0], values[:, 4:] = -9999, np.nan
    assert_allclose(observed(on_districts(save(heights(values), tmp_path / "h.nc"), tmp_path))["extra"], [7, 7, np.nan])


def test_cells_nearer_the_pole_count_for_less(tmp_path):
    path = save(heights([[0, 0], [1, 1]], lon=(30, 10), lat=(50, 20)), tmp_path / "height.nc")
    found = observed(on_districts(path, tmp_path, [shapely.box(30 + i, 40, 31 + i, 80) for i in range(3)]))
    south, north = np.diff(np.sin(np.radians([40, 60, 80])))
    assert_allclose(found["extra"], north / (south + north), rtol=1e-4)


@pytest.mark.parametrize("far", [3, 170])
def test_a_district_may_lie_across_the_seam_of_a_global_grid(tmp_path, far):
    path = save(heights(np.tile(np.arange(360.0), (4, 1)), lon=(0.5, 1), lat=(0.5, 1)), tmp_path / "height.nc")
    shapes = [shapely.box(west, 1, west + 2, 2) for west in (-1, -far, far)]
    assert_allclose(observed(on_districts(path, tmp_path, shapes))["extra"], [179.5, 360.5 - far, far + 0.5], rtol=1e-5)


def test_a_station_takes_the_cell_of_a_geotiff_that_holds_it(tmp_path):
    table = gauges().assign(lat=lambda table: table["lat"] + 7.6, lon=lambda table: table["lon"] + 0.01)
    path = geotiff(tmp_path / "height.tif", np.arange(12, dtype="float32").reshape(1, 3, 4) - 5)
    assert_allclose(observed(with_covariate(path, save(table, tmp_path / "gauges.csv")))["extra"], [-1, 4, -2])


def test_a_finer_grid_is_averaged_and_a_coarser_one_repeated(tmp_path):
    fine = np.random.default_rng(0).random((9, 12))
    path = save(heights(fine, lon=(30 - 0.1 / 3, 0.1 / 3), lat=(10 - 0.1 / 3, 0.1 / 3)), tmp_path / "fine.nc")
    assert_allclose(observed(on_grid(path, tmp_path))["extra"], fine.reshape(3, 3, 4, 3).mean((1, 3)), rtol=1e-5)
    path = save(heights([[1, 2], [3, 4]], lon=(29.65, 1), lat=(9.55, 1)), tmp_path / "coarse.nc")
    assert_allclose(observed(on_grid(path, tmp_path))["extra"], [[1, 1, 2, 2], [3, 3, 4, 4], [3, 3, 4, 4]])


def test_a_projected_grid_is_placed_by_its_coordinate_system(tmp_path):
    x, y = np.arange(100e3, 560e3, 4e3), np.arange(260e3, 60e3, -4e3)
    lon, lat = pyproj.Transformer.from_crs(32636, 4326, always_xy=True).transform(*np.meshgrid(x, y))
    path = save(xr.Dataset({"slope": (("y", "x"), lon + 10 * lat)}, {"x": x, "y": y}), tmp_path / "slope.nc")
    assert_allclose(observed(on_districts(path, tmp_path, crs="EPSG:32636"))["extra"], [45.5, 46.5, 47.5], atol=0.005)
    with pytest.raises(InputError, match=r"slope\.nc has no coordinate system.*Set covariates\.extra\.crs"):
        on_districts(path, tmp_path)


def test_gauges_beside_a_grid_fill_their_own_cells_only(tmp_path):
    places = {"a": (30.01, 10.02, 1), "b": (29.98, 9.99, 2), "c": (30.31, 10.12, 4), "far": (35, 10, 9)}
    times = pd.date_range("2020-01-01T00:30", periods=8, freq="30min")
    table = pd.DataFrame(
        [
            (name, lon, lat, time, rain * (i % 3))
            for i, time in enumerate(times)
            for name, (lon, lat, rain) in places.items()
        ],
        columns=["station", "lon", "lat", "time", "rain"],
    )
    table.loc[10, "rain"] = np.nan  # Gauge c, in the half hour up to 01:30.
    found = observed(on_grid(save(table, tmp_path / "gauges.csv"), tmp_path, step="h", accumulation="none"))
    expected = np.full((6, 3, 4), np.nan)
    expected[1:5, 0, 0], expected[1:5, 1, 3] = [1.5, 3, 4.5, 1.5], [4, np.nan, 12, 4]
    assert_allclose(found["extra"], expected)
    assert "3 of 4 gauges" in found.report


def test_what_cannot_be_laid_on_the_sites_is_refused(tmp_path):
    path = save(heights(lon=(100, 0.5)), tmp_path / "height.nc")
    with pytest.raises(InputError, match=r"height\.nc \(longitude 100 to 102\.5.*covers none"):
        on_districts(path, tmp_path)
    with pytest.raises(InputError, match=r"gauges\.csv .*covers none"):
        on_grid(save(gauges(), tmp_path / "gauges.csv"), tmp_path)
    with pytest.raises(InputError, match="--districts"):
        with_covariate(path, save(cases(), tmp_path / "cases.csv"))
    assert not list(tmp_path.glob("*/project"))
