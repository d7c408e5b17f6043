"""Interleaved blocks of time for validation."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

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
