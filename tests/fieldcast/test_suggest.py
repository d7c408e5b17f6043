import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr

import fieldcast
from fieldcast.cli import main


@pytest.fixture(autouse=True)
def briefly(monkeypatch):
    monkeypatch.setattr("pipelines.decisions.suggestions._MEMBERS", 500)


@pytest.fixture(scope="module")
def project(tmp_path_factory, inputs):
    folder = tmp_path_factory.mktemp("suggest")

    def get(kind, model="persistence", leads="1"):
        path = folder / f"{kind}-{model}-{leads}"
        if not path.exists():
            options = ["--model", model, "--leads", leads, "--set", "model.steps=5"]
            assert main(["init", str(path), *map(str, inputs[kind]), *options]) == 0
        return path

    return get


@pytest.fixture
def suggested(command, tmp_path):
    def run(*arguments):
        text = command("suggest", *arguments, "--out", tmp_path / "out.csv").out
        table = pd.read_csv(tmp_path / "out.csv", dtype={"place": str})
        assert table["place"].is_unique and all(place in text for place in table["place"])
        return table

    return run


def test_surveys_go_to_districts_with_many_cases_and_state_the_forecast_s_own_figures(project, suggested):
    table, forecast = suggested(project("districts")), fieldcast.open(project("districts")).published()
    means = forecast.mean()[0].to_series()
    assert len(table) == 5 and means.rank(pct=True)[table["place"]].min() > 0.6
    assert table["mean"].values == pytest.approx(means[table["place"]].values, rel=0.1)
    assert table.equals(suggested(project("districts")))
    rates = suggested(project("districts"), "--per-person").set_index("place")["mean"]
    people = forecast.observations["population"].to_series()
    assert rates.values == pytest.approx((1e5 * means / people)[rates.index].values, rel=0.1)


def test_a_measured_place_is_not_suggested_again_and_a_great_value_lowers_the_others_chances(project, suggested):
    first = suggested(project("districts")).iloc[0]
    table = suggested(project("districts"), "--measured", f" {first['name'].upper()}=1e7", "--count", 200)
    assert len(table) == 59 and first["place"] not in set(table["place"]) and not table["chance_worst"].any()


def test_cells_are_named_and_placed_as_in_the_grid_and_stay_within_a_box(project, suggested, rain):
    table = suggested(
        project("grid"), "--box", 8.26, 49.46, 8.64, 49.84, "--count", 30, "--measured", "r0c0=3", "r2c3=0"
    )
    rows, columns = table["place"].str.extract(r"r(\d+)c(\d+)").astype(int).values.T
    assert len(table) == 15 and set(rows) == {2, 3, 4, 5} and set(columns) == {3, 4, 5, 6}
    assert np.allclose(table["lat"], rain["lat"][rows]) and np.allclose(table["lon"], rain["lon"][columns])


def test_new_gauges_lie_among_the_stations_and_each_removes_more_variance(project, suggested):
    directory = project("local stations", "gp", "0..1")
    table, stations = suggested(directory, "--goal", "gauges", "--count", 3), fieldcast.open(directory).observations
    assert table["place"].str.fullmatch(r"r\d+c\d+").all() and (np.diff(table["variance_removed"], prepend=0) > 0).all()
    assert all(
        table[axis].between(min(stations[axis].values) - 6e3, max(stations[axis].values) + 6e3).all() for axis in "xy"
    )
    # At lead 0 the stations have reported, so only the map between them is open.
    assert suggested(directory, "--count", 200)["place"].str.startswith("r").all()
    with xr.open_dataset(directory / "store" / "forecasts" / "latest.nc") as forecast:
        assert np.isfinite(forecast["no2_grid_mean"]).all()


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("districts", "--measured Simulted=3", "Nearest"),
        ("districts", "--measured S01=3 S01=4", "both 3 and 4"),
        ("districts", "--measured S01=-3", "never negative"),
        ("districts", "--lead 2", "leads 1..1, not 2"),
        ("districts", "--goal gauges --measured S01=3", "for finding a hotspot"),
        ("districts", "--out suggestions.nc", ".csv"),
        ("grid", "--measured r14c0=1", "r0c0 to r13c12"),
        ("grid", "--per-person", "population"),
        ("grid", "--box 20 20 21 21", "outside the forecast"),
        ("grid", "--box 8.29 49.79 8.31 49.81 --measured r2c3=0", "known already"),
    ],
)
def test_a_mistake_gets_one_message(project, command, kind, arguments, message):
    assert message in command("suggest", project(kind), *arguments.split(), status=2).err


def test_a_region_s_file_gives_the_same_as_its_box(project, suggested, tmp_path):
    box, region = (8.26, 49.46, 8.64, 49.84), tmp_path / "basin.geojson"
    region.write_text(shapely.to_geojson(shapely.box(*box)))
    for goal in ("hotspot", "gauges"):
        found = suggested(project("grid"), "--goal", goal, "--region", region)
        assert found.equals(suggested(project("grid"), "--goal", goal, "--box", *box))
