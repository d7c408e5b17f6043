"""The few numbers by which verified forecasts correct a model's calibration, and how they are learnt."""

import json
from dataclasses import asdict, dataclass, replace
from typing import Self

import torch
from torch import Tensor

from forecasting.correlation import Correlation
from forecasting.fields import variance_of_sum
from forecasting.objectives import mixture_surprise
from forecasting.predictive import Predictive
from forecasting.recipe import Recipe

_SHIFTS = torch.linspace(-0.9, 0.9, 7)  # of the location, in units of the first guess's error
_WIDENINGS = torch.linspace(-0.6, 0.9, 7)  # of the log spread
_WETTINGS = torch.linspace(-2.5, 2.5, 21)  # of the log odds of rain
_TIGHTENINGS = torch.linspace(0, 5, 21)  # none below 0: zeros pull normal scores together, and feign independence
_SHIFT_PRIOR, _WIDENING_PRIOR, _WETTING_PRIOR, _TIGHTENING_PRIOR = 0.1, 0.2, 0.6, 1.5  # standard deviations
_WORTH = 4.0  # independent values that one slice is taken to hold
_SITES = 256  # whose log score is looked at
_REFINEMENT = 43  # points on each axis on which the posterior is summed


@dataclass(frozen=True)
class Adjustment:
    shift: list[float]  # for each lead, added to the location
    widening: list[float]  # for each lead, added to the log spread
    wetting: list[float]  # for each lead, added to the log odds of rain; 0 for any other variable
    tightening: float  # see Correlation.tightened
    verified: int  # forecasts that it rests on

    def __call__(self, predictive: Predictive) -> Predictive:
        changes = [self.shift, self.widening, self.wetting][: predictive.likelihood.parameters]
        raw = predictive.raw + torch.tensor(changes, device=predictive.raw.device)[..., None]
        return replace(predictive, raw=raw, correlation=predictive.correlation.tightened(self.tightening))

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**json.loads(text))


@dataclass(frozen=True)
class Evidence:
    """How one forecast verified, for each lead by itself."""

    scores: Tensor  # (lead, shift, widening): the mean log score with each adjustment
    wet_scores: Tensor  # (lead, wetting): the same for whether it rained
    total: Tensor  # (lead,): the sum of the sites' normal scores, weighted by their spreads
    variances: Tensor  # (part, lead): that sum's variance under each part of the correlation


def verify(predictive: Predictive, outcome: Tensor, unit: Tensor, recipe: Recipe) -> Evidence:
    """`outcome` is (lead, site), and `unit` (lead,) the first guess's error."""
    raw = predictive.raw.cpu()
    outcome = outcome.masked_fill(predictive.fixed.cpu(), torch.nan)
    outcome[torch.tensor(predictive.leads) == 0] = torch.nan
    stride = (outcome.shape[1] // _SITES) | 1
    some = outcome[:, ::stride]
    change = torch.zeros(len(_SHIFTS), len(_WIDENINGS), *raw.shape[1:3], 1)
    change[:, :, 0] = _SHIFTS[:, None, None, None] * unit[:, None]
    change[:, :, 1] = _WIDENINGS[:, None, None]
    scores = mixture_surprise(raw[:, None, None, ..., ::stride] + change, some, recipe).sum(-1)
    scores = scores / some.isfinite().sum(1).clamp(min=1)

    components, value = predictive.likelihood.of(raw, predictive.units), outcome.nan_to_num()
    level = (components.cdf(value) + components.cdf(value.nextafter(value - 1))).mean(0).float() / 2
    typical = predictive.likelihood.of(raw.mean(0), predictive.units)
    spread = typical.from_normal(torch.tensor([-1.0, 1.0])[:, None, None], exact=False).diff(dim=0)[0].float()
    spread = spread * outcome.isfinite()
    total = (spread * torch.special.ndtri(level.clamp(1e-3, 1 - 1e-3))).sum(1)
    # A model that sees the rain coming has nothing to learn from a dry spell.
    wet_scores = _wet_scores(raw[:, 2 : 2 if recipe.motion else 3, :, ::stride], some)
    return Evidence(scores.permute(2, 0, 1), wet_scores, total, variance_of_sum(spread, predictive.places))


def _wet_scores(odds: Tensor, outcome: Tensor) -> Tensor:
    """From log odds (component, 1, lead, site). Without any, the score is the same whatever is added."""
    if not odds.numel():
        return torch.zeros(len(outcome), len(_WETTINGS))
    chance = ((odds + _WETTINGS[:, None, None]) * torch.where(outcome > 0, 1, -1)).sigmoid().mean(0)
    seen = outcome.isfinite()
    return (-(chance.clamp(min=1e-12).log() * seen).sum(-1) / seen.sum(-1).clamp(min=1)).T


def learn(evidence: list[Evidence], weights: Tensor, unit: Tensor, correlation: Correlation) -> Adjustment:
    """Posterior means, from Gaussian priors around no change and scores discounted by `weights` (forecast, lead)."""
    if not evidence:
        return Adjustment([0.0] * len(unit), [0.0] * len(unit), [0.0] * len(unit), 0.0, 0)
    scores, wet_scores = (
        _pooled([found.scores for found in evidence], weights),
        _pooled([found.wet_scores for found in evidence], weights),
    )
    wetting = (-_WORTH * wet_scores - 0.5 * (_WETTINGS / _WETTING_PRIOR) ** 2).softmax(1) @ _WETTINGS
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
    shares = correlation.shares_tightened(_TIGHTENINGS)
    variances = torch.einsum("tpl,fpl->tfl", shares, torch.stack([found.variances for found in evidence])) + 1e-12
    # Student's t with 8 degrees of freedom, so that one freak slice does not decide.
    surprises = 0.5 * variances.log() + 4.5 * (totals.square() / variances / 7).log1p()
    surprises = (weights * surprises).mean(2).sum(1) + 0.5 * (_TIGHTENINGS / _TIGHTENING_PRIOR) ** 2
    tightening = float(_TIGHTENINGS[surprises.argmin()])
    leading = weights.any(0).float().cummax(0).values  # lead 0 is never verified, so it is left alone
    shift, widening, wetting = (change * leading for change in (shift * unit, widening, wetting))
    return Adjustment(_rounded(shift), _rounded(widening), _rounded(wetting), tightening, len(evidence))


def _pooled(scores: list[Tensor], weights: Tensor) -> Tensor:
    """Leads mostly go wrong together, and the first to verify warns the others."""
    own = torch.einsum("fl,fl...->l...", weights, torch.stack(scores))
    return (own + own.mean(0)) / 2


def _rounded(values: Tensor) -> list[float]:
    return values.double().round(decimals=4).tolist()
