"""Where a grid's cells lie on the Earth, and how much of each a shape covers.

A *position* is a row and a column as real numbers: cell (i, j) spans i to i + 1 and j to j + 1.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import shapely

from pipelines.estimates import earth
from pipelines.estimates.axes import cell_number, edges_of, position_on, value_at
from pipelines.estimates.layout import Layout
from pipelines.overlap import overlaps

Pair = tuple[np.ndarray, np.ndarray]


class Grid(ABC):
    shape: tuple[int, int]

    @abstractmethod
    def position(self, lon: np.ndarray, lat: np.ndarray) -> Pair:
        """For longitudes counted as in `bounds`."""

    @abstractmethod
    def degrees(self, row: np.ndarray, column: np.ndarray) -> Pair:
        """The longitude and latitude of positions."""

    @cached_property
    def bounds(self) -> earth.Bounds:
        lattice = np.meshgrid(*(np.linspace(0, size, 65) for size in self.shape), indexing="ij")
        west, south, east, north = earth.bounds_of(*self.degrees(*lattice))
        poles = cell_number(*self.position(np.zeros(2), np.array([-90.0, 90.0])), self.shape) >= 0
        return (
            (-180, -90 if poles[0] else south, 180, 90 if poles[1] else north)
            if poles.any()
            else (west, south, east, north)
        )

    def holding(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        """The number of the cell that holds each point, or -1."""
        return cell_number(*self.position(earth.near(lon, (self.bounds[0] + self.bounds[2]) / 2), lat), self.shape)

    def areas(self, rows: range, columns: range) -> np.ndarray:
        """(row, column) in km²: half the cross product of each cell's diagonals."""
        edges = np.meshgrid(*(np.arange(span.start, span.stop + 1.0) for span in (rows, columns)), indexing="ij")
        corners = earth.geocentric(*self.degrees(*edges))
        spanned = np.cross(corners[1:, 1:] - corners[:-1, :-1], corners[1:, :-1] - corners[:-1, 1:])
        return np.nan_to_num(np.linalg.norm(spanned, axis=-1)) / 2

    def covered_by(self, shape: shapely.Geometry) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The cells that a shape in degrees overlaps, the exact share of each, and the km² of that share."""
        redrawn = self._redrawn(shape)
        rows, columns = self._around(redrawn)
        if not rows or not columns:
            return np.empty(0, int), np.empty(0), np.empty(0)
        _, row, column, share = overlaps([redrawn], rows, columns)
        cells = row * self.shape[1] + column
        kept = np.flatnonzero(share > 1e-7 * share.max(initial=0))
        kept = kept[cells[kept].argsort()]
        km2 = share * self.areas(rows, columns)[row - rows.start, column - columns.start]
        return cells[kept], share[kept], km2[kept]

    def window(self, shape: shapely.Geometry) -> tuple[range, range]:
        """The rows and columns that hold all that a shape in degrees overlaps."""
        return self._around(self._redrawn(shape))

    def _around(self, redrawn: shapely.Geometry) -> tuple[range, range]:
        left, top, right, bottom = np.nan_to_num(redrawn.bounds)
        rows = range(max(int(np.floor(top)), 0), min(int(np.ceil(bottom)), self.shape[0]))
        columns = range(max(int(np.floor(left)), 0), min(int(np.ceil(right)), self.shape[1]))
        return rows, columns

    def _redrawn(self, shape: shapely.Geometry) -> shapely.Geometry:
        """With x the column and y the row. What is far from the grid is cut off first, as it may have no position."""
        west, south, east, north = self.bounds
        across, up = min(0.02 * (east - west), (360 - east + west) / 2), 0.02 * (north - south)
        nearby = earth.dense(earth.clipped(shape, (west - across, south - up, east + across, north + up)))
        redrawn = shapely.transform(nearby, lambda xy: np.stack(self.position(*xy.T)[::-1], 1))
        return earth.repaired(redrawn)


class Geographic(Grid):
    """Rows are parallels and columns meridians. Within a row, positions go by area, so that shares are true ones."""

    def __init__(self, lat: np.ndarray, lon: np.ndarray) -> None:
        self.shape = len(lat), len(lon)
        self.lat, self.lon = edges_of(lat, lon).clip(-90, 90), edges_of(lon, lat)

    def position(self, lon: np.ndarray, lat: np.ndarray) -> Pair:
        return position_on(earth.area_to(self.lat), earth.area_to(lat)), position_on(self.lon, lon)

    def degrees(self, row: np.ndarray, column: np.ndarray) -> Pair:
        return value_at(self.lon, column), value_at(self.lat, row)

    @cached_property
    def bounds(self) -> earth.Bounds:
        return float(self.lon.min()), float(self.lat.min()), float(self.lon.max()), float(self.lat.max())

    def areas(self, rows: range, columns: range) -> np.ndarray:
        return np.abs(np.outer(np.diff(earth.area_to(self.lat))[rows], np.diff(self.lon)[columns]))


class Projected(Grid):
    """Rows and columns follow the axes of a CF grid mapping, which may be a rotated pole."""

    def __init__(self, y: np.ndarray, x: np.ndarray, mapping: dict) -> None:
        import pyproj

        self.shape = len(y), len(x)
        self.y, self.x = edges_of(y, x), edges_of(x, y)
        self.crs = pyproj.CRS.from_cf(mapping)
        self.projection = pyproj.Transformer.from_crs(4326, self.crs, always_xy=True)

    def position(self, lon: np.ndarray, lat: np.ndarray) -> Pair:
        x, y = self.projection.transform(lon, lat)
        if self.crs.is_geographic:
            x = earth.near(x, self.x.mean())
        return position_on(self.y, y), position_on(self.x, x)

    def degrees(self, row: np.ndarray, column: np.ndarray) -> Pair:
        return self.projection.transform(value_at(self.x, column), value_at(self.y, row), direction="INVERSE")


class Curvilinear(Grid):
    """Known only by the longitude and latitude of each cell's centre."""

    def __init__(self, lon: np.ndarray, lat: np.ndarray) -> None:
        from pipelines.covariates.cells import Cells, on_sphere

        self.shape = lon.shape
        self.cells, self.centres = Cells(lon, lat, geographic=False), on_sphere(lon, lat)

    def position(self, lon: np.ndarray, lat: np.ndarray) -> Pair:
        row, column = self.cells.place(lon.ravel(), lat.ravel()).T
        return row.reshape(lon.shape), column.reshape(lon.shape)

    def degrees(self, row: np.ndarray, column: np.ndarray) -> Pair:
        """Bilinear between the centres, and beyond the outer ones."""
        i, j = (
            np.floor(at - 0.5).clip(0, size - 2).astype(int) for at, size in zip((row, column), self.shape, strict=True)
        )
        points: Any = sum(
            ((row - 0.5 - i - 1 + a) * (column - 0.5 - j - 1 + b) * (-1) ** (a + b))[..., None]
            * self.centres[i + a, j + b]
            for a, b in product((0, 1), repeat=2)
        )
        x, y, z = np.moveaxis(points, -1, 0)
        return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


def grid_of(layout: Layout, down: str, across: str) -> Grid | None:
    """None for a grid that is nowhere on the Earth."""
    y, x, projected = layout.get(down), layout.get(across), None
    if y and x and x.attrs.get("standard_name") == "longitude":
        return Geographic(y.values, x.values)
    if y and x and "crs" in layout:
        scale = 1000 if x.attrs.get("units") == "km" else 1
        projected = Projected(y.values * scale, x.values * scale, layout["crs"].attrs)
    if "lon" not in layout or layout["lon"].dims != (down, across) or min(layout["lon"].values.shape) < 2:
        return projected
    lon, lat = layout["lon"].values, layout["lat"].values
    # A projection finds a cell sooner than a search among the centres does, but where they disagree, those are right.
    if projected:
        corners = np.ix_([0, lon.shape[0] - 1], [0, lon.shape[1] - 1])
        found = projected.position(lon[corners], lat[corners])
        if all(np.abs(at - index - 0.5).max() < 0.05 for at, index in zip(found, corners, strict=True)):
            return projected
    return Curvilinear(lon, lat)
