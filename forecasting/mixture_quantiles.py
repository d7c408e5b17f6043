"""Quantiles of an equal mixture, which have no closed form."""

from collections.abc import Callable

import torch
from torch import Tensor

from forecasting.likelihoods import Likelihood

_BISECTIONS = 9  # before a straight line finishes the job


def mixture_quantile(of: Callable[[Tensor], Likelihood], raw: Tensor, level: Tensor) -> Tensor:
    """(level, lead, site), for the components `of` the parameters `raw` (component, parameter, lead, site).

    The components' own quantiles bracket the mixture's, and often settle it: at a dry cell all are 0.
    """
    components = of(raw)
    own = components.from_normal(torch.special.ndtri(level).float()[:, None])
    low, high = own.amin(1), own.amax(1)
    levels, leads, sites = unsettled = (low < high).nonzero(as_tuple=True)
    raw, level = raw[:, :, None, leads, sites], level.flatten()[levels].to(low.dtype)
    search = _least_count if components.whole else _crossing
    high[unsettled] = search(of, raw, level, low[unsettled], high[unsettled])
    return high


def _least_count(of: Callable[[Tensor], Likelihood], raw: Tensor, level: Tensor, low: Tensor, high: Tensor) -> Tensor:
    while len(at := (low < high).nonzero()[:, 0]):
        middle = ((low[at] + high[at]) / 2).floor()
        enough = _excess(of(raw[..., at]), middle, level[at]) >= 0
        low[at], high[at] = low[at].where(enough, middle + 1), middle.where(enough, high[at])
    return high


def _crossing(of: Callable[[Tensor], Likelihood], raw: Tensor, level: Tensor, low: Tensor, high: Tensor) -> Tensor:
    components = of(raw)
    high = low.where(_excess(components, low, level) >= 0, high)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        enough = _excess(components, middle, level) >= 0
        low, high = low.where(enough, middle), middle.where(enough, high)
    below, above = _excess(components, low, level), _excess(components, high, level)
    return torch.lerp(low, high, (below / (below - above)).nan_to_num(1.0).clamp(0, 1))


def _excess(components: Likelihood, value: Tensor, level: Tensor) -> Tensor:
    return components.cdf(value).mean(0)[0] - level
