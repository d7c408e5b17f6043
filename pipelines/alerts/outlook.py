"""A published forecast set against the epidemic thresholds, from the observations that it saw and no later ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from data_schemas.alert_settings import AlertSettings
from data_schemas.forecasts import leads_in_totals
from pipelines.alerts import chances
from pipelines.alerts.reports import Reports
from pipelines.alerts.status import recent_periods, status
from pipelines.alerts.thresholds import Levels, levels
from pipelines.estimates.file import ForecastFile
from pipelines.estimates.published import Published


@dataclass(frozen=True)
class Outlook:
    """Arrays are (lead, district), for the forecast's leads, or (district,)."""

    file: ForecastFile
    reports: Reports
    settings: AlertSettings

    @classmethod
    def of(cls, forecast: Published) -> Self | None:
        """None for anything but counts of cases."""
        reports = Reports.of(forecast.observations, forecast.file.leads[-1])
        return cls(forecast.file, reports, forecast.project.settings.alerts) if reports else None

    @property
    def ahead(self) -> list[int]:
        """The positions of the leads that an alert covers: all but lead 0, unless that is the only one."""
        return leads_in_totals(self.file.leads)

    @property
    def expected(self) -> np.ndarray:
        return self._read("_mean")

    @cached_property
    def coming(self) -> Levels:
        return levels(self.reports, self.reports.origin + np.array(self.file.leads), self.settings)

    @cached_property
    def lately(self) -> Levels:
        """Those of the origin, and back from there."""
        return levels(self.reports, self._recent, self.settings)

    @cached_property
    def chances(self) -> np.ndarray:
        threshold = self.coming.threshold
        share = chances.share_above(self._members, threshold)
        sharp = chances.sharpened(share, threshold, self._read("_quantile"), np.array(self.file.levels))
        reported = np.isfinite(self.reports.at(self.reports.origin + np.array(self.file.leads)))
        return np.where(reported, share, sharp)

    @property
    def probability(self) -> np.ndarray:
        """Of passing the threshold at any lead ahead."""
        return chances.in_any_period(self._members[self.ahead], self.chances[self.ahead])

    @property
    def status(self) -> np.ndarray:
        if self.file.leads == (0,):  # Filling gaps says nothing of where cases are heading.
            return np.full(len(self.reports.population), None)
        return status(self.reports.at(self._recent), self.lately.usual, self._members[self.ahead])

    @property
    def _recent(self) -> np.ndarray:
        return recent_periods(self.reports, len(self.ahead))

    @cached_property
    def _members(self) -> np.ndarray:
        return self._read("")

    def _read(self, suffix: str) -> np.ndarray:
        return self.file.window(self.file.variable + suffix, ...).astype(float)
