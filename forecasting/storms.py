"""Simulated storms that stand in for the weather that a short radar record has not seen."""

import numpy as np

from forecasting.recipe import Recipe
from forecasting.series import Series
from forecasting.simulation import Weather, moving_rain
from forecasting.supports import Cells

_STORM_SLICES = 24  # besides the leads
_MOST_STORMS = 60


def storms_like(series: Series, recipe: Recipe, rng: np.random.Generator) -> Series:
    """Storms of varied speed, lifetime and texture, with the wet amounts of `series`, and gaps between them."""
    shape, reach = series.support.crop_shape, max(recipe.leads)
    gap, parts = np.full((max(reach, recipe.history), *shape), np.nan, np.float32), []
    for _ in range(min(_MOST_STORMS, recipe.steps)):
        weather = Weather(recipe.speed * rng.uniform(0.3, 2.0), 10 ** rng.uniform(-0.8, 0.1), rng.uniform(0.75, 1.2))
        parts += [moving_rain(_STORM_SLICES + reach, shape, int(rng.integers(2**31)), weather), gap]
    values = np.concatenate(parts)
    wet, real = values > 0, series.values[series.values > 0]
    _, rank, counts = np.unique(values[wet], return_inverse=True, return_counts=True)
    levels = (counts.cumsum() - counts / 2) / counts.sum()
    values[wet] = np.quantile(real[:: len(real) // 1_000_000 + 1], levels)[rank]
    time, unknown = np.arange(len(values)), np.broadcast_to(np.nan, values.shape)
    return Series(
        values=values,
        support=Cells(shape),
        kind=series.kind,
        step_days=series.step_days,
        labels=time,
        year_phase=0.0 * time,
        day_phase=time * series.step_days % 1,
        static=dict.fromkeys(series.static, unknown[0]),
        past=dict.fromkeys(series.past, unknown),
        ahead=dict.fromkeys(series.ahead, unknown),
    ).load(0, len(values))
