"""Choosing covariates. One that tells nothing still gives a network something to overfit, so each must earn a place."""

from dataclasses import replace

import numpy as np
import torch

from forecasting.first_guess import FirstGuess
from forecasting.folds import splits
from forecasting.recipe import Recipe
from forecasting.record import Record
from forecasting.series import Series

_LEAST_GAIN = 0.005
_BATCHES = 6


def with_useful_covariates(series: Series, recipe: Recipe) -> Recipe:
    """Keeps the static covariates, and each varying one that lowers the linear forecast's error on held-out time."""
    kept = {name: scaling for name, scaling in recipe.covariates.items() if name in series.static}
    candidates = {name: scaling for name, scaling in recipe.covariates.items() if name not in kept}
    if not candidates:
        return recipe
    bare = replace(recipe, covariates={})
    record = Record.of(series, bare)
    without = _error(record, bare)
    for name, scaling in candidates.items():
        trial = replace(recipe, covariates={name: scaling})
        if _error(record.with_covariates(series, trial), trial) < (1 - _LEAST_GAIN) * without:
            kept[name] = scaling
    return replace(recipe, covariates=kept)


def _error(record: Record, recipe: Recipe) -> float:
    """Summed absolute error. The same tasks are drawn on every call."""
    rng, error = np.random.default_rng(recipe.seed), torch.zeros(())
    for episodes in splits(record, recipe):
        training, held_out = ([source.draw(recipe.batch, rng) for _ in range(_BATCHES)] for source in episodes)
        guess = FirstGuess(training[0].levels.shape[1], training[0].others.shape[1], len(recipe.leads))
        guess.fit(training, recipe.encode)
        error += sum((guess(tasks)[1] - recipe.encode(tasks.target)).abs().nansum() for tasks in held_out)
    return float(error)
