"""Skill and coverage after training on only 40 slices, from the last fifth of each record.

    python -m benchmarks.short_records DATA WORK [CASE...]

The 40 slices end at the start of that fifth, and again at its busiest slice. The next 24 origins are scored. A stretch
that is mostly missing is passed over.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.cases import CASES
from benchmarks.skill import MEMBERS, project_history
from forecasting.adaptation import adjustments
from forecasting.fitting import fit
from forecasting.ranks import covered
from forecasting.series import Series
from pipelines.series import series_of
from pipelines.verification.scoring import crps

SLICES, ORIGINS = 40, 24
RECORDS = ("fifth-berlin", "fifth-germany", "fifth-uganda-weekly", "fifth-us", "fifth-vietnam", "fifth-radar")


def scores(series: Series, name: str, leads: tuple[int, ...]) -> tuple[float, float]:
    model, outcomes = fit(series.until(SLICES - 1), name=name, leads=leads), series.outcomes(leads)
    origins = [each for each in range(SLICES - 1, SLICES - 1 + ORIGINS) if np.isfinite(series.values[each]).any()]
    members = [adjust(forecast).sample(MEMBERS, 0).cpu() for adjust, forecast in adjustments(model, series, origins)]
    drawn, truth = np.stack(members, 1), np.stack([outcomes(origin) for origin in origins])
    return float(np.nanmean(crps(drawn, truth))), float(np.nanmean(covered(drawn, truth)))


def main(data: Path, work: Path, cases: list[str]) -> None:
    for case in cases or RECORDS:
        history = project_history(work / f"{case}-convcnp", data / CASES[case].source, {})
        whole, leads = (
            series_of(history.observations).load(0, len(history)),
            history.project.settings.forecast.lead_steps,
        )
        last = len(whole) - ORIGINS - max(leads)
        first = min(int(0.8 * len(whole)), last)
        for end in sorted({first, first + int(np.nansum(whole.values[first : last + 1], 1).argmax())}):
            series = whole.load(end - SLICES, end + ORIGINS + max(leads))
            if np.isfinite(series.values[:SLICES]).any(1).mean() < 0.5:
                continue
            (own, coverage), *baselines = (
                scores(series, name, leads) for name in ("convcnp", "persistence", "climatology")
            )
            skills = " and ".join(f"{1 - own / theirs:.0%}" for theirs, _ in baselines)
            print(f"{case} to {history.until(end - 1).origin}: skill {skills}, coverage {coverage:.0%}", flush=True)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:3]), cases=sys.argv[3:])
