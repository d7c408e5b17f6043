"""Finding the period of each row of a table."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from data_schemas.errors import InputError, listing
from data_schemas.input_settings import DataSettings
from data_schemas.periods import Step
from pipelines.readers.reading import Findings
from pipelines.readers.spelling import words
from pipelines.readers.tables.dates import AmbiguousDatesError
from pipelines.readers.tables.headings import find_column, first_having, having, says_total
from pipelines.readers.tables.period_texts import MONTHS, Periods, parse_periods
from pipelines.readers.tables.table import Table

TIME_ROLES = ("period", "year", "month", "week", "quarter", "day", "clock", "minute", "about time")
_REMEDIES = {
    "1 week": "Correct it, or set data.week_start.",
    "1 month": 'Correct it, or if these are weeks set data.step = "1 week".',
}


@dataclass(frozen=True)
class Dated:
    """A table of rows that each have a period."""

    table: Table
    columns: list[str]
    seconds: np.ndarray
    step: Step | None

    def rows(self, keep: np.ndarray) -> "Dated":
        return replace(self, table=self.table.rows(keep), seconds=self.seconds[keep])


def named_column(table: Table, wanted: str, setting: str) -> str:
    if column := find_column(table.columns, wanted):
        return column
    raise InputError(f'{table.source} has no column "{wanted}" ({setting}). It has {listing(table.columns, 15)}.')


def date_rows(table: Table, data: DataSettings, findings: Findings) -> Dated | None:
    """Leaves out footnotes and rows of totals. None if no column holds periods."""
    ambiguous = None
    if data.week_start is None and any("mmwr" in column.lower() for column in table.columns):
        data = data.model_copy(update={"week_start": "sunday"})
    for columns in _candidates(table, data):
        joined = _joined(table, columns)
        try:
            periods = parse_periods(joined.distinct(_title(columns)), data, weekly=_weekly(columns))
        except AmbiguousDatesError as error:
            ambiguous = ambiguous or f'"{error}" under "{columns[0]}"'
            continue
        seconds = joined.spread(_title(columns), periods.seconds)
        if np.isfinite(seconds).mean() > 0.5 or data.time_columns:
            if ambiguous and periods.step and periods.step.months == 12:
                break
            findings.settled.update(periods.settled)
            return _without_notes(table, joined, columns, replace(periods, seconds=seconds), findings)
    if ambiguous:
        raise InputError(
            f"{table.source}: {ambiguous} could have the day or the month first, and the other dates do not settle it. "
            'Set data.date_order to "day-first" or "month-first".'
        )
    return None


def _candidates(table: Table, data: DataSettings) -> list[list[str]]:
    if data.time_columns:
        return [[named_column(table, name, "data.time_columns") for name in data.time_columns]]
    year, month, week, quarter, day, clock, minute = (first_having(table.columns, role) for role in TIME_ROLES[1:-1])
    named = having(table.columns, "period")
    # "time" beside "date" is the time of day, unless it holds dates itself.
    if clock and table.where(clock, lambda text: len(text) > 11 or "-" in text).mean() > 0.5:
        clock = None
    found: list[list[str | None]] = [[name, clock] for name in named if clock and name != clock]
    found += [[name] for name in named]
    found += [[year, month, day, clock, minute], [year, month, day, clock], [year, month, day]]
    found += [[year, week], [year, month], [year, quarter]]
    found += [[name] for name in having(table.columns, "about time")]
    # With no telling heading, only texts that could not be plain numbers count.
    found += [
        [name]
        for name in table.columns
        if table.distinct(name).head(50).str.contains(r"\d[-/WQ]\d|\d\.\d+\.\d|[A-Za-z]{3}[ -]\d{4}|\d-W").mean() > 0.5
    ]
    found += [[year]] * (not (month or week or quarter or named))
    return [[name for name in columns if name] for columns in found if all(columns)]


def _title(columns: list[str]) -> str:
    return '" and "'.join(columns)


def _weekly(columns: list[str]) -> bool:
    return bool(having(columns, "week")) or any("week" in column.lower() for column in columns)


def _joined(table: Table, columns: list[str]) -> Table:
    """A table whose one column spells each row's period."""
    if len(columns) == 1:
        return replace(table, cells=table.cells[columns])
    codes, distinct = pd.MultiIndex.from_frame(table.cells[columns]).factorize()
    merged, texts = pd.factorize(np.array([_spelled(list(parts), columns) for parts in distinct], object))
    cells = {_title(columns): pd.Categorical.from_codes(merged[codes], pd.Index(texts, dtype=str))}
    return replace(table, cells=pd.DataFrame(cells, index=table.cells.index))


def _spelled(parts: list[str], columns: list[str]) -> str:
    parts = [part.removesuffix(".0") for part in parts]
    if not (len(parts[0]) == 4 and parts[0].isdecimal()):
        day, clock = parts[0].removesuffix(" 00:00:00"), parts[1]
        if clock.isdecimal():
            clock = f"{clock:0>2}:00" if len(clock) <= 2 else f"{clock[:-2]:0>2}:{clock[-2:]}"
        return f"{day} {clock}".strip()
    year, within, *rest = parts
    number = "".join(c for c in within if c.isdecimal()) or MONTHS.get("".join(words(within)), within)
    if _weekly(columns[1:2]) or having(columns[1:2], "quarter"):
        return f"{year}-{'W' if _weekly(columns[1:2]) else 'Q'}{number}"
    if not rest:
        return f"{year}-M{number}"
    clock = ":".join(f"{part:0>2}" for part in rest[1:]) + ":00" * (len(rest) == 2 and ":" not in rest[1])
    return f"{year}-{number:0>2}-{rest[0]:0>2} {clock}".strip()


def _without_notes(table: Table, joined: Table, columns: list[str], periods: Periods, findings: Findings) -> Dated:
    undated, title = np.isnan(periods.seconds), _title(columns)
    if undated.any():
        rest, times = table.rows(undated), joined.rows(undated)
        dateless = times.where(title, lambda text: says_total(text) or not any(map(str.isdigit, text)))
        totals = dateless & np.any([rest.where(column, says_total) for column in rest.columns], axis=0)
        notes = _notes(rest, below=np.flatnonzero(undated) > np.flatnonzero(~undated).max(initial=-1))
        findings.count("Rows of totals left out", totals.sum())
        findings.count("Rows of notes left out", (notes & ~totals).sum())
        if (wrong := ~(totals | notes)).any():
            remedy = _REMEDIES.get(str(periods.step), "Correct it.")
            if undated[0] and wrong[0] and dateless[0]:
                remedy = 'If that row holds units, move them into the headings, as in "rain (mm)".'
            raise times.fault(title, wrong, f"is not a period that exists, written like the others. {remedy}")
    return Dated(table.rows(~undated), columns, periods.seconds[~undated].astype(np.int64), periods.step)


def _notes(rest: Table, below: np.ndarray) -> np.ndarray:
    """A note is a single cell. Below the data it may also be "Source: ..." cut at its commas, or two cells of words."""
    filled = (rest.cells != "").sum(axis=1).to_numpy()
    numbers = np.any([rest.where(column, re.compile(r"[\d.,]+").fullmatch) for column in rest.columns], axis=0)
    marked = rest.where(rest.columns[0], re.compile(r"^[*#]|\D:( |$)").search)
    return (filled == 1) | (below & (marked | ((filled == 2) & ~numbers)))
