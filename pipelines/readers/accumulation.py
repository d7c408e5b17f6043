"""Telling running totals of rain from amounts, and turning the former into the latter."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from data_schemas.calendars import DAY

Accumulation = Literal["none", "daily", "running"]

# Packing makes a total dip by a little, without any restart.
NOISE_MM = 1e-3

EXPLANATIONS = {
    "daily": "The values are running totals since 00 UTC, so each step is the rise (data.accumulation).",
    "running": "The values are running totals, so each step is the rise (data.accumulation).",
}


def detect_accumulation(pairs: Iterable[tuple[np.ndarray, np.ndarray, int]], noise: float) -> Accumulation:
    """Judge from consecutive slices, given as (before, after, the second at which the latter's interval starts).

    Where it has rained, an amount is about as likely to fall as to rise. A total falls only when it restarts.
    """
    wet = fallen = steps = restarts = midnight_holds = 0
    rises: set[float] = set()
    for before, after, start in pairs:
        change = (after - before)[before > 10 * noise]
        change = change[np.isfinite(change)]
        falls = int((change < -noise).sum())
        if not change.size:
            continue
        if start % DAY == 0:
            restarts, midnight_holds = restarts + (falls > 0), midnight_holds + (falls == 0)
        steps, wet = steps + 1, wet + change.size
        fallen += falls > 0.001 * change.size
        if len(rises) < 4:
            rises.update(np.round(change[change > -noise][:1000], 3).tolist())
        if steps >= 400 or (fallen - restarts >= 6 and fallen - restarts > 0.25 * steps):
            break
    if steps < 4 or wet < 30 or len(rises) < 4:  # A constant or an even ramp proves nothing.
        return "none"
    if restarts and fallen <= restarts and restarts >= midnight_holds and steps >= 3 * restarts:
        return "daily"
    return "running" if fallen <= 0.1 * steps or (wet >= 20 * steps and fallen <= 0.2 * steps) else "none"


def amounts_between(
    before: np.ndarray, after: np.ndarray, starts: np.ndarray, accumulation: Accumulation, noise: float
) -> np.ndarray:
    """The rain in each slice of `after`, (slice, site), whose intervals start at the seconds `starts`."""
    rise = after - before
    restarted = (starts % DAY == 0)[:, None] if accumulation == "daily" else rise < -noise
    return np.where(restarted, after, np.maximum(rise, 0))
