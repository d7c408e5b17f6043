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
    while filled[row] < usual and row + 2 < len(cells) and _is_header(cells.iloc[row + 1], usual):
        row += 1
    names = cells.iloc[row].tolist()
    repeated = np.logical_and.reduce([(cells[key] == name).to_numpy() for key, name in zip(cells, names, strict=True)])
    table = Table(source, cells, separator).rows((np.arange(len(cells)) > row) & (filled > 0) & ~repeated)
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f'{source}, row {row + 1}: two columns are headed "{twice[0]}". Rename or remove one.')
    for key, name in zip(cells, names, strict=True):
        spilled = (table.cells[key] != "").to_numpy()
        if separator and not name and any(names[:key]) and not any(names[key:]) and spilled.any():
            raise InputError(
                f"{source}, row {table.cells.index[spilled.argmax()]} has more cells than the header in row {row + 1}. "
                f"Name every column, and put quotes round any value that holds {separator!r}."
            )
    # An unnamed first column is an index, of periods or places if not of row numbers.
    names[0] = names[0] or "(first column)"
    named = {name: table.cells[key] for key, name in zip(cells, names, strict=True) if name}
    return Table(source, pd.DataFrame(named), separator)


def _is_header(row: pd.Series, usual: float) -> bool:
    texts = [text for text in row.tolist() if text]
    return len(texts) >= usual and not any(text[0].isdigit() for text in texts)
