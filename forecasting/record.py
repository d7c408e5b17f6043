"""A series made ready for drawing tasks: in memory, with each site's usual level as it was known at each time."""

import math
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from forecasting.recipe import RECALLED_VALUES, Recipe
from forecasting.series import Series
from forecasting.spikes import LOOK_BACK, without_spikes
from forecasting.supports import Support

RECENT = 24  # slices that give a site's recent level and roughness
PAST = 10  # slices of a past covariate that a task sees


@dataclass(frozen=True)
class Record:
    """Tensors are (time, site) unless stated, NaN where unknown. Row t depends on no slice after t.

    The rows of `usual` run on past the last slice, to the last lead. It is empty without seasons, and has its third
    channel only for a `regional` recipe.
    """

    support: Support
    values: Tensor  # as observed: the targets
    encoded: Tensor  # as a network sees them
    recent: Tensor  # (time, site, 3): mean and mean absolute change before t, and the mean of a long time before t
    usual: Tensor  # (time, site, 3): mean and deviation around this time in earlier years, and the mean just then
    season: Tensor  # (time, harmonic)
    size: Tensor  # (site,): log population less its mean, else 0
    static: Tensor  # (site, covariate)
    past: Tensor  # (time, site, covariate)
    ahead: Tensor  # (time, site, covariate)
    observed: np.ndarray  # (time,): whether the slice has any value
    activity: np.ndarray  # (time,): how much there is to learn from it, which is more where more of it is not zero
    since: int  # the earliest origin, at which the rows of `recent` and `usual` begin

    @classmethod
    def of(cls, series: Series, recipe: Recipe, since: int = 0) -> Self:
        """From a series in memory."""
        values = torch.from_numpy(series.values)
        believed = without_spikes(values, series.support.places) if recipe.likelihood.whole else values
        encoded = recipe.encode(believed)
        parts = encoded.split(max(1, 2**20 // len(values)), 1)
        unknown = torch.full((1, values.shape[1], 3), torch.nan)
        return cls(
            support=series.support,
            values=values,
            encoded=encoded,
            recent=unknown if recipe.transient else torch.cat([_recent(part, recipe, since) for part in parts], 1),
            usual=torch.cat([_usual(part, recipe, since) for part in parts], 1),
            season=_season(series, recipe),
            size=_size(series),
            observed=np.isfinite(series.values).any(1),
            activity=_activity(series.values),
            since=since,
            **_covariates(series, recipe),
        )

    def with_covariates(self, series: Series, recipe: Recipe) -> Self:
        return replace(self, **_covariates(series, recipe))

    def __len__(self) -> int:
        return len(self.values)

    def to(self, device: torch.device) -> Self:
        return replace(self, **{name: part.to(device) for name, part in vars(self).items() if hasattr(part, "to")})


def memory(recipe: Recipe) -> int:
    """How many slices before an origin can influence its forecast."""
    if recipe.transient:
        return PAST if recipe.covariates else recipe.history
    seasons = math.ceil((recipe.years + _first_year(recipe)) * recipe.period) if recipe.years else 0
    return max(seasons, _long_window(recipe), RECENT + 1) + LOOK_BACK


def _activity(values: np.ndarray) -> np.ndarray:
    root = np.sqrt(np.count_nonzero((values > 0) | (values < 0), axis=1) / values.shape[1])
    return root + 0.15 * root.mean() + 1e-6


class _Sums:
    """Sums and counts of the known values in any span of rows."""

    def __init__(self, values: Tensor) -> None:
        self.running = torch.zeros(len(values) + 1, 2, values.shape[1], dtype=torch.float64)
        self.running[1:, 0], self.running[1:, 1] = values.nan_to_num(), values == values
        self.running.cumsum_(0)

    def over(self, start: Tensor, stop: Tensor) -> Tensor:
        last = len(self.running) - 1
        return self.running.index_select(0, stop.clamp(0, last)) - self.running.index_select(0, start.clamp(0, last))


def _mean(sums: Tensor) -> Tensor:
    return (sums[:, 0] / sums[:, 1]).float()


def _long_window(recipe: Recipe) -> int:
    if recipe.years:
        return max(round(recipe.period), RECENT)
    return int(np.clip(RECALLED_VALUES / recipe.sites, RECENT, 2000)) if recipe.name == "climatology" else RECENT


def _recent(encoded: Tensor, recipe: Recipe, since: int) -> Tensor:
    now, long = torch.arange(since, len(encoded)), _long_window(recipe)
    levels, changes = _Sums(encoded), _Sums(encoded.diff(dim=0, prepend=encoded[:1] * torch.nan).abs())
    spans = (levels, RECENT), (changes, RECENT), (levels, long)
    return torch.stack([_mean(sums.over(now - length, now)) for sums, length in spans], 2)


def _half_window(recipe: Recipe) -> int:
    return int(recipe.period / 24)


def _first_year(recipe: Recipe) -> int:
    """The fewest years back at which the window around the last lead lies wholly before the origin."""
    return math.ceil((max(recipe.leads) + _half_window(recipe) + 2) / recipe.period)


def _usual(encoded: Tensor, recipe: Recipe, since: int) -> Tensor:
    if not recipe.years:
        return encoded.new_empty(0, encoded.shape[1], 2)
    now, half, first = torch.arange(since, len(encoded) + max(recipe.leads)), _half_window(recipe), _first_year(recipe)
    then = [now - round(year * recipe.period) for year in range(first, first + recipe.years)]
    then = [times for times in then if times[-1] + half >= 0] or then[:1]

    def mean(sums: _Sums, reach: int) -> Tensor:
        return _mean(reduce(Tensor.add_, (sums.over(times - reach, times + reach + 1) for times in then)))

    sums = _Sums(encoded)
    usual = mean(sums, half)
    deviation = (mean(_Sums(encoded.square()), half) - usual.square()).clamp(min=1e-4).sqrt()
    return torch.stack([usual, deviation, *([mean(sums, 0)] if recipe.regional else [])], 2)


def _season(series: Series, recipe: Recipe) -> Tensor:
    cycles = [series.year_phase, 2 * series.year_phase] if recipe.years else []
    cycles += [series.day_phase] if recipe.daily_cycle else []
    angles = math.tau * torch.tensor(np.array(cycles), dtype=torch.float32).reshape(-1, len(series)).T
    return torch.cat([angles.sin(), angles.cos()], 1)


def _size(series: Series) -> Tensor:
    if series.population is None:
        return torch.zeros(series.support.sites)
    size = torch.tensor(series.population, dtype=torch.float32).clamp(min=1).log()
    return (size - size.nanmean()).nan_to_num()


def _covariates(series: Series, recipe: Recipe) -> dict[str, Any]:
    found = {}
    for role, shape in (
        ("static", series.values.shape[1:]),
        ("past", series.values.shape),
        ("ahead", series.values.shape),
    ):
        given = getattr(series, role)
        columns = [scaled(given[name]).reshape(shape) for name, scaled in recipe.covariates.items() if name in given]
        found[role] = torch.stack(columns, -1) if columns else torch.empty(*shape, 0)
    return found
