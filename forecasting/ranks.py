"""Where the truth falls among the members."""

import numpy as np

CENTRAL = (0.05, 0.95)


def rank_shares(members: np.ndarray, truth: np.ndarray, edges: np.ndarray | tuple[float, ...]) -> np.ndarray:
    """The chance (bin, ...) that the randomised rank of `truth` among `members` (member, ...) falls in each bin.

    The rank is uniform over the places that the truth could take among the members tied with it. For a calibrated
    forecast it is uniform on [0, 1], however few the members and however many the zeros. NaN where either is missing.
    """
    places = len(members) + 1
    low, width = (members < truth).sum(0) / places, ((members == truth).sum(0) + 1) / places
    below = ((np.reshape(edges, (-1, *[1] * truth.ndim)) - low) / width).clip(0, 1)
    return np.where(np.isnan(truth + members[0]), np.nan, np.diff(below, axis=0))


def covered(members: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The chance that the rank lies in the central 90%."""
    return rank_shares(members, truth, CENTRAL)[0]
