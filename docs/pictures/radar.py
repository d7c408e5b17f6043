"""Draw the README's picture: a forecast of the Gothenburg radar beside what happened.

python docs/pictures/radar.py BACKTEST.nc RADAR.nc

BACKTEST.nc is what `python -m benchmarks.skill` writes for the case "radar". The origin shown is the one after which
most rain fell, whatever was forecast.
"""

import sys
from pathlib import Path

import xarray as xr
from matplotlib import colormaps
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure
from PIL import Image

PICTURE = Path(__file__).with_suffix(".png")
LEAD, MINUTES = 4, 5
RATES = [0.1, 0.3, 1, 2, 4, 8, 16]  # mm/h

backtest, radar = xr.open_dataset(sys.argv[1]), xr.open_dataset(sys.argv[2])["pr"]
outcomes = radar.sel(time=backtest["time"].sel(lead=LEAD).reset_coords(drop=True))
origin = outcomes.mean(["y", "x"]).idxmax("origin").values
members = backtest["precipitation"].sel(origin=origin, lead=LEAD) * 60 / MINUTES
panels = {
    "last seen": radar.sel(time=origin),
    "mean forecast": members.mean("realization"),
    "one possible future": members[0],
    "another": members[1],
    "what happened": outcomes.sel(origin=origin),
}

colours = colormaps["YlGnBu"].with_extremes(under="white", bad="0.85")
scale = BoundaryNorm(RATES, colours.N, extend="max")
figure = Figure(figsize=(9, 2.55), layout="constrained")
for axes, (title, rain) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
    image = axes.pcolormesh(rain["x"], rain["y"], rain, cmap=colours, norm=scale)
    axes.set(xticks=[], yticks=[], aspect="equal")
    axes.set_title(title, fontsize=10)
figure.colorbar(image, ax=figure.axes, label="mm/h", format="%g", shrink=0.9, pad=0.01)
figure.savefig(PICTURE, dpi=100)
Image.open(PICTURE).convert("RGB").quantize(64).save(PICTURE, optimize=True)
print(f"{PICTURE}: from {origin}")
