"""Suggestions as text and as CSV."""

import pandas as pd

from pipelines.decisions.suggestions import PER_PEOPLE
from pipelines.estimates import tables
from pipelines.estimates.file import ForecastFile

_HEADINGS = {"chance_worst": "P(worst)", "q0.05": "5%", "q0.95": "95%", "variance_removed": "variance removed"}
_POSITIONS = ("lon", "lat", "x", "y")


def hotspot_title(file: ForecastFile, lead: int | None, measured: int, per_person: bool) -> str:
    lead = file.leads[0] if lead is None else lead
    unit = f" per {PER_PEOPLE:,} people" if per_person else "" if file.units == "1" else f" ({file.units})"
    start, end = file.interval(lead, lead)
    return tables.printable(
        f"Where to survey for the greatest {file.variable}{unit} from {start} until {end}, "
        f"given the forecast from {file.provenance.origin}{f' and {measured} measured' * bool(measured)}"
    )


def gauges_title(file: ForecastFile) -> str:
    origin = file.provenance.origin
    return f"Where to add gauges, given the forecast from {origin}. Each share includes the gauges above it"


def as_text(table: pd.DataFrame) -> str:
    rows = [[_text(key, value) for key, value in row.items()] for row in table.to_dict("records")]
    return tables.aligned([_HEADINGS.get(key, key) for key in table], rows, left=1 + ("name" in table))


def as_csv(table: pd.DataFrame) -> bytes:
    numbers = {key: tables.rounded(table[key].to_numpy(), 8) for key in table.select_dtypes("floating")}
    return tables.csv_bytes(table.assign(**numbers))


def _text(key: object, value: str | float) -> str:
    if isinstance(value, str) or pd.isna(value):
        return value if isinstance(value, str) else ""
    if key in ("chance_worst", "variance_removed"):
        return f"{value:.1%}"
    return f"{value:.7g}" if key in _POSITIONS else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
