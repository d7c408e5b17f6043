import cf_xarray
import numpy as np
import pytest
import shapely
import xarray as xr
from compliance_checker.runner import CheckSuite, ComplianceChecker
from hypothesis import given, settings
from hypothesis import strategies as st

from pipelines.estimates.file import ForecastFile
from pipelines.store.files import NETCDF_LOCK


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    def load(answer):
        path = tmp_path_factory.mktemp("download") / "download.nc"
        path.write_bytes(answer.content)
        return xr.load_dataset(path, decode_timedelta=False)

    return load


def test_the_whole_download_is_the_stored_file(project, client_for):
    client, path = client_for(project("grid")), (project("grid") / "store/forecasts/latest.nc").resolve()
    address = "/projects/grid/forecasts/latest.nc"
    answer = client.get(address, headers={"Range": "bytes=0-9"})
    assert (answer.status_code, answer.content) == (200, path.read_bytes())
    assert answer.headers["Fieldcast-Forecast"] == path.stem
    assert client.head(address).headers["Content-Length"] == str(path.stat().st_size)
    assert client.get(address, headers={"If-None-Match": answer.headers["ETag"]}).status_code == 304


@pytest.mark.parametrize("kind", ["grid", "districts", "stations", "unplaced"])
def test_a_cut_that_keeps_everything_is_the_stored_forecast(ask, stored, opened, kind):
    xr.testing.assert_identical(opened(ask(kind, ".nc", datetime="../..")), stored(kind))


def spans(size):
    return st.tuples(st.integers(0, size - 1), st.integers(0, size - 1)).map(sorted)


@settings(max_examples=10)
@given(rows=spans(14), columns=spans(13), times=spans(3))
def test_a_cut_holds_what_the_stored_file_holds_there(ask, stored, opened, rows, columns, times):
    whole = stored("grid")
    expected = whole.isel(
        {dim: slice(first, last + 1) for dim, (first, last) in {"lat": rows, "lon": columns, "time": times}.items()}
    )
    lon, lat, time = (expected[dim].values for dim in ("lon", "lat", "time"))
    box = f"{lon[0] - 0.01},{lat[-1] - 0.01},{lon[-1] + 0.01},{lat[0] + 0.01}"
    found = opened(ask("grid", ".nc", bbox=box, datetime="/".join(np.datetime_as_string(time[[0, -1]], "s", "UTC"))))
    totals = [name for name in whole if "_total_" in name and len(time) < whole.sizes["time"]]
    xr.testing.assert_identical(found, expected.drop_vars(totals))


def test_a_cut_takes_its_locks_in_the_order_of_all_other_requests(ask, monkeypatch):
    """Up to Python 3.11 a cached property is a lock, and this one then takes that of netCDF."""
    layout = ForecastFile.layout.func
    guarded = property(lambda file: pytest.fail("Deadlock") if NETCDF_LOCK._is_owned() else layout(file))
    monkeypatch.setattr(ForecastFile, "layout", guarded)
    for path in (".nc", "/samples.nc"):
        ask("districts", path, datetime="../..")


def test_a_cut_by_variable_has_no_other(ask, stored, opened):
    found = opened(ask("grid", ".nc", parameter_name="precipitation_mean"))
    assert set(found.data_vars) == {"precipitation_mean", "time_bounds"}
    assert not {"realization", "quantile", "threshold"} & set(found.dims)
    xr.testing.assert_identical(found["precipitation_mean"], stored("grid")["precipitation_mean"])


def test_a_cut_of_districts_has_their_own_boundaries_and_is_cf(ask, stored, opened, tmp_path):
    def shapes(dataset):
        return cf_xarray.cf_to_shapely(dataset, container="district_geometry").values

    whole, found = stored("districts"), opened(ask("districts", ".nc", bbox="-19,-7,-18,-6"))
    overlapping = shapely.intersects(shapes(whole), shapely.box(-19, -7, -18, -6))
    assert 0 < overlapping.sum() < 60
    xr.testing.assert_identical(found["cases"], whole["cases"].isel(district=overlapping))
    assert shapely.equals(shapes(found), shapes(whole)[overlapping]).all()
    CheckSuite.load_all_available_checkers()
    report = tmp_path / "report.txt"
    passed, _ = ComplianceChecker.run_checker(
        found.encoding["source"], ["cf:1.11"], 0, "normal", output_filename=report
    )
    assert passed, report.read_text()


