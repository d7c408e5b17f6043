"""What a model is given: a regular series of slices on one support."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np

from forecasting.places import Box
from forecasting.supports import Cells, Support

VALUES_PER_READ = 4_000_000


class UnsuitableData(ValueError):
    """The model cannot take this data. The message says why, and names an alternative."""


class TooLittleData(ValueError):
    """The series cannot train a model. The message says what is lacking."""


@dataclass(frozen=True)
class Series:
    """Observations, NaN where missing. Arrays over time may be lazy: only the slices needed are read."""

    values: Any  # (time, *space)
    support: Support
    kind: str  # "rain", "counts" or "real"
    step_days: float
    labels: np.ndarray  # (time,), ascending integers that name the slices for good, such as seconds since 1970
    year_phase: np.ndarray  # (time,), the fraction of its year at which each slice lies
    day_phase: np.ndarray  # (time,)
    population: np.ndarray | None = None  # (site,)
    static: dict[str, np.ndarray] = field(default_factory=dict)  # each (*space)
    past: dict[str, Any] = field(default_factory=dict)  # each (time, *space), known once its slice is
    ahead: dict[str, Any] = field(default_factory=dict)  # each (time, *space): what was then expected of a later slice

    def __post_init__(self) -> None:
        if np.prod(self.values.shape[1:]) != self.support.sites or len(self.labels) != len(self):
            raise ValueError(f"values of shape {self.values.shape} do not fit the support or the labels")

    def __len__(self) -> int:
        return self.values.shape[0]

    def load(self, start: int, stop: int) -> Self:
        """The slices from `start` up to `stop`, in memory as (time, site)."""

        def read(array: Any) -> np.ndarray:
            return np.asarray(array[start:stop], dtype=np.float32).reshape(-1, self.support.sites)

        return self._over_time(read, slice(start, stop))

    def until(self, index: int) -> Self:
        """The slices up to and including `index`. Nothing is read."""
        return self._over_time(lambda array: array[: index + 1], slice(index + 1))

    def cut(self, box: Box) -> Self:
        """A window of a grid. Nothing is read."""
        shape = self.support.shape

        def timeless(array: np.ndarray) -> np.ndarray:
            return array.reshape(shape)[box]

        def window(array: Any) -> Any:
            return (array if array.ndim == 3 else array.reshape(-1, *shape))[:, box.rows, box.columns]

        values = window(self.values)
        return replace(
            self,
            values=values,
            support=Cells(values.shape[1:], (box.rows.start, box.columns.start)),
            population=None if self.population is None else timeless(self.population).ravel(),
            static={name: timeless(array) for name, array in self.static.items()},
            past={name: window(array) for name, array in self.past.items()},
            ahead={name: window(array) for name, array in self.ahead.items()},
        )

    def outcomes(self, leads: tuple[int, ...]) -> Callable[[int], np.ndarray]:
        """A reader of what followed an origin, (lead, site), NaN past the end. Quick for origins in ascending order."""
        length = max(1, VALUES_PER_READ // self.support.sites)

        @lru_cache(maxsize=max(leads) // length + 2)
        def block(number: int) -> np.ndarray:
            values = np.asarray(self.values[number * length : (number + 1) * length], dtype=np.float32)
            return values.reshape(-1, self.support.sites)

        unknown = np.full(self.support.sites, np.nan, np.float32)
        return lambda origin: np.stack(
            [block(time // length)[time % length] if time < len(self) else unknown for time in np.add(origin, leads)]
        )

    def _over_time(self, take: Callable[[Any], Any], times: slice) -> Self:
        return replace(
            self,
            values=take(self.values),
            labels=self.labels[times],
            year_phase=self.year_phase[times],
            day_phase=self.day_phase[times],
            past={name: take(array) for name, array in self.past.items()},
            ahead={name: take(array) for name, array in self.ahead.items()},
        )
