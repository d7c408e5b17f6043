"""Gaussian noise that is a function of a key and a position, so that any part of a field can be drawn by itself."""

import hashlib
import math

import torch
from torch import Tensor

_ROW = 65536
_REACH = 2  # lattice nodes on each side of a cell that reach it


def key(*parts: int | str) -> int:
    """A 63-bit key for a stream of noise."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()) >> 1


def white(keys: Tensor, positions: Tensor) -> Tensor:
    """Independent standard normals (*keys.shape, *positions.shape).

    A counter-based generator (Salmon et al., 2011) in 32-bit integer arithmetic, which is the same on every device.
    """
    low, high = (half.int().view(*keys.shape, *[1] * positions.ndim) for half in (keys, keys >> 32))
    bits = _scramble(_scramble(positions.int()) + low).bitwise_xor_(high)
    bits = _scramble(bits).bitwise_right_shift_(8)
    return bits.float().add_(0.5).mul_(2.0**-23).erfinv_().mul_(math.sqrt(2))


def substreams(keys: Tensor, count: int) -> Tensor:
    """`count` unrelated keys for each of `keys`, on a new last axis."""
    mixed = (keys[..., None] + torch.arange(1, count + 1, device=keys.device)) * 0x2545F4914F6CDD1D
    return (mixed ^ (mixed >> 29)) * 0x5851F42D4C957F2D


def lattice(keys: Tensor, rows: range, columns: range) -> Tensor:
    """White noise (*keys.shape, row, column) on a window of an endless lattice."""
    down, across = (torch.arange(span.start, span.stop, device=keys.device) for span in (rows, columns))
    return white(keys, down[:, None] * _ROW + across)


def interpolation(cells: range, spacing: int, device: torch.device) -> tuple[range, Tensor]:
    """The nodes, `spacing` cells apart, that reach `cells`, and weights (cell, node) that keep the variance at 1.

    White noise at the nodes becomes a field whose correlation at distance d is close to exp(−d² / 2 spacing²).
    """
    nodes = range(cells.start // spacing - _REACH + 1, (cells.stop - 1) // spacing + _REACH + 1)
    place = (torch.arange(cells.start, cells.stop, device=device, dtype=torch.float64) + 0.5) / spacing
    distance = (place[:, None] - torch.arange(nodes.start, nodes.stop, device=device)).abs()
    weights = (-distance.clamp(max=_REACH).square()).exp() * (distance < _REACH)
    return nodes, (weights / weights.norm(dim=1, keepdim=True)).float()


def _scramble(bits: Tensor) -> Tensor:
    """A bijection of int32 in which every input bit moves every output bit."""
    bits = bits ^ ((bits >> 16) & 0xFFFF)
    bits *= 0x7FEB352D
    bits ^= (bits >> 15) & 0x1FFFF
    bits *= 0x846CA68B - 2**32
    return bits
