"""One table as records: a place, a period and a value in each."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from data_schemas.errors import InputError, listing
from data_schemas.input_settings import DataSettings
from data_schemas.limits import check_limit
from data_schemas.periods import Step
from data_schemas.settings import Settings
from data_schemas.units import Kind
from pipelines.readers.fill_values import without_codes
from pipelines.readers.reading import Findings
from pipelines.readers.spelling import words
from pipelines.readers.tables.headings import having, says_total
from pipelines.readers.tables.numbers import parse_numbers
from pipelines.readers.tables.roles import Roles, understand
from pipelines.readers.tables.table import Table
from pipelines.readers.tables.time_columns import Dated
from pipelines.readers.tables.values import kind_of, read_values

UNNAMED = "all"


@dataclass(frozen=True)
class Records:
    table: Table
    path: Path
    kind: Kind
    label: str
    step: Step | None
    ends: bool
    """Whether the heading says that dates are the last of their period, as in "week ending"."""
    places: pd.DataFrame
    """Indexed by id, with any of: name, population, lon and lat, x and y."""
    place: np.ndarray
    """Each record's row in `places`."""
    seconds: np.ndarray
    values: np.ndarray
    covariates: dict[str, np.ndarray]


def read_records(table: Table, path: Path, settings: Settings, points: bool, findings: Findings) -> Records:
    """`points` says that the places have positions in another file."""
    data = settings.data
    dated, roles = understand(table, data, findings)
    dated = _without_totals(dated, roles, settings.districts.ignore, findings)
    table = dated.table
    if not len(table.cells):
        raise InputError(f"{table.source} has no rows but totals and ignored places. Give the places themselves.")
    kind = kind_of(table, roles, data, points or roles.gauges, findings)
    values = read_values(table, roles, kind, data, findings)
    known = {}
    if roles.position and kind != "cases":
        known = {axis: parse_numbers(table, column, data.decimal) for axis, column in roles.position.items()}
    if roles.place:
        if (nameless := (table.cells[roles.place] == "").to_numpy()).any():
            raise table.fault(roles.place, nameless, "names no place. Fill it in on every row, or remove the row.")
        place, ids = pd.factorize(table.cells[roles.place])
    elif known:
        place, pairs = pd.MultiIndex.from_arrays(list(known.values())).factorize()
        ids = [f"{x:.10g} {y:.10g}" for x, y in pairs]
    else:
        place, ids = np.zeros(len(values), int), [UNNAMED]
    check_limit("places", len(ids), table.source, "Check that data.place_column names the right column.")
    if roles.population:
        population = parse_numbers(table, roles.population, data.decimal, whole=True)
        known["population"] = np.where(population > 0, population, np.nan)
    # The first known value, so that nothing about a place depends on later rows.
    order = np.argsort(dated.seconds, kind="stable")
    places = (
        pd.DataFrame({key: column[order] for key, column in known.items()}, index=place[order]).groupby(level=0).first()
    )
    if roles.name:
        places["name"] = table.cells[roles.name].iloc[order].groupby(place[order]).first().astype(str)
    places.index = pd.Index(list(ids), dtype=str)
    ends = any(word.endswith(("end", "ending", "enddate")) for column in dated.columns for word in words(column))
    covariates = _covariates(table, roles, values, data, findings)
    return Records(table, path, kind, roles.label, dated.step, ends, places, place, dated.seconds, values, covariates)


def _without_totals(dated: Dated, roles: Roles, ignore: list[str], findings: Findings) -> Dated:
    table = dated.table
    totals, ignored = np.zeros((2, len(table.cells)), bool)
    for column in filter(None, (roles.place, roles.name)):
        totals |= table.where(column, says_total)
        ignored |= table.where(column, lambda text: text in ignore)
    if roles.place and len(table.distinct(roles.place)) == 1:
        totals[:] = False  # A national series by itself is not counted twice.
    # In a DHIS2 export, a region's own row is empty at the level of the districts.
    levels = [c for c in having(table.columns, "level") if (table.cells[c] != "").any()]
    if levels:
        totals |= (table.cells[levels[-1]] == "").to_numpy()
    if totals.any():
        named = listing(table.cells[roles.name or roles.place or levels[0]][totals].unique())
        findings.note(f"Rows of totals left out: {named}.")
    findings.count("Rows left out by districts.ignore", ignored.sum())
    return dated.rows(~totals & ~ignored)


def _covariates(
    table: Table, roles: Roles, target: np.ndarray, data: DataSettings, findings: Findings
) -> dict[str, np.ndarray]:
    covariates = {}
    for column in roles.covariates:
        try:
            values = without_codes(parse_numbers(table, column, data.decimal), data.missing_values, findings)
        except InputError as error:
            raise InputError(f"{error} To do without that column, list the others in data.covariates.") from None
        both = np.isfinite(values) & np.isfinite(target)
        if both.any() and (np.abs(values - target)[both] <= 0.5 * (target[both] % 1 == 0) + 1e-9).all():
            findings.note(f'"{column}" is a copy of the forecast variable and is left out.')
        else:
            covariates[column] = values
    return covariates
