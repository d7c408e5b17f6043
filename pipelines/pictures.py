"""Drawing values on their places, and forecasts over time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PathCollection
from matplotlib.path import Path as Outline

from data_schemas.observations import space_of, variable_of
from pipelines.series import station_positions


@dataclass(frozen=True)
class Painter:
    """Draws maps of the observations' sites."""

    observations: xr.Dataset

    def scale(self, *fields: np.ndarray) -> ScalarMappable:
        """One colour scale for these fields; a square-root one for rain and counts, which are mostly small."""
        values = np.concatenate([np.ravel(field) for field in fields])
        low, high = np.nanquantile(values, [0.005, 0.995]) if np.isfinite(values).any() else (0, 1)
        name = variable_of(self.observations)
        if name not in ("precipitation", "cases"):
            return ScalarMappable(colors.Normalize(low, high), "cividis")
        return ScalarMappable(colors.PowerNorm(0.5, 0, high or 1), "YlGnBu" if name == "precipitation" else "YlOrRd")

    def paint(self, axes: Axes, values: np.ndarray, scale: ScalarMappable, title: str) -> None:
        """`values` has one number for each site. Grey is missing."""
        data, space = self.observations, space_of(self.observations)
        style: dict[str, Any] = {"cmap": scale.cmap, "norm": scale.norm}
        axes.set(xticks=[], yticks=[], facecolor="0.85")
        axes.set_title(title, fontsize=9, parse_math=False)
        if len(space) == 2:
            y, x = (data[dim].values for dim in space)
            upright = np.reshape(values, (len(y), len(x)))[:: 1 if y[0] < y[-1] else -1]
            axes.imshow(upright, origin="lower", interpolation="nearest", **style)
        elif "geometry" in data.coords:
            axes.add_collection(PathCollection(self._outlines(), array=values, edgecolor="0.5", linewidth=0.2, **style))
            axes.autoscale_view()
            axes.set_aspect("equal")
        elif space == ("station",):
            x, y = station_positions(data)
            axes.scatter(x, y, c=values, s=14, **style)
            axes.set_aspect("equal", "datalim")
        else:
            axes.scatter(np.arange(len(values)), values, c=values, s=14, **style)

    def _outlines(self) -> list[Outline]:
        import shapely

        rings = (
            shapely.get_rings(shapely.get_parts(shape))
            for shape in shapely.orient_polygons(self.observations["geometry"].values)
        )
        return [Outline.make_compound_path(*(Outline(ring.coords, closed=True) for ring in own)) for own in rings]


def fan(axes: Axes, steps: np.ndarray, members: np.ndarray) -> None:
    """The 90% and 50% intervals and the median of members (member, step)."""
    low, lower, median, upper, high = np.quantile(members, [0.05, 0.25, 0.5, 0.75, 0.95], 0, method="weibull")
    axes.fill_between(steps, low, high, color="#0072B2", alpha=0.2, linewidth=0, label="90% interval")
    axes.fill_between(steps, lower, upper, color="#0072B2", alpha=0.35, linewidth=0, label="50% interval")
    axes.plot(steps, median, color="#0072B2", linewidth=1, label="median")
