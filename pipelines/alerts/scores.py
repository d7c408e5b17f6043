"""How the alerts of a backtest would have done, beside the plain rule that looks only at the last report."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view

from data_schemas.alert_settings import AlertSettings
from pipelines.alerts import chances
from pipelines.alerts.reports import Reports
from pipelines.alerts.thresholds import levels
from pipelines.store.files import NETCDF_LOCK

if TYPE_CHECKING:
    from pipelines.backtest import Backtest

_OTHER_LEVELS = (0.25, 0.5, 0.75)
_BINS = np.array([0, 0.1, 0.3, 0.5, 0.7, 0.9, 1])


@dataclass(frozen=True)
class Replay:
    """Each origin and district with a threshold and a report at the origin and at every lead."""

    origin: np.ndarray  # (forecast,)
    district: np.ndarray  # (forecast,)
    probability: np.ndarray  # (forecast,)
    above: np.ndarray  # (forecast, 2 × leads): 1, 0 or NaN, for the periods up to the origin and as many after it

    @classmethod
    def of(cls, reports: Reports, origins: list[int], members: xr.DataArray, settings: AlertSettings) -> Self:
        """`members` are (origin, lead, member, district), for leads from 1."""
        leads, probability, above = members.shape[1], [], []
        for index, origin in enumerate(origins):
            periods = origin + np.arange(1 - leads, leads + 1)
            threshold, counts = levels(reports.until(origin), periods, settings).threshold, reports.at(periods)
            drawn = members[index].values
            probability.append(chances.in_any_period(drawn, chances.share_above(drawn, threshold[leads:])))
            above.append(np.where(np.isnan(counts + threshold), np.nan, counts > threshold).T)
        kept = np.nonzero(np.isfinite(np.array(above)[..., leads - 1 :].sum(2) + probability))
        return cls(np.array(origins)[kept[0]], kept[1], np.array(probability)[kept], np.array(above)[kept])

    @property
    def leads(self) -> int:
        return self.above.shape[1] // 2

    @property
    def passed(self) -> np.ndarray:
        return self.above[:, self.leads :].max(1) == 1

    def by_rule(self, level: float) -> pd.DataFrame:
        rules = {f"probability ≥ {each:g}": self.probability >= each for each in sorted({level, *_OTHER_LEVELS})}
        rules["last report above"] = self.above[:, self.leads - 1] == 1
        return pd.DataFrame([self._scores(alert) for alert in rules.values()], pd.Index(rules, name="alert when"))

    def by_probability(self) -> pd.DataFrame:
        names = [f"{low:.0%} to {high:.0%}" for low, high in sliding_window_view(_BINS, 2)]
        bins = pd.CategoricalIndex(pd.Categorical.from_codes(np.digitize(self.probability, _BINS[1:-1]), names))
        forecasts = pd.DataFrame({"forecast share": self.probability, "observed share": self.passed}, bins)
        grouped = forecasts.rename_axis("probability").groupby(level=0)
        return pd.concat([grouped.size().rename("forecasts"), grouped.mean()], axis=1)

    def _scores(self, alert: np.ndarray) -> dict[str, float]:
        hits, warning = (alert & self.passed).sum(), self._warning(alert)
        return {
            "hits": hits,
            "misses": self.passed.sum() - hits,
            "false alarms": alert.sum() - hits,
            "share of passings caught": pd.Series(alert[self.passed]).mean(),
            "share of alerts false": pd.Series(~self.passed[alert]).mean(),
            "new outbreaks": len(warning),
            "share warned": (warning > 0).mean(),
            "periods of warning": warning[warning > 0].mean(),
        }

    def _warning(self, alert: np.ndarray) -> pd.Series:
        """For each new outbreak, how many periods before it the earliest alert that covered it was raised; else 0.

        An outbreak is new if it follows as many periods below the threshold as there are leads.
        """
        spans = sliding_window_view(self.above, self.leads + 1, axis=1)
        forecast, ahead = np.nonzero((spans[..., :-1] == 0).all(2) & (spans[..., -1] == 1))
        outbreak = [self.origin[forecast] + ahead, self.district[forecast]]
        return pd.Series((ahead + 1) * alert[forecast]).groupby(outbreak).max()


def alert_scores(result: "Backtest") -> dict[str, pd.DataFrame]:
    """Tables for a backtest's report, by their headings. There are none where no alert could be scored."""
    settings, observations = result.history.project.settings, result.history.observations
    leads = [lead for lead in settings.forecast.lead_steps if lead]
    if not leads or not (reports := Reports.of(observations, 0)):
        return {}
    with NETCDF_LOCK, xr.open_dataset(result.path, decode_timedelta=False) as file:
        replay = Replay.of(reports, result.origins, file["cases"].sel(lead=leads), settings.alerts)
    if not len(replay.origin):
        return {}
    return {
        "Outbreak alerts": replay.by_rule(settings.alerts.probability),
        "Chance of passing the epidemic threshold": replay.by_probability(),
    }
