import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from data_schemas.errors import InputError
from fieldcast.cli import main
from pipelines.ingest import ingest
from pipelines.project import Project
from pipelines.readers.grids import grid_file
from tests.covariate_files import field, model_runs, on_districts, on_grid, series
from tests.input_files import boundaries, cases, grid, observed, rain, save

NAN = np.nan


@pytest.fixture
def project(tmp_path):
    """Days of 1 mm for 24 days, then of 2 mm for 25."""
    save(series(np.full(24, 1.0)), tmp_path / "rain/a.nc")
    save(series(np.full(25, 2.0), "2020-12-31"), tmp_path / "rain/b.nc")
    return on_districts(tmp_path / "rain", tmp_path, table=cases(5), accumulation="none")


def weeks(project):
    return observed(project)["extra"][:, 0]


def test_unchanged_files_are_not_opened(project, tmp_path, monkeypatch):
    monkeypatch.delattr(grid_file, "open_dataset")
    assert not ingest(project).changed
    save(cases(5).assign(cases=lambda table: 2 * table["cases"]), tmp_path / "cases.csv")
    assert ingest(project).changed
    assert_allclose(weeks(project), [7, 7, 7, 11, 14], rtol=1e-6)


def test_a_revised_day_changes_its_own_week_and_nothing_earlier(project, tmp_path):
    store, old = project.observations, project.observations.latest()
    save(series([2.0] * 4 + [3.0] * 21, "2020-12-31"), tmp_path / "rain/b.nc")
    assert_allclose(weeks(project), [7, 7, 7, 11, 21], rtol=1e-6)
    assert store.digest(old, "2020-12-28") == store.digest(store.latest(), "2020-12-28")
    assert store.digest(old, "2021-01-04") != store.digest(store.latest(), "2021-01-04")
    assert_allclose(store.open(old)["extra"][4], 14, rtol=1e-6)


def test_either_side_may_grow_first_and_old_files_may_go(project, tmp_path):
    store, old = project.observations, project.observations.latest()
    (tmp_path / "rain/a.nc").unlink()
    save(cases(8), tmp_path / "cases.csv")
    assert_allclose(weeks(project), [7, 7, 7, 11, 14, 14, 14, NAN], rtol=1e-6)
    save(series(np.full(7, 3.0), "2021-01-25"), tmp_path / "rain/c.nc")
    assert_allclose(weeks(project), [7, 7, 7, 11, 14, 14, 14, 21], rtol=1e-6)
    assert store.digest(old, "2021-01-04") == store.digest(store.latest(), "2021-01-04")


def test_a_static_covariate_follows_its_file_and_the_record(tmp_path):
    path = save(field(np.ones((2, 6)), name="height", lat=(10, 0.5)), tmp_path / "height.nc")
    project = on_grid(path, tmp_path)
    store, old = project.observations, project.observations.latest()
    save(grid(9), tmp_path / "main.nc")
    assert_allclose(observed(project)["extra"], 1)
    save(grid(6), tmp_path / "main.nc")
    assert ingest(project).snapshot == old
    save(field(np.full((2, 6), 2), name="height", lat=(10, 0.5)), path)
    assert_allclose(observed(project)["extra"], 2)
    assert store.digest(old, "2020-01-01") != store.digest(store.latest(), "2020-01-01")


def test_a_covariate_can_be_taken_out(project):
    found = observed(Project(project.directory, project.settings.model_copy(update={"covariates": {}})))
    assert list(found.data_vars) == ["cases"]
    assert "Covariate" not in found.report


def test_a_damaged_covariate_leaves_the_store_as_it_was(project, tmp_path):
    def files():
        return {path: path.read_bytes() for path in project.store.rglob("*.*")}

    before = files()
    save(cases(8), tmp_path / "cases.csv")
    save("not a grid", tmp_path / "rain/c.nc")
    with pytest.raises(InputError, match=r"Covariate extra: .*c\.nc cannot be read"):
        ingest(project)
    assert files() == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "cases"}, 'already has "cases"'),
        ({"name": "sea level"}, r"covariates\.sea level must be named"),
        ({"unit": "mm"}, r"Did you mean covariates\.extra\.units"),
        ({"variable": "snow"}, r"Set covariates\.extra\.variable"),
        ({"settings": {"covariates.other.units": "mm"}}, r"covariates\.other\.files is needed"),
        ({"settings": {"covariates.other": "a.nc"}}, "needs a name and a setting"),
    ],
)
def test_faulty_settings_are_named(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        on_districts(save(series(np.ones(14)), tmp_path / "rain.nc"), tmp_path, **settings)


def test_a_forecast_with_covariates_is_reproduced_after_their_files_change(tmp_path):
    def run(*arguments):
        assert main(list(map(str, arguments))) == 0

    def write(seed):
        issued = np.datetime64("2020-12-07") + 7 * np.arange(61)
        runs = model_runs(rain((61, 2), seed).cumsum(1), issued, [168, 336])
        return {
            "height": save(field(rain((2, 6), seed), name="height"), tmp_path / "height.nc"),
            "rain": save(series(rain(420, seed)), tmp_path / "rain.nc"),
            "model": save(runs.assign_coords(lat=runs["lat"] - 8, lon=runs["lon"] + 2), tmp_path / "runs.nc"),
        }

    project, districts = tmp_path / "project", save(boundaries(), tmp_path / "districts.geojson")
    settings = [f"--set=covariates.{name}.files={path}" for name, path in write(0).items()]
    table = save(cases(60), tmp_path / "cases.csv")
    run("init", project, table, "--districts", districts, "--leads", 2, "--set=model.steps=3", *settings)
    run("forecast", project, "--out", tmp_path / "forecast.nc")
    write(1)
    run("ingest", project, "--out", tmp_path / "observations.nc")
    run("sample", project, "--members", 50, "--out", tmp_path / "members.nc")
    assert {"height", "rain", "model_lead1", "model_lead2"} < set(xr.load_dataset(tmp_path / "observations.nc"))
    assert_allclose(*(xr.load_dataset(tmp_path / name)["cases"] for name in ("forecast.nc", "members.nc")))
