"""What each network holds out for validation: interleaved blocks of time, or sites where there is little time."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage

from forecasting.recipe import FEWEST_SLICES, Recipe
from forecasting.record import Record
from forecasting.series import TooLittleData
from forecasting.tasks import Episodes

FOLDS = 6


@dataclass(frozen=True)
class Fold:
    """Which slices (time,) may be targets in training, and which are held out."""

    training: np.ndarray
    held_out: np.ndarray


def folds(weights: np.ndarray, purge: int) -> list[Fold]:
    """Blocks of equal weight dealt out to the folds, so that each gets its share of storms or outbreaks.

    Training keeps `purge` slices away from a held-out block; less in a record so short that little would be left.
    """
    slices = int(np.count_nonzero(weights))
    rounds = int(np.clip(slices // 100, 1, 4))
    # Half by weight and half by count, so that no block is shorter than half the average.
    share = (weights / weights.sum() + (weights > 0) / slices) / 2
    block = ((share.cumsum() - share / 2) * rounds * FOLDS).astype(int)
    # Each round starts at another fold; else a round of one year would hold out the same season every time.
    fold = (block + 2 * (block // FOLDS)) % FOLDS
    reach = np.ones(2 * min(purge, slices // (rounds * FOLDS * 4)) + 1, bool)
    return [Fold(~ndimage.binary_dilation(fold == index, reach), fold == index) for index in range(FOLDS)]


def splits(record: Record, recipe: Recipe) -> list[tuple[Episodes, Episodes]]:
    """Training and validation episodes for each seed. The latest folds come first, being most like what is to come."""
    weights = record.activity * record.observed
    if np.count_nonzero(weights) < FEWEST_SLICES:
        return [_by_site(record, recipe, fold) for fold in range(recipe.seeds)]
    pairs = [
        (
            Episodes.of(record, recipe, fold.training, training=True),
            Episodes.of(record, recipe, fold.held_out, training=False),
        )
        for fold in reversed(folds(weights, recipe.history + max(recipe.leads)))
    ]
    usable = [pair for pair in pairs if all(episodes.weights.any() for episodes in pair)]
    if not usable:
        raise TooLittleData(f"too few observed slices are followed by another within {max(recipe.leads)} steps")
    return usable[: recipe.seeds]


def _by_site(record: Record, recipe: Recipe, fold: int) -> tuple[Episodes, Episodes]:
    observed = record.values.isfinite().any(0)
    held_out, always = observed & (observed.cumsum(0) % FOLDS == fold), np.ones(len(record), bool)
    values, encoded = (part.masked_fill(held_out, torch.nan) for part in (record.values, record.encoded))
    return (
        Episodes.of(replace(record, values=values, encoded=encoded), recipe, always, training=True),
        replace(Episodes.of(record, recipe, always, training=False), sites=held_out),
    )
