"""Formats, and many files as one grid."""

import gzip

import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_allclose

from data_schemas.errors import InputError
from tests.input_files import days, geotiff, grid, rain, read, save


def test_classic_netcdf_gzip_and_zarr_read_alike(tmp_path):
    truth = grid()
    classic = save(truth, tmp_path / "classic.nc", format="NETCDF3_CLASSIC")
    (tmp_path / "packed.nc.gz").write_bytes(gzip.compress(classic.read_bytes()))
    truth.to_zarr(tmp_path / "rain.zarr", consolidated=False)
    for name in ("classic.nc", "packed.nc.gz", "rain.zarr", "*.zarr"):
        assert_allclose(read(tmp_path / name)["precipitation"], truth["pr"], 1e-6)


def test_grib_totals_since_the_start_of_a_forecast_become_amounts(tmp_path):
    eccodes = pytest.importorskip("eccodes")
    amounts = rain((3, 3, 4))
    amounts[0] = 0
    with (tmp_path / "forecast.grib").open("wb") as file:
        for step, total in enumerate(amounts.cumsum(0)):
            message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib1")
            corners = {"latitudeOfFirstGridPoint": 2000, "latitudeOfLastGridPoint": 0, "longitudeOfLastGridPoint": 3000}
            spacing = {"iDirectionIncrement": 1000, "jDirectionIncrement": 1000, "Ni": 4, "Nj": 3}
            run = {"paramId": 228, "dataDate": 20200101, "dataTime": 0, "step": 6 * step, "bitsPerValue": 24}
            eccodes.codes_set_key_vals(message, corners | spacing | run)
            eccodes.codes_set_values(message, total.ravel() / 1000)
            eccodes.codes_write(message, file)
    found = read(tmp_path / "forecast.grib")
    assert_allclose(found["precipitation"], amounts[1:], atol=1e-4)
    assert found["time_bounds"][0, 0] == np.datetime64("2020-01-01")


def test_geotiffs_take_their_dates_from_their_names(tmp_path):
    truth = rain((3, 3, 4))
    for day, values in zip((1, 2, 4), truth, strict=True):
        geotiff(tmp_path / f"in/chirps-v2.0.2020.01.0{day}.tif", values[None])
    found = read(tmp_path / "in")
    assert days(found) == ["2020-01-01", "2020-01-02", "2020-01-03", "2020-01-04"]
    assert_allclose(found["precipitation"][[0, 1, 3]], truth, 1e-6)
    assert (found["x"][0], found["y"].standard_name) == (30.25, "latitude")
    assert "taken as rain in mm" in found.report


def test_a_stack_takes_its_dates_from_its_bands_or_asks(tmp_path):
    named = geotiff(tmp_path / "named.tif", rain((2, 3, 4)), ("20200130_precipitation", "20200131_precipitation"))
    assert days(read(named)) == ["2020-01-30", "2020-01-31"]
    bare = geotiff(tmp_path / "stack_2020-01-01.tif", rain((2, 3, 4)))
    with pytest.raises(InputError, match=r"no dates.*data\.start"):
        read(bare)
    assert days(read(bare, start="2019-12")) == ["2019-12-01", "2020-01-01"]


def test_files_differing_in_packing_unit_precision_and_direction_make_one_grid(tmp_path):
    truth = grid(9)
    packed = {"pr": {"dtype": "int16", "scale_factor": 0.003, "_FillValue": -1}}
    save(truth.isel(time=slice(4)), tmp_path / "in/c.nc", encoding=packed)
    single = {name: {"dtype": "float32"} for name in ("lat", "lon", "pr")}
    save(truth.isel(time=[6, 5, 4, 3], lat=slice(None, None, -1)), tmp_path / "in/a.nc", encoding=single)
    metres = truth.isel(time=slice(6, None)).rename(lat="latitude", lon="longitude")
    save(metres.assign(pr=(metres["pr"] / 1000).assign_attrs(units="m")), tmp_path / "in/b.nc")
    assert_allclose(read(tmp_path / "in/*.nc", beside=tmp_path)["precipitation"], truth["pr"], atol=0.002)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (grid(start="2020-01-06"), r"a\.nc and .*b\.nc give different values for 2020-01-06"),
        (grid(start="2020-02-01", shape=(3, 5)), r"b\.nc is on another grid"),
        (grid(start="2020-02-01").assign_coords(lat=[11, 11.1, 11.2]), r"b\.nc is on another grid"),
        (grid(4, start="2020-02-01", step="3D"), r"b\.nc has a step of 3 days"),
    ],
)
def test_files_that_disagree_are_refused(tmp_path, other, message):
    with pytest.raises(InputError, match=message):
        read(save(grid(), tmp_path / "a.nc"), save(other, tmp_path / "b.nc"))


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_a_half_written_file_is_refused_and_not_read_as_dry(tmp_path, form):
    path = save(grid(200), tmp_path / "rain.nc", format=form, unlimited_dims=["time"])
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(InputError, match="still being written"):
        read(path)


@pytest.mark.parametrize(("sizes", "what"), [((1, 10**6, 10**6), "cells in a slice"), ((10**10, 2, 2), "time slices")])
def test_a_small_file_that_declares_a_vast_grid_is_refused(tmp_path, sizes, what):
    with netCDF4.Dataset(tmp_path / "vast.nc", "w") as file:
        for name, size in zip(("time", "lat", "lon"), sizes, strict=True):
            file.createDimension(name, size)
            axis = file.createVariable(name, "f8", name, chunksizes=[1])
            axis[: min(size, 2)] = np.arange(min(size, 2))
        file["time"].units = "days since 2020-01-01"
        file.createVariable("pr", "f4", ("time", "lat", "lon"), chunksizes=(1, 2, 2))
    with pytest.raises(InputError, match=f"{what}, and the limit is"):
        read(tmp_path / "vast.nc")
