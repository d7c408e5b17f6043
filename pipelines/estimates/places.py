"""The places that can be asked about. Positions are in degrees, longitude first, counted from -180 or from 0."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely

from data_schemas.errors import InputError
from pipelines.estimates import earth
from pipelines.estimates.area import Area
from pipelines.estimates.sites import Sites


@dataclass(frozen=True)
class Point:
    """The cell or district that holds the point, or the station that stands there."""

    lon: float
    lat: float
    name: str = ""

    def __post_init__(self) -> None:
        _check_degrees(self.label, self.lon, self.lat, self.lon, self.lat)

    @property
    def label(self) -> str:
        return self.name or f"point {self.lon:.8g} {self.lat:.8g}"

    def on(self, sites: Sites) -> tuple[str, Area]:
        name, area = sites.at(self.lon, self.lat)
        return self.name or name or self.label, area


@dataclass(frozen=True)
class GridPoint:
    """The cell at a point in the grid's own coordinates, which need not be on the Earth."""

    x: float
    y: float

    def on(self, sites: Sites) -> tuple[str, Area]:
        return f"x {self.x:.10g} y {self.y:.10g}", sites.at_own(self.x, self.y)


@dataclass(frozen=True)
class Region:
    """A valid polygon or multipolygon. Its edges are straight in longitude and latitude, as in GeoJSON."""

    shape: shapely.Geometry
    name: str

    @classmethod
    def of(cls, shape: shapely.Geometry, name: str = "region") -> Self:
        """Any shape with an area, repaired."""
        corners = shapely.get_coordinates(shape)
        if corners.size:
            _check_degrees(name, *corners.min(0), *corners.max(0))
        shape = earth.uncrossed(shapely.force_2d(shape))
        if not shape.area:
            raise InputError(f"{name[:80]} has no area. Give a polygon, or ask for a point.")
        return cls(shape, name)

    @classmethod
    def box(cls, west: float, south: float, east: float, north: float) -> Self:
        """It crosses the date line if `east` is less than `west`."""
        name = f"box {west:.8g} {south:.8g} {east:.8g} {north:.8g}"
        _check_degrees(name, west, south, east, north)
        width = 360 if east - west >= 360 else (east - west) % 360
        if not width or south >= north or (east < west and width > 180):
            raise InputError(f"The {name} is empty or back to front. Give west, south, east, north.")
        return cls(shapely.box(west, south, west + width, north), name)

    def on(self, sites: Sites) -> tuple[str, Area]:
        return self.name, sites.within(self.shape)


@dataclass(frozen=True)
class Named:
    """Districts or stations taken together, by id or by name."""

    ids: tuple[str, ...]
    name: str = ""

    def on(self, sites: Sites) -> tuple[str, Area]:
        if not self.ids:
            raise InputError(f"{self.name or 'A group'} names no place. Give at least one id.")
        numbers = np.unique([sites.names.number(name) for name in self.ids])
        return self.name or sites.names.key(numbers), sites.among(numbers)


@dataclass(frozen=True)
class Everywhere:
    """All the cells, districts or stations."""

    def on(self, sites: Sites) -> tuple[str, Area]:
        return "everywhere", sites.among()


Place = Point | GridPoint | Region | Named | Everywhere


def each_of(sites: Sites) -> list[Place]:
    """Every district or station by itself."""
    return [Named((key,)) for key in sites.names.ids]


def place_of(shape: shapely.Geometry, name: str = "") -> Point | Region:
    if shapely.get_num_coordinates(shape) == 1:
        lon, lat = shapely.get_coordinates(shape)[0].tolist()
        return Point(lon, lat, name)
    return Region.of(shape, name or "region")


def chosen(places: list[Place], *, together: bool) -> list[Place]:
    """Everywhere if there are none. Taken `together`, what two places share counts once."""
    if len(places) < 2 or not together:
        return places or [Everywhere()]
    groups = [place.ids for place in places if isinstance(place, Named)]
    if len(groups) == len(places):
        return [Named(tuple(name for group in groups for name in group))]
    shapes = [earth.clipped(place.shape, (-180, -90, 180, 90)) for place in places if isinstance(place, Region)]
    if len(shapes) == len(places):
        return [Region(shapely.union_all(shapes), f"{len(places)} regions together")]
    raise InputError("Only districts, or only boxes and polygons, can be taken together. Ask for the others apart.")


def areas_of(places: list[Place], sites: Sites) -> tuple[list[str], list[Area]]:
    """Each place's label and sites. Some places may be off the forecast, but not all."""
    if not places:
        raise InputError("No place was given. Name at least one.")
    labels, areas = zip(*(place.on(sites) for place in places), strict=True)
    if not any(area.sites.size for area in areas):
        west, south, east, north = sites.bounds
        raise InputError(
            f"{labels[0][:80]}{' and the other places are' if len(places) > 1 else ' is'} outside the forecast, which "
            f"lies within longitude {west:.5g} to {east:.5g} and latitude {south:.5g} to {north:.5g}. "
            "Give longitude first, then latitude."
        )
    return list(labels), list(areas)


def _check_degrees(name: str, west: float, south: float, east: float, north: float) -> None:
    if not (-360 <= west <= 360 and -360 <= east <= 540 and -90 <= south <= 90 and -90 <= north <= 90):
        raise InputError(f"{name[:80]} is not on the Earth. Give degrees: longitude first, then latitude (-90 to 90).")
