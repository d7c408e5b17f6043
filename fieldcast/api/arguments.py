"""Arguments as people write them in Python."""

import datetime
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import cftime
import numpy as np
import pandas as pd
import shapely

from data_schemas.errors import InputError
from data_schemas.limits import MAX_MEMBERS
from pipelines.estimates.places import Named, Place, Point, Region, place_of
from pipelines.estimates.region_files import read_regions, regions_of

Time: TypeAlias = str | datetime.date | np.datetime64 | pd.Period | cftime.datetime
Numbers = float | Sequence[float]
Ids = str | Sequence[str] | Mapping[str, Sequence[str]]
Shapes: TypeAlias = str | os.PathLike[str] | pd.DataFrame | pd.Series | shapely.Geometry


def time_text(time: Any) -> str | None:
    """Also of a label taken from a coordinate."""
    time = np.asarray(time.values)[()] if hasattr(time, "dims") else time
    time = time.start_time if isinstance(time, pd.Period) else time
    return None if time is None else time.isoformat() if hasattr(time, "isoformat") else str(time)


def listed(numbers: Any, name: str, count: int | None = None) -> list[float]:
    try:
        values = np.atleast_1d(np.asarray(numbers))
        # float32 0.05 is meant as 0.05, which a file's levels and thresholds may hold.
        found = [float(str(value)) for value in values] if values.ndim == 1 else []
    except (TypeError, ValueError):
        found = []
    if not found or len(found) != (count or len(found)):
        raise InputError(f"{name} must be {f'{count} numbers' if count else 'one number or a list of them'}.")
    return found


def optional_list(numbers: object, name: str) -> list[float] | None:
    return None if numbers is None else [] if isinstance(numbers, Sequence) and not numbers else listed(numbers, name)


def checked_members(count: int, seed: int) -> tuple[int, int]:
    for name, value, least, most in (
        ("The number of members", count, 1, MAX_MEMBERS),
        ("The seed", seed, 0, 2**31 - 1),
    ):
        if not isinstance(value, int | float | np.number) or not least <= value <= most or value % 1:
            raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(count), int(seed)


def span_text(leads: int | str | Sequence[int] | None) -> int | str | None:
    if leads is None or isinstance(leads, int | np.integer | str):
        return leads if leads is None else str(leads)
    steps = [int(lead) for lead in listed(leads, "leads")]
    if steps != list(range(steps[0], steps[-1] + 1)):
        raise InputError(f'leads must follow one another, and {steps} do not. For a span, write "FIRST..LAST".')
    return f"{steps[0]}..{steps[-1]}"


def places_from(
    point: Sequence[float] | None,
    box: Sequence[float] | None,
    named: list[Ids | None],
    region: Shapes | None,
    directory: Path,
) -> list[Place]:
    places: list[Place] = []
    if point is not None:
        lon, lat = listed(point, "point", 2)
        places.append(Point(lon, lat))
    if box is not None:
        places.append(Region.box(*listed(box, "box", 4)))
    for ids in named:
        if isinstance(ids, Mapping):
            places += [Named(_ids(group), str(name)) for name, group in ids.items()]
        elif ids is not None:
            places += [Named((one,)) for one in _ids(ids)]
    if region is not None:
        places += _regions(region, directory)
    if not places and any(given is not None for given in (*named, region)):
        raise InputError("The list of places is empty. Name at least one, or leave it out for everywhere.")
    return places


def _ids(ids: Any) -> tuple[str, ...]:
    return tuple(str(one) for one in np.atleast_1d(sorted(ids) if isinstance(ids, set | frozenset) else ids))


def _regions(region: Any, directory: Path) -> Sequence[Place]:
    if isinstance(region, str | os.PathLike):
        return read_regions(Path(region).expanduser(), directory)
    if isinstance(region, shapely.Geometry):
        return [place_of(region)]
    if hasattr(region, "to_crs"):
        return regions_of(region.reset_index(drop=region.index.name in getattr(region, "columns", ())), "region")
    raise InputError(f"region is a {type(region).__name__}. Give a file, a GeoDataFrame or a shapely geometry.")
