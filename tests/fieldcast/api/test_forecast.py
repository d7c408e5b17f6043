"""Two projects are fitted once, with short trainings, and their forecasts are then examined."""

import gc
import io
import pickle
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import geopandas
import matplotlib
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
import xarray as xr

import fieldcast
from fieldcast import InputError
from forecasting.simulation import moving_rain
from tests.forecast_files import publish
from tests.input_files import boundaries, gauges, make_project, save

matplotlib.use("agg")
DISTRICTS = ["Abim", "Kabale", "Zombo"]


def write_inputs():
    x, y = pyproj.Transformer.from_crs(4326, 32632, always_xy=True).transform(11.97, 57.71)
    values = 12 * moving_rain(40, (8, 9), seed=2)
    values[:, 0, 0] = np.nan
    crs = xr.Variable((), 0, pyproj.CRS(32632).to_cf())
    axes = {"y": y + 4000.0 * np.arange(4, -4, -1), "x": x + 4000.0 * np.arange(-4, 5), "crs": crs}
    times = pd.date_range("2030-01-01", periods=40, freq="5min")
    xr.Dataset({"pr": (("time", "y", "x"), values, {"units": "mm h-1"})}, {"time": times, **axes}).to_netcdf("radar.nc")
    save(boundaries([{"name": "Mill"}], [shapely.Point(11.97, 57.71).buffer(0.06)]), Path("basin.geojson"))

    random, weeks = np.random.default_rng(0), pd.date_range(end="2022-12-26", periods=100, freq="7D")
    rain = random.gamma(4, 10, (101, 3))
    table = pd.DataFrame(
        {"cases": random.poisson(5 * rain[:-1]).ravel(), "rain": rain[1:].ravel(), "noise": random.random(300)},
        pd.MultiIndex.from_product([weeks, DISTRICTS], names=["date", "district"]),
    ).assign(population=20_000)
    table[:-3].to_csv("cases.csv")
    table[-3:].to_csv("newer.csv")
    save(boundaries([{"name": name} for name in DISTRICTS]), Path("districts.geojson"))


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("made")):
        write_inputs()
        rain = xr.load_dataset("radar.nc")["pr"]
        model = fieldcast.fit(rain, leads=6, steps=2)
        forecast = model.forecast()
        basin = forecast.sel(region="basin.geojson")
        shapes = geopandas.read_file("districts.geojson")
        malaria = fieldcast.fit(pd.read_csv("cases.csv"), leads=4, districts=shapes, steps=2)
        malaria.add(pd.read_csv("newer.csv"))
        malaria.save("malaria")
        outlook = fieldcast.open("malaria").forecast()
    wetter = outlook.scenario(rain=lambda rain: rain * 1.5)
    yield SimpleNamespace(
        folder=folder, rain=rain, model=model, forecast=forecast, basin=basin, outlook=outlook, wetter=wetter
    )
    matplotlib.pyplot.close("all")


def test_the_maps_are_the_files_and_any_other_level_lies_between_them(made):
    forecast, stored = made.forecast, made.forecast.to_dataset()
    xr.testing.assert_equal(
        forecast.mean().reset_coords(drop=True), stored["precipitation_mean"].reset_coords(drop=True)
    )
    assert forecast.mean()["crs"].attrs["grid_mapping_name"] == "transverse_mercator"
    high, between, low = forecast.quantile([0.95, 0.93, 0.9]).transpose("quantile", ...).values
    np.testing.assert_allclose(high, forecast.quantile(0.95), rtol=1e-3, atol=1e-6)
    np.testing.assert_array_equal(forecast.quantile(0.9), stored["precipitation_quantile"].sel(quantile=0.9))
    assert not (between > high).any() and not (between < low).any() and np.isnan(between[:, 0, 0]).all()


def test_members_are_lazy_and_describe_the_same_distribution_as_the_maps(made):
    members = made.forecast.sample(100_000)
    assert members.shape == (6, 100_000, 8, 9) and max(members.chunksizes["realization"]) < 20_000
    first = pickle.loads(pickle.dumps(members[:, :3000])).compute()
    np.testing.assert_allclose(first[:, :50], made.forecast.to_dataset()["precipitation"], rtol=1e-4, atol=1e-6)
    assert abs((first > 0.123).mean("realization") - made.forecast.exceedance(0.123)).max() < 0.04
    assert not np.allclose(made.forecast.sample(5, seed=9)[..., 1:], first[:, :5, :, 1:])


