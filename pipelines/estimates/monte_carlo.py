"""What a finite number of members says about a distribution, and the standard error of saying so."""

from dataclasses import dataclass, fields
from statistics import NormalDist
from typing import Self

import numpy as np

_NORMAL = NormalDist()
_FLOAT32 = 2.0**-24  # A stored 0.3 is a little more than 0.3, and yet not above it.


@dataclass(frozen=True)
class Summary:
    """Quantiles and exceedances have one more axis than the mean. An error of 0 marks a figure that is exact."""

    mean: np.ndarray
    mean_error: np.ndarray
    quantiles: np.ndarray
    quantiles_error: np.ndarray
    exceedance: np.ndarray
    exceedance_error: np.ndarray

    @classmethod
    def unknown(cls, shape: tuple[int, ...], levels: int, thresholds: int) -> Self:
        return cls(*(np.full((*shape, *last), np.nan) for last in [(), (levels,), (thresholds,)] for _ in range(2)))

    def figures(self, suffix: str = "") -> np.ndarray:
        """(..., figure): the mean, the quantiles and the exceedances; or with the suffix "_error", their errors."""
        mean, *others = (getattr(self, name + suffix) for name in ("mean", "quantiles", "exceedance"))
        return np.concatenate([mean[..., None], *others], -1)

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def summarise(members: np.ndarray, levels: tuple[float, ...], thresholds: tuple[float, ...]) -> Summary:
    """Of members (..., member). Where any is missing, so is every figure."""
    count, missing = members.shape[-1], np.isnan(members).any(-1, keepdims=True)
    ordered = np.where(missing, np.nan, np.sort(members, -1)).astype(float)
    above = np.zeros((*members.shape[:-1], len(thresholds)))
    for index, threshold in enumerate(thresholds):
        above[..., index] = (members > threshold + _FLOAT32 * abs(threshold)).sum(-1)
    chance = np.where(missing, np.nan, above / count)
    quantiles = quantiles_of(ordered, levels)
    quantiles[..., [count < members_needed(level) for level in levels]] = np.nan
    errors = quantile_errors(np.arange(1, count + 1) / (count + 1), ordered, levels, count)
    return Summary(
        ordered.mean(-1),
        (ordered - ordered[..., :1]).std(-1) / np.sqrt(count - 1 or np.nan),
        quantiles,
        np.where(np.isnan(quantiles), np.nan, errors),
        chance,
        chance_error(chance, count),
    )


def quantiles_of(members: np.ndarray, levels: tuple[float, ...] | list[float]) -> np.ndarray:
    """(..., level) of members (..., member), such that an outcome falls below each as often as its level says.

    An outcome is as likely to fall in any of the n + 1 gaps among n members, so the kth smallest has the level
    k / (n + 1) (Hyndman and Fan, 1996, definition 6). By the usual rule, the 90% of 50 members hold 86%.
    """
    found = np.moveaxis(np.quantile(members, levels, -1, method="weibull"), 0, -1)
    return np.where((members == np.rint(members)).all(-1, keepdims=True), np.rint(found), found)


def members_needed(level: float) -> int:
    """With fewer, the quantile lies beyond the most extreme member."""
    return int(np.ceil(1 / min(level, 1 - level) - 1 - 1e-6))


def quantile_errors(known: np.ndarray, values: np.ndarray, levels: tuple[float, ...], count: int) -> np.ndarray:
    """The errors (..., level) of quantiles of `count` members, whose quantiles (..., known) are `values`.

    A level is off by √(p(1 − p) / n). That is carried to the values by their slope against normal scores, in which
    tails are nearly straight, taken over two such errors on either side.
    """
    errors = np.full((*values.shape[:-1], len(levels)), np.nan)
    scores = np.array([_NORMAL.inv_cdf(level) for level in known])
    for index, level in enumerate(levels if len(known) > 1 else ()):
        score = _NORMAL.inv_cdf(level)
        error = np.sqrt(level * (1 - level) / count) / _NORMAL.pdf(score)
        low = int(np.clip(np.searchsorted(scores, score - 2 * error) - 1, 0, len(known) - 2))
        high = int(np.clip(np.searchsorted(scores, score + 2 * error), low + 1, len(known) - 1))
        errors[..., index] = error * (values[..., high] - values[..., low]) / (scores[high] - scores[low])
    return errors


def chance_error(chance: np.ndarray, count: int) -> np.ndarray:
    """With two more members on either side (Agresti and Coull, 1998), so that none in 50 does not pass for never."""
    tempered = (chance * count + 2) / (count + 4)
    return np.sqrt(tempered * (1 - tempered) / (count + 4))
