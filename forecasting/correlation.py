"""The Gaussian field that ties a member's sites and leads together."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from forecasting import noise
from forecasting.supports import Places

SPACINGS = (1, 2, 4, 8, 16, 48)  # in raster cells
PARTS = len(SPACINGS) + 2  # each site's own noise, the length scales, and one factor for the whole domain


@dataclass(frozen=True)
class Correlation:
    """A sum of independent parts, each AR(1) over leads. Every value of the field is exactly standard normal."""

    shares: Tensor  # (part, lead): the share of the variance, summing to 1 over parts
    persistence: Tensor  # (part,): the correlation of one lead with the next

    @classmethod
    def even(cls, leads: int) -> Self:
        return cls(torch.full((PARTS, leads), 1 / PARTS), torch.full((PARTS,), 0.5))

    def field(self, members: Tensor, places: Places) -> Tensor:
        """The fields (member, lead, site) of the members with these keys, on the keys' device."""
        device = members.device
        keys = noise.substreams(noise.substreams(members, PARTS).T, self.shares.shape[1])
        mixing = self._mixing().to(device)
        rows, columns, cells = _window(places)
        raster = (mixing[-1] @ noise.white(keys[-1], members.new_zeros(1)))[..., None]
        for part, spacing in enumerate(SPACINGS, 1):
            node_rows, down = noise.interpolation(rows, spacing, device)
            node_columns, across = noise.interpolation(columns, spacing, device)
            nodes = noise.lattice(keys[part], node_rows, node_columns)
            raster = raster + down @ ((mixing[part] @ nodes.flatten(2)).view_as(nodes) @ across.T)
        shared = raster.flatten(2).gather(2, cells.to(device).expand(*raster.shape[:2], -1))
        return shared + mixing[0] @ noise.white(keys[0], places.keys.to(device))

    def tightened(self, amount: float) -> Self:
        """With variance moved towards the longer scales: their odds against a site's own noise grow by e^amount."""
        odds = self.shares * (amount * torch.linspace(0, 1, PARTS))[:, None].exp()
        return replace(self, shares=odds / odds.sum(0))

    def _mixing(self) -> Tensor:
        """(part, lead, lead): turns independent draws into each part's weighted AR(1) series."""
        index = torch.arange(self.shares.shape[1])
        lag, persistence = index[:, None] - index, self.persistence[:, None, None]
        fresh = torch.where(index == 0, 1, (1 - persistence.square()).sqrt())
        return self.shares.sqrt()[:, :, None] * persistence ** lag.clamp(min=0) * (lag >= 0) * fresh


def variance_of_sum(weights: Tensor, places: Places) -> Tensor:
    """The variance (part, lead) that the sum of weights (lead, site) × field would have with each part alone."""
    rows, columns, cells = _window(places)
    raster = weights.new_zeros(len(weights), len(rows) * len(columns)).index_add(1, cells, weights)
    variances = [weights.square().sum(1)]
    for spacing in SPACINGS:
        down, across = (noise.interpolation(span, spacing, weights.device)[1] for span in (rows, columns))
        variances.append((down.T @ raster.unflatten(1, (len(rows), len(columns))) @ across).square().sum((1, 2)))
    return torch.stack([*variances, weights.sum(1).square()])


def _window(places: Places) -> tuple[range, range, Tensor]:
    """The rows and columns that hold all the places, and each place's cell among them."""
    rows, columns = (range(int(index.min()), int(index.max()) + 1) for index in (places.rows, places.columns))
    return rows, columns, (places.rows - rows.start) * len(columns) + places.columns - columns.start