def test_a_places_members_are_those_of_the_whole_field(made):
    cells, whole = made.basin.sample(70, 4).compute(), made.forecast.sample(70, 4).compute()
    np.testing.assert_allclose(cells, whole.sel(y=cells["y"], x=cells["x"]), rtol=1e-4, atol=1e-6)
    by_hand = cells.sum("time").weighted(cells["km2"]).mean("site")
    np.testing.assert_allclose(made.basin.measure(70, 4).sel(period="1..6")[0], by_hand, rtol=1e-4, atol=1e-6)
    found = made.basin.estimate(members=70, seed=4, quantiles=0.9)["quantiles"][0, -1]
    assert found.item() == pytest.approx(fieldcast.summarise(by_hand, 0.9)["quantiles"].item(), rel=1e-4)


def test_a_places_members_leave_out_the_sites_that_have_no_forecast(made):
    members = made.forecast.sel(box=(11, 57, 13, 58.5)).sample(3)
    assert members.sizes["site"] == 8 * 9 - 1 and members.notnull().all()


def test_on_a_large_grid_only_the_sites_asked_for_are_forecast(made, monkeypatch):
    monkeypatch.setattr("pipelines.estimates.published._QUICK_SITES", 10)
    fresh = made.model.published().sel(region=made.folder / "basin.geojson")
    xr.testing.assert_allclose(fresh.measure(60, 1), made.basin.measure(60, 1))


def test_python_and_the_command_line_agree(made, command):
    asked = "--district", "Abim", "Zombo", "--together", "--members", 300, "--format", "csv"
    printed = command("query", made.folder / "malaria", *asked)
    table = made.outlook.sel(district=["abim", "Zombo"], together=True).table(members=300, full=True)
    pd.testing.assert_frame_equal(table, pd.read_csv(io.StringIO(printed.out)), check_dtype=False)
    brief = made.outlook.sel(each=True).table(quantiles=0.9, thresholds=[])
    assert list(brief) == ["mean", "q0.9", "covered"] and brief.attrs["units"] == "cases"
    assert brief.loc[("Zombo", "2"), "mean"] == pytest.approx(made.outlook.mean().sel(district="Zombo")[1].item())


def test_a_saved_project_keeps_its_model_and_never_overwrites(made):
    project = fieldcast.open(made.folder / "malaria")
    assert project.origins == ["2022-12-26"] and project.published(pd.Timestamp("2022-12-26")).path == made.outlook.path
    assert len(list(project.directory.glob("store/models/*.safetensors"))) == 1
    with pytest.raises(InputError, match="already holds"):
        made.model.save(project.directory)
    with pytest.raises(InputError, match="store"):
        made.forecast.to_netcdf(made.forecast.path)


def test_a_scenario_without_a_change_is_the_forecast_and_leaves_nothing(made):
    same = made.outlook.scenario(rain=lambda rain: rain)
    xr.testing.assert_equal(same.to_dataset(), made.outlook.to_dataset())
    folder = same.path.parent
    del same
    gc.collect()
    assert not folder.exists()


def test_a_scenario_follows_the_covariate_that_drives_the_cases(made):
    base = made.outlook.mean()[0]
    assert (made.wetter.mean()[0] > 1.2 * base).all()
    dry = made.outlook.scenario(rain=xr.DataArray(5.0, {"time": "2022-12-26", "district": "kabale"})).mean()[0]
    assert (dry / base).values.argmin() == 1 and dry[1] < 0.7 * base[1]
    assert made.outlook.observations["rain"][-1, 1] != 5


def test_a_scenario_has_alerts_of_its_own_and_rain_has_none(made):
    base, wetter = (each.alerts(periods=True)["expected"] for each in (made.outlook, made.wetter))
    assert wetter[0] > 1.2 * base[0]
    with pytest.raises(InputError, match="counts of cases"):
        made.forecast.alerts()


