"""Putting covariates on a common scale."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Scaling:
    mean: float
    deviation: float
    soft_zero: float  # above 0 for a skewed amount such as rain, which is first turned into log(1 + value / soft_zero)

    @classmethod
    def of(cls, values: np.ndarray) -> Self | None:
        """None for a covariate that never varies."""
        known = values[np.isfinite(values)].astype(float)
        if not known.size or not np.ptp(known):
            return None
        soft_zero = float(known.mean()) / 2 if known.min() >= 0 and known.std() > known.mean() / 2 else 0.0
        known = np.log1p(known / soft_zero) if soft_zero else known
        return cls(float(known.mean()), float(known.std()), soft_zero)

    def __call__(self, values: np.ndarray) -> Tensor:
        tensor = torch.tensor(values, dtype=torch.float32)
        tensor = (tensor.clamp(min=0) / self.soft_zero).log1p() if self.soft_zero else tensor
        return ((tensor - self.mean) / self.deviation).clamp(-6, 6)
