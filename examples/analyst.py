"""How much rain will fall on a catchment, how much will run off, and what if the storm is heavier than it looks?"""

import argparse

import xarray as xr

import fieldcast

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("project", help="a folder that `fieldcast init` made from grids of rain")
parser.add_argument("catchment", help="a file of polygons, which are taken together")
parser.add_argument("--retention", type=float, default=10, help="mm that the ground can take up")
arguments = parser.parse_args()


def runoff(forecast: fieldcast.Forecast) -> xr.DataArray:
    """m³ in each of 10,000 futures, by the curve number method. It is not linear, so the mean map would not do."""
    cells = forecast.sel(region=arguments.catchment, together=True).sample(10_000, seed=1)
    excess = (cells.sum("time") - 0.2 * arguments.retention).clip(min=0)
    depth = excess**2 / (excess + arguments.retention)
    return ((depth * cells["km2"]).sum("site") * 1000).compute()


forecast = fieldcast.open(arguments.project).published()
catchment = forecast.sel(region=arguments.catchment, together=True)
print(forecast)
print(f"Rain in mm:\n{catchment.table(quantiles=[0.05, 0.5, 0.95]).round(2).to_string()}")

expected = runoff(forecast)
heavier = runoff(forecast.scenario(precipitation=lambda rain: rain.where(rain["time"] < rain["time"][-3], 1.5 * rain)))
for title, volumes in {
    "Runoff": expected,
    "More if the last three slices were half as wet again": heavier - expected,
}.items():
    summary = fieldcast.summarise(volumes, quantiles=[0.05, 0.95])
    low, high = summary["quantiles"].values
    print(f"{title}: {summary['mean']:,.0f} ± {summary['mean_error']:,.0f} m³; 90% interval {low:,.0f} to {high:,.0f}")

catchment.plot().savefig("catchment.png")
forecast.plot_members().savefig("members.png")
