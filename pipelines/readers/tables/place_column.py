"""Finding the places in a table: down one column, or across the headings."""

import numpy as np

from data_schemas.input_settings import DataSettings
from data_schemas.units import names_rain
from pipelines.readers.tables.headings import find_column, having, having_any
from pipelines.readers.tables.numbers import is_numeric, is_row_number
from pipelines.readers.tables.time_columns import TIME_ROLES, Dated, named_column

POSITIONS = ("lon", "lat", "x", "y")


def place_column(dated: Dated, data: DataSettings) -> str | None:
    """The finest division of the rows: districts rather than their regions, and ids rather than names."""
    table = dated.table
    if data.place_column:
        return named_column(table, data.place_column, "data.place_column")
    periods = len(np.unique(dated.seconds))
    taken = {*dated.columns, *having_any(table.columns, TIME_ROLES)}
    usable = [
        column
        for column in table.columns
        if column not in taken and (table.cells[column] != "").mean() > 0.5
        if periods == 1 or len(table.distinct(column)) < len(table.cells)
    ]
    named = list(dict.fromkeys([*having(usable, "station"), *having(usable, "place")]))
    if len(table.cells) < 1.1 * periods:  # With one row a period, "ID" is more likely Idaho than an id.
        named = [column for column in named if len(table.distinct(column)) == 1 or not is_numeric(table, column)]
    elif not named:
        others = [column for column in usable if column not in having(usable, "element")]
        texts = [column for column in others if not is_numeric(table, column)]
        named = texts or [column for column in others if _like_ids(dated, column, periods)][:1]
    most = max((len(table.distinct(column)) for column in named), default=0)
    # A few names spelled two ways do not make the names a finer division than the ids.
    return next((c for c in named if len(table.distinct(c)) == most or _once_a_period(dated, c)), None)


def _like_ids(dated: Dated, column: str, periods: int) -> bool:
    """Whole numbers that each come once in most periods."""
    texts = dated.table.distinct(column)
    plain = texts.str.fullmatch("[0-9]+").all() and not having_any([column], (*POSITIONS, "population", "index"))
    return plain and len(texts) * periods <= 2 * len(dated.seconds) and _once_a_period(dated, column)


def _once_a_period(dated: Dated, column: str) -> bool:
    codes = dated.table.cells[column].cat.codes.to_numpy().astype(np.int64)
    return len(np.unique(dated.seconds * (codes.max() + 1) + codes)) == len(codes)


def places_across(dated: Dated, data: DataSettings) -> list[str]:
    """For a table with no place column: the columns that are each a place; none if they are variables."""
    table = dated.table
    numeric = [
        column
        for column in table.columns
        if column not in dated.columns and not is_row_number(table, column)
        if is_numeric(table, column) or table.distinct(column).tolist() == [""]
    ]
    # Among codes such as AL and AK, MO is Missouri and not the month.
    coded = sum(len(column) <= 3 for column in numeric) > max(3, len(numeric) / 2)
    special = having_any(numeric, (*TIME_ROLES, *POSITIONS, "place", "population", "index"))
    places = [column for column in numeric if column not in special or (coded and len(column) <= 3)]
    variables = {*having_any(places, ("cases", "rate", "weather")), *filter(names_rain, places)}
    variables |= {column for column in having(places, "value") if len(column) > 1}
    if len(places) < 2 or len(variables) >= max(1, len(places) / 5) or find_column(places, data.variable or ""):
        return []
    return places
