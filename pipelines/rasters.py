"""Laying gauges and districts onto the raster that a network works on."""

import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely
from scipy import sparse

from forecasting.supports import Scattered
from pipelines.overlap import overlaps

_CELLS_PER_SITE = 4
_LONGEST_SIDE = 192


@dataclass(frozen=True)
class Frame:
    """A raster of cells that are square on the ground, in the sites' own coordinates."""

    west: float
    south: float
    width: float  # of one cell
    height: float
    shape: tuple[int, int]

    @classmethod
    def around(cls, bounds: np.ndarray, sites: int, *, degrees: bool) -> Self:
        """A few cells for each site, with half a cell to spare around `bounds` (west, south, east, north)."""
        west, south, east, north = map(float, bounds)
        stretch = 1 / max(np.cos(np.radians((south + north) / 2)), 0.1) if degrees else 1.0
        spans = np.array([north - south, (east - west) / stretch])
        cell = max(
            np.sqrt(spans.prod() / (_CELLS_PER_SITE * max(sites, 30))), spans.max() / min(_LONGEST_SIDE, 4 * sites)
        )
        cell = float(cell) or (0.01 if degrees else 1.0)
        rows, columns = (np.ceil(spans / cell).astype(int) + 1).tolist()
        width = cell * stretch
        return cls((west + east - columns * width) / 2, (south + north - rows * cell) / 2, width, cell, (rows, columns))

    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """The y of each row and the x of each column."""
        rows, columns = (np.arange(size) + 0.5 for size in self.shape)
        return self.south + rows * self.height, self.west + columns * self.width

    def points(self, x: np.ndarray, y: np.ndarray, ids: np.ndarray) -> Scattered:
        positions = np.stack([(y - self.south) / self.height, (x - self.west) / self.width], 1) - 0.5
        return Scattered.points(self.shape, positions, _keys(ids))

    def polygons(self, shapes: np.ndarray, ids: np.ndarray) -> Scattered:
        shapes = shapely.transform(shapes, lambda xy: (xy - (self.west, self.south)) / (self.width, self.height))
        # The thin margin gives a sliver without area its place all the same.
        site, row, column, share = overlaps(shapely.buffer(shapes, 1e-6, quad_segs=1), *map(range, self.shape))
        overlap = sparse.csr_array((share, (site, row * self.shape[1] + column)), (len(shapes), np.prod(self.shape)))
        return Scattered.polygons(self.shape, overlap, _keys(ids))


def unplaced(ids: np.ndarray) -> Scattered:
    """Sites without positions share one cell: they have no neighbours, but can still rise and fall together."""
    return Scattered.polygons((1, 1), sparse.csr_array(np.ones((len(ids), 1))), _keys(ids))


def unwrapped(longitudes: np.ndarray) -> np.ndarray:
    """Longitudes counted from 0 to 360 if that brings them together, as for islands on both sides of the date line."""
    return longitudes % 360 if np.ptp(longitudes % 360) < np.ptp(longitudes) - 90 else longitudes


def _keys(ids: np.ndarray) -> np.ndarray:
    return np.array([zlib.crc32(str(name).encode()) for name in ids])
