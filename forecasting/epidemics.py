"""Simulated epidemics that stand in for the seasons that a record of counts has not seen."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from forecasting.recipe import Recipe
from forecasting.series import Series

_WORLDS = 12
_MOST_VALUES = 5_000_000
_LANDMARKS = 48  # random places between which regional effects are interpolated
_BURN_IN = 100  # slices


def epidemics_like(series: Series, recipe: Recipe, rng: np.random.Generator) -> list[Series]:
    """Diseases with varied seasons, surges and noise, in the places of `series` and around its counts."""
    places, values = series.support.places, series.values
    positions = np.stack([places.rows.numpy(), places.columns.numpy()], 1) / max(series.support.shape)
    capped = np.minimum(values, np.nanquantile(values, 0.999))
    means = np.nansum(capped, 0) / np.isfinite(values).sum(0).clip(1) + 0.02
    changes = np.abs(np.diff(np.log(values + 0.3), axis=0))[values[1:] >= np.nanquantile(values, 0.8)]
    changes = changes[np.isfinite(changes)]
    unrest = max(float(np.median(changes)), 0.05) if changes.size else 0.3
    time = np.arange(np.clip(len(series), max(5 * int(min(recipe.period, 53)), 60 + max(recipe.leads)), 400))
    worlds = int(np.clip(_MOST_VALUES // (len(time) * len(positions)), 2, _WORLDS))
    unknown = np.broadcast_to(np.nan, (len(time), len(positions)))
    return [
        replace(
            series,
            values=_World(time, positions, rng).cases(means, unrest, recipe.period),
            labels=time,
            year_phase=(time / recipe.period + rng.random()) % 1,
            day_phase=0.0 * time,
            past=dict.fromkeys(series.past, unknown),
            ahead=dict.fromkeys(series.ahead, unknown),
        ).load(0, len(time))
        for _ in range(worlds)
    ]


@dataclass(frozen=True)
class _World:
    time: np.ndarray
    positions: np.ndarray  # (site, 2), within the unit square
    rng: np.random.Generator

    def cases(self, means: np.ndarray, unrest: float, period: float) -> np.ndarray:
        """(time, site). `unrest` is the typical change in the log of a high count from one slice to the next."""
        between, wander, sites = self._between, self._wander, len(means)
        delay = between(0.003, 0.1) * self.rng.standard_normal(_LANDMARKS) @ self._regions(between(0.15, 0.6))
        years = self.time[:, None] / period + delay + between(0.01, 0.08) * wander(1, period, period / 4)
        regional = wander(_LANDMARKS, between(3, 20), between(0.3, 4)) @ self._regions(between(0.08, 0.3))
        rate = np.exp(
            min(between(1, 8) * unrest, 4) * np.cos(2 * np.pi * years)
            + min(between(0.7, 3) * unrest, 1.3) * wander(1, between(3, 20), between(0.5, 6))
            + min(between(0.7, 2.5) * unrest, 1) * regional
            + min(between(0.5, 2) * unrest, 0.9) * wander(sites, between(2, 25), between(0.2, 2))
        )
        rate *= means / rate.mean() * between(0.5, 3) * self.rng.lognormal(0, 0.3, sites)
        size = (between(0.25, 1) * unrest) ** -2
        return self.rng.negative_binomial(size, size / (size + rate))

    def _between(self, low: float, high: float) -> float:
        return low * (high / low) ** self.rng.random()

    def _wander(self, count: int, memory: float, momentum: float) -> np.ndarray:
        """Standardised series (time, count) whose level lasts `memory` slices, and whose trend `momentum`."""
        series = self.rng.standard_normal((_BURN_IN + len(self.time), count))
        for span in (memory, momentum):
            series = scipy.signal.lfilter([1], [1, -np.exp(-1 / span)], series, 0)
        return series[_BURN_IN:] / series[_BURN_IN:].std()

    def _regions(self, width: float) -> np.ndarray:
        """Weights (landmark, site) that keep the variance at 1."""
        landmarks = self.rng.random((_LANDMARKS, 2)) * self.positions.max(0)
        kernel = np.exp(-0.5 * (scipy.spatial.distance.cdist(landmarks, self.positions) / width) ** 2) + 1e-6
        return kernel / np.linalg.norm(kernel, axis=0)
