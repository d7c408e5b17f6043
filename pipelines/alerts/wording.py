"""Alerts as people read them."""

import math
from collections.abc import Callable
from typing import Any

import pandas as pd

from data_schemas.alert_settings import FEWEST_YEARS, AlertSettings
from pipelines.estimates.file import ForecastFile
from pipelines.estimates.tables import aligned

_METHODS = {
    "quartile": "the third quartile of the same period",
    "mean+2sd": "the mean plus 2 SD of the same period",
    "c-sum": "the mean of the same period and the two beside it",
    "c-sum+2sd": "the mean plus 2 SD of the same period and the two beside it",
}
_KEY = (
    "status: the latest reports against the usual level, then where the forecast is heading.\n"
    "period: the one likeliest to pass its threshold; threshold and expected are for that period."
)


def rule(settings: AlertSettings) -> str:
    """What the epidemic threshold is, in a sentence."""
    if settings.rate is not None:
        what = f"{settings.rate:,.10g} cases per 100,000 people in a period"
    elif settings.count is not None:
        what = f"{settings.count:,.10g} cases in a period"
    else:
        what = f"{_METHODS[settings.method]} in up to {settings.years} earlier years"
        what += f" other than {', '.join(map(str, settings.exclude_years))}" * bool(settings.exclude_years)
    return f"The epidemic threshold is {what}{f', and at least {settings.floor:,.10g} cases' * (settings.floor > 0)}."


def lacking(settings: AlertSettings) -> str:
    """Why a district may have no threshold, and the remedy."""
    if settings.rate is not None:
        return "alerts.rate needs a population. Add that column to the table or the boundaries, or set alerts.count."
    return (
        f"a threshold needs reports of the same period in {FEWEST_YEARS} earlier years. Add earlier data, or set "
        "alerts.rate or alerts.count in fieldcast.toml."
    )


def as_text(table: pd.DataFrame, file: ForecastFile, settings: AlertSettings) -> str:
    """Either of the tables, under a few lines that say what it shows."""
    lines = [f"Forecast from the reports up to the period of {file.provenance.origin}.", rule(settings)]
    if "alert" in table:
        lines.append(
            f"{table['alert'].sum():,} of {len(table):,} districts are on alert: their chance of passing it before "
            f"{file.interval(file.leads[-1], file.leads[-1])[1]} is at least {100 * settings.probability:.3g}%."
        )
    if unknown := table["district"][table["probability"].isna()].nunique():
        lines.append(f"For {unknown:,} it is not known: {lacking(settings)}")
    shown = table.drop(columns="name" if table["name"].equals(table["district"]) else [])
    cells = [["-" if pd.isna(value) else _CELLS.get(key, str)(value) for value in shown[key]] for key in shown]
    header = [key.replace("_", " ") for key in shown]
    lines += ["", aligned(header, zip(*cells, strict=True), left=1 + ("name" in shown))]
    return "\n".join(lines + ["", _KEY] * ("alert" in table))


def percentage(probability: float) -> str:
    """No forecast is certain."""
    return (
        "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{math.floor(round(100 * probability, 6))}%"
    )


def _count(cases: float) -> str:
    """Rounded down, so that a whole count is above the figure shown just when it is above the threshold."""
    return f"{math.floor(cases):,}" if cases >= 100 else f"{math.floor(round(10 * cases, 6)) / 10:g}"


_CELLS: dict[str, Callable[[Any], str]] = {
    "alert": lambda alert: "ALERT" if alert else "no",
    "probability": percentage,
    **dict.fromkeys(("threshold", "expected", "usual", "last_cases", "last_threshold"), _count),
}
