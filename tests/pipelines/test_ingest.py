import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pyproj
import pytest
import shapely
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from data_schemas.errors import InputError
from pipelines.ingest import ingest
from pipelines.initialise import initialise
from pipelines.observations_file import write_observations
from pipelines.project import Project
from pipelines.readers.grids import grid_file
from tests.input_files import boundaries, cases, counts, gauges, grid, make_project, observed, save


def stored(project):
    return {path: path.stat().st_mtime_ns for path in project.store.rglob("*.*") if path.suffix != ".lock"}


@pytest.fixture
def folder(tmp_path):
    """A project that watches a folder, which so far holds the first six of ten slices."""
    truth = grid(10, units="mm/day").assign(crs=((), 0, pyproj.CRS(4326).to_cf()))
    for day in range(6):
        save(truth.isel(time=[day]), tmp_path / f"in/{day}.nc")
    return make_project(tmp_path / "in"), tmp_path / "in", truth


@pytest.fixture
def decoded(monkeypatch):
    """The positions in their files of the slices that are read."""
    positions, real = [], grid_file.GridFile.read
    monkeypatch.setattr(grid_file.GridFile, "read", lambda *given: positions.extend(given[2].tolist()) or real(*given))
    return positions


def test_unchanged_input_writes_nothing(folder):
    project, *_ = folder
    before, snapshot = stored(project), project.observations.latest()
    result = ingest(project)
    assert (result.snapshot, result.changed, stored(project)) == (snapshot, False, before)
    assert "6 slices of 1 day" in result.report


def test_saving_the_same_values_again_gives_the_same_snapshot(tmp_path):
    project = make_project(save(cases(), tmp_path / "cases.csv"))
    save(cases()[::-1], tmp_path / "cases.csv", sep=";")
    assert not ingest(project).changed


def test_a_new_file_is_the_only_one_opened_and_adds_one_slice(folder, monkeypatch):
    project, files, truth = folder
    before, opened, real = stored(project), [], grid_file.open_dataset
    monkeypatch.setattr(grid_file, "open_dataset", lambda path, *rest: opened.append(path) or real(path, *rest))
    new = save(truth.isel(time=[6]), files / "6.nc")
    assert ingest(project).changed
    assert set(opened) == {new}
    (segment,) = (path for path in set(stored(project)) - set(before) if path.parent.name == "segments")
    assert len(xr.load_dataset(segment)["contents"]) == 1
    assert_allclose(observed(project)["precipitation"], truth["pr"][:7], 1e-6)


def test_slices_outlive_their_files_and_a_replaced_file_revises_its_own(folder):
    project, files, truth = folder
    for day in (0, 1, 5):
        (files / f"{day}.nc").unlink()
    assert not ingest(project).changed
    truth["pr"].values[3] += 1
    save(truth.isel(time=[3]), files / "3.nc")
    assert_allclose(observed(project)["precipitation"], truth["pr"][:6], 1e-6)
    save(truth.isel(time=slice(6, None)), files / "rest.nc")
    assert_allclose(observed(project)["precipitation"], truth["pr"], 1e-6)


@pytest.mark.parametrize("settings", [{"accumulation": "running"}, {"aggregate": "1 day"}, {"crop": "map.geojson"}])
def test_a_rolling_folder_loses_nothing_when_files_go_and_the_project_is_copied(tmp_path, monkeypatch, settings):
    truth = grid(10, step="6h", start="2020-01-01T06:00")
    truth["pr"] = truth["pr"].cumsum("time", keep_attrs=True) if "accumulation" in settings else truth["pr"]
    monkeypatch.chdir(save(boundaries(shapes=[shapely.box(29, 9, 31, 11)] * 3), tmp_path / "old/map.geojson").parent)
    files = [save(truth.isel(time=[step]), Path(f"in/{step}.nc")) for step in range(10)]
    initialise(Path("project"), ["in"], overrides=settings)
    whole = observed(Project.open("project"))["precipitation"]
    for path in files[:2]:
        path.unlink()
    assert_array_equal(observed(Project.open("project"))["precipitation"], whole)
    copy = shutil.copytree(tmp_path / "old", tmp_path / "new")
    shutil.rmtree("in")
    assert_array_equal(observed(Project.open(copy / "project"))["precipitation"], whole)


def test_a_moved_project_reads_no_slice_again(tmp_path, monkeypatch, decoded):
    monkeypatch.chdir(save(grid(), tmp_path / "old/rain.nc").parent)
    initialise(Path("project"), ["*.nc"])
    decoded.clear()
    assert not ingest(Project.open((tmp_path / "old").rename(tmp_path / "new") / "project")).changed
    assert not decoded


