import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from data_schemas.errors import InputError
from data_schemas.observations import step_of
from tests.input_files import days, grid, read, save


def test_valid_time_expver_and_number_give_one_time_axis(tmp_path):
    truth = grid()
    early = truth["time"] < truth["time"][4]
    versions = xr.concat([truth.where(early), truth.where(~early)], pd.Index([1, 5], name="expver"))
    found = read(save(versions.expand_dims(number=[0, 1]).rename(time="valid_time"), tmp_path / "era5.nc"))
    assert found["precipitation"].dims == ("time", "lat", "lon")
    assert_allclose(found["precipitation"], truth["pr"], 1e-6)


def test_forecast_runs_and_their_steps_give_one_time_axis(tmp_path):
    truth = grid(step="h")
    runs = xr.Dataset(
        {"tp": (("time", "step", "lat", "lon"), truth["pr"].values.reshape(2, 3, 3, 4), {"units": "mm"})},
        {
            "time": truth["time"].values[::3] - np.timedelta64(1, "h"),
            "step": [1, 2, 3],
            "lat": truth.lat,
            "lon": truth.lon,
        },
    ).assign_coords(valid_time=(("time", "step"), truth["time"].values.reshape(2, 3)))
    found = read(save(runs, tmp_path / "runs.nc"))
    assert_allclose(found["precipitation"], truth["pr"], 1e-6)
    assert (found["time"] == truth["time"]).all()


@pytest.mark.parametrize(("calendar", "lengths"), [("noleap", [31, 28, 31]), ("360_day", [30, 30, 30])])
def test_the_files_own_calendar_is_kept(tmp_path, calendar, lengths):
    time = xr.date_range("2020-01-01", periods=3, freq="MS", calendar=calendar)
    monthly = grid(3, units="mm/day").assign_coords(time=time)
    found = read(save(monthly, tmp_path / "model.nc"))
    assert (found["time"].values == time.values).all()
    assert_allclose(found["precipitation"], monthly["pr"] * np.reshape(lengths, (3, 1, 1)), 1e-6)


@pytest.mark.parametrize(("offset", "first"), [(0, "2020-01-01"), (0.5, "2020-01-16")])
def test_months_since_are_calendar_months(tmp_path, offset, first):
    time = ("time", 720 + offset + np.arange(3), {"units": "months since 1960-01-01"})
    found = read(save(grid(3).assign_coords(time=time), tmp_path / "iri.nc"))
    assert (days(found)[0], str(step_of(found))) == (first, "1 month")
    assert found["time_bounds"][2, 0] == np.datetime64("2020-03-01")


def test_times_in_fractions_of_a_day_are_regular(tmp_path):
    time = ("time", np.float32(400 + np.arange(6) / 288), {"units": "days since 2020-01-01"})
    assert str(step_of(read(save(grid().assign_coords(time=time), tmp_path / "radar.nc")))) == "5 minutes"


def test_stamps_a_few_seconds_off_their_minute_are_regular(tmp_path):
    radar = grid(step="5min")
    late = radar.assign_coords(time=radar["time"].values + np.array([3, 4, -2, 0, 3, 5], "timedelta64[s]"))
    assert (read(save(late, tmp_path / "radar.nc"))["time"].values == radar["time"].values).all()


def test_the_files_own_bounds_say_which_interval_is_meant(tmp_path):
    daily = grid(start="2020-01-02T07:00")
    daily["time_bnds"] = (("time", "nv"), daily["time"].values[:, None] + np.array([-1, 0], "timedelta64[D]"))
    daily["time"].attrs["bounds"] = "time_bnds"
    daily["time"].encoding["units"] = "hours since 2020-01-01"
    assert (read(save(daily, tmp_path / "rain.nc"))["time_bounds"].values == daily["time_bnds"].values).all()


def test_absent_slices_seasons_and_sea_stay_missing(tmp_path):
    years = grid(730)
    years["pr"].values[:, 0, 0] = np.nan
    summers = years.sel(time=years["time"].dt.month == 7)
    found = read(save(summers, tmp_path / "summers.nc"))
    assert_allclose(found["precipitation"], summers["pr"].reindex(time=pd.date_range("2020-07-01", "2021-07-31")), 1e-6)
    assert "wholly empty slices: 334" in found.report


def test_the_series_ends_at_the_last_observed_slice(tmp_path):
    padded = grid()
    padded["pr"].values[4:] = np.nan
    assert days(read(save(padded, tmp_path / "rain.nc")))[-1] == "2020-01-04"


def test_a_time_off_the_step_is_named(tmp_path):
    stray = grid(12, step="h")
    stray["time"] = stray["time"].values + np.timedelta64(17, "m") * (np.arange(12) == 5)
    with pytest.raises(InputError, match="2020-01-01T05:17 is not on that step"):
        read(save(stray, tmp_path / "rain.nc"))


def test_hours_are_summed_into_whole_days_and_a_gap_spoils_its_day(tmp_path):
    hours = grid(24 * 4, step="h", start="2020-01-01T20:00")
    hours["pr"].values[40, 0, 0] = np.nan
    found = read(save(hours, tmp_path / "rain.nc"), aggregate="1 day")
    assert days(found) == ["2020-01-02", "2020-01-03", "2020-01-04"]
    assert_allclose(found["precipitation"], hours["pr"].values[5:77].reshape(3, 24, 3, 4).sum(1), 1e-6)


def test_temperatures_are_averaged_into_months(tmp_path):
    daily = grid(70, name="t2m", units="K")
    found = read(save(daily, tmp_path / "heat.nc"), aggregate="1 month")
    assert_allclose(found["t2m"], daily["t2m"].resample(time="MS").mean()[:2], 1e-6)


def test_weeks_cannot_be_summed_into_months(tmp_path):
    with pytest.raises(InputError, match="not a whole number"):
        read(save(grid(20, step="7D"), tmp_path / "rain.nc"), aggregate="1 month")
