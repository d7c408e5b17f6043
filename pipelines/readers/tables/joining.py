"""Joining the places of a table to boundaries."""

import difflib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_schemas.errors import InputError
from data_schemas.input_settings import DistrictSettings
from pipelines.readers.reading import listing
from pipelines.readers.spelling import bare, folded
from pipelines.readers.tables.headings import find_column, first_having, having
from pipelines.readers.tables.table import as_text

SPELLINGS: tuple[Callable[[str], str], ...] = (str, folded, bare)


@dataclass(frozen=True)
class Join:
    path: Path
    key: str
    """The property of the boundaries that became the ids."""
    ids: dict[str, str]
    """The boundaries' id for each place of the table that has one."""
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
    properties = {
        str(c): list(as_text(frame[c].astype(str).where(frame[c].notna()).str.removesuffix(".0")))
        for c in frame
        if c != frame.geometry.name
    }
    if not properties:
        raise InputError(f"{path} has shapes but no names or ids. Add a property that holds the table's ids.")
    keys = [*having(list(properties), "place"), *properties]
    if settings.id_property:
        keys = list(filter(None, [find_column(list(properties), settings.id_property)]))
        if not keys:
            raise InputError(f'{path} has no property "{settings.id_property}". It has {listing(properties, 15)}.')
    aliases = {folded(theirs): ours for theirs, ours in settings.aliases.items()}
    names = places["name"].fillna("") if "name" in places else places.index
    wanted = {
        place: [aliases[folded(text)] for text in (place, name) if folded(text) in aliases][:1] or [place, name]
        for place, name in zip(places.index, names, strict=True)
    }
    by_id = {key: _matches({p: texts[0] for p, texts in wanted.items()}, properties[key]) for key in keys}
    key = max(keys, key=lambda key: len(set(by_id[key].values())))
    found = by_id[key]
    if len(found) < len(places):
        # Ids that match only in part may match by chance, as row numbers do, so names that do better come first.
        by_name = {k: _matches({p: texts[-1] for p, texts in wanted.items()}, properties[k]) for k in properties}
        best = max(by_name, key=lambda k: len(set(by_name[k].values())))
        if len(by_name[best]) > len(found):
            key, found = key if settings.id_property else best, by_name[best]
        taken = {properties[key][row] for row in found.values()}
        for other in by_name.values():
            for place, row in other.items():
                aliased = len(wanted[place]) == 1
                if place not in found and (aliased or (other is by_name[best] and properties[key][row] not in taken)):
                    found[place] = row
    ids = properties[key]
    shapes = pd.DataFrame({"geometry": np.asarray(frame.geometry)}, index=pd.Index(ids, dtype=str))
    if name := first_having([k for k in properties if len(set(properties[k])) >= 0.9 * len(set(ids))], "name"):
        shapes["name"] = properties[name]
    if population := first_having(list(properties), "population"):
        shapes["population"] = pd.to_numeric(np.array(properties[population], object), errors="coerce")
    return Join(path, key, {place: ids[row] for place, row in found.items()}, _merged(shapes[shapes.index != ""]))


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


def _merged(shapes: pd.DataFrame) -> pd.DataFrame:
    """Features that share an id are the parts of one district."""
    import shapely

    if shapes.index.is_unique:
        return shapes
    merged = shapes.groupby(level=0).first()
    merged["geometry"] = shapes["geometry"].groupby(level=0).agg(lambda parts: shapely.union_all(parts.to_numpy()))
    return merged
