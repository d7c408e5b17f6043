"""A forecast's cells, districts or stations, and which of them lie at a point or within a shape."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
from shapely.affinity import translate

from data_schemas.errors import InputError
from pipelines.estimates import earth
from pipelines.estimates.area import Area
from pipelines.estimates.axes import cell_at
from pipelines.estimates.grids import Grid, grid_of
from pipelines.estimates.layout import Layout
from pipelines.estimates.names import Names

_AT_STATION = 0.1  # km
_TURNS = np.array([0.0, 360.0, -360.0])
_GEOMETRY = ("node_lon", "node_lat", "node_count", "part_node_count", "interior_ring")


@dataclass(frozen=True)
class Cells:
    layout: Layout
    space: dict[str, int]  # the size of each dimension
    first: int = 0  # the number of the first cell

    @cached_property
    def placed(self) -> Grid | None:
        return grid_of(self.layout, *self.space)

    @property
    def grid(self) -> Grid:
        if self.placed is None:
            raise InputError("The forecast has no coordinate system, so nothing can be placed on it. Set data.crs.")
        return self.placed

    @property
    def map(self) -> "Cells":
        return self

    @property
    def bounds(self) -> earth.Bounds:
        return self.grid.bounds

    @property
    def names(self) -> Names:
        raise InputError("The forecast is on a grid, whose cells have no names. Ask for a point, a box or a region.")

    def at(self, lon: float, lat: float) -> tuple[str | None, Area]:
        """With the site's name, if it has one."""
        return None, self._cell(int(self.grid.holding(np.array([lon]), np.array([lat]))[0]))

    def at_own(self, x: float, y: float) -> Area:
        if not self.layout.keys() >= self.space.keys():
            raise InputError("The grid has no x and y of its own. Give longitude and latitude.")
        down, across = (self.layout[dim].values for dim in self.space)
        if (cell := cell_at(down, across, (x, y))) < 0:
            raise InputError(
                f"x {x:g}, y {y:g} is outside the forecast, whose cells lie at x {across.min():g} to {across.max():g} "
                f"and y {down.min():g} to {down.max():g}. Give x first."
            )
        return self._cell(cell)

    def within(self, shape: shapely.Geometry) -> Area:
        cells, shares, sizes = self.grid.covered_by(shape)
        area = Area.cut(self.first + cells, shares, sizes, float(earth.km2(shape)))
        # A projection's scale varies within a coarse cell, so the parts of a shape may add up to a little less.
        if 0.95 < area.covered < 1 and (self.grid.holding(*shapely.get_coordinates(earth.dense(shape)).T) >= 0).all():
            return replace(area, whole=float(sizes.sum()))
        return area

    def among(self, numbers: np.ndarray | None = None) -> Area:
        km2 = self.placed.areas(*map(range, self.placed.shape)).ravel() if self.placed else None
        return Area.of(np.arange(math.prod(self.space.values())), km2)

    def _cell(self, cell: int) -> Area:
        if cell < 0:
            return Area.of(np.empty(0, int), np.empty(0))
        row, column = divmod(cell, [*self.space.values()][1])
        km2 = self.placed.areas(range(row, row + 1), range(column, column + 1))[0] if self.placed else None
        return Area.of(np.array([self.first + cell]), km2)


