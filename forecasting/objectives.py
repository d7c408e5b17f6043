"""What training and calibration minimise."""

import math

import torch
from torch import Tensor

from forecasting.recipe import Recipe

_CAP = 14.0  # nats
_CAP_SOFTNESS = 3.0


def surprise(raw: Tensor, target: Tensor, recipe: Recipe) -> Tensor:
    """Negative log likelihood (..., lead, site) of the target under parameters `raw`; 0 where it is missing.

    Beyond a cap it grows only as a logarithm: one wrong report cannot swamp the rest, yet a surge still teaches.
    """
    seen = target == target
    terms = -recipe.likelihood.of(raw, recipe.units).log_prob(target.nan_to_num(recipe.units.centre))
    cap = _CAP + math.log(recipe.units.scale)
    return (terms.clamp(max=cap) + _CAP_SOFTNESS * ((terms - cap).relu() / _CAP_SOFTNESS).log1p()) * seen


def mixture_surprise(raw: Tensor, target: Tensor, recipe: Recipe) -> Tensor:
    """The same for each value under the equal mixture over the first axis of `raw`: the log score of a map."""
    return _mixed(surprise(raw, target, recipe))


def training_loss(raw: Tensor, divergence: Tensor, target: Tensor, recipe: Recipe) -> Tensor:
    """Per target value: the Monte Carlo likelihood of whole tasks, or the variational bound (Foong et al., 2020).

    With one draw and no latents, both are the ConvCNP's plain likelihood.
    """
    whole = surprise(raw, target, recipe).sum((2, 3))
    total = whole.mean(0) + divergence if recipe.objective == "variational" else _mixed(whole)
    return total.sum() / target.isfinite().sum().clamp(min=1)


def _mixed(surprises: Tensor) -> Tensor:
    return surprises[0] if len(surprises) == 1 else math.log(len(surprises)) - torch.logsumexp(-surprises, 0)
