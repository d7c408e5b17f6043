"""The maps that the viewer shows: which values, in which colours, under which words."""

import base64
import math
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from data_schemas import forecasts
from data_schemas.errors import InputError
from fieldcast.service import wording
from fieldcast.service.alerts import alerts_of
from fieldcast.service.legends import Legend
from fieldcast.service.plane import directions
from pipelines.alerts.wording import rule
from pipelines.estimates.file import ForecastFile, open_forecast
from pipelines.estimates.published import Published
from pipelines.estimates.tables import plain

Kind = Literal["mean", "quantile", "spread", "exceedance", "member", "alerts"]

PEOPLE = 10_000
_LONGEST_SIDE = 1024  # cells; a larger grid is thinned
_PALETTES = {"precipitation": "YlGnBu", "cases": "YlOrRd"}


@dataclass(frozen=True)
class Layer:
    kind: Kind
    time: int | None  # the lead's position, or None for the sum over the leads
    index: int  # of the quantile, threshold or member
    rate: bool  # per PEOPLE

    def check(self, file: ForecastFile) -> None:
        choices = {"quantile": len(file.levels), "exceedance": len(file.thresholds), "member": file.members}
        if self.index >= choices.get(self.kind, 1) or (self.time or 0) >= len(file.leads):
            raise InputError("The forecast has no such map. Its description lists its leads, quantiles and thresholds.")
        if self.time is None and not file.adds_up:
            raise InputError(f"{file.variable} does not add up to a total.")
        if self.rate and not (has_population(file) and self.kind not in ("exceedance", "alerts")):
            raise InputError("A rate needs a map of cases, and a population.")

    def values(self, file: ForecastFile, outlet: str) -> np.ndarray:
        """Over the outlet's dimensions of space."""
        if self.kind == "spread":
            low, high = (replace(self, kind="quantile", index=i).values(file, outlet) for i in interval(file, 0.9))
            return high - low
        values = self._stored(file, outlet)
        if self.rate:
            population = file.layout["population"].values
            return (values * PEOPLE / np.where(population > 0, population, np.nan)).astype(np.float32)
        return values

    def _stored(self, file: ForecastFile, outlet: str) -> np.ndarray:
        each, total = {
            "mean": (forecasts.MEAN, None),
            "member": (forecasts.MEMBERS, None),
            "quantile": (forecasts.QUANTILE, forecasts.TOTAL_QUANTILE),
            "exceedance": (forecasts.EXCEEDANCE, forecasts.TOTAL_EXCEEDANCE),
        }[self.kind]
        if self.time is None and total:
            return file.window(outlet + total.suffix, self.index)
        times = forecasts.leads_in_totals(file.leads) if self.time is None else [self.time]
        return sum(file.window(outlet + each.suffix, (time, self.index)[: len(each.dims)]) for time in times)  # type: ignore[return-value]


def has_population(file: ForecastFile) -> bool:
    return file.variable == "cases" and "population" in file.layout and len(file.outlets) == 1


def interval(file: ForecastFile, share: float) -> tuple[int, int]:
    """The positions of the stored quantiles that come nearest to the central interval."""
    low, high = (int(np.abs(np.array(file.levels) - (1 + side * share) / 2).argmin()) for side in (-1, 1))
    return low, high


def drawn(forecast: Published, layer: Layer) -> dict[str, Any]:
    """Cells come as one byte each, in base64, from the bottom left of the plane."""
    file, cells = forecast.file, forecast.file.sites.map
    layer.check(file)
    chances = layer.kind in ("exceedance", "alerts")
    scale = Layer("spread" if layer.kind == "spread" else "mean", None if layer.time is None else 0, 0, layer.rate)
    legend = Legend.of_chances() if chances else _legend(file.path, scale)
    answer = {"breaks": legend.breaks, "colours": legend.colours, "chances": chances} | _captions(forecast, layer)
    for outlet, space in file.outlets.items():
        values = _alerts(forecast, layer.time, space) if layer.kind == "alerts" else layer.values(file, outlet)
        if len(space) == 1:
            answer |= {"site_values": plain(values), "site_classes": legend.classes(values).tolist()}
        elif cells:
            steps = [math.ceil(size / _LONGEST_SIDE) for size in values.shape]
            upright = values[tuple(slice(None, None, way) for way in directions(cells))]
            classes = legend.classes(upright[tuple(slice(step // 2, None, step) for step in steps)])
            answer |= {"cell_shape": classes.shape, "cell_classes": base64.b64encode(classes.tobytes()).decode()}
    return answer


def _alerts(forecast: Published, time: int | None, space: dict[str, int]) -> np.ndarray:
    """Each site's chance of passing its threshold at one lead, or at any."""
    if not (alerts := alerts_of(forecast)):
        raise InputError("Only counts of cases have alerts.")
    if len(space) == 2:  # Stations have thresholds, but their map has none.
        return np.full((1, 1), np.nan)
    return alerts.probability if time is None else alerts.chances[time]


@lru_cache(maxsize=256)
def _legend(path: Path, layer: Layer) -> Legend:
    """One scale for all the leads, and for means, quantiles and members, so that colours can be compared."""
    file = open_forecast(path)
    ends = [layer] if layer.time is None else [replace(layer, time=time) for time in {0, len(file.leads) - 1}]
    if layer.kind == "mean":
        ends += [replace(end, kind="quantile", index=interval(file, 0.9)[1]) for end in ends]
    values = np.concatenate([end.values(file, file.variable).ravel() for end in ends])
    palette = "BuPu" if layer.kind == "spread" else _PALETTES.get(file.variable, "cividis_r")
    # Without a floor, a dry day's specks of drizzle would get the colours of a storm.
    floor = min(file.thresholds, default=0) if file.adds_up and not layer.rate else 0
    return Legend.spanning(values[:: 1 + values.size // 200_000], palette, floor)


def _captions(forecast: Published, layer: Layer) -> dict[str, str]:
    file = forecast.file
    unit = wording.unit(file) + f" per {PEOPLE:,} people" * layer.rate + wording.during(file, total=layer.time is None)
    in_unit = f" ({unit})" * bool(unit)
    match layer.kind:
        case "mean":
            title, note = (
                f"Expected value{in_unit}",
                "The average over all that could happen. Choose a place for its range.",
            )
        case "quantile":
            level = f"{100 * file.levels[layer.index]:.4g}%"
            title, note = f"{level} quantile{in_unit}", f"At each place, the chance of no more than this is {level}."
        case "spread":
            low, high = (file.levels[index] for index in interval(file, 0.9))
            title, note = f"Width of the {100 * (high - low):.4g}% interval{in_unit}", "Darker is less certain."
        case "exceedance":
            title, note = f"Chance of more than {file.thresholds[layer.index]:,.10g} {unit}", "At each place by itself."
        case "member":
            title, note = f"Member {layer.index}{in_unit}", "One possible future, as likely as any other member."
        case "alerts":
            title = "Chance of passing the epidemic threshold" + " in any period" * (layer.time is None)
            note = rule(forecast.project.settings.alerts)
    return {"title": title, "note": note}
