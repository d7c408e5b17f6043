"""Counts and boundaries from a DHIS2 server, kept as a table and a GeoJSON file."""

import json
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from data_schemas.calendars import DAY, STANDARD, month_of, month_start
from data_schemas.errors import InputError
from data_schemas.input_settings import WEEKDAYS, SourceSettings
from data_schemas.named_times import named_span
from data_schemas.periods import WEEK, Step
from pipelines.sources.dhis2_api import analytics, connect, organisation_units
from pipelines.sources.retrying import shown
from pipelines.sources.schedule import periods_due
from pipelines.store.files import read_json, replacing

# Analytics has no pages, and by default refuses to return more rows than this.
MOST_ROWS = 50_000
MOST_PERIODS = 100


def fetch_dhis2(source: SourceSettings, week_start: str, folder: Path) -> tuple[Path, Path | None]:
    """The table of all counts fetched so far, and the boundaries if the server has any."""
    periods = _period_ids(source, week_start)
    state = folder / "periods.json"
    counts: dict[str, dict[str, str]] = read_json(state)
    # Analytics tables are rebuilt now and then, so the newest periods may still be empty.
    reported = max((i + 1 for i, period in enumerate(periods) if counts.get(period)), default=0)
    wanted = [period for i, period in enumerate(periods) if period not in counts or i >= reported - source.revisit]
    with connect(source.dhis2 or "") as client:
        units = organisation_units(client, source.level)
        batch = max(1, min(MOST_PERIODS, MOST_ROWS // len(units)))
        for begin in range(0, len(wanted), batch):
            for period, values in analytics(client, source, wanted[begin : begin + batch]).items():
                counts[period] = values or counts.get(period, {})  # An empty reply does not erase a period.
            _update(state, json.dumps(counts, sort_keys=True))

    names = {unit["id"]: unit["name"] for unit in units}
    rows = [
        (u, names[u], period, value) for period in periods for u, value in sorted(counts[period].items()) if u in names
    ]
    if not rows:
        raise InputError(
            f"{shown(source.dhis2 or '')} has no values of {source.data_element} at level {source.level} since "
            f"{source.since}. Check [source], and that the server's analytics tables have been generated."
        )
    table, boundaries = folder / "cases.csv", folder / "districts.geojson"
    _update(table, pd.DataFrame(rows, columns=["district_id", "name", "period", "cases"]).to_csv(index=False))
    features = [
        {
            "type": "Feature",
            "properties": {"district_id": unit["id"], "name": unit["name"]},
            "geometry": unit["geometry"],
        }
        for unit in units
        if unit.get("geometry")
    ]
    _update(boundaries, json.dumps({"type": "FeatureCollection", "features": features}))
    return table, boundaries if features else None


def _update(path: Path, text: str) -> None:
    """An untouched file tells ingest that there is nothing to read."""
    if not path.exists() or path.read_bytes() != text.encode():
        with replacing(path) as partial:
            partial.write_bytes(text.encode())


def _period_ids(source: SourceSettings, week_start: str) -> list[str]:
    """Only periods that are over, since a count so far would look like a decline."""
    step, first = Step.parse(source.every or ""), named_span(source.since or "")[0]
    if str(step) not in ("1 day", "1 week", "1 month", "1 quarter", "1 year"):
        raise InputError(f"source.every: DHIS2 has no periods of {step}. Use 1 day, week, month, quarter or year.")
    if step.seconds == WEEK:
        day = first // DAY + 3 * ("W" in (source.since or "").upper())
        first = (day - (day + 3 - WEEKDAYS.index(week_start)) % 7) * DAY  # Day 0 was a Thursday.
    elif step.months:
        first = int(month_start(month_of(np.array(first), STANDARD) // step.months * step.months, STANDARD))
    return [period_id(start, step) for start in periods_due(source, step, ended=True, first=first)]


def period_id(start: datetime, step: Step) -> str:
    if step.seconds == WEEK:
        middle = start + timedelta(days=3)  # A week belongs to the year that holds most of its days.
        day = "" if start.weekday() == 0 else WEEKDAYS[start.weekday()][:3].title()
        return f"{middle.year}{day}W{(middle.timetuple().tm_yday + 6) // 7}"
    return start.strftime({0: "%Y%m%d", 1: "%Y%m", 3: f"%YQ{(start.month + 2) // 3}", 12: "%Y"}[step.months])
