"""The places in a file of shapes, or in a GeoDataFrame."""

from pathlib import Path
from typing import TYPE_CHECKING

from data_schemas.errors import InputError
from pipelines.estimates.places import Point, Region, place_of
from pipelines.readers.tables.headings import having

if TYPE_CHECKING:
    import geopandas as gpd


def read_regions(path: Path, directory: Path) -> list[Point | Region]:
    """The coordinate system of the project in `directory` is assumed for a file that has none and is not in degrees."""
    from pipelines.readers.boundaries import read_boundaries

    try:
        frame = read_boundaries(path, None, complete=True)
    except InputError:
        from pipelines.project import Project

        if not (crs := Project.open(directory).settings.data.crs):
            raise
        frame = read_boundaries(path, crs, complete=True)
    if frame.empty:
        raise InputError(f"{path} holds no shape with an area. Give polygons or points.")
    return regions_of(frame, path.stem)


def regions_of(frame: "gpd.GeoDataFrame", called: str) -> list[Point | Region]:
    """One place for each feature, labelled by a name or id that tells them all apart, else by number."""
    shapes = (frame.to_crs(4326) if frame.crs else frame).geometry
    texts = {
        str(key): frame[key].astype(str).str.strip() for key in frame if key != shapes.name and frame[key].notna().all()
    }
    keys = [*having(list(texts), "name"), *having(list(texts), "place")]
    numbered = [called] if len(frame) == 1 else [f"{called} {number}" for number in range(1, len(frame) + 1)]
    names = next((texts[key] for key in keys if texts[key].is_unique and (texts[key] != "").all()), numbered)
    return [place_of(shape, name) for shape, name in zip(shapes, names, strict=True)]
