"""Exact quantiles of the negative binomial, found by stepping from a good guess. scipy's search starts from none."""

import numpy as np
from scipy import special

_MOST_STEPS = 60
_FROM_ZERO = 25  # below this guess, summing from 0 is quicker than an incomplete beta function


def negative_binomial_quantile(score: np.ndarray, mean: np.ndarray, size: np.ndarray, *, exact: bool) -> np.ndarray:
    """The least counts whose cdf reaches the level of a standard normal `score`.

    Unless `exact`, the large ones are only guessed, to a few percent.
    """
    shape = np.broadcast_shapes(score.shape, mean.shape)
    success = size / (size + mean)
    parts = (special.ndtr(score), _guess(score, mean, size), size, success, success**size)
    level, count, size, success, mass = (np.broadcast_to(part, shape).flatten() for part in parts)
    count[~(count >= _FROM_ZERO)], reached = 0, mass.copy()
    far = np.flatnonzero(count if exact else [])
    k, r, p = count[far], size[far], success[far]
    reached[far] = special.betainc(r, k + 1, p)
    mass[far] = np.exp(r * np.log(p) + k * np.log1p(-p) - special.betaln(r, k + 1)) / (k + r)
    rising = np.flatnonzero((reached < level) & (exact | (count == 0)))
    falling = far[reached[far] - mass[far] >= level[far]]
    for at, walk in ((rising, _up), (falling, _down)):
        state = np.stack([count[at], mass[at], reached[at] - level[at], size[at], 1 - success[at]])
        for _ in range(_MOST_STEPS):
            if not len(at):
                break
            going = walk(*state)
            count[at] = state[0]
            at, state = at[going], state.compress(going, 1)
        if len(at):
            count[at] = np.ceil(special.nbdtrik(level[at], size[at], success[at]))
    return count.reshape(shape)


def _guess(score: np.ndarray, mean: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Wilson and Hilferty's (1931) cube, for the shifted gamma distribution with the same first three moments."""
    deviation = np.sqrt(mean + mean**2 / size)
    skew = (1 + 2 * mean / size) / deviation
    root = np.maximum(1 + skew * score / 6 - skew**2 / 36, 0)
    return np.rint(mean + 2 * deviation / skew * (root * root * root - 1))


def _up(count: np.ndarray, mass: np.ndarray, excess: np.ndarray, size: np.ndarray, failure: np.ndarray) -> np.ndarray:
    """One step, in place. `excess` is the cdf less the level. Returns where another is needed."""
    mass *= (count + size) / (count + 1) * failure
    count += 1
    excess += mass
    return excess < 0


def _down(count: np.ndarray, mass: np.ndarray, excess: np.ndarray, size: np.ndarray, failure: np.ndarray) -> np.ndarray:
    excess -= mass
    count -= 1
    mass /= (count + size) / (count + 1) * failure
    return (excess >= mass) & (count > 0)
