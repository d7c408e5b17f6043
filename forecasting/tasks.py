"""A task is one time slice: what was known then, and what followed."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from forecasting.context import describe, recent_level
from forecasting.hiding import Hidden, hide
from forecasting.known import Known
from forecasting.recipe import Recipe
from forecasting.record import PAST, Record
from forecasting.supports import Support

_GAIN_SPREAD = 0.5  # of the logarithm
_PAST = list(range(1 - PAST, 1))
_CANDIDATES = 64  # sites among which a crop's centre is drawn


@dataclass(frozen=True)
class Tasks:
    """A batch of tasks on one support."""

    support: Support
    levels: Tensor  # (task, channel, site): estimates of the encoded value, from every context set
    others: Tensor  # (task, channel, site): the rest of the context
    present: Tensor  # (task, 1, site): 1 where a site has any recent value
    target: Tensor  # (task, lead, site): as observed, NaN where there is nothing to score
    # Only for Gaussian processes, each (task, channel, site):
    history: Tensor | None = None  # the encoded slices, oldest first, NaN where missing or hidden
    base: Tensor | None = None  # each site's recent level
    coordinates: Tensor | None = None  # row and column on the whole raster, from -1 to 1; then the season

    def split(self, size: int) -> list[Self]:
        parts = {name: values.split(size) for name, values in vars(self).items() if isinstance(values, Tensor)}
        return [replace(self, **dict(zip(parts, each, strict=True))) for each in zip(*parts.values(), strict=True)]

    def scoring(self, keep: Tensor) -> Self:
        return replace(self, target=self.target.where(keep, torch.nan))


def tasks_at(record: Record, recipe: Recipe, origins: np.ndarray, flow: Tensor | None = None) -> Tasks:
    """The whole domain at each origin, with nothing hidden. A tile is given the `flow` of the grid that it is from."""
    sites = np.arange(record.support.sites)[None].repeat(len(origins), 0)
    return _build(_Window(record, origins, sites), record.support, recipe, flow=flow)


@dataclass(frozen=True)
class Episodes:
    """Random tasks whose targets lie in the slices that `scored` (time,) marks."""

    record: Record
    recipe: Recipe
    scored: np.ndarray
    weights: np.ndarray  # (time,): each origin's chance of being drawn
    training: bool
    sites: Tensor | None = None  # (site,): if given, only these are scored

    @classmethod
    def of(cls, record: Record, recipe: Recipe, scored: np.ndarray, *, training: bool) -> Self:
        wanted = np.pad(scored & record.observed, (0, max(recipe.leads)))
        useful = record.observed & np.any([wanted[lead : lead + len(record)] for lead in recipe.leads], 0)
        # Judged by the slice before: drawing by what is to be predicted would bias the forecast.
        return cls(record, recipe, scored, useful * np.roll(record.activity, 1), training)

    def batches(self, count: int, size: int, rng: np.random.Generator) -> list[Tasks]:
        """Several are drawn at once, where each operation would else take less time than calling it."""
        sites = self.record.support.crop_sites
        together = int(np.clip((2**22 if self.record.values.is_cuda else 2**14) // (size * sites), 1, 16))
        drawn = (self.draw(size * min(together, count - start), rng) for start in range(0, count, together))
        return [batch for tasks in drawn for batch in tasks.split(size)]

    def draw(self, count: int, rng: np.random.Generator) -> Tasks:
        record, recipe = self.record, self.recipe
        origins = rng.choice(len(record), count, p=self.weights / self.weights.sum())
        mirror = rng if self.training and recipe.mirrored else None
        support, sites = record.support.crop(self._centres(origins, rng), mirror)
        window = _Window(record, origins, sites)
        elsewhere = _Window(record, rng.integers(len(record), size=count), sites)
        hidden = hide(elsewhere.rows(record.values, _lags(recipe)).isnan(), self._hidden_share(), rng)
        gain = rng.lognormal(0, _GAIN_SPREAD, (count, 1, 1)) if self.training and recipe.transient else None
        tasks = _build(window, support, recipe, hidden, gain)
        leads = np.array(recipe.leads)
        times = np.minimum(origins[:, None] + leads, len(record) - 1)
        keep = torch.from_numpy(self.scored[times])[..., None].to(hidden.tasks.device)
        keep = keep if self.sites is None else keep & self.sites[window.sites][:, None]
        # A forecast is judged as it will be issued, with all that was known.
        ahead = torch.from_numpy(leads > 0)[:, None].to(keep.device)
        return tasks.scoring(keep if self.training else keep & ~(hidden.tasks & ahead))

    def _hidden_share(self) -> float:
        if 0 in self.recipe.leads:
            return 1.0 if len(self.recipe.leads) == 1 else 0.5
        return 0.15 if self.training else 0.0

    def _centres(self, origins: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A site for each task to be cropped around, more often one where something was happening."""
        if self.record.support.crop_shape == self.record.support.shape:
            return np.zeros(len(origins), np.int64)
        candidates = rng.integers(self.record.support.sites, size=(len(origins), _CANDIDATES))
        before = _Window(self.record, origins, candidates).rows(self.record.values, [-1])[:, 0].cpu().numpy()
        weights = np.where(np.isnan(before), 0.01, np.where(before == 0, 0.15, 1.0))
        return candidates[np.arange(len(origins)), (rng.exponential(size=weights.shape) / weights).argmin(1)]


