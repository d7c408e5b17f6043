"""What every model returns: one distribution, from which both the maps and the members come."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import torch
from torch import Tensor

from forecasting import noise
from forecasting.correlation import Correlation
from forecasting.fields import Field
from forecasting.likelihoods import Likelihood, Units
from forecasting.mixture_quantiles import mixture_quantile
from forecasting.places import Places

_VALUES_AT_ONCE = 2**18  # keeps the work in the processor's cache
_MAPS, _PLACES = ("raw", "fixed", "fixed_values"), ("rows", "columns", "keys")


@dataclass(frozen=True)
class Predictive:
    """An equal mixture of components, with a Gaussian copula. Maps are (lead, site)."""

    likelihood: type[Likelihood]
    units: Units
    leads: tuple[int, ...]
    raw: Tensor  # (component, parameter, lead, site), calibrated
    fixed: Tensor  # (lead, site): where the value is not drawn, ...
    fixed_values: Tensor  # ... but is an observation, or NaN at a site that gets no forecast
    correlation: Correlation
    places: Places
    origin: int  # with the seed and the member's number, keys the noise

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Tiles of a grid as one forecast, row by row."""
        if len(parts) == 1:
            return parts[0]
        rows, columns, keys = (torch.cat([getattr(part.places, name) for part in parts]) for name in _PLACES)
        maps: dict[str, Any] = {name: torch.cat([getattr(part, name) for part in parts], -1) for name in _MAPS}
        return replace(parts[0], places=Places(rows, columns, keys, gridded=True), **maps).select(keys.argsort())

    @cached_property
    def group(self) -> int:
        """Members drawn together. It does not depend on how many are asked for, so neither can their rounding."""
        cells = math.prod(span.stop - span.start + 3 for span in self.places.box)
        size = len(self.leads) * max(cells, len(self.places.keys))
        return max(min((2**27 if self.raw.is_cuda else 2**19) // size, 32), min(2**16 // size, 256), 1)

    def to(self, device: torch.device) -> Self:
        return replace(self, **{name: getattr(self, name).to(device) for name in _MAPS})

    def select(self, sites: Tensor) -> Self:
        parts = {name: getattr(self, name)[..., sites] for name in _MAPS}
        return replace(self, places=self.places.select(sites), **parts)

    def at_lead(self, index: int) -> Self:
        """The distribution at the lead in this position. Its members are not those of the whole."""
        one = slice(index, index + 1)
        parts: dict[str, Any] = {name: getattr(self, name)[..., one, :] for name in _MAPS}
        correlation = replace(self.correlation, shares=self.correlation.shares[:, one])
        return replace(self, leads=self.leads[one], correlation=correlation, **parts)

    def mean(self) -> Tensor:
        return self._settled(self._components().mean.mean(0))

    def cdf(self, value: Tensor | float) -> Tensor:
        """P(X ≤ value), for a number or a map."""
        value = torch.as_tensor(value, device=self.raw.device)
        certain = (self.fixed_values <= value).float().where(self.fixed_values.isfinite(), torch.nan)
        return torch.where(self.fixed, certain, self._components().cdf(value).mean(0).float())

    def log_score(self, value: Tensor) -> Tensor:
        """Minus the log probability, or density, of a map of values; NaN where it is missing or nothing is drawn."""
        each = self._components().log_prob(value.nan_to_num())
        return (math.log(len(each)) - each.logsumexp(0)).where(value.isfinite() & ~self.fixed, torch.nan)

    def quantile(self, levels: list[float]) -> Tensor:
        """The least values whose cdf reaches each level: (level, lead, site)."""
        level = torch.tensor(levels, dtype=torch.float64, device=self.raw.device)[:, None, None]
        size = _VALUES_AT_ONCE * (256 if self.raw.is_cuda else 1) // (len(levels) * self.raw[:, 0, :, 0].numel())
        of = partial(self.likelihood.of, units=self.units)
        parts = [mixture_quantile(of, raw, level) for raw in self.raw.split(max(1, size), -1)]
        return self._settled(torch.cat(parts, -1).cummax(0).values)

    def sample(self, members: int, seed: int) -> Tensor:
        """(member, lead, site). Member k is the same whatever `members` is."""
        return torch.cat(list(self.sample_groups(members, seed)))

    def sample_groups(self, members: int, seed: int, first: int = 0) -> Iterator[Tensor]:
        """The same members, a few at a time, leaving out those before number `first`."""
        field = Field(self.correlation.mixing(), self.places, self.raw.device)
        components, fixed = [self.likelihood.of(raw, self.units) for raw in self.raw], bool(self.fixed.any())
        numbers = range(first - first % self.group, members + self.group)
        keys = torch.tensor([noise.key(seed, self.origin, number) for number in numbers], device=self.raw.device)
        for start in range(numbers.start, members, self.group):
            begin = max(first, start)
            drawn = field.draw(keys[start - numbers.start :][: self.group])[begin - start : members - start]
            for offset in range(min(len(components), len(drawn))):
                scores = drawn[offset :: len(components)]
                scores.copy_(components[(begin + offset) % len(components)].from_normal(scores))
            yield self._settled(drawn) if fixed else drawn

    def _components(self) -> Likelihood:
        return self.likelihood.of(self.raw, self.units)

    def _settled(self, values: Tensor) -> Tensor:
        return torch.where(self.fixed, self.fixed_values, values.float())
