"""Where to measure next, given a published forecast."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from data_schemas.errors import InputError
from data_schemas.forecasts import MEAN, leads_in_totals
from pipelines.decisions.candidates import Candidates
from pipelines.decisions.conditioning import Belief
from pipelines.decisions.gauges import place_gauges
from pipelines.decisions.hotspots import chance_of_worst, thompson
from pipelines.estimates.file import ForecastFile
from pipelines.estimates.members import drawn
from pipelines.estimates.places import Place
from pipelines.estimates.published import Published

MOST_GAUGES = 1_000  # that stand already; the members could not tell apart what more of them explain
PER_PEOPLE = 100_000
_MOST_SITES = 3_000  # that are weighed against each other
_MEMBERS, _FEWEST_MEMBERS, _DRAWN_VALUES = 2_000, 200, 200_000_000

Measured = Sequence[tuple[str, float]]


@dataclass(frozen=True)
class Adviser:
    forecast: Published
    candidates: Candidates
    area: np.ndarray  # the sites to choose from, ascending
    seed: int

    @classmethod
    def of(cls, forecast: Published, *, places: Sequence[Place] = (), seed: int | None = None) -> Self:
        """Anywhere, or within `places`."""
        candidates = Candidates(forecast.observations, forecast.file.sites)
        return cls(forecast, candidates, candidates.within(list(places)), forecast.file.seed(seed))

    @property
    def file(self) -> ForecastFile:
        return self.forecast.file

    def hotspots(
        self, count: int, *, lead: int | None = None, measured: Measured = (), per_person: bool = False
    ) -> pd.DataFrame:
        """Places to survey for the greatest value at `lead` (default: the first), given the values `measured` then."""
        index, found = 0 if lead is None else self._index(lead), self._found(measured)
        sites, mean = self._means(np.union1d(self.area, np.array(list(found), int)))
        for name, _ in measured:
            if self.candidates.number(name) not in sites:
                raise InputError(f'"{name[:80]}" has no forecast, so its value says nothing of the rest. Leave it out.')
        factors = PER_PEOPLE / self.candidates.people(sites) if per_person else np.ones(len(sites))
        promise = np.where(np.isin(sites, list(found)), np.inf, mean[index] * factors)
        kept = np.sort(np.argsort(-promise, kind="stable")[:_MOST_SITES])
        own = {at: found[site] for at, site in enumerate(sites[kept].tolist()) if site in found}
        members = Belief(self._members(sites[kept], index)[:, 0]).given(own) * factors[kept]
        # A measurement from outside the area informs, but does not compete.
        inside = np.isin(sites[kept], self.area)
        members, sites = members[:, inside], sites[kept][inside]
        chosen = thompson(members, count, np.random.default_rng([self.seed, len(found)]))
        low, high = np.quantile(members, [0.05, 0.95], 0, method="inverted_cdf")
        figures = {"chance_worst": chance_of_worst(members), "mean": members.mean(0), "q0.05": low, "q0.95": high}
        return self._table(sites[chosen], {name: values[chosen] for name, values in figures.items()})

    def gauges(self, count: int, *, lead: int | None = None) -> pd.DataFrame:
        """Places for new gauges, beside the project's own stations, judged at `lead` (default: over all)."""
        index = None if lead is None else self._index(lead)
        standing = np.intersect1d(self.candidates.working, self.area)
        if len(standing) > MOST_GAUGES:
            raise InputError(
                f"{len(standing):,} stations report in the area, and the limit for placing more is {MOST_GAUGES:,}. "
                "Choose a smaller area with --box or --region."
            )
        sites = self._means(self.area)[0]
        free = np.random.default_rng(self.seed).permutation(np.flatnonzero(~np.isin(sites, self.candidates.stations)))
        kept = np.union1d(np.flatnonzero(np.isin(sites, standing)), free[:_MOST_SITES])
        members = self._members(sites[kept], index)
        chosen, shares = place_gauges(members, count, np.isin(sites[kept], standing))
        return self._table(sites[kept][chosen], {"variance_removed": np.array(shares)})

    def _means(self, sites: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of the sites that have a forecast, and its mean (lead, site)."""
        mean = self.file.read(MEAN, sites)
        covered = np.isfinite(mean).all(0)
        if not np.isin(sites[covered], self.area).any():
            raise InputError("Nothing is forecast in that area, since nothing was ever observed there. Choose another.")
        return sites[covered], mean[:, covered]

    def _members(self, sites: np.ndarray, index: int | None) -> np.ndarray:
        """(member, lead, site), at the lead in that position or else at all ahead.

        Each is drawn over the whole extent of the sites, so a large area gets fewer.
        """
        predictive = self.forecast.predictive_at(sites)
        predictive = predictive if index is None else predictive.at_lead(index)
        count = np.clip(_DRAWN_VALUES // (len(self.area) * len(predictive.leads)), _FEWEST_MEMBERS, _MEMBERS)
        members = np.concatenate(list(drawn(predictive, np.arange(len(sites)), range(count), self.seed)))
        return members[:, leads_in_totals(predictive.leads)]

    def _index(self, lead: int) -> int:
        leads = self.file.leads
        if lead not in leads:
            raise InputError(f"The forecast has the leads {leads[0]}..{leads[-1]}, not {lead}. Give one of those.")
        return leads.index(lead)

    def _found(self, measured: Measured) -> dict[int, float]:
        found = dict[int, float]()
        for name, value in measured:
            site = self.candidates.number(name)
            if value < 0 and self.file.adds_up:
                raise InputError(f'"{name[:80]}" cannot have measured {value:g}: rain and cases are never negative.')
            if found.setdefault(site, value) != value:
                raise InputError(f'"{name[:80]}" was measured as both {found[site]:g} and {value:g}. Give one value.')
        return found

    def _table(self, sites: np.ndarray, figures: dict[str, np.ndarray]) -> pd.DataFrame:
        if not len(sites):
            raise InputError(
                "Every place in the area is known already, or certain in the forecast, so there is nothing to measure. "
                "Try another --lead or --origin."
            )
        return self.candidates.describe(sites).assign(**figures)
