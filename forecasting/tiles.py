"""Cutting a large grid into overlapping tiles, whose forecasts are those parts of the whole grid's."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor

from forecasting.motion import estimate_flow
from forecasting.places import Box
from forecasting.recipe import Recipe
from forecasting.record import memory
from forecasting.series import Series
from forecasting.smoothing import fill_gaps

_VALUES_PER_TILE = 100_000_000
_SIDE_STEP = 128  # a multiple of the U-Net's stride, and of the chunks in a file
_MARGIN_STEP = 16
_NETWORK_REACH = 48  # cells, as is the next
_SMOOTHING_REACH = 16


@dataclass(frozen=True)
class Tile:
    """All that is needed to forecast the cells of `core`."""

    series: Series  # `core` and a margin around it, up to the origin
    flow: Tensor | None  # (1, 2, row, column), found on the whole grid
    core: Box

    @property
    def inner(self) -> Tensor:
        """The sites of `series` that are in the core."""
        places, (rows, columns) = self.series.support.places, self.core
        across = (places.columns >= columns.start) & (places.columns < columns.stop)
        return ((places.rows >= rows.start) & (places.rows < rows.stop) & across).nonzero()[:, 0]


def tile_side(recipe: Recipe, components: int) -> int:
    """The longest side at which a tile's history and its forecast stay within bounds."""
    per_cell = max(memory(recipe), 2 * components * recipe.likelihood.parameters * len(recipe.leads), 200)
    return max(1, math.isqrt(_VALUES_PER_TILE // per_cell) // _SIDE_STEP) * _SIDE_STEP


def tiles_of(series: Series, recipe: Recipe, side: int, within: Box, device: torch.device) -> list[Tile]:
    """The tiles, from the last slice of `series`, that cover the box `within`. Nothing is read for them yet."""
    flow = _flow(series, recipe, device) if recipe.motion else None
    tiles = []
    for starts in product(*(range(span.start, span.stop, side) for span in within)):
        core = Box(*(slice(start, min(start + side, span.stop)) for start, span in zip(starts, within, strict=True)))
        margin = _NETWORK_REACH + _SMOOTHING_REACH if recipe.widths else _MARGIN_STEP
        if flow is not None:
            speed = float(flow[0, :, *_grown(core, _NETWORK_REACH, series)].abs().max())
            margin += math.ceil(speed * max(recipe.history, *recipe.leads))
        box = _grown(core, margin, series)
        tiles.append(Tile(series.cut(box), None if flow is None else flow[:, :, *box].to("cpu", copy=True), core))
    return tiles


def busiest(series: Series, origin: int, side: int) -> Box:
    """The box of this side in which most is observed and not zero at `origin`."""
    values = np.asarray(series.values[origin]).reshape(series.support.shape)
    worth = np.isfinite(values) * (1 + 10 * (values != 0))
    starts = [{min(start, max(size - side, 0)) for start in range(0, size, side)} for size in values.shape]
    boxes = [Box.at(corner, side, values.shape) for corner in product(*map(sorted, starts))]
    return max(boxes, key=lambda box: worth[box].sum())


def _flow(series: Series, recipe: Recipe, device: torch.device) -> Tensor:
    recent = torch.from_numpy(np.array(series.values[-recipe.history :], np.float32)).to(device)
    slices = torch.full((1, recipe.history, *series.support.shape), torch.nan, device=device)
    slices[0, -len(recent) :] = recipe.encode(recent).view(-1, *series.support.shape)
    return estimate_flow(fill_gaps(slices))


def _grown(box: Box, margin: int, series: Series) -> Box:
    return Box(
        *(
            slice(max(0, (span.start - margin) // _MARGIN_STEP * _MARGIN_STEP), min(span.stop + margin, size))
            for span, size in zip(box, series.support.shape, strict=True)
        )
    )
