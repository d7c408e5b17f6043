"""What every release owes to the projects of earlier ones. To pass, change the product, and never the archives."""

import json
import pkgutil
import re
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from fastapi.testclient import TestClient
from numpy.testing import assert_array_equal

import fieldcast
import fieldcast.commands
from data_schemas.errors import InputError
from data_schemas.forecasts import FORMAT_VERSION
from fieldcast.cli import main
from fieldcast.service.app import application
from forecasting.tensor_files import read_tensors, write_tensors

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))
PLACES = {"radar": ["--point", 30.5, 10.5], "districts": ["--district", "01"], "gauges": ["--station", "B"]}


def unpacked(archive, kind, folder):
    with tarfile.open(archive) as file:
        file.extractall(folder, filter="data")
    return folder / kind / "project"


@pytest.fixture(
    params=[(archive, kind) for archive in ARCHIVES for kind in PLACES], ids=lambda p: f"{p[0].name}-{p[1]}"
)
def project(request, tmp_path, monkeypatch):
    """Opened by a release with another number."""
    (tmp_path / "site/fieldcast-99.0.dist-info").mkdir(parents=True)
    (tmp_path / "site/fieldcast-99.0.dist-info/METADATA").write_text("Name: fieldcast\nVersion: 99.0\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    return unpacked(*request.param, tmp_path)


@pytest.fixture
def said(capsys):
    def run(*arguments, code=0):
        ended, output = main(list(map(str, arguments))), capsys.readouterr()
        assert ended == code, output.err
        return output.err if code == 2 else output.out

    return run


def values(dataset):
    return dataset["cases" if "cases" in dataset else "precipitation"]


def latest(project):
    return xr.load_dataset(project / "store/forecasts/latest.nc")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_the_observations_are_whole_and_the_input_adds_nothing_to_them(project, said):
    truth, forecasts = np.load(project.parent / "truth.npy")[:-1], contents(project / "store/forecasts")
    assert_array_equal(values(fieldcast.open(project).observations), truth)
    said("forecast", project)
    assert_array_equal(values(fieldcast.open(project).observations), truth)
    assert contents(project / "store/forecasts") == forecasts


def test_status_and_query_answer_from_what_was_stored(project, said):
    status, forecast = json.loads(said("status", project, "--json", code=1)), latest(project)
    assert list(status["problems"]) == ["stale"] and not status["training_due"]
    assert (status["last_run"]["outcome"], status["last_training"]["outcome"]) == ("completed", "completed")
    assert (status["forecast_origin"], status["model"]["id"]) == (forecast.origin, forecast.model)
    assert status["recent"]["forecasts"] == 1
    out = project.parent / "answer.csv"
    said("query", project, *PLACES[project.parent.name], "--out", out)
    site = {"lon": 5, "lat": 5} if "lon" in forecast.dims else {values(forecast).dims[-1]: 1}
    expected = forecast[f"{values(forecast).name}_mean"].isel(site)
    np.testing.assert_allclose(pd.read_csv(out)["mean"][:2], expected, rtol=0.01)


def test_sample_gives_the_stored_members_again(project, said):
    def share_alike():
        said("sample", project, "--members", stored.sizes["realization"], "--out", out)
        return np.isclose(values(xr.load_dataset(out)), stored, rtol=5e-3, atol=1e-3).mean()

    stored, out = values(latest(project)), project.parent / "members.nc"
    # On another processor, a rare draw falls on the other side of a step.
    assert share_alike() > 0.99
    (path,) = project.glob("store/models/*.safetensors")
    groups, description = read_tensors(path)
    groups["networks"] = {name: each.flip(2) if each.ndim == 4 else each for name, each in groups["networks"].items()}
    write_tensors(path, groups, description)
    assert share_alike() < 0.95, "the stored convolutions must bear on the members"


def test_a_further_slice_is_forecast_by_the_stored_model(project, said):
    before, models = latest(project), contents(project / "store/models")
    shutil.copytree(project.parent / "later", project.parent / "input", dirs_exist_ok=True)
    said("forecast", project)
    after = latest(project)
    assert_array_equal(values(fieldcast.open(project).observations), np.load(project.parent / "truth.npy"))
    assert (after.model, after.fieldcast_version, contents(project / "store/models")) == (before.model, "99.0", models)
    assert after["time"][0] == before["time"][1] and np.isfinite(values(after)).all()


def test_a_copy_that_turned_the_links_into_files_works_and_is_mended(tmp_path, said):
    original = unpacked(ARCHIVES[-1], "gauges", tmp_path)
    copy = shutil.copytree(original.parent, tmp_path / "copy") / "project"
    before, after = (json.loads(said("status", project, "--json", code=1)) for project in (original, copy))
    assert Path(after["forecast"]) == copy / Path(before["forecast"]).relative_to(original)
    assert after["recent"] == before["recent"]
    said("forecast", copy)
    assert all(link.is_symlink() for link in [*copy.glob("store/forecasts/by-origin/*"), *copy.rglob("latest.nc")])


def test_a_newer_format_is_refused_at_every_door_and_nothing_is_written(tmp_path, said, monkeypatch):
    project = unpacked(ARCHIVES[-1], "districts", tmp_path)
    client, settings = TestClient(application([project]), base_url="http://localhost"), project / "fieldcast.toml"
    newer = re.sub(r"\nformat = \d+", f"\nformat = {FORMAT_VERSION + 1}\nnovelty = true", settings.read_text())
    settings.write_text(f"{newer}\n[novelties]\n")
    before, message = contents(tmp_path), f"has format {FORMAT_VERSION + 1}, from a newer Fieldcast"
    monkeypatch.chdir(tmp_path)
    further = {
        "backfill": ["--from", "2021"],
        "backtest": ["--from", "2021"],
        "export": ["--out", "out.gpkg"],
        "sample": ["--members", 2, "--out", "out.nc"],
    }
    for name in {found.name for found in pkgutil.iter_modules(fieldcast.commands.__path__)} - {"init", "demo"}:
        assert message in said(name, project, *further.get(name, []), code=2), name
    with pytest.raises(InputError, match=message):
        fieldcast.open(project)
    assert message in client.get("/projects/project/forecasts/latest.nc").text
    assert contents(tmp_path) == before
