"""Which column of a table is the place, and which is the variable to forecast."""

from dataclasses import dataclass, replace

import numpy as np

from data_schemas.errors import InputError, listing
from data_schemas.input_settings import DataSettings
from data_schemas.units import names_rain
from pipelines.readers.reading import Findings
from pipelines.readers.spelling import words
from pipelines.readers.tables.headings import find_column, first_having, having, having_any
from pipelines.readers.tables.numbers import is_numeric, is_row_number
from pipelines.readers.tables.place_column import POSITIONS, place_column, places_across
from pipelines.readers.tables.table import Table
from pipelines.readers.tables.target_column import target_column
from pipelines.readers.tables.time_columns import TIME_ROLES, Dated, date_rows, named_column
from pipelines.readers.tables.wide import VALUE, NoPeriodsError, melted, periods_into_rows

PLACE = "place"


@dataclass(frozen=True)
class Roles:
    target: str
    label: str
    """What the target is called: its heading, or its data element."""
    place: str | None
    name: str | None
    position: dict[str, str]
    """The columns of lon and lat, or of x and y, if there are any."""
    gauges: bool
    population: str | None
    covariates: list[str]


def understand(table: Table, data: DataSettings, findings: Findings) -> tuple[Dated, Roles]:
    """The table in long form, and the roles of its columns."""
    dated = date_rows(periods_into_rows(table, data, findings) or table, data, findings)
    if dated is None:
        raise NoPeriodsError(table)
    if table.cut_short in dated.table.cells.index[-1:]:
        raise InputError(f"{table.source} ends in the middle of row {table.cut_short}. Complete or remove that row.")
    place = place_column(dated, data)
    if place is None and not dated.table.headings and (across := places_across(dated, data)):
        long = melted(dated.table, {column: column for column in across}, PLACE, findings)
        dated = replace(dated, table=long, seconds=np.tile(dated.seconds, len(long.cells) // len(dated.seconds)))
        findings.note("Each column is read as a place. If they are variables instead, choose one with --variable.")
        place = PLACE
    columns, measures = dated.table.columns, _measures(dated, place, data)
    found = {axis: column for axis in POSITIONS if (column := first_having(columns, axis))}
    position = next(({a: found[a], b: found[b]} for a, b in (("lon", "lat"), "xy") if a in found and b in found), {})
    gauges = bool(having(columns, "station") or (position and not (place and having([place], "area"))))
    if dated.table.headings:
        target, label = VALUE, data.variable or VALUE
    else:
        dated, target, label = target_column(dated, measures, data.variable, gauges)
        findings.settled["data.variable"] = label
        places = f', places from "{place}"' if place else ""
        findings.note(f'Values come from "{label}", times from {listing(dated.columns)}{places}.')
    if data.covariates is None:
        rates = [column for column in having(measures, "rate") if not names_rain(column)]  # The target, rescaled.
        covariates = [column for column in measures if column not in (target, *rates)]
    else:
        covariates = [named_column(dated.table, name, "data.covariates") for name in data.covariates]
    name, population = _name_column(dated.table, place), first_having(columns, "population")
    return dated, Roles(target, label, place, name, position, gauges, population, covariates)


def _name_column(table: Table, place: str | None) -> str | None:
    """One with about as many names as there are places, unlike that of their regions."""
    for column in having(table.columns, "name") if place else ():
        enough = len(table.distinct(column)) >= 0.9 * len(table.distinct(place or ""))
        if column != place and enough and not is_numeric(table, column):
            return column
    return None


def _measures(dated: Dated, place: str | None, data: DataSettings) -> list[str]:
    """The numeric columns that are not about time, place or the table itself."""
    table = dated.table
    taken = {*dated.columns, *having_any(table.columns, (*TIME_ROLES, *POSITIONS, "place", "level", "population"))}
    taken |= {*having(table.columns, "index"), *(c for c in table.columns if words(c)[-1:] in (["id"], ["code"]))}
    others = (place, find_column(table.columns, data.completeness_column or ""))
    measures = [c for c in table.columns if c not in taken and c not in others and is_numeric(table, c)]
    return [column for column in measures if not is_row_number(table, column)] or measures
