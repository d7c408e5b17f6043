"""What every reader hands to ingest."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from data_schemas.timeline import Timeline
from data_schemas.units import ATTRIBUTES, Kind

KEPT = ("units", "long_name", "standard_name")


@dataclass
class Findings:
    """What a reader has to tell the user."""

    settled: dict[str, Any] = field(default_factory=dict)
    """Settings that were worked out from the data, by dotted name. `init` records them."""
    notes: list[str] = field(default_factory=list)
    tallies: Counter[str] = field(default_factory=Counter)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def count(self, what: str, how_many: int | np.integer) -> None:
        if how_many:
            self.tallies[what] += int(how_many)

    def lines(self) -> list[str]:
        return [*self.notes, *(f"{what}: {count:,}." for what, count in self.tallies.items())]


@dataclass(frozen=True)
class Reading:
    """Input that has been understood, and whose slices can now be asked for a few at a time."""

    variable: str
    attributes: dict[str, dict[str, Any]]
    """CF attributes of the forecast variable and of each covariate that varies in time."""
    space: tuple[str, ...]
    layout: xr.Dataset
    timeline: Timeline
    first: int
    last: int
    read: Callable[[np.ndarray], dict[str, np.ndarray]]
    """Each variable's (slot, *space) values at ascending slots, NaN where there are none."""
    stale: np.ndarray | None = None
    """The only slots that can differ from the previous ingest, if the reader can tell."""
    gone: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    """Slots that the files no longer suffice for. What is stored of them stays."""
    memo: dict[str, Any] = field(default_factory=dict)
    """What the reader wants back next time, so that it can tell."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.layout.sizes[dim] for dim in self.space)


def described(kind: Kind, name: str, attributes: dict[str, Any]) -> tuple[str, dict[str, str]]:
    """The name and CF attributes under which a variable is stored."""
    if kind != "other":
        return kind, ATTRIBUTES[kind]
    kept = {
        key: text for key, text in attributes.items() if key in KEPT and isinstance(text, str) and text != "unknown"
    }
    safe = "_".join("".join(c if c.isascii() and c.isalnum() else " " for c in name).split())
    return safe if safe[:1].isalpha() else f"value_{safe}".strip("_"), {"long_name": name, **kept}
