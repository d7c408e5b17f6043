"""A project's case counts, laid on the calendar so that a period can be compared with itself in earlier years."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import xarray as xr

from data_schemas.calendars import calendar_of, month_of, month_start, to_seconds
from data_schemas.observations import space_of, step_of, variable_of
from pipelines.ingest_report import spiked

_YEAR = 10**8  # more than a year has periods


@dataclass(frozen=True)
class Reports:
    """Periods are numbered from the first of the record. `starts`, `years` and `numbers` run on past its end."""

    counts: np.ndarray  # (period, district); the last period is the origin
    population: np.ndarray  # (district,); NaN where unknown
    starts: np.ndarray  # seconds since 1970
    years: np.ndarray
    numbers: np.ndarray  # within the year, from 0
    days: float  # in a period

    @classmethod
    def of(cls, observations: xr.Dataset, ahead: int) -> Self | None:
        """With a calendar that reaches `ahead` periods past the last slice. None but for a table of cases."""
        if variable_of(observations) != "cases" or len(space_of(observations)) > 1:
            return None
        counts = observations["cases"].compute(scheduler="synchronous").values.astype(float)
        step, bounds = step_of(observations), observations["time_bounds"].values[0]
        calendar = calendar_of(bounds)
        edges = step.advance(to_seconds(bounds[:1]), np.arange(len(counts) + ahead + 1), calendar)
        middles = (edges[:-1] + edges[1:]) // 2  # A week belongs to the year that holds most of its days.
        years, months = np.divmod(month_of(middles, calendar), 12)
        numbers = months if step.months else (middles - month_start(12 * years, calendar)) // step.seconds
        population = np.broadcast_to(observations.coords.get("population", np.nan), counts.shape[1:])
        return cls(counts, np.where(population > 0, population, np.nan), edges[:-1], years + 1970, numbers, step.days)

    @property
    def origin(self) -> int:
        return len(self.counts) - 1

    def until(self, origin: int) -> Self:
        return replace(self, counts=self.counts[: origin + 1])

    @cached_property
    def believed(self) -> Self:
        """Without reporting spikes: one in a mean would silence that period's alarm for years."""
        return replace(self, counts=np.where(spiked(self.counts), np.nan, self.counts))

    def at(self, periods: np.ndarray) -> np.ndarray:
        """The counts (..., district) of any periods. Those before the record or after the origin are NaN."""
        known = (periods >= 0) & (periods <= self.origin)
        return np.where(known[..., None], self.counts[periods * known], np.nan)

    def in_earlier_years(self, periods: np.ndarray) -> np.ndarray:
        """(years back, period): the periods with the same number. Week 53 takes week 52 of a year that has none."""
        order = self.years * _YEAR + self.numbers
        back = np.arange(1, self.years[-1] - self.years[0] + 2)[:, None]
        return np.searchsorted(order, order[periods] - back * _YEAR, side="right") - 1
