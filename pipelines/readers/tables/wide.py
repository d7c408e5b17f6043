"""Turning wide tables into long ones, with one value in each row."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from data_schemas.errors import InputError
from data_schemas.input_settings import DataSettings
from data_schemas.limits import check_limit
from pipelines.readers.reading import Findings
from pipelines.readers.spelling import words
from pipelines.readers.tables.dates import AmbiguousDatesError
from pipelines.readers.tables.headings import first_having, having_any, says_total
from pipelines.readers.tables.numbers import is_numeric
from pipelines.readers.tables.period_texts import MONTHS, parse_periods
from pipelines.readers.tables.table import Table

VALUE = "value"


class NoPeriodsError(InputError):
    def __init__(self, table: Table) -> None:
        super().__init__(
            f"{table.source}: no column holds periods with their year, and nor do the headings. Give one row for each "
            "place and period, with a column for each of place, period (such as 2023-W05, 2023-01 or a date) and "
            "value; or one column for each place; or one for each period, headed by that period with its year. "
            "If a column does hold the period, name it in data.time_columns."
        )


def melted(table: Table, across: dict[str, str], name: str, findings: Findings) -> Table:
    """The columns in `across` become rows. The column `name` says which, by the text that `across` gives for it."""
    check_limit("rows", len(table.cells) * len(across), table.source, "Split it into several files.")
    totals = [column for column in table.columns if says_total(column)]
    findings.count("Columns of totals left out", len(totals))
    across = {column: text for column, text in across.items() if column not in totals}
    rows = np.tile(np.arange(len(table.cells)), len(across))
    cells = table.cells.drop(columns=[*across, *totals, name, VALUE], errors="ignore").iloc[rows]
    codes, texts = pd.factorize(np.array(list(across.values()), object))
    cells[name] = pd.Categorical.from_codes(np.repeat(codes, len(table.cells)), pd.Index(texts, dtype=str))
    cells[VALUE] = union_categoricals([table.cells[column] for column in across])
    return replace(table, cells=cells, headings=name)


def periods_into_rows(table: Table, data: DataSettings, findings: Findings) -> Table | None:
    """For a table with a column for each period, or for each day, week or month of the row's own month or year."""
    year, month = (first_having(table.columns, role) for role in ("year", "month"))
    keys = {column: "".join(words(column)) for column in table.columns}
    days, weeks = (_numbered(keys, prefix) for prefix in ("d|day|dia|jour|tag", "w|wk|week|se|semana|semaine|kw"))
    months = {column: str(MONTHS[key]) for column, key in keys.items() if key in MONTHS}
    if year and month and len(days) >= 28:
        return _existing_days(melted(table, days, "day", findings), year, month)
    if year and len(months) == 12:
        return melted(table, months, "month", findings)
    if year and len(weeks) > 12:
        long = melted(table, weeks, "week", findings)
        return long.rows(~((long.cells["week"] == "53") & (long.cells[VALUE] == "")).to_numpy())
    # R puts an X before a heading that starts with a digit.
    headings = pd.Series(table.columns, dtype=str).str.replace(r"^X(?=\d{4})", "", regex=True)
    headings = headings[headings.str.contains(r"\d") & ~headings.str.fullmatch(r"\d{5}")]
    if len(headings) < 2 or first_having(table.columns, "period") or year:
        return None
    try:
        dated = np.isfinite(parse_periods(headings.reset_index(drop=True), data).seconds)
    except AmbiguousDatesError:
        dated = np.ones(len(headings), bool)  # Refused with its remedy once they are a column.
    if dated.sum() < 2 or dated.mean() < 0.3:
        return None
    # A column of numbers under a mistyped period is kept, so that it is refused and not lost.
    known = having_any(table.columns, ("place", "level", "population", "index"))
    across = {
        column: text
        for column, text, sure in zip([table.columns[i] for i in headings.index], headings, dated, strict=True)
        if sure or (column not in known and is_numeric(table, column))
    }
    return melted(table, across, "period", findings)


def _numbered(keys: dict[str, str], prefix: str) -> dict[str, str]:
    found = {column: re.fullmatch(rf"(?:{prefix})?0?(\d\d?)", key) for column, key in keys.items()}
    return {column: match[1] for column, match in found.items() if match}


def _existing_days(table: Table, year: str, month: str) -> Table:
    """Such tables have 31 columns for every month."""
    number = {text: MONTHS.get("".join(words(text)), text) for text in table.distinct(month).tolist()}
    parts = {"year": table.cells[year], "month": table.cells[month].astype(str).map(number)}
    first = pd.to_datetime(pd.DataFrame(parts).apply(pd.to_numeric, errors="coerce").assign(day=1), errors="coerce")
    return table.rows(~(table.cells["day"].astype(int).to_numpy() > first.dt.days_in_month.to_numpy()))
