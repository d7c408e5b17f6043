"""One number for each place, period and member.

Time comes first: a span of leads is one long step, in which rain and cases add up and anything else is averaged.
The statistic is then taken over the place's sites.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from data_schemas.errors import InputError
from pipelines.estimates.area import Area
from pipelines.estimates.file import ForecastFile
from pipelines.estimates.members import Members
from pipelines.estimates.question import Question

MOST_VALUES = 100_000_000  # places × periods × members
_SLIVER = 0.01  # of the largest share: a site that a place merely grazes does not decide its maximum
_REPORTED = 0.9  # of a place, for it to have an observed value
_PEOPLE = 100_000
_CUBIC_METRES = 1000  # in a millimetre on a km²


@dataclass(frozen=True)
class Statistic:
    name: str
    question: Question
    file: ForecastFile
    singles: tuple[int, ...]  # the leads that are answered for one by one
    span: tuple[int, ...]  # and together, if there are several

    @classmethod
    def of(cls, file: ForecastFile, question: Question) -> Self:
        name = question.named or ("total" if file.variable == "cases" else "mean")
        if name == "total" and not file.adds_up:
            raise InputError(f"{file.variable} does not add up to a total. Ask for its mean or maximum.")
        if name == "incidence" and (file.variable != "cases" or "population" not in file.layout):
            raise InputError("Incidence needs cases, and a population in their table or in the districts' boundaries.")
        span = question.span(file.leads)
        return cls(name, question, file, span or file.leads, span or file.leads_in_totals)

    @property
    def periods(self) -> list[tuple[int, int]]:
        """The first and last lead of each."""
        return [(lead, lead) for lead in self.singles] + [(self.span[0], self.span[-1])] * (len(self.span) > 1)

    @property
    def linear(self) -> bool:
        return self.name in ("total", "mean", "incidence")

    @property
    def greatest(self) -> bool:
        return self.name in ("maximum", "peak")

    def units(self, areas: list[Area]) -> str:
        counted = self.file.variable == "cases"
        if self.name == "incidence":
            return f"cases per {self.question.per or _PEOPLE:,.10g} people"
        if self.name == "area-above" or (self.name == "total" and not counted):
            if all(area.in_km2 for area in areas):
                return "m3" if self.name == "total" else "km2"
            if self.name == "total" or any(area.in_km2 for area in areas):
                raise InputError(f"The {self.name} needs places that have an area. Ask for a region, or for the mean.")
            return "sites"
        return "cases" if counted else self.file.units

    def usable(self, area: Area, forecast: np.ndarray) -> Area:
        """The sites that have a forecast, and a population if that is needed."""
        return area.keeping(forecast & (self._population(area) > 0) if self.name == "incidence" else forecast)

    def weights(self, area: Area) -> np.ndarray:
        counted = self.file.variable == "cases"
        match self.name:
            case "total":
                return area.shares if counted else area.sizes * _CUBIC_METRES
            case "mean":
                weights = area.shares if counted else area.sizes
                return weights / weights.sum()
            case "incidence":
                return area.shares * (self.question.per or _PEOPLE) / (area.shares @ self._population(area))
            case "area-above":
                return area.sizes
        return (area.shares >= _SLIVER * area.shares.max(initial=0)).astype(float)

    def in_periods(self, values: np.ndarray) -> np.ndarray:
        """From (..., lead, site) to (..., period, site)."""
        singles, span = (
            values[..., leads[0] - self.file.leads[0] : leads[-1] - self.file.leads[0] + 1, :]
            for leads in (self.singles, self.span)
        )
        together = np.max if self.name == "peak" else np.sum if self.file.adds_up else np.mean
        return np.concatenate([singles, together(span, -2, keepdims=True)], -2) if len(self.span) > 1 else singles

    def of_members(self, areas: list[Area], members: Members) -> np.ndarray:
        """(place, period, member), NaN for a place without sites. The members pass through memory a few at a time."""
        shape = (len(areas), len(self.periods), members.count)
        if np.prod(shape, dtype=float) > MOST_VALUES:
            raise InputError(
                f"{shape[0]:,} places × {shape[1]} periods × {shape[2]:,} members is more than the limit of "
                f"{MOST_VALUES:,} values. Ask for fewer at a time."
            )
        extend, found = (np.maximum, np.full(shape, -np.inf)) if self.greatest else (np.add, np.zeros(shape))
        weights = [self.weights(area) if area.sites.size else area.sizes for area in areas]
        for piece in self.file.pieces(sites_in(areas)):
            batches, start = list(_batches(piece, areas, weights)), 0
            for group in members.at(piece):
                values, some = self.in_periods(group), slice(start, start + len(group))
                for places, positions, own, firsts in batches:
                    part = self._over_sites(values.take(positions, -1), own, firsts).T
                    found[places, :, some] = extend(found[places, :, some], part)
                start += len(group)
        found[[not area.sites.size for area in areas]] = np.nan
        return found

    def of_observed(self, area: Area, values: np.ndarray) -> np.ndarray:
        """(slice,) of values (slice, site). Sites that did not report count like the rest, if they are few."""
        weights = self.weights(area)
        values, weights = values[:, weights > 0], weights[weights > 0]
        reported = np.isfinite(values) @ weights / weights.sum()
        if self.greatest:
            found = np.fmax.reduce(values, 1)
        else:
            known = np.nan_to_num(values) if self.linear else values
            found = self._over_sites(known, weights, np.zeros(1, int))[:, 0] / reported.clip(_REPORTED)
        return np.where(reported >= _REPORTED, found, np.nan)

    def _over_sites(self, values: np.ndarray, weights: np.ndarray, firsts: np.ndarray) -> np.ndarray:
        """From (..., site) to (..., place), where each place has the sites from its first to that of the next."""
        if self.greatest:
            return np.maximum.reduceat(values, firsts, -1)
        values = values if self.question.above is None else values > self.question.above
        return np.add.reduceat(values * weights, firsts, -1)

    def _population(self, area: Area) -> np.ndarray:
        return self.file.layout["population"].values[area.sites]


def sites_in(areas: list[Area]) -> np.ndarray:
    sites = np.sort(np.concatenate([area.sites for area in areas]))
    return sites[np.diff(sites, prepend=-1) > 0]


def _batches(piece: np.ndarray, areas: list[Area], weights: list[np.ndarray]) -> Iterator[tuple[np.ndarray, ...]]:
    """The places that reach into `piece`, their sites' positions in it and weights end to end, and where each begins.

    Places may overlap, so they come some at a time, with about as many sites as the piece has.
    """
    parts = [_within(piece, area.sites, own) for area, own in zip(areas, weights, strict=True)]
    sizes = np.array([len(positions) for positions, _ in parts])
    touching = np.flatnonzero(sizes)
    batch = (sizes[touching].cumsum() - 1) // len(piece)
    for places in np.split(touching, np.flatnonzero(np.diff(batch)) + 1) if touching.size else ():
        positions, own = map(np.concatenate, zip(*(parts[place] for place in places), strict=True))
        yield places, positions, own, sizes[places].cumsum() - sizes[places]


def _within(piece: np.ndarray, sites: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where in `piece` the sites that count are, and their weights."""
    near = slice(*np.searchsorted(sites, [piece[0], piece[-1] + 1]))
    positions = np.searchsorted(piece, sites[near])
    wanted = (piece[positions] == sites[near]) & (weights[near] > 0)
    return positions[wanted], weights[near][wanted]