def test_a_cut_of_stations_has_those_in_the_box_and_their_map(ask, stored, opened):
    whole, found = stored("stations"), opened(ask("stations", ".nc", bbox="7.9,49.5,8.5,50.1"))
    inside = ((whole["lon"] < 8.5) & (whole["lat"] > 49.5)).values
    window = whole.isel(station=inside).sel(grid_lat=found["grid_lat"], grid_lon=found["grid_lon"])
    assert found.sizes["station"] == 4 and found.sizes["grid_lon"] < whole.sizes["grid_lon"]
    xr.testing.assert_identical(found, window)
    between = opened(ask("stations", ".nc", bbox="8.1,49.7,8.2,49.8"))
    assert "precipitation_grid" in between and "station" not in between.dims


def test_a_box_may_cross_the_date_line(ask, opened):
    lon = opened(ask("date line", ".nc", bbox="179.8,-16.12,-179.8,-15.98"))["lon"].values
    assert (lon > 0).any() and (lon < 0).any() and (np.abs(lon) > 179.7).all()


@pytest.mark.parametrize(
    ("kind", "written", "leads"),
    [
        ("districts", "2030-W52", [0]),
        ("districts", "2030-12-26T13:00:00Z", [0]),
        ("districts", "2031-01", [2, 3]),
        ("districts", "../2030-12-30", [0, 1]),
        ("grid", "2030-01-04T21:00+02:00", [1]),
        ("unplaced", "2003-08-30", [2]),
    ],
)
def test_a_time_may_be_written_in_many_ways(ask, stored, opened, kind, written, leads):
    assert list(opened(ask(kind, ".nc", datetime=written))["time"].values) == list(stored(kind)["time"].values[leads])


def test_samples_are_those_of_the_sample_command(ask, opened, project, command, tmp_path):
    command("sample", project("stations"), "--members", 30, "--seed", 7, "--out", tmp_path / "members.nc")
    expected = xr.load_dataset(tmp_path / "members.nc", decode_timedelta=False)
    found = opened(ask("stations", "/samples.nc", members=30, seed=7))
    xr.testing.assert_allclose(found, expected)
    assert found.attrs == expected.attrs
    part = opened(
        ask("stations", "/samples.nc", members=25, seed=7, bbox="7.9,49.5,8.5,50.1", datetime="2030-01-04T19")
    )
    xr.testing.assert_allclose(part, expected.sel({dim: part[dim] for dim in part.indexes}), rtol=1e-4, atol=1e-5)


def test_without_a_seed_samples_begin_with_the_stored_members(ask, stored, opened):
    found = opened(ask("grid", "/samples.nc", members=23))["precipitation"]
    xr.testing.assert_allclose(found.isel(realization=slice(20)), stored("grid")["precipitation"])


@pytest.mark.parametrize(
    ("kind", "parameters", "message"),
    [
        ("grid", {"bbox": "8,49,9"}, "Give four"),
        ("grid", {"bbox": "8,50,9,49"}, "back to front"),
        ("grid", {"bbox": "49,8,50,9"}, "outside the forecast"),
        ("grid", {"bbox": "8,49,nan,50"}, "bbox should be a finite number"),
        ("grid", {"datetime": "1999"}, "runs from 2030-01-04T18:00"),
        ("grid", {"datetime": "tomorrow"}, "is not a time"),
        ("grid", {"datetime": ""}, "is not a time"),
        ("grid", {"parameter_name": "rain"}, "Choose from precipitation, precipitation_mean"),
        ("grid", {"box": "8,49,9,50"}, "box is not a parameter"),
        ("unplaced", {"bbox": "8,49,9,50"}, "no coordinate system"),
        ("table", {"bbox": "8,49,9,50"}, "no boundaries"),
    ],
)
def test_a_cut_that_cannot_be_made_says_why(ask, kind, parameters, message):
    assert message in ask(kind, ".nc", status=422, **parameters).json()["detail"]
