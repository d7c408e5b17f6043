"""The forecast variable of a table: what kind it is, and its values."""

import re

import numpy as np

from data_schemas.errors import InputError
from data_schemas.input_settings import DataSettings
from data_schemas.units import Kind, names_rain
from pipelines.readers.fill_values import without_codes
from pipelines.readers.reading import Findings
from pipelines.readers.tables.headings import having
from pipelines.readers.tables.numbers import DASHES, parse_numbers, tidied
from pipelines.readers.tables.roles import Roles
from pipelines.readers.tables.table import Table
from pipelines.readers.tables.time_columns import named_column

_PER = re.compile(r"(?:per|/)[ _]*(\d[\d,. _]*)(k?)", re.IGNORECASE)


def kind_of(table: Table, roles: Roles, data: DataSettings, gauges: bool, findings: Findings) -> Kind:
    label = [roles.label]
    if data.kind or names_rain(roles.label):
        return data.kind or "precipitation"
    if having(label, "cases") or (having(label, "rate") and not gauges) or _PER.search(data.units or ""):
        return "cases"
    texts = tidied(table, roles.target)
    if having(label, "weather") or (gauges and not having(label, "value")):
        return "other"
    if gauges:
        findings.note("The values have no name, and are taken as rain (data.kind).")
        return "precipitation"
    if table.spread(roles.target, texts.str.contains(r"[.,](?!\d{3}$|0+$)\d+$")).mean() > 0.1:
        raise InputError(
            f'{table.source}: "{roles.label}" does not hold whole counts. Set data.kind to "precipitation" or "other", '
            'or for incidence set data.units, as in "per 100000".'
        )
    subject = "The values are" if table.headings else f'"{roles.label}" is'
    findings.note(f"{subject} taken as counts of cases (data.kind).")
    return "cases"


def units_of(label: str, data: DataSettings) -> str | None:
    """From the setting, or from a heading such as "Rain (mm/h)" or "precip_in"."""
    if data.units:
        return data.units
    if found := re.search(r"[(\[]([^()\[\]]+)[)\]]\s*$", label):
        return found[1]
    if found := re.search(r"[ _](mm|cm|in|inch|inches)(?:[ _/](?:per[ _])?(h|hr|hour|day))?$", label.lower()):
        return "/".join(filter(None, found.groups()))
    return None


def read_values(table: Table, roles: Roles, kind: Kind, data: DataSettings, findings: Findings) -> np.ndarray:
    """One value for each row. Rain is still in the table's own unit."""
    column, texts = roles.target, tidied(table, roles.target)
    special = {}
    if kind != "other" and (dashes := table.spread(column, texts.isin(DASHES))).any():
        if data.absent_rows is None:
            raise table.fault(
                column, dashes, 'could mean zero or missing. Set data.absent_rows to "zero" or "missing".'
            )
        special = dict.fromkeys(DASHES, 0.0 if data.absent_rows == "zero" else np.nan)
    if kind == "cases":
        values = _counts(table, roles, data, special, findings)
    else:
        traces = texts[texts.str.fullmatch(r"t|tr|trace|< ?0[.,]\d+")].tolist() if kind == "precipitation" else []
        findings.count("Traces of rain read as 0", table.spread(column, texts.isin(traces)).sum())
        values = parse_numbers(table, column, data.decimal, special=special | dict.fromkeys(traces, 0.0))
    if data.completeness_column:
        name = named_column(table, data.completeness_column, "data.completeness_column")
        share = parse_numbers(table, name, data.decimal)
        incomplete = share / (100 if (share > 1.5).any() else 1) < data.complete_at
        findings.count("Incomplete reports left out (data.complete_at)", (incomplete & np.isfinite(values)).sum())
        values = np.where(incomplete, np.nan, values)
    return values


def _counts(
    table: Table, roles: Roles, data: DataSettings, special: dict[str, float], findings: Findings
) -> np.ndarray:
    column, texts = roles.target, tidied(table, roles.target)
    hidden = texts[texts.str.fullmatch(r"< ?\d+")].tolist()
    findings.count(
        'Counts such as "<5" read as half the bound, rounded down', table.spread(column, texts.isin(hidden)).sum()
    )
    special = special | {text: float(int(text[1:]) // 2) for text in hidden}
    per = _PER.search(data.units or "") or (None if data.units else _PER.search(roles.label))
    rate = bool(per or (having([roles.label], "rate") and not data.units))
    values = parse_numbers(table, column, data.decimal, whole=not rate, special=special)
    values = without_codes(values, data.missing_values, findings)
    if (values < 0).any():
        raise table.fault(column, values < 0, "is negative. Correct it, or list it in data.missing_values.")
    fractional = np.abs(values - np.round(values)) > 1e-6
    if per and roles.population:
        population = parse_numbers(table, roles.population, data.decimal, whole=True)
        if (unknown := np.isfinite(values) & ~(population > 0)).any():
            raise table.fault(roles.population, unknown, "is no population, so the rate gives no count. Fill it in.")
        people = float(re.sub(r"\D", "", per[1])) * (1000 if per[2] else 1)
        findings.note(f"Rates per {people:,.0f} people are turned into counts through the population (data.units).")
        return np.floor(values * population / people + 0.5)
    if rate or (not data.units and fractional.sum() > max(3, 0.5 * (values > 0).sum())):
        raise InputError(
            f'{table.source}: "{roles.label}" seems to hold rates, and counts are needed. Give a population column and '
            'set data.units, as in "per 100000"; or set data.units = "cases" if these are counts.'
        )
    findings.count("Fractional counts rounded", fractional.sum())
    return np.floor(values + 0.5)
