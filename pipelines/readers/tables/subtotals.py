"""Places that are only the sum of other places, such as a region or the whole country."""

import numpy as np

# Below this many places, members are sought anywhere in the table, and not only in the rows beside the sum.
FULL_SEARCH = 400


def find_subtotals(counts: np.ndarray, suspects: np.ndarray) -> list[int]:
    """Which of the `suspects` among the columns of (period, place) are exact sums of others."""
    reported = np.isfinite(counts)
    counts = np.nan_to_num(counts)
    sizes = counts.sum(0)
    found: list[int] = []
    for place in sorted(suspects.tolist(), key=lambda place: sizes[place]):
        others = np.setdiff1d(np.arange(counts.shape[1]), [place, *found], assume_unique=True)
        rows = reported[:, place]
        if any(
            _adds_up(counts[np.ix_(rows, group)], counts[rows, place])
            for group in _groups(counts, sizes, rows, place, others)
        ):
            found.append(place)
    return found


def _groups(
    counts: np.ndarray, sizes: np.ndarray, rows: np.ndarray, place: int, others: np.ndarray
) -> list[np.ndarray]:
    """Sets of places worth testing: the rest of the table, the runs on either side, and a least-squares answer."""
    groups = []
    for run in (others, others[others > place], others[others < place][::-1]):
        length = int(np.searchsorted(np.cumsum(sizes[run]), sizes[place])) + 1
        if sizes[run[:length]].sum() == sizes[place]:
            groups.append(run[:length])
    if counts.shape[1] <= FULL_SEARCH and rows.any():
        from scipy.optimize import nnls

        total, parts = counts[rows, place], counts[np.ix_(rows, others)]
        smaller = (parts <= total[:, None]).all(0)
        if smaller.sum() > 1 and (parts[:, smaller].sum(1) >= total).all():
            weights, _ = nnls(parts[:, smaller], total, maxiter=100 * int(smaller.sum()))
            groups.append(others[smaller][weights > 0.5])
    return groups


def _adds_up(parts: np.ndarray, total: np.ndarray) -> bool:
    """Small counts add up by chance, and so do series that are multiples of one another."""
    if not np.array_equal(parts.sum(1), total):
        return False
    evidence = np.log1p(total[(parts > 0).sum(1) > 1]).sum()
    return bool(evidence > 12 and np.linalg.matrix_rank(parts) > 1)
