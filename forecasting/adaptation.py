"""Calibration that keeps learning from how the model's recent forecasts verified.

The adjustment at an origin is a function of the model and the observations up to that origin alone. A backtest
therefore replays exactly what a schedule would have issued, and a missed run changes nothing.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from forecasting.correlation import Correlation, variance_of_sum
from forecasting.model import Model
from forecasting.objectives import mixture_surprise
from forecasting.predictive import Predictive
from forecasting.series import Series

_SHIFTS = torch.linspace(-0.9, 0.9, 7)  # of the location, in units of the first guess's error
_WIDENINGS = torch.linspace(-0.6, 0.9, 7)  # of the log spread
_TIGHTENINGS = torch.linspace(0, 5, 21)  # none below 0: zeros pull normal scores together, and feign independence
_SHIFT_PRIOR, _WIDENING_PRIOR, _TIGHTENING_PRIOR = 0.1, 0.2, 1.5  # standard deviations
_HALF_LIFE = 12.0  # slices
_WINDOW = 40  # slices; fewer on a large domain, where each one costs a forecast
_WINDOW_VALUES = 4_000_000
_WORTH = 4.0  # independent values that one slice is taken to hold
_SITES = 256  # whose log score is looked at
_REFINEMENT = 43  # points on each axis on which the posterior is summed


@dataclass(frozen=True)
class Adjustment:
    shift: list[float]  # for each lead, added to the location
    widening: list[float]  # for each lead, added to the log spread
    tightening: float  # see Correlation.tightened
    verified: int  # forecasts that it rests on

    def __call__(self, predictive: Predictive) -> Predictive:
        raw = predictive.raw.clone()
        raw[:, :2] += torch.tensor([self.shift, self.widening], device=raw.device)[..., None]
        return replace(predictive, raw=raw, correlation=predictive.correlation.tightened(self.tightening))

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**json.loads(text))


@dataclass(frozen=True)
class _Evidence:
    """How one forecast verified, for each lead by itself."""

    scores: Tensor  # (lead, shift, widening): the mean log score with each adjustment
    total: Tensor  # (lead,): the sum of the sites' normal scores, weighted by their spreads
    variances: Tensor  # (part, lead): that sum's variance under each part of the correlation


def adjustments(model: Model, series: Series, origins: Sequence[int]) -> Iterator[tuple[Adjustment, Predictive]]:
    """For each of the ascending `origins`, the adjustment learnt by then and the forecast that it applies to."""
    leads = torch.tensor(model.recipe.leads)
    window = int(np.clip(_WINDOW_VALUES // series.support.sites, 4, _WINDOW)) if leads.any() else 0
    first, wanted = int(np.searchsorted(series.labels, model.cutoff)), set(origins)
    needed = sorted(wanted.union(*(range(max(first, origin - window), origin) for origin in origins)))
    outcomes, evidence = series.outcomes(model.recipe.leads), dict[int, _Evidence]()
    unit = torch.stack([network.first_guess.error[:, 0].cpu() for network in model.networks]).mean(0)
    for origin, predictive in zip(needed, model.predict_each(series, needed), strict=True):
        evidence = {time: found for time, found in evidence.items() if time >= origin - window}
        if origin in wanted:
            # The age of each forecast's outcome at each lead; negative if that is still to come.
            ages = origin - torch.tensor(list(evidence))[:, None] - leads
            weights = 0.5 ** (ages / _HALF_LIFE) * (ages >= 0)
            yield _learn(list(evidence.values()), weights, unit, model.correlation), predictive
        if window and origin < origins[-1]:
            evidence[origin] = _verify(predictive, torch.from_numpy(outcomes(origin)), unit, model)


def _verify(predictive: Predictive, outcome: Tensor, unit: Tensor, model: Model) -> _Evidence:
    raw = predictive.raw.cpu()
    outcome = outcome.masked_fill(predictive.fixed.cpu(), torch.nan)
    outcome[torch.tensor(predictive.leads) == 0] = torch.nan
    stride = (outcome.shape[1] // _SITES) | 1
    some = outcome[:, ::stride]
    change = torch.zeros(len(_SHIFTS), len(_WIDENINGS), *raw.shape[1:3], 1)
    change[:, :, 0] = _SHIFTS[:, None, None, None] * unit[:, None]
    change[:, :, 1] = _WIDENINGS[:, None, None]
    scores = mixture_surprise(raw[:, None, None, ..., ::stride] + change, some, model.recipe).sum(-1)
    scores = scores / some.isfinite().sum(1).clamp(min=1)

    components, value = predictive.likelihood.of(raw, predictive.units), outcome.nan_to_num()
    level = (components.cdf(value) + components.cdf(value.nextafter(value - 1))).mean(0).float() / 2
    typical = predictive.likelihood.of(raw.mean(0), predictive.units)
    spread = typical.from_normal(torch.tensor([-1.0, 1.0])[:, None, None]).diff(dim=0)[0].float() * outcome.isfinite()
    total = (spread * torch.special.ndtri(level.clamp(1e-3, 1 - 1e-3))).sum(1)
    return _Evidence(scores.permute(2, 0, 1), total, variance_of_sum(spread, predictive.places))


def _learn(evidence: list[_Evidence], weights: Tensor, unit: Tensor, correlation: Correlation) -> Adjustment:
    """Posterior means, from Gaussian priors around no change and scores discounted by `weights` (forecast, lead)."""
    if not evidence:
        return Adjustment([0.0] * len(unit), [0.0] * len(unit), 0.0, 0)
    own = torch.einsum("fl,flsw->lsw", weights, torch.stack([found.scores for found in evidence]))
    # Leads mostly go wrong together, and the first to verify warns the others.
    scores = (own + own.mean(0)) / 2
    scores = torch.nn.functional.interpolate(
        (scores - scores.amin((1, 2), keepdim=True))[None],
        (_REFINEMENT, _REFINEMENT),
        mode="bicubic",
        align_corners=True,
    )[0]
    shifts, widenings = (torch.linspace(axis[0], axis[-1], _REFINEMENT) for axis in (_SHIFTS, _WIDENINGS))
    prior = 0.5 * ((shifts[:, None] / _SHIFT_PRIOR) ** 2 + (widenings / _WIDENING_PRIOR) ** 2)
    posterior = (-_WORTH * scores - prior).flatten(1).softmax(1).view_as(scores)
    shift, widening = posterior.sum(2) @ shifts, posterior.sum(1) @ widenings

    totals = torch.stack([found.total for found in evidence]) / widening.exp()
    shares = torch.stack([correlation.tightened(float(amount)).shares for amount in _TIGHTENINGS])
    variances = torch.einsum("tpl,fpl->tfl", shares, torch.stack([found.variances for found in evidence])) + 1e-12
    # Student's t with 8 degrees of freedom, so that one freak slice does not decide.
    surprises = 0.5 * variances.log() + 4.5 * (totals.square() / variances / 7).log1p()
    surprises = (weights * surprises).mean(2).sum(1) + 0.5 * (_TIGHTENINGS / _TIGHTENING_PRIOR) ** 2
    tightening = float(_TIGHTENINGS[surprises.argmin()])
    leading = weights.any(0).float().cummax(0).values  # lead 0 is never verified, so it is left alone
    return Adjustment(_rounded(shift * unit * leading), _rounded(widening * leading), tightening, len(evidence))


def _rounded(values: Tensor) -> list[float]:
    return values.double().round(decimals=4).tolist()
