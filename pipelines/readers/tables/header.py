"""Finding a table's header among titles, notes and empty rows."""

from collections import Counter

import numpy as np
import pandas as pd

from data_schemas.errors import InputError
from pipelines.readers.tables.table import Table, as_text

HEAD = 200


class NoRowsError(InputError):
    pass


def below_header(source: str, frame: pd.DataFrame, separator: str | None) -> Table:
    cells = pd.DataFrame({name: as_text(frame[name]) for name in frame}, index=pd.RangeIndex(1, len(frame) + 1))
    filled = np.zeros(len(cells), int)
    for name in cells:
        filled += (cells[name] != "").to_numpy()
    if (filled > 1).sum() < 2:
        raise NoRowsError(f"{source} has no rows of data under a header. Check that it is the right file.")
    # A title fills fewer cells than the rows of data do. A header may leave the one over an index empty.
    usual = np.median(filled[filled > 1][:HEAD])
    row = int(np.argmax(filled >= max(2, usual - 1)))
    while (
        row + 2 < len(cells)
        and _is_header(cells.iloc[row + 1], usual)
        and (filled[row] < usual or cells.iat[row, 0].startswith("#"))
    ):
        row += 1
    names = cells.iloc[row].tolist()
    repeated = np.logical_and.reduce([(cells[key] == name).to_numpy() for key, name in zip(cells, names, strict=True)])
    if row + 1 < len(cells) and {text[0] for text in cells.iloc[row + 1] if text} == {"#"}:
        repeated[row + 1] = True  # Humanitarian data carries a row of HXL tags.
    table = Table(source, cells, separator).rows((np.arange(len(cells)) > row) & (filled > 0) & ~repeated)
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f'{source}, row {row + 1}: two columns are headed "{twice[0]}". Rename or remove one.')
    used = [i for i, key in enumerate(cells) if (table.cells[key] != "").any()]
    # An unnamed first column is an index, of periods or places if not of row numbers.
    if used and not any(names[: used[0] + 1]):
        names[used[0]] = "(first column)"
    for i in used:
        if separator and not names[i]:  # In a workbook it is a note in the margin.
            line = table.cells.index[(table.cells.iloc[:, i] != "").argmax()]
            raise InputError(
                f"{source}, row {line} has more cells than the header in row {row + 1} has names. "
                f"Name every column, and put quotes round any value that holds {separator!r}."
            )
    named = {name: table.cells[key] for key, name in zip(cells, names, strict=True) if name}
    return Table(source, pd.DataFrame(named), separator)


def _is_header(row: pd.Series, usual: float) -> bool:
    texts = [text for text in row.tolist() if text]
    return len(texts) >= usual and not any(text[0].isdigit() for text in texts)