@pytest.mark.parametrize("crop", [None, (30.05, 10, 31, 11)])
def test_of_a_grown_file_only_the_new_slices_are_decoded_unless_an_old_one_changed(tmp_path, decoded, crop):
    truth, path = grid(9, units="mm/day").transpose("lon", "time", "lat"), tmp_path / "rain.nc"
    project = make_project(save(truth.isel(time=slice(6)), path), crop=crop)
    decoded.clear()
    save(truth.isel(time=slice(7)), path)
    assert ingest(project).changed and decoded == [6]
    truth["pr"].values[3, 2, 1] += 1
    save(truth.isel(time=slice(8)), path)
    assert ingest(project).snapshot == make_project(path, crop=crop).observations.latest()
    save(truth.assign(pr=truth["pr"].assign_attrs(units="mm/h")), path)
    assert ingest(project).snapshot == make_project(path, crop=crop).observations.latest()


def test_a_file_that_always_holds_the_latest_slices_builds_up_a_history(tmp_path):
    truth, path = grid(9), tmp_path / "latest.nc"
    project = make_project(save(truth.isel(time=slice(6)), path))
    save(truth.isel(time=slice(3, 9)), path)
    assert_allclose(observed(project)["precipitation"], truth["pr"], 1e-6)
    save(truth.isel(time=slice(3, 8)), path)
    assert_allclose(observed(project)["precipitation"], truth["pr"][:8], 1e-6)


def test_the_step_assumed_for_one_slice_gives_way_to_the_real_one(tmp_path):
    truth = grid(3, step="5min", units="mm h-1")
    project = make_project(save(truth.isel(time=[0]), tmp_path / "in/a.nc").parent)
    save(truth.isel(time=[1, 2]), tmp_path / "in/b.nc")
    assert_allclose(observed(project)["precipitation"], truth["pr"] / 12, 1e-6)


def test_a_day_is_aggregated_once_its_last_hour_arrives(tmp_path):
    truth = grid(48, step="h", start="2020-01-01T01:00")
    project = make_project(save(truth.isel(time=slice(47)), tmp_path / "in/a.nc").parent, aggregate="1 day")
    assert observed(project).sizes["time"] == 1
    save(truth.isel(time=[47]), tmp_path / "in/b.nc")
    assert_allclose(observed(project)["precipitation"], truth["pr"].coarsen(time=24).sum(), 1e-6)


@pytest.mark.parametrize("bad", ["not netCDF", grid(1200, start="2016-09-25")], ids=["damaged", "conflicting"])
def test_a_bad_new_file_leaves_the_project_as_it_was(folder, bad):
    project, files, _ = folder
    before = stored(project)
    save(bad, files / "bad.nc")
    with pytest.raises(InputError, match=r"bad\.nc"):
        ingest(project)
    assert stored(project) == before
    (files / "bad.nc").unlink()
    assert not ingest(project).changed


def test_files_that_are_still_arriving_under_another_name_are_passed_over(folder):
    project, files, _ = folder
    for name in (".6.nc", "6.nc.part", "README.txt"):
        save("not netCDF", files / name)
    assert not ingest(project).changed


def test_a_shorter_export_is_pointed_out(tmp_path):
    project = make_project(save(cases(), tmp_path / "cases.csv"))
    save(cases()[:12], tmp_path / "cases.csv")
    found = observed(project)
    assert_array_equal(found["cases"], counts(cases())[:4])
    assert "has shrunk" in found.report


def test_new_boundaries_make_a_new_snapshot(tmp_path):
    project = make_project(
        save(cases(), tmp_path / "cases.csv"), districts=save(boundaries(), tmp_path / "map.geojson")
    )
    moved = boundaries()
    moved["features"][0]["geometry"] = moved["features"][1]["geometry"]
    save(moved, tmp_path / "map.geojson")
    assert ingest(project).changed


def test_ten_times_the_slices_take_no_more_memory(tmp_path, monkeypatch):
    for module in ("pipelines.ingest", "pipelines.readers.grids.growth"):
        monkeypatch.setattr(f"{module}.block_length", lambda shape: 16)
    project, peaks = make_project(save(grid(3, shape=(64, 64)), tmp_path / "rain.nc")), []
    for slices in (32, 320):
        save(grid(slices, shape=(64, 64)), tmp_path / "rain.nc")
        tracemalloc.start()
        ingest(project)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_written_observations_are_cf_and_read_back(tmp_path):
    districts = save(boundaries(), tmp_path / "map.geojson")
    projects = [
        make_project(save(grid(), tmp_path / "rain.nc"), crs=4326),
        make_project(save(gauges(), tmp_path / "gauges.csv")),
        make_project(save(cases().assign(population=900), tmp_path / "cases.csv"), districts=districts),
    ]
    paths = [tmp_path / f"out{n}.nc" for n in range(3)]
    for project, path in zip(projects, paths, strict=True):
        write_observations(project, project.observations.latest(), path)
        truth, written = observed(project), xr.load_dataset(path)
        for name in (truth.attrs["variable"], "time_bounds", *truth[truth.attrs["variable"]].dims):
            assert np.array_equal(written[name], truth[name])
        if shutil.which("cdo"):
            assert (
                truth.attrs["variable"]
                in subprocess.run(["cdo", "showname", path], capture_output=True, text=True).stdout
            )
    checker = [Path(sys.executable).with_name("compliance-checker"), "--test", "cf:1.11", *paths]
    checked = subprocess.run(checker, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
