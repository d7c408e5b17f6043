"""Held-out predictions on which a correlation is tried: members drawn differentiably, and their scores."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from forecasting.correlation import Correlation
from forecasting.fields import PARTS, parts_alone
from forecasting.places import Places
from forecasting.ranks import covered
from forecasting.recipe import Recipe
from forecasting.training import HeldOut

_BLOCK_SIDES = (4, 12, 10**6)  # in raster cells
_KNOTS = torch.linspace(-3.5, 3.5, 15)
_MEMBERS = 8
_STOCK = 384
_RATIO_WEIGHT = 3.0


@dataclass(frozen=True)
class Ground:
    """What all the trials at the same places share."""

    stock: Tensor  # (draw, part, site): each part of the field, of which members are put together at random
    pairs: Tensor  # (lag, site): a near and a farther neighbour
    blocks: list[Tensor]  # (site,) for each side: the block that it lies in

    @classmethod
    def of(cls, places: Places, rng: np.random.Generator) -> Self:
        stock = parts_alone(torch.from_numpy(rng.integers(2**62, size=_STOCK)), places)
        cells = torch.stack([places.rows, places.columns], 1)
        return cls(
            stock=(stock - stock.mean(0)) / stock.std(0),
            pairs=places.neighbours(40)[:, [0, -1]].T,
            blocks=[(cells // side).unique(return_inverse=True, dim=0)[1] for side in _BLOCK_SIDES],
        )

    def fields(self, correlation: Correlation, count: int, rng: np.random.Generator) -> Tensor:
        """(count, lead, site)."""
        mixing = correlation.mixing()
        rows = rng.integers(_STOCK, size=(count, PARTS, mixing.shape[1])) * PARTS + np.arange(PARTS)[:, None]
        drawn = self.stock.flatten(0, 1).index_select(0, torch.from_numpy(rows.ravel())).unflatten(0, (count, -1))
        return torch.bmm(mixing.transpose(0, 1).flatten(1).expand(count, -1, -1), drawn)


@dataclass(frozen=True)
class Trial:
    ground: Ground
    table: Tensor  # (knot, component, task, lead, site): quantiles at the normal scores _KNOTS, 0 where unobserved
    truth: Tensor  # (task, lead, site), 0 where unobserved
    seen: Tensor
    by_ratio: bool  # whether the total over all sites is also scored by its logarithm

    @classmethod
    def of(cls, held_out: HeldOut, ground: Ground, recipe: Recipe) -> Self:
        seen = held_out.target.isfinite()
        components = recipe.likelihood.of(held_out.raw, recipe.units)
        table = components.from_normal(_KNOTS.view(-1, 1, 1, 1, 1), exact=False).float() * seen
        # A report far beyond anything forecast says nothing about correlation, but would outweigh all that does.
        truth = held_out.target.nan_to_num().clamp(max=table[-1].amax(0) + 2 * (table[-1] - table[0]).amax(0))
        return cls(ground, table, truth, seen, recipe.gauges and recipe.kind == "rain")

    def members(self, correlation: Correlation, rng: np.random.Generator) -> Tensor:
        """(member, task, lead, site)."""
        scores = self.ground.fields(correlation, _MEMBERS * len(self.truth), rng).unflatten(0, (_MEMBERS, -1))
        place = ((scores - _KNOTS[0]) / (_KNOTS[1] - _KNOTS[0])).clamp(0, len(_KNOTS) - 1.001)
        components = self.table.shape[1]
        index = place.detach().long() * components + (torch.arange(_MEMBERS) % components).view(-1, 1, 1, 1)
        below, above = (self.table.flatten(0, 1).gather(0, index + step) for step in (0, components))
        return torch.lerp(below, above, place.frac())

    def totals_score(self, members: Tensor) -> Tensor:
        """CRPS of each site's total over the leads, and of blocks' totals for each lead and over all leads."""
        spread = (self.table[9] - self.table[5] + 0.2 * (self.table[12] - self.table[2])).mean(0)
        stacked = torch.cat([members, self.truth[None], spread[None]])
        score = _relative_score(stacked.sum(2))
        for block in self.ground.blocks:
            totals = stacked.new_zeros(*stacked.shape[:3], int(block.max()) + 1).index_add(3, block, stacked)
            score = score + _relative_score(totals) + _relative_score(totals.sum(2))
        return score + _RATIO_WEIGHT * _ratio_score(stacked.sum(3)) if self.by_ratio else score

    def coverage(self, correlation: Correlation, rng: np.random.Generator) -> np.ndarray:
        """For each task whose total over sites and leads is mostly not zero, the chance that the 90% interval held."""
        totals = torch.cat([self.members(correlation, rng).sum((2, 3)) for _ in range(3)]).numpy()
        return covered(totals, self.truth.sum((1, 2)).numpy())[(totals != 0).mean(0) > 0.5]

    def roughness(self, members: Tensor) -> Tensor:
        """The summed absolute difference (lag,) between neighbours, in the mean member."""
        sums = [
            ((members - members.gather(-1, other.expand_as(members))).abs() * (self.seen & self.seen[..., other])).sum()
            for other in self.ground.pairs
        ]
        return torch.stack(sums) / len(members)


def _relative_score(totals: Tensor) -> Tensor:
    """CRPS of totals (members, then the truth and the spread; ...), relative to the forecast's own spread."""
    scale = totals[-1].detach()
    weight = 1 / (scale + 0.2 * scale.mean() + 1e-9)
    return (weight * _crps(totals[:-2], totals[-2].detach())).sum() / ((weight * scale).sum() + 1e-9)


def _ratio_score(totals: Tensor) -> Tensor:
    """CRPS of the logarithm of totals (members, then the truth and the spread; task, lead), by lead and over all leads.

    Plain CRPS is all but blind to whether members are ever dry at every gauge, as the truth often is.
    """
    logs = ((each[:-1] + 0.01 * each[-1].detach() + 1e-6).log() for each in (totals, totals.sum(2, keepdim=True)))
    return torch.stack([_crps(each[:-1], each[-1]).mean() for each in logs]).sum()


def _crps(drawn: Tensor, truth: Tensor) -> Tensor:
    return (drawn - truth).abs().mean(0) - 0.5 * (drawn - drawn.roll(1, 0)).abs().mean(0)
