"""Units, running totals and fill values."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from data_schemas.errors import InputError
from tests.input_files import grid, make_project, observed, read, save


@pytest.mark.parametrize(
    ("units", "per_day"),
    [
        ("m", 1000),
        ("mm", 1),
        ("mm/day", 1),
        ("mm h-1", 24),
        ("mm/hr", 24),
        ("mm s-1", 86_400),
        ("kg m-2", 1),
        ("kg m-2 s-1", 86_400),
        ("kg/m^2/s", 86_400),
        ("inches", 25.4),
        ("mm/3h", 8),
    ],
)
def test_rain_becomes_millimetres_per_step(tmp_path, units, per_day):
    truth = grid(units=units)
    stored = truth.copy(data={"pr": truth["pr"].values / per_day})
    found = read(save(stored, tmp_path / "rain.nc"))["precipitation"]
    assert_allclose(found, truth["pr"], rtol=1e-6)
    assert found.attrs["units"] == "mm"


@pytest.mark.parametrize(
    ("name", "units", "factors"),
    [("pr", "mm/day", [31, 29, 31]), ("pr", "mm/month", [1, 1, 1]), ("tp", "m", [31_000, 29_000, 31_000])],
)
def test_monthly_rates_use_the_true_length_of_each_month(tmp_path, name, units, factors):
    means = grid(3, step="MS", units=units, name=name)
    means[name].values[:] /= 1000
    found = read(save(means, tmp_path / "rain.nc"))["precipitation"]
    assert_allclose(found, means[name] * np.reshape(factors, (3, 1, 1)), rtol=1e-6)


def hourly(slices=80):
    """Amounts in mm, and the same as ERA5-Land holds them."""
    amounts = grid(slices, step="h", name="tp", units="m")
    day = (amounts["time"] - np.timedelta64(1, "h")).dt.floor("D")
    totals = amounts["tp"].groupby(day).map(lambda one: one.cumsum("time"))
    return amounts["tp"].values, amounts.copy(data={"tp": totals.values / 1000})


def test_totals_since_midnight_are_differenced(tmp_path):
    amounts, totals = hourly()
    found = read(save(totals, tmp_path / "land.nc"))
    assert_allclose(found["precipitation"], amounts[1:], atol=1e-4)
    assert "running totals" in found.report


def test_hourly_amounts_in_the_same_unit_are_not_differenced(tmp_path):
    amounts, totals = hourly()
    assert_allclose(
        read(save(totals.copy(data={"tp": amounts / 1000}), tmp_path / "era5.nc"))["precipitation"], amounts, 1e-6
    )


def test_totals_since_the_start_are_differenced(tmp_path):
    amounts = grid(30, step="3h")
    totals = amounts.copy(data={"pr": amounts["pr"].values.cumsum(0)})
    assert_allclose(read(save(totals, tmp_path / "model.nc"))["precipitation"], amounts["pr"][1:], atol=1e-4)


def test_totals_are_recognised_once_it_rains_and_differenced_across_files(tmp_path):
    amounts, totals = hourly()
    amounts[:25], totals["tp"].values[:25] = 0, 0
    project = make_project(save(totals.isel(time=slice(25)), tmp_path / "in/a.nc").parent)
    for name, part in {"b": slice(25, 60), "c": slice(60, 61), "d": slice(61, None)}.items():
        save(totals.isel(time=part), tmp_path / f"in/{name}.nc")
        found = observed(project)
    assert_allclose(found["precipitation"], amounts[1:], atol=1e-4)


def test_the_start_of_a_wet_season_is_not_a_running_total(tmp_path):
    rising = grid(7, step="MS")
    rising["pr"].values[:] = rising["pr"].values.cumsum(0) + 5
    assert_allclose(read(save(rising, tmp_path / "rain.nc"))["precipitation"], rising["pr"], 1e-6)


def test_era5_at_every_sixth_hour_is_refused_until_the_unit_is_given(tmp_path):
    sampled = grid(40, step="6h", name="tp", units="m")
    sampled["tp"].values[:] /= 1000
    path = save(sampled, tmp_path / "era5.nc")
    with pytest.raises(InputError, match=r"data\.units"):
        read(path)
    assert_allclose(read(path, units="m h-1")["precipitation"], sampled["tp"] * 6000, 1e-6)


@pytest.mark.parametrize("code", [9.96921e36, -9999, -3, 65535])
def test_undeclared_fill_values_are_missing_and_counted(tmp_path, code):
    coded = grid(step="2min", units="mm h-1")
    coded["pr"].values[2, 0, :3] = code
    found = read(save(coded, tmp_path / "rain.nc"))
    assert np.array_equal(np.isnan(found["precipitation"]), coded["pr"] == code)
    assert "read as missing: 3." in found.report


def test_values_outside_the_valid_range_are_missing(tmp_path):
    flagged = grid()
    flagged["pr"].values[1, 1, 1], flagged["pr"].attrs["valid_range"] = 255, np.int16([0, 25_000])
    packing = {"pr": {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -1}}
    assert np.array_equal(
        read(save(flagged, tmp_path / "a.nc", encoding=packing))["precipitation"].isnull(), flagged["pr"] == 255
    )


def test_dry_cells_are_exactly_zero_however_they_unpack(tmp_path):
    truth = grid()
    packing = {"pr": {"dtype": "int16", "scale_factor": 0.00037, "add_offset": 9.1, "_FillValue": -32768}}
    noisy = truth.copy(data={"pr": np.where(truth["pr"], truth["pr"], np.resize([1e-18, -3e-7], truth["pr"].shape))})
    for path in (save(truth, tmp_path / "packed.nc", encoding=packing), save(noisy, tmp_path / "noisy.nc")):
        assert np.array_equal(read(path)["precipitation"] == 0, truth["pr"] == 0)


def test_a_wrong_unit_is_refused_rather_than_read_as_floods(tmp_path):
    with pytest.raises(InputError, match=r"beyond any record.*data\.units"):
        read(save(grid(units="kg m-2 s-1"), tmp_path / "rain.nc"))


def test_an_unknown_unit_is_refused(tmp_path):
    with pytest.raises(InputError, match='"dBZ" is not a unit of rain'):
        read(save(grid(units="dBZ"), tmp_path / "rain.nc"))


def test_another_variable_keeps_its_name_unit_and_sign(tmp_path):
    both = xr.merge([grid(), grid(name="t2m", units="degC")])
    both["t2m"].values[:] -= 5
    both["height"] = both["t2m"][0].drop_vars("time")
    path = save(both, tmp_path / "weather.nc")
    assert list(read(path).data_vars) == ["precipitation"]
    found = read(path, variable="t2m", covariates=["pr", "height"])
    assert_allclose(found["t2m"], both["t2m"], 1e-6)
    assert (found["t2m"].units, found["pr"].ndim, found["height"].dims) == ("degC", 3, ("lat", "lon"))


def test_an_ambiguous_variable_is_asked_for(tmp_path):
    with pytest.raises(InputError, match=r'"pr", "rain".*--variable'):
        read(save(xr.merge([grid(), grid(name="rain")]), tmp_path / "two.nc"))
