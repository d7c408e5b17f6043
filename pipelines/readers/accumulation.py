"""Telling running totals of rain from amounts, and turning the former into the latter."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from data_schemas.calendars import DAY
from data_schemas.periods import Step
from data_schemas.timeline import Timeline

Accumulation = Literal["none", "daily", "running"]

# Packing makes a total dip by a little, without any restart.
NOISE_MM = 1e-3

EXPLANATIONS: dict[Accumulation, str] = {
    "daily": "The values are running totals since 00 UTC, so each step is the rise (data.accumulation).",
    "running": "The values are running totals, so each step is the rise (data.accumulation).",
}


def detect_accumulation(
    pairs: Iterable[tuple[np.ndarray, np.ndarray, int]], step: Step, noise: float
) -> Accumulation | None:
    """Judge from consecutive slices, given as (before, after, the second at which the latter's interval starts).

    Where it has rained, an amount is about as likely to fall as to rise. A total falls only when it restarts.
    None means that there was too little rain to tell.
    """
    wet = steps = falls = rises = midnights = midnight_falls = 0
    least, most = np.inf, -np.inf
    for before, after, start in pairs:
        change = (after - before)[before > 10 * noise]
        change = change[np.isfinite(change)]
        if not change.size:
            continue
        fell = bool((change < -noise).mean() > 0.001)
        if start % DAY == 0 and step.days < 1:
            midnights, midnight_falls = midnights + 1, midnight_falls + fell
            continue
        steps, falls, rises, wet = steps + 1, falls + fell, rises + bool(change.max() > noise), wet + change.size
        least, most = min(least, change.min()), max(most, change.max())
        if falls >= 6 and falls > 0.25 * steps:
            return "none"
        if steps >= 400:
            break
    # Rain can grow everywhere for some months as its season starts.
    if steps < (4 if step.days < 1 else 20) or wet < 30:
        return None
    if midnight_falls and 2 * midnight_falls >= midnights and falls <= 0.02 * steps:
        return "daily"
    if falls > (0.2 if wet >= 20 * steps else 0.1) * steps:
        return "none"
    # A constant, or an even ramp, proves nothing.
    return "running" if rises >= 3 and (falls or most - least > 2 * noise) else None


def following(slots: np.ndarray, timeline: Timeline, accumulation: Accumulation) -> np.ndarray:
    """The slots whose amounts are the rise since these."""
    if accumulation == "daily":
        return slots[timeline.bounds(slots)[:, 1] % DAY != 0] + 1
    return slots + 1 if accumulation == "running" else slots[:0]


def amounts_between(
    before: np.ndarray, after: np.ndarray, starts: np.ndarray, accumulation: Accumulation, noise: float
) -> np.ndarray:
    """The rain in each slice of `after`, (slice, site), whose intervals start at the seconds `starts`."""
    rise = after - before
    restarted = (starts % DAY == 0)[:, None] if accumulation == "daily" else rise < -noise
    return np.where(restarted, after, np.maximum(rise, 0))
