"""The leads and thresholds that `init` proposes from the observations."""

import math

import numpy as np
import xarray as xr

from data_schemas.forecasts import adds_up
from data_schemas.observations import step_of, variable_of

SAMPLE_SIZE = 4_000_000


def proposed_leads(observations: xr.Dataset) -> int:
    days = step_of(observations).days
    return 0 if observations.sizes["time"] == 1 else 6 if days < 1 else 3 if days >= 28 else 4


def proposed_thresholds(observations: xr.Dataset) -> list[float]:
    """Round numbers near a usual, a high and a rare value: for rain and cases, of those above zero."""
    field = observations[variable_of(observations)]
    stride = math.ceil(field.size / SAMPLE_SIZE)
    every = min(stride, field.sizes["time"])
    values = field[::every].compute(scheduler="synchronous").values.ravel()[:: math.ceil(stride / every)]
    amounts = adds_up(str(field.name))
    # Drizzle below 0.1 mm in an hour or more is not rain to anyone.
    least = 0.1 * min(1, 24 * step_of(observations).days) if field.name == "precipitation" else 0
    values = values[values > least] if amounts else values[np.isfinite(values)]
    if not len(values):
        return [float(f"{least:.1g}")] if amounts else []
    levels = np.quantile(values.astype(float), [0.5, 0.9, 0.99])
    if not amounts:
        digits = 1 - math.ceil(math.log10(levels[-1] - levels[0] or 1))
        return sorted({round(float(level), digits) for level in levels})
    nice = np.array([float(f"{digit}e{power}") for power in range(-4, 12) for digit in (1, 2, 3, 5)])
    return sorted({float(nice[np.abs(np.log(nice / level)).argmin()]) for level in levels})
