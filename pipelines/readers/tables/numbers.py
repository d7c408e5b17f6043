"""Numbers as they are written in tables."""

import numpy as np
import pandas as pd

from pipelines.readers.tables.headings import having_any
from pipelines.readers.tables.table import Table

MISSING = ["", "na", "n/a", "n.a.", "nan", "null", "none", "missing", "nd", "<na>", "\\n", ".", "..", "..."]
MISSING += ["#n/a", "#div/0!", "#value!", "#ref!", "#num!"]
DASHES = ["-", "--", "\u2013", "\u2014"]
_NUMBER = r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?"
_GROUPED = r"[-+]?[1-9]\d{{0,2}}(?:\{0}\d{{2,3}})*\{0}\d{{3}}"


def tidied(table: Table, column: str) -> pd.Series:
    """The distinct texts in lower case, without the spaces or apostrophes that group thousands."""
    texts = table.distinct(column).str.normalize("NFKC").str.lower().str.replace("\u2212", "-")
    grouped = texts.str.fullmatch("[-+]?\\d{1,3}([ '\u2019]\\d{3})+([.,]\\d+)?")
    return texts.mask(grouped, texts.str.replace("[ '\u2019]", "", regex=True))


def is_numeric(table: Table, column: str) -> bool:
    """Mostly, so that a column with a typing error is refused for that error, and not passed over."""
    texts = tidied(table, column)
    filled = table.spread(column, ~texts.isin([*MISSING, *DASHES]))
    numbers = table.spread(column, texts.str.fullmatch(f"(< ?)?{_NUMBER} ?%?"))
    return bool(numbers.sum() > 0.5 * filled.sum())


def is_row_number(table: Table, column: str) -> bool:
    """Under whatever heading: 0 or 1 and upwards, one to a row."""
    texts = table.distinct(column)
    if len(texts) != len(table.cells) or len(texts) < 3 or not texts.str.fullmatch("[0-9]{1,9}").all():
        return False
    numbers = table.spread(column, texts.astype(int))
    return bool(numbers[0] <= 1 and (np.diff(numbers) == 1).all()) and not having_any([column], ("cases", "value"))


def parse_numbers(
    table: Table, column: str, decimal: str | None, *, whole: bool = False, special: dict[str, float] | None = None
) -> np.ndarray:
    """A float for each row. `whole` says that they should be counts; `special` gives the value of other texts."""
    texts = tidied(table, column)
    known = texts.map(dict.fromkeys([*MISSING, *DASHES], np.nan) | (special or {}))
    plain = ~texts.isin([*MISSING, *DASHES, *(special or {})])
    texts = texts.where(plain, "0").str.removesuffix("%").str.strip()
    mark = decimal or _decimal_mark(table, column, texts, whole)
    group = "," if mark == "." else "."
    grouped = texts.str.fullmatch(_GROUPED.format(group) + rf"(\{mark}\d*)?")
    texts = texts.mask(grouped, texts.str.replace(group, ""))
    readable = texts.str.fullmatch(rf"[-+]?(\d+\{mark}?\d*|\{mark}\d+)(e[-+]?\d+)?")
    if not readable.all():
        problem = "is not a number. Correct it, or leave the cell empty if the value is missing."
        if texts[~readable].str.fullmatch(_NUMBER).all():
            problem = f'is not a number with "{mark}" as its decimal mark. Write all numbers one way (data.decimal).'
        raise table.fault(column, table.spread(column, ~readable), problem)
    values = texts.str.replace(mark, ".").to_numpy(object).astype(float)
    return table.spread(column, np.where(plain, values, known.to_numpy(float)))


def _evident_mark(texts: pd.Series) -> str | None:
    """The mark that most numbers can only be read with: 1,5 and 1.234,5 and 1.234.567 all show a decimal comma."""
    votes = {}
    for mark, group in (".,", ",."):
        fraction = texts.str.fullmatch(rf"[-+]?[\d\{group}]*\{mark}\d+(e[-+]?\d+)?")
        grouped = texts.str.fullmatch(rf"[-+]?\d{{1,3}}(\{group}\d{{2,3}})+\{group}\d{{3}}")
        votes[mark] = int(((fraction & ~texts.str.fullmatch(_GROUPED.format(mark))) | grouped).sum())
    return max(votes, key=lambda mark: votes[mark]) if any(votes.values()) else None


def _decimal_mark(table: Table, column: str, texts: pd.Series, whole: bool) -> str:
    """What 1,234 or 1.234 means is settled by its column, else by the other columns, else by the separator."""
    marked = texts.str.contains("[.,]")
    if not marked.any():
        return "."
    if mark := _evident_mark(texts):
        return mark
    used = "," if texts.str.contains(",").any() else "."
    if whole and texts[marked].str.endswith("000").all() and marked[texts != "0"].all():
        return used
    others = {_evident_mark(tidied(table, other)) for other in table.columns if other != column} - {None}
    if whole:
        if others == ({".", ","} - {used}) or (used == "," and table.separator in (",", None)):
            return "." if used == "," else ","
    elif used == "." and table.separator is None:
        return used
    elif len(others) == 1:
        return str(others.pop())
    elif used == "." or table.separator == ";":
        return used
    raise table.fault(
        column,
        table.spread(column, marked),
        'could hold thousands or decimals. Set data.decimal to the decimal mark, "." or ",".',
    )
