import shutil
import tomllib
from pathlib import Path

import pytest

from data_schemas.errors import InputError
from data_schemas.settings import Settings
from pipelines.ingest import ingest
from pipelines.initialise import initialise
from pipelines.input_names import rebase_inputs
from pipelines.project import Project
from tests.input_files import boundaries, cases, grid, make_project, save


def test_what_was_understood_is_printed_and_recorded(tmp_path):
    table = cases().rename(columns={"cases": 'malaria "confirmed"'})
    printed = initialise(tmp_path / "project", [str(save(table, tmp_path / "cases.csv"))])
    assert "3 districts" in printed and "Population: none" in printed and "4 slices ahead" in printed
    assert "8 slices of 1 week, from 2020-12-07 to 2021-01-25" in printed
    text = (tmp_path / "project/fieldcast.toml").read_text()
    assert tomllib.loads(text)["data"] == {
        "files": [str(tmp_path / "cases.csv")],
        "variable": 'malaria "confirmed"',
        "kind": "cases",
    }
    for name, section in Settings.model_fields.items():
        if name == "covariates":
            continue
        assert f"[{name}]" in text
        assert all(key in text for key in section.annotation.model_fields)


def test_a_long_heading_is_chosen_by_some_of_its_words_and_shown_as_it_was_written(tmp_path):
    table = cases().rename(columns={"cases": "105-MC01. Malaria cases treated"})
    table["105-MC04. Malaria in pregnancy"] = range(100, 100 + 3 * len(table), 3)
    files = [str(save(table, tmp_path / "cases.csv"))]
    with pytest.raises(InputError, match=r'no single column "malaria".*numbers are "105-MC01.*", "105-MC04[^"]*"\.'):
        initialise(tmp_path / "project", files, variable="malaria")
    printed = initialise(tmp_path / "project", files, variable="cases treated")
    assert 'from "105-MC01. Malaria cases treated"' in printed
    assert "Covariates: 105-MC04. Malaria in pregnancy (" in printed


def test_the_sea_is_not_counted_as_a_gap(tmp_path):
    rain = grid(10)
    rain["pr"].values[:, :, :2] = rain["pr"].values[3, 0, 2:] = rain["pr"].values[4, 0, 3] = float("nan")
    printed = initialise(tmp_path / "project", [str(save(rain, tmp_path / "rain.nc"))])
    assert "Gaps, besides 6 cells never observed: 3 values (5.0%) are missing." in printed


@pytest.mark.parametrize(("slices", "step", "leads"), [(9, "5min", 6), (9, "D", 4), (9, "MS", 3), (1, "D", 0)])
def test_leads_and_thresholds_follow_from_the_data(tmp_path, slices, step, leads):
    rain = grid(slices, step=step)
    forecast = make_project(save(rain, tmp_path / "rain.nc")).settings.forecast
    assert forecast.leads == leads
    assert 1 < len(forecast.thresholds) <= 3
    assert all(float(f"{value:.1g}") == value and 0 < value < 1.5 * rain["pr"].max() for value in forecast.thresholds)


def test_overrides_win_and_may_be_bare_where_that_is_clear(tmp_path):
    settings = make_project(save(grid(), tmp_path / "rain.nc"), leads="0..2", **{"model.name": "convlnp"}).settings
    assert (settings.forecast.leads, settings.model.name) == ("0..2", "convlnp")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"seed": 1}, r"forecast\.seed or model\.seed"),
        ({"absent_row": "zero"}, r"Did you mean data\.absent_rows"),
        ({"data.step": "soon"}, r"data\.step must be a length of time"),
        ({"variable": "snow"}, 'no grid "snow"'),
        ({"source.url": "https://example.org/%Y.nc"}, r"source\.since"),
    ],
)
def test_a_failed_init_says_why_and_leaves_nothing(tmp_path, overrides, message):
    path = save(grid(), tmp_path / "rain.nc")
    with pytest.raises(InputError, match=message):
        initialise(tmp_path / "new/project", [str(path)], overrides=overrides)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("name", "message"), [("none.nc", "does not exist"), ("*.csv", "matches no file"), ("", "no grid or table")]
)
def test_absent_input_is_named(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        initialise(tmp_path / "project", [str(tmp_path / name)])


def test_an_existing_project_is_never_overwritten(tmp_path):
    project = make_project(save(grid(), tmp_path / "rain.nc"))
    with pytest.raises(InputError, match="already exists"):
        initialise(project.directory, [str(save(cases(), tmp_path / "cases.csv"))])
    assert Project.open(project.directory) == project


def test_an_init_that_was_cut_off_before_its_settings_can_be_run_again(tmp_path):
    project = make_project(save(grid(), tmp_path / "rain.nc"))
    (project.directory / "fieldcast.toml").unlink()
    initialise(project.directory, [str(tmp_path / "rain.nc")])
    assert Project.open(project.directory) == project


def test_a_project_may_be_copied_without_the_input_beside_it(tmp_path, monkeypatch):
    monkeypatch.chdir(save(cases(), tmp_path / "old/cases.csv").parent)
    initialise(Path("project"), ["cases.csv"], districts=str(save(boundaries(), Path("map.geojson"))))
    rebase_inputs(shutil.copytree("project", tmp_path / "copy"), tmp_path / "old/project")
    assert Project.open("project").settings.data.files == ["../cases.csv"]
    assert not ingest(Project.open(tmp_path / "copy")).changed


def test_a_project_that_holds_its_input_can_be_moved(tmp_path, monkeypatch):
    monkeypatch.chdir(save(grid(), tmp_path / "old/rain.nc").parent)
    initialise(tmp_path / "old", ["**/*.nc"])
    assert not ingest(Project.open((tmp_path / "old").rename(tmp_path / "new"))).changed
