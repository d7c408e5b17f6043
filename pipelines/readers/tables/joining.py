"""Joining the places of a table to boundaries."""

import difflib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_schemas.errors import InputError, listing
from data_schemas.input_settings import DistrictSettings
from pipelines.readers.spelling import bare, folded
from pipelines.readers.tables.headings import find_column, first_having, having
from pipelines.readers.tables.table import as_text

SPELLINGS: tuple[Callable[[str], str], ...] = (str, folded, bare)


@dataclass(frozen=True)
class Join:
    path: Path
    key: str
    """The property of the boundaries that matched."""
    ids: dict[str, str]
    """The id of each place that was found: as the boundaries spell it, or the table's own if only names matched."""
    shapes: pd.DataFrame
    """Indexed by id: geometry, and perhaps name and population."""

    def unmatched(self, source: str, places: pd.DataFrame, lost: list[str]) -> InputError:
        free = self.shapes[~self.shapes.index.isin(list(self.ids.values()))]
        spellings = {bare(text): text for text in [*free.index, *free.get("name", [])]}
        described = []
        for place in lost[:10]:
            name = str(places["name"].fillna("").get(place) or place) if "name" in places else place
            near = [m for text in (name, place) for m in difflib.get_close_matches(bare(text), spellings, 1, 0.7)]
            described.append(
                listing([place])
                + f" {name}" * (name != place)
                + (f' (nearest: "{spellings[near[0]]}")' if near else "")
            )
        return InputError(
            f"{source}: {len(lost)} of {len(places)} places are not in {self.path}: {', '.join(described)}"
            f"{', ...' * (len(lost) > 10)}\nCorrect them, or in fieldcast.toml (or with --set) give each its name in "
            "the boundaries under districts.aliases, or leave it out with districts.ignore."
        )


def join(places: pd.DataFrame, frame: Any, path: Path, settings: DistrictSettings) -> Join:
    """By the property that matches most places: exactly if possible, else in another spelling, else by name."""
    properties = _properties(frame, path)
    keys = [*having(list(properties), "place"), *properties]
    if settings.id_property:
        keys = list(filter(None, [find_column(list(properties), settings.id_property)]))
        if not keys:
            raise InputError(f'{path} has no property "{settings.id_property}". It has {listing(properties, 15)}.')
    aliases = {folded(theirs): ours for theirs, ours in settings.aliases.items()}
    names = dict(zip(places.index, places["name"].fillna("") if "name" in places else places.index, strict=True))
    aliased = {
        place: aliases[key] for place, name in names.items() for key in map(folded, (name, place)) if key in aliases
    }
    by_id = {key: _matches({place: place for place in names} | aliased, properties[key]) for key in keys}
    by_name = {key: _matches(names | aliased, values) for key, values in properties.items()}
    key, best = (max(found, key=lambda key: len(set(found[key].values()))) for found in (by_id, by_name))
    found, ids = by_id[key], properties[key]
    # Ids can match by chance, as row numbers do. Names show it.
    agreeing = sum(ids[row] == ids[found[place]] for place, row in by_name[best].items() if place in found)
    if 2 * agreeing < len(by_name[best]) >= len(found) / 2 and "name" in places and not settings.id_property:
        key, found = best, by_name[best]
        own = {properties[key][row]: place for place, row in found.items()}
        ids = [own.get(name, name) for name in properties[key]]
    taken, trusted = {ids[row] for row in found.values()}, {best, *having(list(properties), "name")}
    for other, matches in by_name.items():
        for place, row in matches.items():
            if place in aliased or (other in trusted and ids[row] not in taken):
                found.setdefault(place, row)
    return Join(path, key, {place: ids[row] for place, row in found.items()}, _shapes(frame, properties, ids))


def _properties(frame: Any, path: Path) -> dict[str, list[str]]:
    table = frame.drop(columns=frame.geometry.name)
    if table.columns.empty:
        raise InputError(f"{path} has shapes but no names or ids. Add a property that holds the table's ids.")
    return {str(key): list(as_text(table[key].astype(str).str.removesuffix(".0"))) for key in table}


def _matches(wanted: dict[str, str], values: list[str]) -> dict[str, int]:
    """The row of each text that matches one value and no other."""
    found: dict[str, int] = {}
    for spelling in SPELLINGS:
        if len(found) == len(wanted):
            break
        rows: dict[str, dict[str, int]] = defaultdict(dict)
        for row, value in enumerate(values):
            if value:
                rows[spelling(value)].setdefault(value, row)
        for place, text in wanted.items():
            if place not in found and text and len(options := rows.get(spelling(text), {})) == 1:
                found[place] = next(iter(options.values()))
    return found


def _shapes(frame: Any, properties: dict[str, list[str]], ids: list[str]) -> pd.DataFrame:
    """Features that share an id are the parts of one district."""
    import shapely

    shapes = pd.DataFrame({"geometry": np.asarray(frame.geometry)}, index=pd.Index(ids, dtype=str))
    varied = [key for key, values in properties.items() if len(set(values)) >= 0.9 * len(set(ids))]
    if name := first_having(varied, "name"):
        shapes["name"] = properties[name]
    if population := first_having(list(properties), "population"):
        shapes["population"] = pd.to_numeric(np.array(properties[population], object), errors="coerce")
    shapes = shapes[shapes.index != ""]
    if shapes.index.is_unique:
        return shapes
    merged = shapes.groupby(level=0).first()
    merged["geometry"] = shapes["geometry"].groupby(level=0).agg(lambda parts: shapely.union_all(parts.to_numpy()))
    return merged
