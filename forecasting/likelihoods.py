"""The distribution of one value: Gaussian, Bernoulli-Weibull for rain, negative binomial for counts.

Each is built from unconstrained parameters (..., parameter, lead, site). The first locates it, the second is the log
of its spread, and rain has a third, the log odds of being wet.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import torch
from scipy import special
from torch import Tensor
from torch.nn import functional

from forecasting.count_quantiles import negative_binomial_quantile


@dataclass(frozen=True)
class Units:
    """The typical place and size of a variable's values, fixed at training."""

    centre: float = 0.0
    scale: float = 1.0
    trace: float = 0.0  # rain below this is scored only as "wet, but less than this"


@dataclass(frozen=True)
class Gaussian:
    """Any real quantity, such as temperature."""

    mean: Tensor
    deviation: Tensor
    parameters: ClassVar[int] = 2
    whole: ClassVar[bool] = False

    @staticmethod
    def units(values: np.ndarray) -> Units:
        return Units(float(values.mean(dtype=np.float64)), float(values.std(dtype=np.float64)) or 1.0)

    @staticmethod
    def encode(values: Tensor, units: Units) -> Tensor:
        return (values - units.centre) / units.scale

    @staticmethod
    def first_guess(level: Tensor, error: Tensor) -> list[Tensor]:
        """Parameters for an encoded value expected at `level`, give or take `error`."""
        return [level, error.log()]

    @classmethod
    def of(cls, raw: Tensor, units: Units) -> Self:
        location, spread = raw.unbind(-3)
        return cls(units.centre + units.scale * location, units.scale * spread.clamp(-7, 3).exp())

    def log_prob(self, value: Tensor) -> Tensor:
        return -0.5 * ((value - self.mean) / self.deviation).square() - (self.deviation * math.sqrt(math.tau)).log()

    def cdf(self, value: Tensor) -> Tensor:
        return torch.special.ndtr((value - self.mean) / self.deviation)

    def from_normal(self, score: Tensor, *, exact: bool = True) -> Tensor:
        """The quantile at the level that a standard normal `score` has. `exact` bears only on counts."""
        return self.mean + self.deviation * score


@dataclass(frozen=True)
class BernoulliWeibull:
    """Rain in mm: zero with probability 1 - wet, else Weibull(scale, shape)."""

    wet_odds: Tensor  # logarithm
    log_scale: Tensor
    shape: Tensor
    trace: float
    parameters: ClassVar[int] = 3
    whole: ClassVar[bool] = False

    @staticmethod
    def units(values: np.ndarray) -> Units:
        wet = values[values > 0] if (values > 0).any() else np.full(1, 0.1)
        light, moderate = np.quantile(wet, [0.1, 0.3]).tolist()
        mean = float(wet.mean())
        return Units(scale=max(moderate, mean / 10), trace=min(1.5 * light, 0.6 * mean))

    @staticmethod
    def encode(values: Tensor, units: Units) -> Tensor:
        # The step at zero lets a network tell drizzle from dry.
        return (values / units.scale).log1p() + 0.3 * values.sign()

    @staticmethod
    def first_guess(level: Tensor, error: Tensor) -> list[Tensor]:
        return [level, error.clamp(min=0.1).log(), 2.5 * level.clamp(max=3) - 2]

    @classmethod
    def of(cls, raw: Tensor, units: Units) -> Self:
        location, spread, odds = raw.unbind(-3)
        # Shapes far below 1/2 have tails that no rain has, and means without bound.
        shape = 1 / (0.02 + 2.2 * (spread - 0.5).sigmoid())
        return cls(odds, location.clamp(-12, 12) + math.log(units.scale), shape, units.trace)

    @property
    def mean(self) -> Tensor:
        return self._wet * (self.log_scale + (1 + 1 / self.shape).lgamma()).exp()

    def log_prob(self, value: Tensor) -> Tensor:
        """Instruments round light rain to a few values, on which a density could score without bound."""
        wet, light = value.sign(), (value < self.trace).float()
        log_value = value.clamp(min=self.trace).log()
        power = self.shape * (log_value - self.log_scale)
        # Continued as a straight line, so that one wild value cannot overflow.
        hazard = power.clamp(max=10).exp() * (1 + (power - 10).relu())
        amount = torch.lerp(self.shape.log() + power - log_value - hazard, (1e-12 - (-hazard).expm1()).log(), light)
        return wet * (self.wet_odds + amount) - functional.softplus(self.wet_odds)

    def cdf(self, value: Tensor) -> Tensor:
        hazard = (self.shape * (value.clamp(min=0).log() - self.log_scale)).exp()
        return (1 - self._wet * (-hazard).exp()) * (value >= 0)

    def from_normal(self, score: Tensor, *, exact: bool = True) -> Tensor:
        hazard = self._log_twice_wet - (score * math.sqrt(0.5)).erfc_().log_()
        # Logarithms and powers of 0 are slow on a CPU, so dry values are zeroed afterwards.
        wet = hazard.clamp_(min=0).sign()
        return torch.addcdiv(self.log_scale, hazard.clamp_(min=1e-12).log_(), self.shape).exp_().mul_(wet)

    @cached_property
    def _wet(self) -> Tensor:
        return self.wet_odds.sigmoid()

    @cached_property
    def _log_twice_wet(self) -> Tensor:
        return functional.logsigmoid(self.wet_odds) + math.log(2)


@dataclass(frozen=True)
class NegativeBinomial:
    """Counts with variance mean + mean² / size. In double precision, since counts reach millions."""

    mean: Tensor
    size: Tensor
    parameters: ClassVar[int] = 2
    whole: ClassVar[bool] = True

    @staticmethod
    def units(values: np.ndarray) -> Units:
        return Units()

    @staticmethod
    def encode(values: Tensor, units: Units) -> Tensor:
        return values.log1p()

    @staticmethod
    def first_guess(level: Tensor, error: Tensor) -> list[Tensor]:
        return [(level.clamp(0, 25).expm1() + 0.1).log(), error.clamp(min=0.05).log()]

    @classmethod
    def of(cls, raw: Tensor, units: Units) -> Self:
        location, spread = raw.double().unbind(-3)
        return cls(location.clamp(-12, 21).exp(), (-2 * spread.clamp(-5, 1.5)).exp())

    def log_prob(self, value: Tensor) -> Tensor:
        value = value.double()
        ways = (value + self.size).lgamma() - self.size.lgamma() - (value + 1).lgamma()
        return (ways - self.size * (self.mean / self.size).log1p() - value * (self.size / self.mean).log1p()).float()

    def cdf(self, value: Tensor) -> Tensor:
        count = value.cpu().double().floor().numpy()
        size, success = self.size.cpu().numpy(), (self.size / (self.size + self.mean)).cpu().numpy()
        return torch.from_numpy(special.betainc(size, count.clip(0) + 1, success) * (count >= 0)).to(self.mean.device)

    def from_normal(self, score: Tensor, *, exact: bool = True) -> Tensor:
        arrays = (each.cpu().double().numpy() for each in (score.clamp(-7, 7), self.mean, self.size))
        return torch.from_numpy(negative_binomial_quantile(*arrays, exact=exact)).to(self.mean.device)


Likelihood = Gaussian | BernoulliWeibull | NegativeBinomial
LIKELIHOODS: dict[str, type[Likelihood]] = {"real": Gaussian, "rain": BernoulliWeibull, "counts": NegativeBinomial}
