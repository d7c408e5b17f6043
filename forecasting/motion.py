"""How a field moves: dense Lucas-Kanade flow from coarse to fine, and slices carried along it."""

import torch
from torch import Tensor
from torch.nn import functional

from forecasting.smoothing import blur

# (cells averaged into one, window in those coarser cells), in the order applied
_PASSES = ((8, 8.0), (4, 16.0), (4, 8.0), (2, 6.0), (2, 6.0))
_DAMPING = 0.05


def estimate_flow(slices: Tensor) -> Tensor:
    """Cells moved per step (task, 2, row, column), along columns then rows, from slices (task, time, row, column)."""
    flow = slices.new_zeros(len(slices), 2, 1, 1)
    for pooling, window in _PASSES:
        if min(slices.shape[2:]) >= 3 * pooling:
            coarse = functional.avg_pool2d(slices, pooling, ceil_mode=True)
            flow = _resize(flow, coarse) / pooling
            flow = (flow + _correction(coarse, flow, window)) * pooling
    return _resize(flow, slices)


def carry(slices: Tensor, flow: Tensor, steps: Tensor) -> tuple[Tensor, Tensor]:
    """Each of `slices` (task, n, row, column) moved on by its number of `steps` (n,), and how much came from inside."""
    tasks, count, rows, columns = slices.shape
    steps = steps[:, None, None]
    x = torch.arange(columns, device=flow.device) - steps * flow[:, :1]
    y = torch.arange(rows, device=flow.device)[:, None] - steps * flow[:, 1:]
    grid = torch.stack([(2 * x + 1) / columns - 1, (2 * y + 1) / rows - 1], -1).flatten(0, 1)
    moved = functional.grid_sample(slices.flatten(0, 1)[:, None], grid, padding_mode="border", align_corners=False)
    depth = torch.minimum(torch.minimum(x + 1, columns - x), torch.minimum(y + 1, rows - y))
    return moved.view(tasks, count, rows, columns), depth.clamp(0, 1)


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
