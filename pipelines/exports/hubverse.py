"""A forecast as hubverse model output, with the task columns of the CDC's FluSight and COVID-19 hubs."""

import logging
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from data_schemas.errors import InputError
from data_schemas.forecasts import leads_in_totals
from pipelines.destinations import deliver
from pipelines.estimates.members import drawn
from pipelines.estimates.published import Published
from pipelines.estimates.tables import csv_bytes, rounded
from pipelines.exports.reporting_periods import period_bounds, place_ids

log = logging.getLogger(__name__)

LEVELS = [0.01, 0.025, *(twentieths / 20 for twentieths in range(1, 20)), 0.975, 0.99]
MOST_ROWS = 10_000_000
_READER = "A hub"


def write_hubverse(forecast: Published, out: Path, *, target: str | None, reference: date | None, members: int) -> None:
    """Sample k is member k - 1 at every location and horizon, so sums over either have the right spread."""
    file = forecast.file
    ids, dates = place_ids(file, _READER), hub_dates(period_bounds(file, _READER), file.leads, reference)
    if (rows := len(ids) * len(dates) * (len(LEVELS) + members)) > MOST_ROWS:
        raise InputError(f"That is {rows:,} rows, and the limit is {MOST_ROWS:,}. Give fewer --members.")
    sites = np.arange(len(ids))
    predictive = forecast.predictive_at(sites)
    quantiles = predictive.quantile(LEVELS).numpy(force=True)
    values = np.concatenate([quantiles, *drawn(predictive, sites, range(members), file.provenance.seed)]).T
    kinds = [*(("quantile", f"{level:g}") for level in LEVELS), *(("sample", str(k + 1)) for k in range(members))]
    table = (
        pd.DataFrame({"location": ids, "target": target or file.variable})
        .join(dates, how="cross")
        .join(pd.DataFrame(kinds, columns=["output_type", "output_type_id"]), how="cross")
        .assign(value=rounded(values.ravel()))
        .dropna()
    )
    first = ["reference_date", "target", "horizon", "target_end_date", "location"]
    deliver(csv_bytes(table[[*first, "output_type", "output_type_id", "value"]]), out)


def hub_dates(bounds: list[tuple[datetime, datetime]], leads: tuple[int, ...], reference: date | None) -> pd.DataFrame:
    """Horizon 0 is the period that holds the reference date, by default the last day of the first one not observed."""
    starts, ends = ([each.date() for each in side] for side in zip(*bounds, strict=True))
    lasts, length = [end - timedelta(1) for end in ends], ends[0] - starts[0]
    reference = reference or lasts[leads_in_totals(leads)[0]]
    if all(day.day == 1 for day in (*starts, *ends)) and length.days >= 28:
        months = [12 * (start.year - reference.year) + start.month - reference.month for start in starts]
        horizons = [-(-month // round(length.days / 30.44)) for month in months]
    else:
        horizons = [-((reference - start) // length) for start in starts]
        if (moved := [reference + horizon * length for horizon in horizons]) != lasts:
            log.warning("The period from %s to %s is dated %s, to fit --reference-date", starts[0], lasts[0], moved[0])
        lasts = moved
    return pd.DataFrame({"reference_date": str(reference), "horizon": horizons, "target_end_date": map(str, lasts)})
