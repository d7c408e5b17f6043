"""What a network is told about each site, as named sets of channels (task, channel, site)."""

from typing import cast

import torch
from torch import Tensor

from forecasting.known import ContextSet, Known
from forecasting.motion import carry, estimate_flow
from forecasting.recipe import BASELINE_CONTEXT, Recipe
from forecasting.smoothing import fill_gaps
from forecasting.supports import Scattered, Support
from forecasting.surroundings import nearest_readings, region, smoothed

TREND_LAGS = (1, 3)


def describe(known: Known, support: Support, recipe: Recipe) -> dict[str, ContextSet]:
    """The context sets that the recipe's model sees. The first level of the first set is the reference for the rest."""
    recent, rough, long = known.recent.split(1, 1)
    means, deviations, *exact = known.usual.tensor_split(2 + recipe.regional, 1)
    has_recent, has_usual = recent.isfinite().float(), means[:, -1:].isfinite().float()
    gauges = recipe.gauges and bool(recipe.widths)
    if gauges:
        # A new gauge, or a cell of the map between gauges, has the levels of those around it.
        levels = torch.cat([recent, long, means], 1)
        around = recipe.typical + smoothed(levels - recipe.typical, support)[0][-1]
        recent, long, means = _or(levels, around).tensor_split([1, 2], 1)
    base = recent_level(recent, long, known.size, recipe)
    nearby, density = smoothed(known.history[:, -1:] - base, support) if recipe.widths else ([], [])
    seen = known.history.isfinite()
    last, age = _last_seen(known.history, base + nearby[1] if nearby else base)
    long = _or(long, recipe.typical + known.size)
    sets = {
        "last": ContextSet([last], [age]),
        "history": ContextSet([known.history[:, :-1].where(seen[:, :-1], last), base], [seen.float()]),
        "site": ContextSet([], [rough.nan_to_num(), has_recent, known.size]),
        "usual": ContextSet([long, _or(means, long)], [deviations[:, -1:].nan_to_num(), has_usual]),
        "season": ContextSet([], [known.season]),
        "nearby": ContextSet([base + anomaly for anomaly in nearby], density),
        "static": ContextSet([], [known.static.nan_to_num(), known.static.isfinite().float()]),
    }
    if known.covariates.numel():
        # Gaps are filled from around them, which is how a few gauges speak for the cells between.
        filled = _or(known.covariates, smoothed(known.covariates, support)[0][1])
        sets["covariates"] = ContextSet([last + filled], [known.covariates.isfinite().float()])
    if recipe.motion:
        sets["motion"] = _motion(known.history, known.flow, support, recipe)
    elif recipe.widths:
        changes = known.history[:, -1:] - known.history[:, [-1 - lag for lag in TREND_LAGS]]
        sets["trend"] = ContextSet([last + change for change in smoothed(changes, support)[0]], [])
    if recipe.regional:
        sets["region"] = region(known, exact[0], last, base, support)
        sets["robust"] = _robust(known.history.where(seen, last))
    elif gauges:
        sets["nearest"] = nearest_readings(known.history[:, -1], base[:, 0], base + nearby[1], cast(Scattered, support))
    return {name: sets[name] for name in BASELINE_CONTEXT.get(recipe.name, sets)}


def recent_level(recent: Tensor, long: Tensor, size: Tensor, recipe: Recipe) -> Tensor:
    """Each site's recent mean, else its long one, else what is typical of its size."""
    return _or(recent, _or(long, recipe.typical + size))


def _or(values: Tensor, fallback: Tensor) -> Tensor:
    return values.where(values == values, fallback)


def _last_seen(history: Tensor, fallback: Tensor) -> tuple[Tensor, Tensor]:
    """Each site's latest value, and its age from 0 (at the origin) to 1 (not in the history)."""
    last, age = fallback, torch.ones_like(fallback)
    for index, values in enumerate(history.split(1, 1)):
        seen = values == values
        steps = history.shape[1] - 1 - index
        last, age = values.where(seen, last), age.masked_fill(seen, steps / (steps + 1))
    return last, age


def _robust(history: Tensor) -> ContextSet:
    """Levels that one late or partial report does not move."""

    def median(values: Tensor) -> Tensor:
        return values.sort(1).values[:, values.shape[1] // 2, None]

    levels = [median(history[:, -3:]), median(history[:, -7:]), history[:, -3:].amax(1, keepdim=True)]
    return ContextSet(levels, [median(history.diff(dim=1).abs())])


def _motion(history: Tensor, flow: Tensor | None, support: Support, recipe: Recipe) -> ContextSet:
    """Earlier slices carried to the origin, which shows growth and decay, and the origin carried to each lead."""
    slices = support.to_raster(history)
    filled = fill_gaps(slices)
    flow = estimate_flow(filled) if flow is None else flow
    ages = torch.arange(history.shape[1] - 1, 0, -1, device=flow.device)
    leads = torch.tensor([lead for lead in recipe.leads if lead], device=flow.device)
    sources = torch.cat([filled[:, :-1], filled[:, -1:].expand(-1, len(leads), -1, -1)], 1)
    moved, inside = carry(sources, flow, torch.cat([ages, leads]).float())
    others = [inside[:, len(ages) :], flow]
    if 0 in recipe.leads:
        others.append(carry(slices[:, :-1].isfinite().float(), flow, ages.float())[0])
    return ContextSet([support.from_raster(moved)], [support.from_raster(other) for other in others])
