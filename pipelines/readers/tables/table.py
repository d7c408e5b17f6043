"""A table as text, before anything is known about its columns."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from data_schemas.errors import InputError


@dataclass(frozen=True)
class Table:
    """Cells are trimmed text, held as categories so that each distinct one is parsed once. The index is the row."""

    source: str
    cells: pd.DataFrame
    separator: str | None = None
    """None where the format has real numbers, whose decimal mark is then a point."""
    cut_short: int | None = None
    """The last row, if the file ends before its last cell."""
    headings: str | None = None
    """In a table that was wide, the column that says under which heading each value stood."""

    @property
    def columns(self) -> list[str]:
        return list(self.cells.columns)

    def distinct(self, column: str) -> pd.Series:
        """The column's distinct texts. `spread` turns a result for each of them into one for each row."""
        return pd.Series(self.cells[column].cat.categories, dtype=str)

    def spread(self, column: str, results: np.ndarray | pd.Series) -> np.ndarray:
        return np.asarray(results)[self.cells[column].cat.codes.to_numpy()]

    def where(self, column: str, test: Callable[[str], object]) -> np.ndarray:
        return self.spread(column, np.array([bool(test(text)) for text in self.distinct(column).tolist()], bool))

    def rows(self, keep: np.ndarray) -> "Table":
        if keep.all():
            return self
        cells = self.cells[keep]
        columns = {name: _only_used(cells[name].cat.codes.to_numpy(), cells[name].cat.categories) for name in cells}
        return replace(self, cells=pd.DataFrame(columns, index=cells.index))

    def fault(self, column: str, rows: np.ndarray, problem: str) -> InputError:
        """An error that points at the first of the marked rows."""
        first, more = int(rows.argmax()), int(rows.sum()) - 1
        also = f" (and {more:,} more)" if more else ""
        text = self.cells[column].iloc[first][:80]
        if self.headings and column == self.columns[-1]:
            column = self.cells[self.headings].iloc[first]
        return InputError(f'{self.source}, row {self.cells.index[first]}{also}: "{text}" under "{column}" {problem}')


def as_text(values: pd.Series) -> pd.Categorical:
    """Any column as trimmed text, with "" for an empty cell."""
    codes, distinct = (
        (values.cat.codes.to_numpy(), values.cat.categories) if values.dtype == "category" else pd.factorize(values)
    )
    texts = [*map(_text, distinct.tolist()), ""]
    merged, categories = pd.factorize(np.array(texts, object))
    return _only_used(merged.astype(np.int32)[codes], pd.Index(categories, dtype=str))


def _only_used(codes: np.ndarray, categories: pd.Index) -> pd.Categorical:
    """pandas' own remove_unused_categories sorts every row."""
    used = np.zeros(len(categories), bool)
    used[codes] = True
    return pd.Categorical.from_codes((np.cumsum(used, dtype=np.int32) - 1)[codes], categories[used], validate=False)


def _text(value: object) -> str:
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else repr(value)
    text = str(value).strip(" \t\r\n\xa0\u200b\ufeff")
    if text.isascii() and not text.startswith(("=", "'")) and "  " not in text:
        return text
    text = re.sub(r'^="(.*)"$|^\'(\d.*)$', r"\1\2", text)  # How spreadsheets are told to keep leading zeros.
    return " ".join(unicodedata.normalize("NFC", text).split())
