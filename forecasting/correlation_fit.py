"""Fitting the correlation so that totals are calibrated and members are as rough as the truth."""

import numpy as np
import torch

from forecasting.correlation import Correlation
from forecasting.fields import PARTS
from forecasting.recipe import Recipe
from forecasting.training import HeldOut
from forecasting.trials import Ground, Trial

_STEPS = 160
_VALUES_PER_STEP = 40_000
_TRIALS = 40


def fit_correlation(held_out: list[HeldOut], recipe: Recipe, rng: np.random.Generator) -> Correlation:
    """Minimise the CRPS of totals, and the error of the variogram, over calibrated out-of-fold predictions."""
    pieces = [piece for batch in held_out for piece in _split(batch) if piece.target.isfinite().any()]
    if not pieces:
        return Correlation.even(len(recipe.leads))
    ground, steps = Ground.of(pieces[0].places, rng), min(_STEPS, recipe.steps)
    trials = [Trial.of(pieces[index], ground, recipe) for index in rng.permutation(len(pieces))[: min(_TRIALS, steps)]]
    level, trend, memory = (torch.zeros(PARTS, requires_grad=True) for _ in range(3))
    along = torch.linspace(-1, 1, len(recipe.leads))

    def current() -> Correlation:
        return Correlation((level[:, None] + trend[:, None] * along).softmax(0), 0.995 * (memory + 0.5).sigmoid())

    # One slice's roughness is mostly luck. Each trial aims instead at its expected share of the roughness of them all.
    with torch.no_grad():
        expected = torch.stack([trial.roughness(trial.members(current(), rng)) for trial in trials])
    observed = torch.stack([trial.roughness(trial.truth[None]) for trial in trials])
    wanted = expected * observed.sum(0) / (expected.sum(0) + 1e-9)
    optimiser = torch.optim.Adam([level, trend, memory], betas=(0.7, 0.9), fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 0.25 * (1 - step / steps)
        trial, aim = trials[step % len(trials)], wanted[step % len(trials)]
        members = trial.members(current(), rng)
        prior = (1e-5 * level.square() + 1e-3 * trend.square() + 1e-4 * memory.square()).sum()
        roughness = ((trial.roughness(members) - aim).square() / ((aim + 1e-9) * (wanted.mean(0) + 1e-9))).sum()
        optimiser.zero_grad()
        (trial.totals_score(members) + roughness + prior).backward()
        optimiser.step()
    with torch.no_grad():
        return current()


def _split(batch: HeldOut) -> list[HeldOut]:
    size = max(1, _VALUES_PER_STEP // batch.target[0].numel())
    pieces = zip(batch.raw.split(size, 1), batch.target.split(size), strict=True)
    return [HeldOut(raw, target, batch.places) for raw, target in pieces]
