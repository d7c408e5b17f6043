import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr

from fieldcast.cli import main
from fieldcast.demo_data import write_malaria
from forecasting.simulation import moving_rain

torch.set_num_threads(1)


@pytest.fixture
def command(capsys):
    """Runs the command line in this process and insists on an exit status."""

    def run(*arguments, status=0):
        capsys.readouterr()
        found = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert found == status, err
        return SimpleNamespace(out=out.strip(), err=err)

    return run


@pytest.fixture(scope="session")
def program():
    """Runs the command line as a process of its own."""

    def run(*arguments, status=0, **options):
        done = subprocess.run(
            [sys.executable, "-m", "fieldcast", *map(str, arguments)], capture_output=True, text=True, **options
        )
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def rain():
    """Simulated hourly rain on a grid whose latitudes fall."""
    values = moving_rain(90, (14, 13), seed=2)
    return xr.Dataset(
        {"pr": (("time", "lat", "lon"), values, {"units": "mm"})},
        {
            "time": pd.date_range("2030-01-01", periods=90, freq="h"),
            "lat": ("lat", 50 - 0.1 * np.arange(14), {"units": "degrees_north"}),
            "lon": ("lon", 8 + 0.1 * np.arange(13), {"units": "degrees_east"}),
        },
    )


@pytest.fixture(scope="session")
def inputs(tmp_path_factory, rain):
    """The arguments of `init` for each kind of data."""
    folder = tmp_path_factory.mktemp("inputs")
    rain.to_netcdf(folder / "rain.nc")
    write_malaria(folder / "unused.csv", folder / "cases.csv", folder / "map.geojson")
    gauges = rain["pr"][:, ::4, ::4].to_dataframe().reset_index()
    gauges.assign(station_id=gauges.groupby(["lat", "lon"]).ngroup().map("G{}".format)).to_csv(
        folder / "gauges.csv", index=False
    )
    table = pd.read_csv(folder / "gauges.csv")
    table.assign(x=table.pop("lon") * 7e4, y=table.pop("lat") * 1.1e5, no2=table.pop("pr") + 20).to_csv(
        folder / "xy.csv", index=False
    )
    months = xr.date_range("2001-01-01", periods=90, freq="MS", calendar="360_day", use_cftime=True)
    temperature = (280 + rain["pr"] + 8 * np.sin(np.arange(90) * np.pi / 6)[:, None, None]).assign_attrs(units="K")
    temperature.assign_coords(time=months).to_dataset(name="tas").to_netcdf(folder / "tas.nc")
    return {
        "grid": [folder / "rain.nc"],
        "districts": [folder / "cases.csv", "--districts", folder / "map.geojson"],
        "table": [folder / "cases.csv"],
        "stations": [folder / "gauges.csv"],
        "local stations": [folder / "xy.csv"],
        "temperature": [folder / "tas.nc"],
    }
