"""Which column of a table is the place, and which is the variable to forecast."""

from dataclasses import dataclass, replace

import numpy as np

from data_schemas.errors import InputError
from data_schemas.input_settings import DataSettings
from data_schemas.units import names_rain
from pipelines.readers.reading import Findings, listing
from pipelines.readers.spelling import words
from pipelines.readers.tables.headings import find_column, first_having, having
from pipelines.readers.tables.numbers import is_numeric
from pipelines.readers.tables.table import Table
from pipelines.readers.tables.time_columns import TIME_ROLES, Dated, date_rows, named_column
from pipelines.readers.tables.wide import VALUE, melted, no_periods, periods_into_rows

PLACE = "place"


@dataclass(frozen=True)
class Roles:
    target: str
    label: str
    """What the target is called: its heading, or its data element."""
    place: str | None
    name: str | None
    position: tuple[str, str] | None
    in_degrees: bool
    population: str | None
    covariates: list[str]


def understand(table: Table, data: DataSettings, findings: Findings) -> tuple[Dated, Roles]:
    """The table in long form, and the roles of its columns."""
    long = periods_into_rows(table, data, findings)
    dated = date_rows(long or table, data, findings)
    if dated is None:
        raise no_periods(table)
    wide = long is not None
    place = _place(dated, data)
    measures = _measures(dated, place, data)
    if not wide and place is None and _places_across(measures, data):
        taken = {*dated.columns, *(c for role in (*TIME_ROLES, "index") for c in having(table.columns, role))}
        empty = [c for c in dated.table.columns if c not in taken and dated.table.distinct(c).tolist() == [""]]
        long = melted(dated.table, {column: column for column in [*measures, *empty]}, PLACE, findings)
        dated = replace(dated, table=long, seconds=np.tile(dated.seconds, len(long.cells) // len(dated.seconds)))
        findings.note("Each column is read as a place. If they are variables instead, choose one with --variable.")
        wide, place = True, PLACE
    if wide:
        target, label, measures = VALUE, data.variable or VALUE, _measures(dated, place, data)
    else:
        dated, target, label = _target(dated, measures, data)
        findings.settled["data.variable"] = label
    table = dated.table
    if data.covariates is None:
        covariates = [c for c in measures if c != target and not having([c], "rate")]
    else:
        covariates = [named_column(table, name, "data.covariates") for name in data.covariates]
    lon, lat, x, y = (first_having(table.columns, role) for role in ("lon", "lat", "x", "y"))
    position = (lon, lat) if lon and lat else (x, y) if x and y else None
    names = [c for c in having(table.columns, "name") if place and c != place and _one_each(table, place, c)]
    population = first_having(table.columns, "population")
    if not wide:
        of = f', places from "{place}"' if place else ""
        findings.note(f'Values come from "{label}", times from {listing(dated.columns)}{of}.')
    return dated, Roles(
        target, label, place, next(iter(names), None), position, bool(lon and lat), population, covariates
    )


def _place(dated: Dated, data: DataSettings) -> str | None:
    """The finest division of the rows: districts rather than their regions, and ids rather than names."""
    table = dated.table
    if data.place_column:
        return named_column(table, data.place_column, "data.place_column")
    periods = len(np.unique(dated.seconds))
    about_time = {*dated.columns, *(column for role in TIME_ROLES for column in having(table.columns, role))}
    usable = [
        column
        for column in table.columns
        if column not in about_time and (table.cells[column] != "").mean() > 0.5
        if periods == 1 or len(table.distinct(column)) < len(table.cells)
    ]
    named = having(usable, "place")
    if periods == len(table.cells) > 1:  # One row a period: a heading like "State" may be the name of a place.
        named = [column for column in named if len(table.distinct(column)) == 1 or not is_numeric(table, column)]
    elif not named:
        others = [column for column in usable if column not in having(usable, "element")]
        named = [c for c in others if not is_numeric(table, c)] or [
            c for c in others[:1] if not having([c], "lon") + having([c], "lat") + having([c], "x")
        ]
    most = max((len(table.distinct(column)) for column in named), default=0)
    # A few names spelled two ways do not make the names a finer division than the ids.
    finest = [c for c in named if len(table.distinct(c)) == most or _unique_by_period(dated, c)]
    return next(iter(finest), None)


def _unique_by_period(dated: Dated, column: str) -> bool:
    codes = dated.table.cells[column].cat.codes.to_numpy().astype(np.int64)
    return len(np.unique(dated.seconds * (codes.max() + 1) + codes)) == len(codes)


def _one_each(table: Table, place: str, column: str) -> bool:
    return len(table.distinct(column)) >= 0.9 * len(table.distinct(place)) and not is_numeric(table, column)


def _measures(dated: Dated, place: str | None, data: DataSettings) -> list[str]:
    """The numeric columns that are not about time, place or the table itself."""
    table = dated.table
    roles = (*TIME_ROLES, "place", "level", "lon", "lat", "x", "y", "population", "index")
    taken = {*dated.columns, place, *(column for role in roles for column in having(table.columns, role))}
    taken.add(data.completeness_column and find_column(table.columns, data.completeness_column))
    taken.update(column for column in table.columns if place and words(column)[-1:] in (["id"], ["code"]))
    return [column for column in table.columns if column not in taken and is_numeric(table, column)]


def _places_across(measures: list[str], data: DataSettings) -> bool:
    if len(measures) < 2 or (data.variable and find_column(measures, data.variable)):
        return False
    known = {c for role in ("cases", "rate", "weather", "value") for c in having(measures, role)}
    return len(known | set(filter(names_rain, measures))) < max(1, len(measures) / 5)


def _target(dated: Dated, measures: list[str], data: DataSettings) -> tuple[Dated, str, str]:
    """The rows and the column of the forecast variable, and its name."""
    table, wanted = dated.table, data.variable
    value = first_having(measures, "value") or first_having(measures, "cases")
    elements = [column for column in having(table.columns, "element") if column not in dated.columns + measures]
    if value and elements and (having([value], "value") or len(table.distinct(elements[0])) > 1):
        for column in elements:
            choices = table.distinct(column).tolist()
            chosen = find_column(choices, wanted) if wanted else None
            if chosen or (len(choices) == 1 and (not wanted or find_column([value, "cases"], wanted))):
                chosen = chosen or choices[0]
                return dated.rows((table.cells[column] == chosen).to_numpy()), value, chosen
        raise InputError(f"{table.source} holds {listing(table.distinct(elements[0]))}. Choose one with --variable.")
    if wanted and (wanted not in ("cases", "precipitation") or find_column(table.columns, wanted)):
        column = named_column(table, wanted, "--variable")
        return dated, column, column
    counts = having(measures, "cases")
    counts = [column for column in counts if not having([column], "rate")] or counts
    plain = [column for column in counts if words(column) in (["cases"], ["disease", "cases"])]
    gauges = any(having(table.columns, role) for role in ("lon", "x"))
    rain = list(filter(names_rain, measures))
    others = [column for column in measures if column not in rain and not having([column], "weather")]
    # DHIS2 names its columns after data elements, and "cases" in one of them does not make it the one that is meant.
    counts = (
        counts
        if len(others) == len(counts) or not having(table.columns, "level") + [c for c in others if c[0].isdigit()]
        else []
    )
    for candidates in (rain,) if wanted == "precipitation" else (plain, counts, rain if gauges else others, measures):
        if len(candidates) == 1:
            return dated, candidates[0], candidates[0]
    if not measures:
        raise InputError(
            f"{table.source} has no column of numbers to forecast among {listing(table.columns, 15)}. Name it with --variable."
        )
    raise InputError(
        f"{table.source} has several columns of numbers: {listing(measures, 15)}. Choose one with --variable."
    )
