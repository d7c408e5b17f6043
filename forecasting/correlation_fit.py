"""Fitting the correlation so that totals are calibrated and members are as rough as the truth."""

import numpy as np
import torch
from torch import Tensor

from forecasting.correlation import Correlation
from forecasting.fields import PARTS
from forecasting.recipe import Recipe
from forecasting.training import HeldOut
from forecasting.trials import Ground, Trial

_STEPS = 240
_VALUES_PER_STEP = 40_000
_TRIALS = 80
_PRIOR = torch.tensor([1e-5, 1e-3, 1e-4])[:, None]  # on each part's share, its trend over the leads, and its memory
_TIGHTENINGS = (0.0, 0.25, 0.5, 0.8, 1.2, 1.6)
_COVERAGE = 0.9


def fit_correlation(held_out: list[HeldOut], recipe: Recipe, rng: np.random.Generator) -> Correlation:
    """From calibrated out-of-fold predictions."""
    pieces = [piece for batch in held_out for piece in _split(batch) if piece.target.isfinite().any()]
    if not pieces:
        return Correlation.even(len(recipe.leads))
    ground, steps = Ground.of(pieces[0].places, rng), min(_STEPS, recipe.steps // 2 + 1)
    trials = [Trial.of(pieces[index], ground, recipe) for index in rng.permutation(len(pieces))[: min(_TRIALS, steps)]]
    best = _best_scoring(trials, steps, rng)
    # A grid is mostly asked about its blocks, of which there are enough to settle the fit.
    return best if pieces[0].places.gridded else _covering(best, trials, int(rng.integers(2**31)))


def _best_scoring(trials: list[Trial], steps: int, rng: np.random.Generator) -> Correlation:
    """Minimise the CRPS of totals and the error of the variogram. The later steps, which are noisy, are averaged."""
    numbers, path = torch.zeros(3, PARTS, requires_grad=True), []
    along = torch.linspace(-1, 1, trials[0].truth.shape[1])

    def correlation(numbers: Tensor) -> Correlation:
        share, trend, memory = numbers
        return Correlation((share[:, None] + trend[:, None] * along).softmax(0), 0.995 * (memory + 0.5).sigmoid())

    # One slice's roughness is mostly luck. Each trial aims instead at its expected share of the roughness of them all.
    expected = torch.stack([trial.roughness(trial.members(correlation(numbers.detach()), rng)) for trial in trials])
    observed = torch.stack([trial.roughness(trial.truth[None]) for trial in trials])
    wanted = expected * observed.sum(0) / (expected.sum(0) + 1e-9)
    optimiser = torch.optim.Adam([numbers], betas=(0.9, 0.99), fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 0.22 * (1 - step / steps)
        trial, aim = trials[step % len(trials)], wanted[step % len(trials)]
        members = trial.members(correlation(numbers), rng)
        roughness = ((trial.roughness(members) - aim).square() / ((aim + 1e-9) * (wanted.mean(0) + 1e-9))).sum()
        optimiser.zero_grad()
        (trial.totals_score(members) + roughness + (_PRIOR * numbers.square()).sum()).backward()
        optimiser.step()
        path.append(numbers.detach().clone())
    return correlation(torch.stack(path[steps // 2 :]).mean(0))


def _covering(correlation: Correlation, trials: list[Trial], seed: int) -> Correlation:
    """Tightened until the 90% interval of the total holds that often. Its CRPS is much the same if it holds 80%."""
    for amount in _TIGHTENINGS:
        tightened, rng = correlation.tightened(amount), np.random.default_rng(seed)
        held = np.concatenate([trial.coverage(tightened, rng) for trial in trials])
        if held.sum() >= _COVERAGE * len(held):
            break
    return tightened


def _split(batch: HeldOut) -> list[HeldOut]:
    size = max(1, _VALUES_PER_STEP // batch.target[0].numel())
    pieces = zip(batch.raw.split(size, 1), batch.target.split(size), strict=True)
    return [HeldOut(raw, target, batch.places) for raw, target in pieces]
