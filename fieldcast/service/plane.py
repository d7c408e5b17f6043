"""A forecast's places on the flat sheet that the viewer draws, with north up.

A grid is drawn in its own projection, cell for cell, so that it is never resampled and needs no coordinate system.
"""

from collections.abc import Callable
from typing import Any

import contourpy
import numpy as np
import shapely
from matplotlib.ticker import MaxNLocator

from pipelines.estimates import earth
from pipelines.estimates.file import ForecastFile
from pipelines.estimates.sites import Cells, Districts, Stations

_KM_IN_A_DEGREE = 111.2
_DETAIL = 3000  # outlines are true to this part of the sheet's longer side
_TRUE_TO_SCALE = 3000  # km, beyond which one scale bar would mislead


def plane_of(file: ForecastFile) -> dict[str, Any]:
    """Without a width for districts that have no boundaries."""
    sites, cells = file.sites, file.sites.map
    ids, names = ([], []) if isinstance(sites, Cells) else (sites.names.ids, sites.names.names)
    if cells:
        plane = _grid(cells) | (_stations(sites) if isinstance(sites, Stations) else {})
    else:
        plane = _districts(sites) if isinstance(sites, Districts) and sites.bounded else {"width": None}
    return {"ids": ids, "names": names} | plane


def directions(cells: Cells) -> tuple[int, int]:
    """For rows and for columns: -1 where they must be reversed to run north and east."""
    if cells.space.keys() <= cells.layout.keys():
        down, across = (cells.layout[dim].values[-1] - cells.layout[dim].values[0] for dim in cells.space)
    else:
        lon, lat = _middle_cell(cells)
        down, across = lat[2] - lat[0], earth.near(lon[1] - lon[0], 0)
    return -1 if down < 0 else 1, -1 if across < 0 else 1


def _grid(cells: Cells) -> dict[str, Any]:
    shape, (width, height) = [*cells.space.values()], _extent(cells)
    plane = {"width": width, "height": height, "grid": shape, "graticule": []}
    if not (grid := cells.placed):
        return plane

    def degrees(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shares = zip((y / height, x / width), shape, directions(cells), strict=True)
        return grid.degrees(*(size * (share if way > 0 else 1 - share) for share, size, way in shares))

    return plane | _on_earth(width, height, degrees)


def _extent(cells: Cells) -> tuple[float, float]:
    """In km, by the size of the middle cell; without a coordinate system, in the grid's own units."""
    rows, columns = cells.space.values()
    if cells.placed:
        corner, *others = earth.geocentric(*_middle_cell(cells))
        across, up = np.linalg.norm(others - corner, axis=1)
    else:
        up, across = (np.ptp(cells.layout[dim].values) / max(size - 1, 1) or 1 for dim, size in cells.space.items())
    return float(across * columns), float(up * rows)


def _middle_cell(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """The degrees of its first corner, and of the next one along the row and along the column."""
    row, column = (size // 2 for size in cells.space.values())
    return cells.grid.degrees(row + np.array([0.0, 0, 1]), column + np.array([0.0, 1, 0]))


def _stations(sites: Stations) -> dict[str, Any]:
    """Their map is regular, and ascends in both directions."""
    points = []
    for dim, length in zip(reversed(sites.map.space), _extent(sites.map), strict=True):
        centres, own = sites.layout[dim].values, sites.layout[dim.removeprefix("grid_")].values
        own = earth.near(own, centres.mean()) if dim == "grid_lon" else own
        index = np.interp(own, centres, np.arange(len(centres)))
        points.append(((index + 0.5) / len(centres) * length).tolist())
    return {"points": points}


def _districts(sites: Districts) -> dict[str, Any]:
    west, south, east, north = sites.bounds
    scale = _KM_IN_A_DEGREE * np.array([np.cos(np.radians((south + north) / 2)), 1])
    width, height = (scale * [east - west, north - south]).tolist()
    detail = max(width, height) / _DETAIL
    digits = 1 - int(np.floor(np.log10(detail)))
    flat = shapely.transform(
        sites.shapes, lambda xy: scale * np.c_[earth.near(xy[:, 0], (west + east) / 2) - west, xy[:, 1] - south]
    )
    outlines = [
        [
            [shapely.get_coordinates(ring).round(digits).T.tolist() for ring in shapely.get_rings(part)]
            for part in earth.polygons_of(shape)
        ]
        for shape in shapely.simplify(flat, detail)
    ]
    on_earth = _on_earth(width, height, lambda x, y: (west + x / scale[0], south + y / scale[1]))
    return {"width": width, "height": height, "outlines": outlines} | on_earth


def _on_earth(width: float, height: float, degrees: Callable[[np.ndarray, np.ndarray], tuple]) -> dict[str, Any]:
    """Meridians and parallels at round numbers. Those that start on the bottom or left edge have a label there."""
    x, y = np.meshgrid(np.linspace(0, width, 33), np.linspace(0, height, 33))
    lon, lat = degrees(x, y)
    lon = np.unwrap(lon, period=360)
    lon -= 360 * np.round((lon[:, 16:17] - lon[16, 16]) / 360)
    lines = []
    for values, axis, sides in ((lon, 1, "WE"), (lat, 0, "SN")):
        known = np.ma.masked_invalid(values)
        contours = contourpy.contour_generator(x, y, known, line_type="Separate")
        for level in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(known.min(), known.max()):
            angle = round(float(earth.near(np.array(level), 0)), 6)
            for found in contours.lines(level):
                line = np.array(found)
                line = line if line[0, axis] <= line[-1, axis] else line[::-1]
                label = f"{abs(angle):g}°{sides[angle > 0] * bool(angle % 180)}" if line[0, axis] < 1e-6 else ""
                lines.append({"x": line[:, 0].tolist(), "y": line[:, 1].tolist(), "label": label, "below": bool(axis)})
    return {"graticule": lines, "in_kilometres": max(width, height) < _TRUE_TO_SCALE}
