"""Calibration: a shift and a gain on each of the likelihood's parameters, for each lead."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
import torch
from torch import Tensor

from forecasting.objectives import mixture_surprise
from forecasting.recipe import Recipe

_MOST_VALUES = 400_000  # components × leads × sites that a fit looks at


@dataclass(frozen=True)
class Calibration:
    """raw + shift + gain × (raw − centre). Tensors are (parameter, lead, 1)."""

    shift: Tensor
    gain: Tensor
    centre: Tensor

    @classmethod
    def neutral(cls, recipe: Recipe) -> Self:
        zero = torch.zeros(recipe.likelihood.parameters, len(recipe.leads), 1)
        return cls(zero, zero, zero)

    def __call__(self, raw: Tensor) -> Tensor:
        shift, gain, centre = (part.to(raw.device) for part in (self.shift, self.gain, self.centre))
        return raw + shift + gain * (raw - centre)


def fit_calibration(raw: Tensor, target: Tensor, recipe: Recipe, rng: np.random.Generator) -> Calibration:
    """Minimise the log score of the mixtures `raw` (component, parameter, lead, case) for `target` (lead, case)."""
    cases = target.isfinite().any(0).nonzero()[:, 0]
    cases = cases[rng.permutation(len(cases))[: _MOST_VALUES // (len(raw) * len(target))]]
    if not len(cases):
        return Calibration.neutral(recipe)
    raw, target = raw[..., cases], target[:, cases]
    centre, counts = raw.mean((0, 3))[..., None], target.isfinite().sum(1, keepdim=True).clamp(min=1)

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        numbers = torch.tensor(flat, dtype=torch.float32, requires_grad=True)
        shift, gain = numbers.view(2, *centre.shape)
        score = (mixture_surprise(Calibration(shift, gain, centre)(raw), target, recipe) / counts).sum(
            dtype=torch.float64
        )
        # The gain on the location is held tightly: it would compound at values beyond those seen.
        loss = score + 0.01 * numbers.square().sum() + gain[0].square().sum()
        loss.backward()
        assert numbers.grad is not None
        return loss.item(), numbers.grad.double().numpy()

    found = scipy.optimize.minimize(
        objective, np.zeros(2 * centre.numel()), jac=True, method="L-BFGS-B", options={"maxiter": 25}
    )
    shift, gain = torch.tensor(found.x, dtype=torch.float32).view(2, *centre.shape)
    return Calibration(shift, gain, centre)
