"""Small simulated files, under the names that the manual uses."""

import geopandas
import numpy as np
import pandas as pd
import pyproj
import shapely
import xarray as xr

from forecasting.simulation import moving_rain, seasonal_cases

NAMES = ["Abim", "Zombo", "Kabale", "Gulu", "Arua", "Jinja", "Kitgum", "Lira", "Mbale", "Moroto", "Soroti", "Tororo"]


def write_radar(folder):
    x, y = pyproj.Transformer.from_crs(4326, 32632, always_xy=True).transform(11.97, 57.71)
    rain = 12 * moving_rain(40, (8, 9), seed=2)
    rain[:, 0, 0] = np.nan
    axes = {
        "time": pd.date_range(end="2015-07-28T11:15", periods=len(rain), freq="5min"),
        "y": y + 4000.0 * np.arange(4, -4, -1),
        "x": x + 4000.0 * np.arange(-4, 5),
        "crs": xr.Variable((), 0, pyproj.CRS(32632).to_cf()),
    }
    xr.Dataset({"pr": (("time", "y", "x"), rain, {"units": "mm h-1"})}, axes).to_netcdf(folder / "radar.nc")
    _write_shapes(folder / "basin.geojson", [shapely.Point(11.97, 57.71).buffer(0.06)], name=["Mill"])


def write_gauges(folder):
    """They end last month, or `status` would call them stale."""
    random, months = np.random.default_rng(0), pd.period_range(end=pd.Timestamp.now(), periods=32, freq="M")[:-1]
    stations = pd.DataFrame(
        {"station": list("ABCDEF"), "lon": [-105.5, -105.0] * 3, "lat": np.repeat([39.7, 40, 40.3], 2)}
    )
    table = pd.DataFrame({"time": months.to_timestamp()}).merge(stations, how="cross")
    table["rain"] = random.gamma(4, 15, len(table)).round(1)
    table[:-6].to_csv(folder / "history.csv", index=False)
    table[-6:].to_csv(folder / "newest.csv", index=False)
    _write_shapes(folder / "catchments.geojson", [shapely.box(-105.4, 39.8, -105.1, 40.2)], name=["Creek"])


def write_cases(folder):
    """A DHIS2 export of five seasons, and a table of three districts whose cases follow the last week's rain."""
    ids, corners = [f"District{number:03}" for number in range(12)], np.indices((4, 3)).reshape(2, -1).T
    shapes = [shapely.box(30 + x, y, 31 + x, y + 1) for x, y in corners]
    _write_shapes(folder / "districts.geojson", shapes, id=ids, name=NAMES, population=50_000)

    weeks = pd.date_range("2018-01-01", "2022-12-26", freq="7D")
    export = pd.DataFrame({"periodid": weeks.strftime("%GW%V")}).merge(
        pd.DataFrame({"organisationunitid": ids, "organisationunitname": NAMES}), how="cross"
    )
    export["Malaria"] = seasonal_cases(len(weeks), corners / 4, np.full(12, 50_000), seed=3).ravel()
    export.to_csv(folder / "export.csv", index=False)

    random = np.random.default_rng(0)
    rain = random.gamma(4, 10, (len(weeks) + 1, 3))
    table = pd.DataFrame(
        {"cases": random.poisson(5 * rain[:-1]).ravel(), "rain": rain[1:].ravel()},
        pd.MultiIndex.from_product([weeks, NAMES[:3]], names=["date", "district"]),
    )
    table[:-3].to_csv(folder / "cases.csv")
    table[-3:].to_csv(folder / "newer.csv")


def _write_shapes(path, shapes, **properties):
    geopandas.GeoDataFrame(properties, geometry=shapes, crs=4326).to_file(path)
