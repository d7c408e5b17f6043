import cf_xarray
import numpy as np
import pytest
import shapely
import xarray as xr

from data_schemas.geometry import GEOMETRY_CONTAINER, with_cf_geometry
from data_schemas.observations import check_observations, step_of
from tests.input_files import cases, grid, read, save


def test_islands_and_holes_survive_as_cf_geometry(tmp_path):
    ring = shapely.box(0, 0, 4, 4) - shapely.box(1, 1, 2, 2)
    shapes = np.array([ring, shapely.box(1, 1, 2, 2) | shapely.box(6, 6, 7, 7)])
    dataset = xr.Dataset(coords={"district": ["a", "b"], "geometry": ("district", shapes)})
    written = xr.load_dataset(save(with_cf_geometry(dataset), tmp_path / "shapes.nc"))
    assert shapely.equals(cf_xarray.cf_to_shapely(written, container=GEOMETRY_CONTAINER).values, shapes).all()
    assert shapely.contains_xy(shapes, written["lon"], written["lat"]).all()


@pytest.mark.parametrize("frequency", ["15min", "D", "7D", "MS", "ME", "QS", "YS"])
def test_the_step_of_observations_continues_their_labels_and_bounds(tmp_path, frequency):
    observations = read(save(grid(step=frequency), tmp_path / "rain.nc"))
    step = step_of(observations.isel(time=slice(4)))
    for name in ("time", "time_bounds"):
        assert (step.shift(observations[name].values[:-2], 2) == observations[name].values[2:]).all()


def test_a_gap_in_time_or_a_repeated_id_breaks_the_contract(tmp_path):
    observations = read(save(cases(), tmp_path / "cases.csv"))
    with pytest.raises(ValueError, match="regular"):
        check_observations(observations.isel(time=[0, 1, 3]))
    with pytest.raises(ValueError, match="distinct"):
        check_observations(observations.isel(district=[0, 0]))
