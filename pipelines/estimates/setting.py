"""A question laid on a forecast: its places as sites, and its leads as periods."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from data_schemas import forecasts
from pipelines.estimates.area import Area
from pipelines.estimates.file import ForecastFile
from pipelines.estimates.places import Place, areas_of
from pipelines.estimates.question import Question
from pipelines.estimates.sites import Cells
from pipelines.estimates.statistics import Statistic, sites_in


class Period(NamedTuple):
    first_lead: int
    last_lead: int
    start: str
    end: str

    def __str__(self) -> str:
        return str(self.first_lead) + f"..{self.last_lead}" * (self.last_lead > self.first_lead)


@dataclass(frozen=True)
class Setting:
    statistic: Statistic
    labels: list[str]
    units: str
    areas: list[Area]  # without the sites that have no forecast
    means: list[np.ndarray]  # of each area's sites: (lead, site)

    @classmethod
    def of(cls, file: ForecastFile, places: list[Place], question: Question) -> "Setting":
        return cls.on(file, *areas_of(places, file.sites), question)

    @classmethod
    def on(cls, file: ForecastFile, labels: list[str], whole: list[Area], question: Question) -> "Setting":
        statistic, sites = Statistic.of(file, question), sites_in(whole)
        mean = file.read(forecasts.MEAN, sites)
        known = np.isfinite(mean).all(0)
        areas = [statistic.usable(area, known[np.searchsorted(sites, area.sites)]) for area in whole]
        means = [mean[:, np.searchsorted(sites, area.sites)] for area in areas]
        return cls(statistic, labels, statistic.units(whole), areas, means)

    @property
    def sites(self) -> np.ndarray:
        return sites_in(self.areas)

    @property
    def names(self) -> list[str]:
        """The labels, with a district's or a station's name for its id."""
        sites = self.statistic.file.sites
        return [
            sites.names.name_of(label) if area.sites.size == 1 and not isinstance(sites, Cells) else label
            for label, area in zip(self.labels, self.areas, strict=True)
        ]

    @property
    def periods(self) -> list[Period]:
        return [Period(*leads, *self.statistic.file.interval(*leads)) for leads in self.statistic.periods]
