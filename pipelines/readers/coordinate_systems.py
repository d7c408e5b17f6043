"""Coordinate systems, and the region that data.crop keeps."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from data_schemas.errors import InputError
from pipelines.project_file import located

if TYPE_CHECKING:  # A query does without pydantic.
    from data_schemas.input_settings import DataSettings


def stated_crs(text: str) -> Any:
    import pyproj

    try:
        return pyproj.CRS.from_user_input(int(text) if text.isdecimal() else text)
    except pyproj.exceptions.CRSError:
        raise InputError(f'data.crs: "{text}" is not a coordinate system. Give one such as "EPSG:32633".') from None


def to_degrees(crs: Any, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    import pyproj

    return pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(x, y)


@dataclass(frozen=True)
class Region:
    """A box in degrees, which may cross the date line, and perhaps an outline within it."""

    west: float
    south: float
    east: float
    north: float
    outline: Any = None

    @classmethod
    def to_keep(cls, data: "DataSettings", directory: Path) -> "Region | None":
        if not isinstance(data.crop, str):
            return cls(*data.crop) if data.crop else None
        from pipelines.readers.boundaries import read_boundaries

        outline = read_boundaries(located(directory, data.crop), data.crs).union_all()
        west, south, east, north = outline.bounds
        return cls(west, south, east, north, outline)

    def eastward(self, lon: np.ndarray, margin: float = 0) -> np.ndarray:
        """Longitudes as the degrees east of the western edge."""
        return (lon - self.west + margin) % 360 - margin

    def holds(self, lon: np.ndarray, lat: np.ndarray, reach: float = 0) -> np.ndarray:
        """Which points are in the box; or in the outline, or within `reach` degrees of it."""
        if self.outline is not None:
            import shapely

            return shapely.intersects_xy(self.outline.buffer(reach), (lon + 180) % 360 - 180, lat)
        width = 360 if self.east - self.west >= 360 else (self.east - self.west) % 360
        slack = 1e-4  # For coordinates in float32.
        return (self.eastward(lon, slack) <= width + slack) & (lat >= self.south - slack) & (lat <= self.north + slack)
