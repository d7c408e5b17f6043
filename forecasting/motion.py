"""How a field moves: dense Lucas-Kanade flow from coarse to fine, and slices carried along it."""

import torch
from torch import Tensor
from torch.nn import functional

from forecasting.smoothing import blur

# For so many cells averaged into one, the window of each pass in those coarser cells
_PASSES = {8: (8.0,), 4: (16.0, 8.0), 2: (6.0, 6.0)}
_DAMPING = 0.05


def estimate_flow(slices: Tensor) -> Tensor:
    """Cells moved per step (task, 2, row, column), along columns then rows, from slices (task, time, row, column)."""
    flow = slices.new_zeros(len(slices), 2, 1, 1)
    for pooling, windows in _PASSES.items():
        if min(slices.shape[2:]) >= 3 * pooling:
            coarse = functional.avg_pool2d(slices, pooling, ceil_mode=True)
            flow = _resize(flow, coarse) / pooling
            for window in windows:
                flow += _correction(coarse, flow, window)
            flow *= pooling
    return _resize(flow, slices)


def carry(slices: Tensor, flow: Tensor, steps: Tensor) -> tuple[Tensor, Tensor]:
    """Each of `slices` (task, n, row, column) moved on by its number of `steps` (n,), and how much came from inside."""
    rows, columns = slices.shape[2:]
    half = flow.new_tensor([columns / 2, rows / 2])[:, None, None]
    cells = torch.stack(torch.meshgrid(*(torch.arange(n, device=flow.device) for n in (columns, rows)), indexing="xy"))
    # Where each value comes from, (task, n, 2, row, column), with the raster's edges at -1 and 1.
    sources = torch.addcmul((cells + 0.5) / half - 1, steps[:, None, None, None], (flow / -half)[:, None])
    grid = sources.flatten(0, 1).movedim(1, -1)
    moved = functional.grid_sample(slices.flatten(0, 1)[:, None], grid, padding_mode="border", align_corners=False)
    depths = sources.abs_().mul_(-half).add_(half + 0.5)
    return moved.view(slices.shape), torch.minimum(*depths.unbind(2)).clamp_(0, 1)


def _correction(slices: Tensor, flow: Tensor, window: float) -> Tensor:
    """The least-squares change of flow that best explains what moving each slice on by one step leaves unexplained."""
    moved, inside = carry(slices[:, :-1], flow, slices.new_ones(slices.shape[1] - 1))
    dy, dx = (slope * inside for slope in torch.gradient((moved + slices[:, 1:]) / 2, dim=(2, 3)))
    error = moved - slices[:, 1:]
    moments = torch.stack([dx * dx, dx * dy, dy * dy, dx * error, dy * error], 1).sum(2)
    # The wide window carries the flow on into dry areas, where the rain is about to arrive.
    xx, xy, yy, xe, ye = (blur(moments, window) + 0.05 * blur(moments, 3 * window)).unbind(1)
    damping = _DAMPING * (xx + yy) + 0.01
    xx, yy = xx + damping, yy + damping
    return (torch.stack([yy * xe - xy * ye, xx * ye - xy * xe], 1) / (xx * yy - xy * xy)[:, None]).clamp(-1.5, 1.5)


def _resize(flow: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(flow, like.shape[2:], mode="bilinear")
