"""One cycle, for any scheduler to call: deliver each new forecast to a folder, with a warning for each catchment."""

import argparse
import math
from pathlib import Path

import fieldcast

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("project", help="a folder that `fieldcast init` made from grids or gauges of rain")
parser.add_argument("catchments", help="a file of polygons")
parser.add_argument("outbox", type=Path, help="the folder to deliver to")
parser.add_argument("--above", type=float, required=True, help="the depth to warn of, in mm over the whole forecast")
parser.add_argument("--chance", type=float, default=0.2, help="warn from this chance of passing it")
arguments = parser.parse_args()

forecast = fieldcast.open(arguments.project).forecast()  # reads what is new, and trains if that is due
delivery = arguments.outbox / forecast.path.name  # a forecast from new or revised data has a new name
if delivery.exists():
    print(f"{delivery} has been delivered already")
    raise SystemExit

estimate = forecast.sel(region=arguments.catchments).estimate(thresholds=arguments.above)
chances = estimate["exceedance"].isel(period=-1, threshold=0)  # the last period is all the leads together
for catchment, chance in chances.to_series().items():
    if math.isnan(chance):
        print(f"{catchment}: outside the forecast")
    else:
        level = "WARNING" if chance >= arguments.chance else "no warning"
        print(f"{catchment}: {level}; the chance of more than {arguments.above:g} mm is {chance:.0%}")

arguments.outbox.mkdir(parents=True, exist_ok=True)
forecast.to_netcdf(delivery)
print(f"Delivered {delivery}")
