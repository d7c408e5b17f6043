"""Gaussian smoothing on a raster, with and without gaps."""

from functools import lru_cache

import torch
from torch import Tensor

from forecasting.bands import Band


def blur(raster: Tensor, width: float) -> Tensor:
    """The last two axes summed under a Gaussian of peak 1 and deviation `width` cells, cut off at 3 deviations."""
    rows, columns = (_kernel(size, width, raster.device) for size in raster.shape[-2:])
    return rows.down(columns.across(raster))


def fill_gaps(raster: Tensor) -> Tensor:
    """NaN in (task, ..., row, column) replaced by the mean of the nearest values, fading to 0 far from any."""
    (gappy,) = raster.flatten(1).sum(1).isnan().nonzero(as_tuple=True)
    if not len(gappy):
        return raster
    some = raster[gappy]
    both = torch.stack([some.nan_to_num(), (some == some).float()])
    total, weight = blur(both, 1.5) + 0.01 * blur(both, 4.0)
    return raster.index_copy(0, gappy, some.where(some == some, total / (weight + 1e-3)))


@lru_cache(maxsize=64)
def _kernel(size: int, width: float, device: torch.device) -> Band:
    index, reach = torch.arange(size, device=device), int(3 * width) + 1

    def block(rows: range) -> tuple[Tensor, slice]:
        span = slice(max(rows.start - reach, 0), rows.stop + reach)
        distance = (index[rows.start : rows.stop, None] - index[span]).abs() / width
        return torch.where(distance <= 3, (-0.5 * distance.clamp(max=3).square()).exp(), 0), span

    return Band.of(size, block)
