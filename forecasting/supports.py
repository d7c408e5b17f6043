"""Where values live: cells, points or polygons, each a pair of linear maps between its sites and a raster."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import torch
from scipy import sparse, spatial
from torch import Tensor

from forecasting.places import Places
from forecasting.sparse_maps import Matrix, SparseProduct, on_device

CROP_SIDE = 64
SET_CONV_WIDTH = 0.6  # in raster cells
_NEAREST = 24


@dataclass(frozen=True)
class Cells:
    """A grid. Its sites are the raster's own cells, row by row."""

    shape: tuple[int, int]
    corner: tuple[int, int] = (0, 0)  # where it lies in a larger grid that it was cut from
    panel: int = 1  # for unrelated crops laid side by side, the width of each

    @property
    def sites(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def layout(self) -> tuple[int, ...]:
        """The shape of one slice."""
        return self.shape

    @cached_property
    def places(self) -> Places:
        index = torch.arange(self.sites)
        rows, columns = index // self.shape[1] + self.corner[0], index % self.shape[1] + self.corner[1]
        return Places(rows, columns, rows * 65536 + columns, gridded=True)

    @property
    def crop_shape(self) -> tuple[int, int]:
        return min(self.shape[0], CROP_SIDE), self.panel if self.panel > 1 else min(self.shape[1], CROP_SIDE)

    @property
    def crop_sites(self) -> int:
        return self.crop_shape[0] * self.crop_shape[1]

    def to(self, device: torch.device) -> Self:
        return self

    def to_raster(self, values: Tensor) -> Tensor:
        """(task, channel, site) to (task, channel, row, column)."""
        return values.unflatten(2, self.shape)

    def from_raster(self, raster: Tensor) -> Tensor:
        return raster.flatten(2)

    def encode(self, features: Tensor, present: Tensor) -> Tensor:
        """The raster that a network sees: the features, and last the density of sites that have data."""
        return self.to_raster(torch.cat([features.mT, present.mT.to(features.dtype)], 2).mT)

    def crop(self, centres: np.ndarray, mirror: np.random.Generator | None) -> tuple["Cells", np.ndarray]:
        """One window around each of the sites `centres`, and its sites (task, site); mirrored at random if asked."""
        axes = []
        rows, columns = np.unravel_index(centres, self.shape)
        for centre, side, full, step in zip((rows, columns), self.crop_shape, self.shape, (1, self.panel), strict=True):
            start = np.clip(centre - side // 2 + step // 2, 0, full - side) // step * step
            axis = start[:, None] + np.arange(side)
            axes.append(np.where(mirror.random((len(centres), 1)) < 0.5, axis[:, ::-1], axis) if mirror else axis)
        sites = axes[0][:, :, None] * self.shape[1] + axes[1][:, None, :]
        if mirror and mirror.random() < 0.5:
            sites = sites.transpose(0, 2, 1)
        return Cells((sites.shape[1], sites.shape[2])), sites.reshape(len(centres), -1)

    def covered(self, present: Tensor, seen: Tensor) -> Tensor:
        """The sites that get a forecast: those `present` lately, or `seen` (*space) on the whole grid in training.

        A cell that was never observed is sea, or out of range.
        """
        part = seen[self.places.box]
        return present | part.flatten().to(present.device) if part.shape == self.shape else present


@dataclass(frozen=True)
class Scattered:
    """Points or polygons. `weights` (site, cell) spreads each site over the raster; its rows sum to 1."""

    shape: tuple[int, int]
    weights: sparse.csr_array = field(repr=False)
    places: Places = field(repr=False)
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    observable: int | None = None  # if given, the sites after this many are only the cells of a map
    corner: ClassVar[tuple[int, int]] = (0, 0)

    @classmethod
    def polygons(cls, shape: tuple[int, int], overlap: sparse.sparray, keys: np.ndarray) -> Self:
        """From the area that each site shares with each cell, (site, cell)."""
        weights = sparse.csr_array(sparse.diags_array(1 / overlap.sum(axis=1)) @ overlap)
        centres = (weights @ np.indices(shape).reshape(2, -1).T).round().astype(np.int64)
        rows, columns = torch.from_numpy(centres).unbind(1)
        return cls(shape, weights, Places(rows, columns, torch.from_numpy(keys.astype(np.int64))))

    @classmethod
    def points(cls, shape: tuple[int, int], positions: np.ndarray, keys: np.ndarray) -> Self:
        """SetConv from positions (site, 2) on the raster, in cells, with cell (i, j) centred on (i, j)."""
        nearby = positions.round()[:, None, :] + np.indices((5, 5)).reshape(2, -1).T - 2
        kernel = np.exp(-0.5 * np.square((nearby - positions[:, None, :]) / SET_CONV_WIDTH).sum(2))
        cells = np.ravel_multi_index(tuple(nearby.astype(np.int64).reshape(-1, 2).T), shape, mode="clip")
        sites = np.arange(len(positions)).repeat(nearby.shape[1])
        overlap = sparse.csr_array((kernel.ravel(), (sites, cells)), shape=(len(positions), shape[0] * shape[1]))
        return cls.polygons(shape, overlap, keys)

    @property
    def sites(self) -> int:
        return self.weights.shape[0]

    @property
    def layout(self) -> tuple[int, ...]:
        return (self.sites,)

    @property
    def crop_shape(self) -> tuple[int, int]:
        return self.shape

    @property
    def crop_sites(self) -> int:
        return self.sites

    def to(self, device: torch.device) -> Self:
        return self if device == self.device else replace(self, device=device)

    def to_raster(self, values: Tensor) -> Tensor:
        return SparseProduct.apply(values, self._maps[1], self._maps[0]).unflatten(2, self.shape)

    def from_raster(self, raster: Tensor) -> Tensor:
        return SparseProduct.apply(raster.flatten(2), *self._maps)

    def encode(self, features: Tensor, present: Tensor) -> Tensor:
        density = self.to_raster(present)
        return torch.cat([self.to_raster(features * present) / (density + 0.02), density.sqrt()], 1)

    def crop(self, centres: np.ndarray, mirror: np.random.Generator | None) -> tuple[Self, np.ndarray]:
        """Always every site; if asked, on a raster that is mirrored at random."""
        view = self._mirrored[mirror.integers(4)] if mirror else self
        return view, np.tile(np.arange(self.sites), (len(centres), 1))

    def covered(self, present: Tensor, seen: Tensor) -> Tensor:
        return torch.ones_like(present)

    @cached_property
    def nearest(self) -> tuple[Tensor, Tensor]:
        """For each site, the nearest others that can be observed, and their distances in cells: (site, neighbour)."""
        # The jitter orders sites that share a position by their keys.
        positions = (
            self.weights @ np.indices(self.shape).reshape(2, -1).T + (self.places.keys.numpy()[:, None] % 1009) / 1e6
        )
        tree = spatial.KDTree(positions[: self.observable])
        distances, sites = tree.query(positions, _NEAREST + 1)
        unusable = (sites == np.arange(self.sites)[:, None]) | (sites == tree.n)
        distances = np.where(unusable, np.inf, distances).astype(np.float32)
        return torch.from_numpy(sites % tree.n).to(self.device), torch.from_numpy(distances).to(self.device)

    @cached_property
    def _mirrored(self) -> list[Self]:
        cells = np.arange(self.weights.shape[1]).reshape(self.shape)
        return [replace(self, weights=self.weights[:, np.flip(cells, axes).ravel()]) for axes in ((), 0, 1, (0, 1))]

    @cached_property
    def _maps(self) -> list[Matrix]:
        return [on_device(matrix, self.device) for matrix in (self.weights, self.weights.T.tocsr())]


Support = Cells | Scattered
