"""Where sites lie on a raster."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from scipy import spatial
from torch import Tensor


class Box(NamedTuple):
    """A window of a grid."""

    rows: slice
    columns: slice

    @classmethod
    def at(cls, corner: Sequence[int], side: int, shape: Sequence[int]) -> "Box":
        return cls(*(slice(start, min(start + side, size)) for start, size in zip(corner, shape, strict=True)))


@dataclass(frozen=True)
class Places:
    """Each site's raster cell, and a number of its own. Noise is keyed by these, never by a site's order."""

    rows: Tensor
    columns: Tensor
    keys: Tensor
    gridded: bool = False  # whether each site is a cell

    @cached_property
    def box(self) -> Box:
        """The smallest that holds them all."""
        return Box(*(slice(int(index.min()), int(index.max()) + 1) for index in (self.rows, self.columns)))

    def select(self, sites: Tensor) -> "Places":
        return Places(self.rows[sites], self.columns[sites], self.keys[sites], self.gridded)

    def neighbours(self, count: int) -> Tensor:
        """Up to `count` other sites for each site, nearest first: (site, neighbour)."""
        # The jitter orders sites that share a cell by their keys.
        jitter = (self.keys % 1009) / 1e5
        positions = torch.stack([self.rows + jitter, self.columns + jitter], 1).numpy()
        ranks = list(range(2, min(count + 1, len(positions)) + 1)) or [1]
        return torch.from_numpy(spatial.KDTree(positions).query(positions, ranks)[1])
