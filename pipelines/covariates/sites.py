"""A project's sites, and the weights that carry a grid's cells or a set of gauges onto them."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import shapely
import xarray as xr
from scipy import sparse

from data_schemas.errors import InputError
from pipelines.covariates.cells import Cells, on_sphere
from pipelines.overlap import overlaps
from pipelines.readers.coordinate_systems import Region

LEAST_SHARE = 0.1  # of a site's area that must have values
MOST_POINTS = 16  # along each side of a cell


@dataclass(frozen=True)
class Averaging:
    weights: sparse.csr_array
    """(site, source): the share of the site that a cell covers, or 1 for a gauge within it."""

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """From (slice, *source) to (slice, site): the mean of the sources that have a value."""
        values = values.reshape(len(values), -1).T
        known = np.isfinite(values)
        share = self.weights @ known
        return (self.weights @ np.where(known, values, 0) / np.where(share >= LEAST_SHARE, share, np.nan)).T


@dataclass(frozen=True)
class Sites:
    """Cells, districts or stations, as points in degrees; for districts, the corners of their boxes."""

    lon: np.ndarray
    lat: np.ndarray
    cells: Cells | None = None
    shapes: np.ndarray | None = None

    @classmethod
    def of(cls, observations: xr.Dataset, space: tuple[str, ...]) -> "Sites":
        if len(space) == 2:
            cells = Cells.of(observations, space, "The project's grid", "data.crs")
            return cls(cells.lon.ravel(), cells.lat.ravel(), cells=cells)
        if "geometry" in observations.coords:
            shapes = observations["geometry"].values
            lon, lat = shapely.bounds(shapely.get_parts(shapes)).reshape(-1, 2).T
            return cls(lon, lat, shapes=shapes)
        if "lon" not in observations.coords:
            remedy = "Give boundaries with --districts" if space == ("district",) else "Set data.crs"
            raise InputError(
                f"The {space[0]}s have no position on Earth, so no covariate can be laid on them. {remedy}."
            )
        return cls(observations["lon"].values, observations["lat"].values)

    def surroundings(self, source: Cells, where: Path) -> Region:
        """A box that holds every cell of `source` that the sites touch, and their neighbours."""
        margin = 3 * source.sides.max() + (self.cells.sides.max() if self.cells else 0)
        south, north = np.nanmin(self.lat) - margin, np.nanmax(self.lat) + margin
        margin /= np.cos(np.radians(min(max(-south, north), 89.9)))
        lon = min(self.lon % 360, (self.lon + 180) % 360 - 180, key=lambda lon: np.nanmax(lon) - np.nanmin(lon))
        west, east = np.nanmin(lon) - margin, np.nanmax(lon) + margin
        region = Region(west, south, east if east - west < 180 else west + 360, north)
        inside = region.holds(source.lon, source.lat)
        if min(inside.any(0).sum(), inside.any(1).sum()) < 2:
            raise self._apart(source.lon, source.lat, where)
        return region

    def from_grid(self, source: Cells, where: Path) -> Averaging:
        if self.shapes is not None:
            weights = _area_shares(self.shapes, source)
        elif self.cells:
            weights = _sampled(self.cells, source)
        else:
            weights = _ones(*source.holding(self.lon, self.lat), (len(self.lon), source.lon.size))
        return self._averaging(weights, source.lon, source.lat, where)

    def from_gauges(self, lon: np.ndarray, lat: np.ndarray, where: Path) -> Averaging:
        if self.shapes is not None:
            site, gauge = shapely.STRtree(shapely.points(lon, lat)).query(self.shapes, "intersects")
        elif self.cells:
            gauge, site = self.cells.holding(lon, lat)
        else:
            raise InputError(f"{where}: gauges go beside a grid or districts. Make these a column of the main table.")
        sites = len(self.lon if self.shapes is None else self.shapes)
        return self._averaging(_ones(site, gauge, (sites, len(lon))), lon, lat, where)

    def _averaging(self, weights: sparse.csr_array, lon: np.ndarray, lat: np.ndarray, where: Path) -> Averaging:
        if weights.sum(1).max() < LEAST_SHARE:
            raise self._apart(lon, lat, where)
        return Averaging(weights)

    def _apart(self, lon: np.ndarray, lat: np.ndarray, where: Path) -> InputError:
        theirs, ours = (
            f"longitude {np.nanmin(x):.4g} to {np.nanmax(x):.4g}, latitude {np.nanmin(y):.4g} to {np.nanmax(y):.4g}"
            for x, y in ((lon, lat), (self.lon, self.lat))
        )
        return InputError(
            f"{where} ({theirs}) covers none of the project's sites ({ours}). "
            "Give a file of this region, or check the coordinate systems."
        )


def _ones(site: np.ndarray, source: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(site)), (site, source)), shape=shape)


def _sampled(target: Cells, source: Cells) -> sparse.csr_array:
    """Overlap, measured at an even lattice of points in each target cell, two to a side of a source cell."""
    count = int(np.clip(round(2 * np.sqrt(target.sides.prod() / source.sides.prod())), 1, MOST_POINTS))
    centres = on_sphere(target.lon, target.lat)
    down, across = np.gradient(centres, axis=(0, 1))
    weights = sparse.csr_array((target.lon.size, source.lon.size))
    for a, b in product((np.arange(count) + 0.5) / count - 0.5, repeat=2):
        x, y, z = (centres + a * down + b * across).reshape(-1, 3).T
        weights += _ones(*source.holding(*np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])), weights.shape)
    return weights / count**2


def _area_shares(shapes: np.ndarray, source: Cells) -> sparse.csr_array:
    """Exact overlap, found with the shapes redrawn in rows and columns so that every grid is a regular one."""
    middles = shapely.get_y(shapely.centroid(shapes))
    if source.geographic:  # A shape across the seam lies at both ends of the grid.
        shapes = shapely.difference(shapes, shapely.box(source.seam - 1e-9, -91, source.seam + 1e-9, 91))
    redrawn = shapely.transform(shapely.segmentize(shapes, 0.1), lambda xy: source.place(*xy.T)[:, ::-1])
    site, row, column, share = overlaps(redrawn, *map(range, source.shape))
    share /= shapely.area(redrawn)[site]
    if source.geographic:
        share *= np.cos(np.radians(source.lat[row, 0])) / np.cos(np.radians(middles[site]))
    return sparse.csr_array((share, (site, row * source.shape[1] + column)), shape=(len(shapes), source.lon.size))
