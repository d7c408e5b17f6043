"""The places of a table as districts or stations."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from data_schemas.errors import InputError, listing
from data_schemas.observations import LATITUDE, LONGITUDE
from pipelines.readers.coordinate_systems import Region, stated_crs, to_degrees
from pipelines.readers.reading import Findings
from pipelines.readers.spelling import folded, words
from pipelines.readers.tables.joining import Join
from pipelines.readers.tables.panel import Panel
from pipelines.readers.tables.records import Records
from pipelines.readers.tables.subtotals import find_subtotals


def common_ids(tables: list[Records], aliases: dict[str, str]) -> dict[str, str]:
    """Spellings of one name get the first as their id, unless they report side by side and so are different places."""
    ids: dict[str, str] = {}
    firsts: dict[str, str] = {}
    for records in tables:
        own = records.places.index.tolist()
        keys = pd.Index([folded(aliases.get(place, place)) for place in own])
        shared = keys.duplicated(keep=False)[records.place]
        rows = pd.DataFrame({"place": records.place[shared], "time": records.seconds[shared]}).drop_duplicates()
        rows["key"] = keys[rows["place"]]
        distinct = set(rows["key"][rows.duplicated(["key", "time"])])
        for place, key in zip(own, keys, strict=True):
            name = aliases.get(place, place)
            ids.setdefault(place, name if key in distinct else firsts.setdefault(key, name))
    return ids


def settle_places(panel: Panel, join: Join | None, counts: bool, source: str, findings: Findings) -> Panel:
    """Without subtotals, with boundaries, and in the order of the ids."""
    places = panel.places
    lost = np.ones(len(places), bool) if join is None else ~places.index.isin(list(join.ids.values()))
    sums = places.index[find_subtotals(panel.values, np.flatnonzero(lost)) if counts else []]
    if len(sums):
        findings.note(f"Left out because they are sums of other places: {listing(sums)}.")
    ids = places.index.difference(sums)
    if join is None:
        return panel.at(sorted(ids, key=_order))
    if len(unmatched := places.index[lost].difference(sums)):
        raise join.unmatched(source, places, unmatched.tolist())
    silent = join.shapes.index.difference(ids)
    areas = join.shapes["geometry"].iloc[0].area > 0
    if areas and 0 < len(silent) <= len(ids):
        findings.note(f"In the boundaries but not in the table, and forecast without a history: {listing(silent)}.")
        ids = ids.union(silent)
    elif len(silent):
        findings.note(f"In {join.path.name} but not in the table, and left out: {listing(silent)}.")
    panel = panel.at(sorted(ids, key=_order))
    shapes = join.shapes.reindex(panel.places.index)
    if not areas:
        points = [shape.centroid for shape in shapes["geometry"]]
        shapes = pd.DataFrame({"lon": [p.x for p in points], "lat": [p.y for p in points]}, index=shapes.index)
    elif flat := [place for place, shape in shapes["geometry"].items() if not shape.area]:
        raise InputError(f"{join.path}: the shapes of {listing(flat)} are points or lines. Give them polygons.")
    return replace(panel, places=panel.places.combine_first(shapes))


def _order(place: str) -> tuple[str, str]:
    """Neither letter case nor the order of the rows changes the order of the places."""
    return " ".join(words(place)), place


def district_layout(places: pd.DataFrame) -> xr.Dataset:
    layout = xr.Dataset(coords={"district": ("district", places.index.to_numpy(object), {"long_name": "district id"})})
    if "name" in places:
        names = [name if isinstance(name, str) and name else place for place, name in places["name"].items()]
        layout.coords["district_name"] = ("district", np.array(names, object), {"long_name": "district name"})
    if "population" in places and places["population"].notna().any():
        attributes = {"long_name": "population", "units": "1"}
        layout.coords["population"] = ("district", places["population"].to_numpy(float), attributes)
    if "geometry" in places:
        layout.coords["geometry"] = ("district", places["geometry"].to_numpy(object))
    return layout


def station_layout(places: pd.DataFrame, crs: str | None, region: Region | None, source: str) -> xr.Dataset:
    """The stations that lie within the region, if there is one."""
    names = ["lon", "lat"] if "lon" in places else ["x", "y"]
    x, y = (places[name].to_numpy(float) for name in names)
    if names == ["x", "y"] and crs:
        names, (x, y) = ["lon", "lat"], to_degrees(stated_crs(crs), x, y)
    placed = np.isfinite(x + y) if names == ["x", "y"] else (np.abs(y) <= 90) & (x >= -180) & (x <= 360)
    if not placed.all():
        raise InputError(
            f"{source}: the position of {listing(places.index[~placed])} is missing or impossible as "
            f"{' and '.join(names)}. Correct it, or leave the gauge out with districts.ignore."
        )
    attributes = [LONGITUDE, LATITUDE] if "lon" in names else [{"long_name": f"{name} coordinate"} for name in names]
    layout = xr.Dataset(
        coords={
            "station": ("station", places.index.to_numpy(object), {"long_name": "station id"}),
            names[0]: ("station", x, attributes[0]),
            names[1]: ("station", y, attributes[1]),
        }
    )
    if region is None:
        return layout
    if "lon" not in names or not region.holds(x, y).any():
        raise InputError(f"{source} has no gauge within data.crop, which is in degrees. Check it, and data.crs.")
    return layout.isel(station=region.holds(x, y))
