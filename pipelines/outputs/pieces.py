"""The work of filling a file, cut into pieces that fit in memory and that any thread or machine can do."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch

from data_schemas import forecasts
from data_schemas.forecasts import Product
from forecasting.devices import best_device
from forecasting.places import Box
from forecasting.predictive import Predictive
from pipelines.outputs.writer import MEMBERS_PER_CHUNK, Writer

_BLOCK_SIDE = 128  # whole chunks of the file
_VALUES_PER_PIECE = 2**22
_MOST_MEMBERS_PER_PIECE = 256


@dataclass(frozen=True)
class Part:
    """What one piece gives: values (..., site) for the cells in `box`, or for all the districts or stations."""

    box: Box | None
    values: list[tuple[Product, np.ndarray, dict[str, int | slice]]]
    totals: list[np.ndarray] = field(default_factory=list)  # each (member, site)

    def write(self, writer: Writer) -> None:
        for product, values, where in self.values:
            writer.within(self.box).put(product, values, **where)


@dataclass(frozen=True)
class Maps:
    block: Predictive
    quantiles: list[float]
    thresholds: list[float]

    def __call__(self) -> Part:
        block = self.block
        maps = {forecasts.MEAN: block.mean(), forecasts.QUANTILE: block.quantile(self.quantiles).transpose(0, 1)}
        if self.thresholds:
            maps[forecasts.EXCEEDANCE] = torch.stack([1 - block.cdf(threshold) for threshold in self.thresholds], 1)
        return Part(_box(block), [(product, values.numpy(force=True), {}) for product, values in maps.items()])


@dataclass(frozen=True)
class Drawing:
    seed: int
    stored: int  # the first members, which go in the file
    drawn: int
    summed: list[int]  # the leads, by position, of which each member's total is wanted


@dataclass(frozen=True)
class Members:
    block: Predictive
    drawing: Drawing
    numbers: range

    @classmethod
    def covering(cls, block: Predictive, drawing: Drawing) -> list[Self]:
        size = min(_VALUES_PER_PIECE // block.fixed.numel(), _MOST_MEMBERS_PER_PIECE)
        size = max(size // MEMBERS_PER_CHUNK, 1) * MEMBERS_PER_CHUNK
        return [
            cls(block, drawing, range(drawing.drawn)[start : start + size]) for start in range(0, drawing.drawn, size)
        ]

    def __call__(self) -> Part:
        drawing, first = self.drawing, self.numbers.start
        members = torch.cat(list(self.block.sample_groups(self.numbers.stop, drawing.seed, first)))
        kept = members[: max(drawing.stored - first, 0)].numpy(force=True)
        where: dict[str, int | slice] = {"realization": slice(first, first + len(kept))}
        return Part(
            _box(self.block),
            [(forecasts.MEMBERS, kept.swapaxes(0, 1), where)] if len(kept) else [],
            [members[:, drawing.summed].sum(1).numpy(force=True)] if drawing.summed else [],
        )


def blocks_of(tiles: Iterable[Predictive]) -> Iterator[Predictive]:
    for tile in (tile.to(torch.device("cpu")) for tile in tiles):
        if not tile.places.gridded:
            yield tile
            continue
        rows = tile.places.box.rows
        for strip in torch.arange(len(tile.places.keys)).view(rows.stop - rows.start, -1).split(_BLOCK_SIDE):
            yield from (tile.select(sites.flatten()) for sites in strip.split(_BLOCK_SIDE, 1))


def carried_out(piece: Maps | Members) -> Part:
    return replace(piece, block=piece.block.to(best_device()))()


def _box(block: Predictive) -> Box | None:
    return block.places.box if block.places.gridded else None