def test_added_observations_move_the_origin_and_are_converted(made):
    last = made.rain[-1]
    later = made.forecast.scenario(precipitation=last.assign_coords(time=last["time"] + np.timedelta64(10, "m"))[::-1])
    seen = later.observations["precipitation"]
    assert later.origin == "2030-01-01T03:25" and later.mean()["time"][0] == np.datetime64("2030-01-01T03:30")
    np.testing.assert_allclose(seen[-1], last / 12, rtol=1e-6)
    assert seen[-2].isnull().all() and made.model.origins == ["2030-01-01T03:15"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"snow": 1}, 'no variable "snow"'),
        ({"noise": 1}, "does not use noise"),
        ({"cases": 5}, "with the times"),
        ({"cases": lambda cases: -cases}, "negative"),
        ({"rain": lambda rain: rain.mean("time")}, "of the same"),
        ({"rain": lambda rain: rain[:, ::-1]}, "their order"),
        ({"rain": xr.DataArray([1.0], {"time": ["2023-06-05"]})}, "outside the observations"),
        ({"rain": xr.DataArray([1.0], {"district": ["Abin"]})}, 'Nearest: "Abim"'),
        ({"cases": xr.DataArray([1.0, 2.0], {"time": ["2023-01-02", "2023-01-03"]})}, "the same time"),
        ({"cases": xr.DataArray([1.0], {"time": ["2023-01-02"]}, attrs={"units": "per 1000"})}, "Give them in"),
    ],
)
def test_a_change_that_cannot_be_made_is_refused(made, changes, message):
    with pytest.raises(InputError, match=message):
        made.outlook.scenario(**changes)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda forecast: forecast.quantile(95),
        lambda forecast: forecast.exceedance("much"),
        lambda forecast: forecast.sample(0),
        lambda forecast: forecast.sample(10**6),
        lambda forecast: forecast.sample(5, seed=-1),
        lambda forecast: forecast.mean(grid=True),
        lambda forecast: forecast.sel(point=(1, 2, 3)),
        lambda forecast: forecast.sel(district=[]),
        lambda forecast: forecast.sel(district=DISTRICTS).sample(5),
        lambda forecast: forecast.sel().estimate(leads=[1, 3]),
        lambda forecast: forecast.plot(forecast.sample(50)),
        lambda forecast: fieldcast.summarise(forecast.mean()),
    ],
)
def test_a_mistaken_argument_is_an_input_error(made, mistake):
    with pytest.raises(InputError):
        mistake(made.outlook)


def test_a_fan_chart_shows_what_was_observed_and_then_the_estimate(made):
    north = made.outlook.sel(district=["Abim", "Zombo"], together=True)
    (axes,) = north.plot(history=5).axes
    observed, median = axes.lines
    assert [axes.xaxis.get_major_formatter()(step) for step in (-1, 2)] == ["2022-12-19", "2023-01-09"]
    assert observed.get_ydata() == pytest.approx(made.outlook.observations["cases"][-5:, ::2].sum("district").values)
    assert median.get_ydata() == pytest.approx(north.estimate(quantiles=0.5)["quantiles"].values[0, :-1, 0])


def test_a_map_has_north_up(made):
    mean = made.forecast.mean()[2]
    (image,) = made.forecast.plot(mean).axes[0].images
    assert image.origin == "lower"
    np.testing.assert_array_equal(image.get_array().filled(np.nan), mean.sortby("y"))


def test_stations_have_a_map_as_well(tmp_path):
    project = make_project(save(gauges(), tmp_path / "gauges.csv"))
    members, forecast = publish(project), fieldcast.open(project.directory).published()
    own, mapped = forecast.mean(), forecast.mean(grid=True)
    assert own["station"].values.tolist() == ["007", "B", "C"] and mapped.dims == ("time", "grid_lat", "grid_lon")
    np.testing.assert_allclose(np.c_[own, mapped.values.reshape(3, -1)], members.mean(0))
    assert forecast.plot().axes[0].collections and forecast.plot(grid=True).axes[0].images
