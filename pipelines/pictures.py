"""Drawing values on their places, and forecasts over time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely
import xarray as xr
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PathCollection
from matplotlib.path import Path as Outline

from data_schemas.forecasts import adds_up
from data_schemas.observations import space_of, variable_of
from pipelines.estimates import earth
from pipelines.estimates.monte_carlo import quantiles_of

FAN_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True)
class Painter:
    """Draws maps of the observations' sites."""

    observations: xr.Dataset

    def scale(self, *fields: np.ndarray) -> ScalarMappable:
        """One colour scale for these fields; a square-root one for rain and counts, which are mostly small."""
        values = np.concatenate([np.ravel(field) for field in fields])
        low, high = np.nanquantile(values, [0.005, 0.995]) if np.isfinite(values).any() else (0, 1)
        name = variable_of(self.observations)
        if not adds_up(name):
            return ScalarMappable(colors.Normalize(low, high), "cividis")
        if low < 0:  # Only a difference can be.
            return ScalarMappable(colors.CenteredNorm(0, max(-low, high)), "BrBG")
        return ScalarMappable(colors.PowerNorm(0.5, 0, high or 1), "YlGnBu" if name == "precipitation" else "YlOrRd")

    def paint(self, axes: Axes, values: np.ndarray, scale: ScalarMappable, title: str) -> None:
        """`values` has one number for each site. Grey is missing."""
        data, space = self.observations, space_of(self.observations)
        style: dict[str, Any] = {"cmap": scale.cmap, "norm": scale.norm}
        axes.set(xticks=[], yticks=[], facecolor="0.85")
        axes.set_title(title, fontsize=9, parse_math=False)
        if len(space) == 2:
            y, x = (data[dim].values for dim in space)
            upright = np.reshape(values, (len(y), len(x)))[:: 1 if y[0] < y[-1] else -1, :: 1 if x[0] < x[-1] else -1]
            axes.imshow(upright, origin="lower", interpolation="nearest", aspect=self._cell_aspect(y, x), **style)
        elif "geometry" in data.coords:
            axes.add_collection(PathCollection(self._outlines, array=values, edgecolor="0.5", linewidth=0.2, **style))
            axes.autoscale_view()
            axes.set_aspect(_stretch(np.array(axes.get_ylim())))
        elif space == ("station",):
            degrees = "lon" in data.coords
            x, y = (data[name].values for name in (("lon", "lat") if degrees else "xy"))
            axes.scatter(_together(x, y) if degrees else x, y, c=values, s=14, **style)
            axes.set_aspect(_stretch(y) if degrees else 1, "datalim")
        else:
            axes.scatter(np.arange(len(values)), values, c=values, s=14, **style)

    def _cell_aspect(self, y: np.ndarray, x: np.ndarray) -> float:
        if min(len(y), len(x)) < 2:
            return 1
        degrees = self.observations[space_of(self.observations)[1]].attrs.get("standard_name") == "longitude"
        return float(abs(np.diff(y).mean() / np.diff(x).mean())) * (_stretch(y) if degrees else 1)

    @cached_property
    def _outlines(self) -> list[Outline]:
        shapes = shapely.transform(self.observations["geometry"].values, lambda xy: np.c_[_together(*xy.T), xy[:, 1]])
        parts, site = shapely.get_parts(shapely.orient_polygons(shapes), return_index=True)
        rings, part = shapely.get_rings(parts, return_index=True)
        corners, ring = shapely.get_coordinates(rings, return_index=True)
        codes = np.where(np.diff(ring, prepend=-1), Outline.MOVETO, Outline.LINETO)
        ends = np.searchsorted(site[part[ring]], np.arange(1, len(shapes)))
        return list(map(Outline, np.split(corners, ends), np.split(codes, ends)))


def _together(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """Longitudes that do not jump at the date line."""
    west, _, east, _ = earth.bounds_of(lon, lat)
    return earth.near(lon, (west + east) / 2) if east - west < 270 else lon


def _stretch(lat: np.ndarray) -> float:
    """How much longer a degree of latitude is there than one of longitude."""
    return 1 / max(float(np.cos(np.radians((lat.min() + lat.max()) / 2))), 0.2)


def fan(axes: Axes, steps: np.ndarray, members: np.ndarray) -> None:
    """The 90% and 50% intervals and the median of members (member, step)."""
    bands(axes, steps, quantiles_of(members.T, FAN_LEVELS).T)


def bands(axes: Axes, steps: np.ndarray, quantiles: np.ndarray) -> None:
    """The same from the quantiles (level, step) at FAN_LEVELS."""
    if len(steps) == 1:  # A band over one step would have no width.
        steps, quantiles = steps[0] + np.array([-0.3, 0.3]), quantiles.repeat(2, 1)
    low, lower, median, upper, high = quantiles
    axes.fill_between(steps, low, high, color="#0072B2", alpha=0.2, linewidth=0, label="90% interval")
    axes.fill_between(steps, lower, upper, color="#0072B2", alpha=0.35, linewidth=0, label="50% interval")
    axes.plot(steps, median, color="#0072B2", linewidth=1, label="median")