class _Window:
    """Reads tensors over (time, site, ...) relative to each task's origin, at each task's sites."""

    def __init__(self, record: Record, origins: np.ndarray, sites: np.ndarray) -> None:
        self.record = record
        self.origins, self.sites = (torch.from_numpy(index).to(record.values.device) for index in (origins, sites))

    def rows(self, source: Tensor, offsets: list[int]) -> Tensor:
        """(task, channel, site), with each of the source's trailing channels at every offset; NaN outside its rows."""
        if not source.numel():
            return source.new_empty(len(self.origins), 0, self.sites.shape[1])
        times = self.origins[:, None] + torch.tensor(offsets, device=source.device)
        inside = times.clamp(0, len(source) - 1)
        index = inside[:, :, None] * source.shape[1] + self.sites[:, None, :]
        picked = source.reshape(source.shape[0] * source.shape[1], -1).index_select(0, index.flatten())
        picked = picked.view(*index.shape, -1).add_(torch.where(times == inside, 0, torch.nan)[:, :, None, None])
        return picked.permute(0, 3, 1, 2).flatten(1, 2)


def _lags(recipe: Recipe) -> list[int]:
    return list(range(1 - recipe.history, 1))


def _spells(past: Tensor) -> Tensor:
    """Each past covariate at the origin and over two spans before it: rain drives malaria with a delay."""
    spans = past.unflatten(1, (past.shape[1] // len(_PAST), len(_PAST))).tensor_split([-4, -1], 2)
    return torch.cat([span.nanmean(2) for span in spans], 1)


def _build(
    window: _Window,
    support: Support,
    recipe: Recipe,
    hidden: Hidden | None = None,
    gain: np.ndarray | None = None,
    flow: Tensor | None = None,
) -> Tasks:
    """`gain` (task, 1, 1) makes each task's rain heavier or lighter."""
    record = window.record
    recent = window.rows(record.recent, [-record.since])
    usual = window.rows(record.usual, [lead - record.since for lead in sorted({0, *recipe.leads})])
    target = window.rows(record.values, list(recipe.leads))
    static = record.static[window.sites].mT
    if gain is None:
        history = window.rows(record.encoded, _lags(recipe))
    else:
        factor = target.new_tensor(gain)
        history, target = recipe.encode(factor * window.rows(record.values, _lags(recipe))), factor * target
    if hidden:
        history = history.masked_fill(hidden.values, torch.nan)
        recent, usual = recent.masked_fill(hidden.sites, torch.nan), usual.masked_fill(hidden.sites, torch.nan)
        # The cells of a map made from gauges have no covariates; a gauge without readings has.
        static = static.masked_fill(hidden.sites & (window.origins % 2 == 0)[:, None, None], torch.nan)
        if 0 in recipe.leads:
            target[:, 0].masked_fill_(~hidden.values[:, -1], torch.nan)
    known = Known(
        history=history,
        recent=recent,
        usual=usual,
        season=record.season[window.origins][:, :, None].expand(-1, -1, support.sites),
        size=record.size[window.sites][:, None],
        static=static,
        covariates=torch.cat([_spells(window.rows(record.past, _PAST)), window.rows(record.ahead, [0])], 1),
        flow=flow,
    )
    sets = describe(known, support, recipe).values()
    tasks = Tasks(
        support=support,
        levels=torch.cat([channels for named in sets for channels in named.levels], 1),
        others=torch.cat([channels for named in sets for channels in named.others], 1),
        present=history.isfinite().any(1, keepdim=True).float(),
        target=target,
    )
    if recipe.gaussian:
        coordinates = torch.cat([_positions(record.support).to(history.device)[window.sites].mT, known.season], 1)
        base = recent_level(recent[:, :1], recent[:, 2:], known.size, recipe)
        return replace(tasks, history=history, base=base, coordinates=coordinates)
    return tasks


def _positions(support: Support) -> Tensor:
    cells = torch.stack([support.places.rows, support.places.columns], 1)
    return (2 * cells + 1 - torch.tensor(support.shape)) / max(support.shape)
