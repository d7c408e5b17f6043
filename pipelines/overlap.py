"""How much of each cell of a raster a polygon covers."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import shapely


class Overlaps(NamedTuple):
    """One entry for each polygon and cell that meet."""

    polygon: np.ndarray
    row: np.ndarray
    column: np.ndarray
    share: np.ndarray  # of the cell's area


def overlaps(polygons: Iterable[shapely.Geometry], rows: range, columns: range) -> Overlaps:
    """For polygons drawn with x the column and y the row, so that cell (i, j) spans i to i + 1 and j to j + 1."""
    from exactextract import exact_extract  # Only now: a query at a point does without it.
    from exactextract.raster import NumPyRasterSource

    blank = np.zeros((len(rows), len(columns)), np.uint8)
    raster = NumPyRasterSource(blank, columns.start, rows.start, columns.stop, rows.stop)
    # Repairing a polygon can leave lines beside it, which exactextract refuses.
    areas = (each.buffer(0) if each.geom_type == "GeometryCollection" else each for each in polygons)
    features = [{"type": "Feature", "geometry": shapely.geometry.mapping(area)} for area in areas]
    found = [feature["properties"] for feature in exact_extract(raster, features, ["cell_id", "coverage"])]
    down, across = np.divmod(np.concatenate([each["cell_id"] for each in found]).astype(int), len(columns))
    return Overlaps(
        np.repeat(np.arange(len(found)), [len(each["cell_id"]) for each in found]),
        rows.stop - 1 - down,  # A raster's first row has the greatest y.
        columns.start + across,
        np.concatenate([each["coverage"] for each in found]).astype(float),
    )