@dataclass(frozen=True)
class Districts:
    layout: Layout
    names: Names
    map: None = None

    @property
    def bounded(self) -> bool:
        return "node_count" in self.layout

    @cached_property
    def shapes(self) -> np.ndarray:
        """In degrees, from the file's CF geometry."""
        if not self.bounded:
            raise InputError("The districts have no boundaries. Ask for them by name, or set districts.file.")
        x, y, in_district, in_ring, hole = (self.layout[name].values for name in _GEOMETRY)
        rings, polygons = np.r_[0, np.cumsum(in_ring)], np.r_[np.flatnonzero(hole == 0), len(hole)]
        offsets = rings, polygons, np.searchsorted(rings[polygons], np.r_[0, np.cumsum(in_district)])
        shapes = shapely.from_ragged_array(shapely.GeometryType.MULTIPOLYGON, np.c_[x, y], offsets)
        west, _, east, _ = shapely.bounds(shapes).T
        for number in np.flatnonzero(east - west > 270):
            shapes[number] = earth.uncrossed(shapes[number])
        return shapes

    @cached_property
    def bounds(self) -> earth.Bounds:
        return earth.bounds_of(*shapely.get_coordinates(self.shapes).T)

    def at(self, lon: float, lat: float) -> tuple[str | None, Area]:
        holding = self._tree.query(shapely.points(lon + _TURNS, lat), "intersects")[1]
        smallest = holding[np.argsort(self._km2[holding])[:1]]  # A town may lie within its county's shape.
        return self.names.key(smallest) if smallest.size else None, self.among(smallest)

    def at_own(self, x: float, y: float) -> Area:
        raise InputError("Districts have no x and y of their own. Give longitude and latitude.")

    def within(self, shape: shapely.Geometry) -> Area:
        turns = _TURNS[self._tree.query(shapely.box(*(shape.bounds + np.outer(_TURNS, [1, 0, 1, 0])).T))[0]]
        turned = np.array([earth.repaired(translate(shape, turn)) if turn else shape for turn in set(turns)], object)
        turn, touched = self._tree.query(turned, "intersects")
        sites, own = np.unique(touched, return_inverse=True)
        sizes = np.bincount(own, earth.km2(shapely.intersection(turned[turn], self.shapes[touched])))
        kept = sizes > 1e-7 * sizes.max(initial=0)
        shares = sizes[kept] / self._km2[sites[kept]]
        return Area.cut(sites[kept], np.where(shares > 1 - 1e-5, 1, shares), sizes[kept], float(earth.km2(shape)))

    def among(self, numbers: np.ndarray | None = None) -> Area:
        numbers = np.arange(len(self.names.ids)) if numbers is None else numbers
        return Area.of(numbers, self._km2[numbers] if self.bounded else None)

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.shapes)

    @cached_property
    def _km2(self) -> np.ndarray:
        return earth.km2(self.shapes)


@dataclass(frozen=True)
class Stations:
    """Anywhere but at a station, the forecast is that of their map."""

    layout: Layout
    names: Names
    map: Cells

    @property
    def bounds(self) -> earth.Bounds:
        return self.map.bounds

    def at(self, lon: float, lat: float) -> tuple[str | None, Area]:
        on_map, point = self.map.at(lon, lat), earth.geocentric(np.array(lon), np.array(lat))
        close = np.sort(self._tree.query(shapely.Point(point[:2]), "dwithin", _AT_STATION))
        distances = np.linalg.norm(self._positions[close] - point, axis=1)
        if distances.min(initial=np.inf) >= _AT_STATION:
            return on_map
        nearest = close[distances.argmin(keepdims=True)]
        return self.names.key(nearest), self.among(nearest)

    def at_own(self, x: float, y: float) -> Area:
        return self.map.at_own(x, y)

    def within(self, shape: shapely.Geometry) -> Area:
        return self.map.within(shape)

    def among(self, numbers: np.ndarray | None = None) -> Area:
        return Area.of(np.arange(len(self.names.ids)) if numbers is None else numbers)

    @cached_property
    def _positions(self) -> np.ndarray:
        return earth.geocentric(self.layout["lon"].values, self.layout["lat"].values)

    @cached_property
    def _tree(self) -> shapely.STRtree:
        """Seen along the Earth's axis, a view with no date line, in which no two points seem too far apart."""
        return shapely.STRtree(shapely.points(self._positions[:, :2]))


Sites = Cells | Districts | Stations


def sites_of(layout: Layout, space: dict[str, int], map_space: dict[str, int] | None = None) -> Sites:
    """`space` has the sizes of the forecast's dimensions of space, and `map_space` those of a station map."""
    if len(space) == 2:
        return Cells(layout, space)
    (dim,) = space
    names = Names.of(layout, dim)
    if map_space is None:
        return Districts(layout, names)
    return Stations(layout, names, Cells(layout, map_space, first=space[dim]))
