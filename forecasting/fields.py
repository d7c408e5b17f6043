"""Gaussian fields as sums of independent parts, each with a length scale of its own."""

from itertools import count

import torch
from torch import Tensor

from forecasting import noise
from forecasting.bands import joined
from forecasting.places import Places

SPACINGS = (1, 2, 4, 8, 16, 48)  # in raster cells
PARTS = len(SPACINGS) + 2  # each site's own noise, the length scales, and one factor for the whole domain


class Field:
    """Draws at some places. `mixing` (part, lead, lead) weights each part and ties its leads together."""

    def __init__(self, mixing: Tensor, places: Places, device: torch.device) -> None:
        self.mixing, (self.rows, self.columns, cells) = mixing.to(device), _window(places)
        whole = places.gridded and torch.equal(cells, torch.arange(len(self.rows) * len(self.columns)))
        self.cells = None if whole else cells.to(device)
        self.own_keys = None if places.gridded else places.keys.to(device)
        self.down = [noise.interpolation(self.rows, spacing, device) for spacing in SPACINGS]
        self.across = [noise.interpolation(self.columns, spacing, device) for spacing in SPACINGS]

    def draw(self, members: Tensor) -> Tensor:
        """(member, lead, site), for the members with these keys."""
        keys = noise.substreams(noise.substreams(members, PARTS).T, self.mixing.shape[1])
        field, own = self._shared(keys).flatten(2), self.mixing[0].expand(len(members), -1, -1)
        if self.own_keys is None:
            field = field.baddbmm_(own, noise.lattice(keys[0], self.rows, self.columns).flatten(2))
        if self.cells is not None:
            field = field.gather(2, self.cells.expand(*field.shape[:2], -1))
        return field if self.own_keys is None else field.baddbmm_(own, noise.white(keys[0], self.own_keys))

    def _shared(self, keys: Tensor) -> Tensor:
        """All but each site's own part, as (member, lead, row, column)."""
        scales = [
            band.across(self._mixed(part, noise.lattice(keys[part], rows, columns)))
            for part, (rows, _), (columns, band) in zip(count(1), self.down, self.across)
        ]
        factor = self._mixed(-1, noise.white(keys[-1], keys.new_zeros(1, 1))).expand(-1, -1, 1, len(self.columns))
        strips = []
        # For each strip of rows, one product spreads all the scales and sums them.
        for blocks in zip(*(band.blocks for _, band in self.down), strict=True):
            weights = torch.cat([*(matrix for matrix, _ in blocks), torch.ones_like(blocks[0][0][:, :1])], 1)
            nodes = [scale[:, :, span] for scale, (_, span) in zip(scales, blocks, strict=True)]
            strips.append(
                torch.bmm(weights.expand(keys[0].numel(), -1, -1), torch.cat([*nodes, factor], 2).flatten(0, 1))
            )
        return joined(strips, 1).unflatten(0, keys.shape[1:])

    def _mixed(self, part: int, values: Tensor) -> Tensor:
        return torch.bmm(self.mixing[part].expand(len(values), -1, -1), values.flatten(2)).view(values.shape)


def parts_alone(members: Tensor, places: Places) -> Tensor:
    """Each part by itself (member, part, site), for the members with these keys."""
    field = Field(torch.eye(PARTS).diag_embed(), places, members.device)
    return torch.cat([field.draw(some) for some in members.split(32)])


def variance_of_sum(weights: Tensor, places: Places) -> Tensor:
    """The variance (part, lead) that the sum of weights (lead, site) × field would have with each part alone."""
    rows, columns, cells = _window(places)
    raster = weights.new_zeros(len(weights), len(rows) * len(columns)).index_add(1, cells, weights)
    variances = [weights.square().sum(1)]
    for spacing in SPACINGS:
        down, across = (noise.interpolation(span, spacing, weights.device)[1].dense() for span in (rows, columns))
        variances.append((down.T @ raster.unflatten(1, (len(rows), len(columns))) @ across).square().sum((1, 2)))
    return torch.stack([*variances, weights.sum(1).square()])


def _window(places: Places) -> tuple[range, range, Tensor]:
    """The rows and columns that hold all the places, and each place's cell among them."""
    rows, columns = (range(span.start, span.stop) for span in places.box)
    return rows, columns, (places.rows - rows.start) * len(columns) + places.columns - columns.start
