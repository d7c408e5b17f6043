"""How the latest forecasts verified."""

from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np

from pipelines.forecast import forecasts_of
from pipelines.project import Project
from pipelines.store.scores import Scores, ScoreStore
from pipelines.verification.summary import interval

RECENT = 52  # forecasts


def scores_of(project: Project) -> ScoreStore:
    return ScoreStore(project.store / "scores")


@dataclass(frozen=True)
class Share:
    """A ratio with its 90% interval, which fewer than four forecasts cannot give."""

    value: float
    low: float | None
    high: float | None

    def __str__(self) -> str:
        return f"{self.value:.0%}" + ("" if self.low is None else f" ({self.low:.0%} to {self.high:.0%})")


@dataclass(frozen=True)
class TrackRecord:
    """A share is None where nothing was observed that bears on it."""

    forecasts: int
    skill: Share | None  # 1 − CRPS / the error of repeating the observation at the origin
    coverage: Share | None  # of sites, by the 90% intervals
    total_coverage: Share | None  # of active area totals

    @classmethod
    def of(cls, verified: list[Scores]) -> Self:
        def share(numerator: str, denominator: str) -> Share | None:
            above, below = (np.array([each.sums[name] for each in verified]) for name in (numerator, denominator))
            if not below.sum():
                return None
            return Share(float(above.sum() / below.sum()), *(interval(above, below) if len(above) >= 4 else [None] * 2))

        return cls(
            len(verified),
            share("gain", "repeat_error"),
            share("covered", "count"),
            share("total_active_covered", "total_active_count"),
        )

    def __str__(self) -> str:
        return (
            f"{self.forecasts} forecast{'s' * (self.forecasts != 1)}: skill {self.skill or 'n/a'}, where 0% is as good "
            "as repeating the last observation; the 90% intervals held "
            f"{self.coverage or 'n/a'} of the values and {self.total_coverage or 'n/a'} of the active area totals"
        )


def recent_scores(project: Project) -> list[Scores]:
    """Those of the newest forecasts that have verified, oldest first."""
    found = map(scores_of(project).read, reversed(forecasts_of(project).issued()))
    return list(islice((scores for scores in found if scores and scores.sums), RECENT))[::-1]


def track_record(project: Project) -> TrackRecord:
    return TrackRecord.of(recent_scores(project))
