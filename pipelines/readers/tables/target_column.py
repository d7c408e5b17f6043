"""Finding the variable to forecast in a long table."""

from data_schemas.errors import InputError, listing
from data_schemas.units import names_rain
from pipelines.readers.spelling import words
from pipelines.readers.tables.headings import find_column, first_having, having
from pipelines.readers.tables.time_columns import Dated


def target_column(dated: Dated, measures: list[str], wanted: str | None, gauges: bool) -> tuple[Dated, str, str]:
    """The rows and the column that hold the forecast variable, and its name."""
    table = dated.table
    value = first_having(measures, "value") or first_having(measures, "cases")
    elements = [column for column in having(table.columns, "element") if column not in dated.columns + measures]
    if value and elements and (having([value], "value") or len(table.distinct(elements[0])) > 1):
        return _one_element(dated, elements, value, wanted)
    if wanted and (wanted not in ("cases", "precipitation") or find_column(table.columns, wanted)):
        if column := find_column(table.columns, wanted) or _only_one_with(wanted, measures):
            return dated, column, column
        raise InputError(
            f'{table.source} has no single column "{wanted}" (--variable). '
            f"Its columns of numbers are {listing(measures, 15) or 'none'}."
        )
    for candidates in _likely(measures, wanted, gauges):
        if len(candidates) == 1:
            return dated, candidates[0], candidates[0]
    if not measures:
        raise InputError(
            f"{table.source} has no column of numbers to forecast among {listing(table.columns, 15)}. "
            "Name it with --variable."
        )
    raise InputError(
        f"{table.source} has these columns of numbers: {listing(measures, 15)}. Choose one with --variable."
    )


def _one_element(dated: Dated, elements: list[str], value: str, wanted: str | None) -> tuple[Dated, str, str]:
    """Here one column says what each row measures, as DHIS2's dx does, by id or by name."""
    table = dated.table
    for column in elements:
        choices = table.distinct(column).tolist()
        chosen = find_column(choices, wanted) if wanted else None
        if not chosen and len(choices) == 1 and (not wanted or find_column([value, "cases"], wanted)):
            chosen = choices[0]
        if chosen := chosen or (wanted and _only_one_with(wanted, choices)):
            return dated.rows((table.cells[column] == chosen).to_numpy()), value, chosen
    raise InputError(f"{table.source} holds {listing(table.distinct(elements[0]))}. Choose one with --variable.")


def _only_one_with(fragment: str, names: list[str]) -> str | None:
    """DHIS2's names are long, so some of their words will do; but not those that name the kind of data."""
    found = [name for name in names if f" {' '.join(words(fragment))} " in f" {' '.join(words(name))} "]
    return found[0] if len(found) == 1 and fragment not in ("cases", "precipitation") else None


def _likely(measures: list[str], wanted: str | None, gauges: bool) -> list[list[str]]:
    """Ever wider sets of columns; the first with a single member is the answer."""
    rain = list(filter(names_rain, measures))
    if wanted == "precipitation":
        return [rain]
    rest = [column for column in measures if column not in rain and not having([column], "weather")]
    counts = [column for column in having(measures, "cases") if not having([column], "rate")]
    plain = [column for column in measures if words(column) in (["cases"], ["disease", "cases"], ["value"])]
    # "Cases" in the long name of one data element does not mark it out among others.
    short = [column for column in counts if len(words(column)) <= 2 and len(counts) == 1]
    return [plain, short, rain if gauges else rest, measures]
