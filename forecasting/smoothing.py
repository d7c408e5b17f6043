"""Gaussian smoothing on a raster, with and without gaps."""

from functools import lru_cache

import torch
from torch import Tensor


def blur(raster: Tensor, width: float) -> Tensor:
    """The last two axes summed under a Gaussian of peak 1 and deviation `width` cells, cut off at 3 deviations."""
    rows, columns = (_kernel(size, width, raster.device) for size in raster.shape[-2:])
    return rows @ (raster @ columns)


def fill_gaps(raster: Tensor) -> Tensor:
    """NaN replaced by the mean of the nearest values, fading to 0 far from any."""
    seen = raster.isfinite()
    both = torch.stack([raster.nan_to_num(), seen.float()])
    total, weight = blur(both, 1.5) + 0.01 * blur(both, 4.0)
    return torch.where(seen, raster, total / (weight + 1e-3))


@lru_cache(maxsize=64)
def _kernel(size: int, width: float, device: torch.device) -> Tensor:
    index = torch.arange(size, device=device)
    distance = (index[:, None] - index).abs() / width
    return torch.where(distance <= 3, (-0.5 * distance.clamp(max=3).square()).exp(), 0)
