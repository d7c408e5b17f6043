"""Simulated input files for the demo, in the forms that users bring."""

from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely
import xarray as xr

from forecasting.simulation import moving_rain, seasonal_cases

SEED = 3


def write_rain(past: Path, future: Path) -> None:
    """Three days of 10-minute rain on a 2 km grid, and the ten hours after them."""
    rain = moving_rain(492, (40, 40), SEED)
    metres = 2000.0 * np.arange(40)
    dataset = xr.Dataset(
        {"pr": (("time", "y", "x"), rain, {"units": "mm", "standard_name": "lwe_thickness_of_precipitation_amount"})},
        {
            "time": pd.date_range("2030-06-01", periods=len(rain), freq="10min"),
            "y": ("y", metres, {"standard_name": "projection_y_coordinate", "units": "m", "axis": "Y"}),
            "x": ("x", metres, {"standard_name": "projection_x_coordinate", "units": "m", "axis": "X"}),
        },
        {"title": "Simulated rain. These are not observations."},
    )
    dataset.isel(time=slice(432)).to_netcdf(past)
    dataset.isel(time=slice(432, None)).to_netcdf(future)


def write_malaria(past: Path, future: Path, boundaries: Path) -> None:
    """Six years of weekly cases in 60 districts of an island that does not exist, and the year after them."""
    rng = np.random.default_rng(SEED)
    angle, radius = rng.uniform(0, 2 * np.pi, 60), 0.45 * np.sqrt(rng.random(60))
    positions = 0.5 + np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1)
    coast = shapely.Point(0.5, 0.5).buffer(0.5)
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(positions), extend_to=coast, ordered=True))
    shapes = shapely.transform(shapely.intersection(cells, coast), lambda xy: 3 * xy + [-20, -8])
    ids, population = [f"S{number:02}" for number in range(60)], rng.lognormal(11.5, 0.6, 60).round()
    names = [f"Simulated {number}" for number in range(60)]
    geopandas.GeoDataFrame({"district_id": ids, "name": names}, geometry=shapes, crs=4326).to_file(boundaries)

    cases = seasonal_cases(364, positions, population, SEED)
    weeks = pd.date_range("2024-01-01", periods=len(cases), freq="7D")
    table = pd.DataFrame(
        {"cases": cases.ravel().astype(int), "population": np.tile(population, len(cases)).astype(int)},
        pd.MultiIndex.from_product([weeks, ids], names=["period_start", "district_id"]),
    )
    table.loc[: weeks[311]].to_csv(past)
    table.loc[weeks[312] :].to_csv(future)
