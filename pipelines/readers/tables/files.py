"""Reading a file into tables of text, and finding the header among titles and notes."""

import csv
import io
import json
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from data_schemas.errors import InputError
from data_schemas.limits import check_limit
from pipelines.readers.inputs import format_of
from pipelines.readers.tables.dhis2_json import dhis2_frame
from pipelines.readers.tables.table import Table, as_text
from pipelines.readers.unpacking import SPLIT, check_archive, refusing_damage, unpacked_bytes

SEPARATORS = "\t;,|"
HEAD = 200


def read_table_file(path: Path) -> list[Table]:
    """One table, or one for each sheet of a workbook."""
    with refusing_damage(path):
        match format_of(path):
            case "workbook":
                return _workbook(path)
            case "parquet":
                return [_named(str(path), _parquet(path))]
            case "json":
                return [_named(str(path), dhis2_frame(json.loads(unpacked_bytes(path)), path))]
        return [_delimited(path)]


def _delimited(path: Path) -> Table:
    decoded = from_bytes(unpacked_bytes(path), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if decoded is None:
        raise InputError(f"{path} is not text in a known encoding. Save it as CSV UTF-8.")
    content = decoded.output()
    check_limit("rows", max(content.count(b"\n"), content.count(b"\r")), path, SPLIT)
    head = list(islice(io.TextIOWrapper(io.BytesIO(content), "utf-8", newline=""), HEAD))
    widths = {
        mark: [len(row) for row in csv.reader(head, delimiter=mark, skipinitialspace=True)] for mark in SEPARATORS
    }
    separator = max(SEPARATORS, key=lambda mark: max(Counter(n for n in widths[mark] if n > 1).values(), default=0))
    width = max(widths[separator], default=0)
    if width < 2:
        raise InputError(f"{path} is empty, or has no columns. Separate them with commas, semicolons or tabs.")
    check_limit("columns", width, path, "Use one row for each place and period.")
    check_limit("values in a table", width * content.count(b"\n"), path, SPLIT)
    frame = pd.read_csv(
        io.BytesIO(content),
        sep=separator,
        names=range(width),
        index_col=False,
        dtype="category",
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    return _below_header(str(path), frame, separator)


def _workbook(path: Path) -> list[Table]:
    from python_calamine import CalamineWorkbook

    check_archive(path)
    tables = []
    with CalamineWorkbook.from_path(path) as book:
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name)
            check_limit("values in a table", sheet.total_height * sheet.total_width, path, SPLIT)
            if sheet.height > 1 and sheet.width > 1:
                frame = pd.DataFrame(sheet.to_python(skip_empty_area=False), dtype=object)
                tables.append(_below_header(f'{path}, sheet "{name}"', frame, None))
    if not tables:
        raise InputError(f"{path} has no sheet with a table. Check that it is the right file.")
    return tables


def _parquet(path: Path) -> pd.DataFrame:
    from pyarrow.parquet import read_metadata

    metadata = read_metadata(path)
    check_limit("rows", metadata.num_rows, path, SPLIT)
    check_limit("values in a table", metadata.num_rows * metadata.num_columns, path, SPLIT)
    frame = pd.read_parquet(path)
    return frame.reset_index(drop=not any(frame.index.names))


def _named(source: str, frame: pd.DataFrame) -> Table:
    cells = {str(name).strip(): as_text(frame[name]) for name in frame}
    return Table(source, pd.DataFrame(cells, index=pd.RangeIndex(1, len(frame) + 1)))


def _below_header(source: str, frame: pd.DataFrame, separator: str | None) -> Table:
    cells = pd.DataFrame({name: as_text(frame[name]) for name in frame}, index=pd.RangeIndex(1, len(frame) + 1))
    filled = np.zeros(len(cells), int)
    for name in cells:
        filled += (cells[name] != "").to_numpy()
    if (filled > 1).sum() < 2:
        raise InputError(f"{source} has no rows of data under a header. Check that it is the right file.")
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
        if not name and any(names[:key]) and not any(names[key:]) and spilled.any():
            raise InputError(
                f"{source}, row {table.cells.index[spilled.argmax()]} has more cells than the header in row {row + 1}. "
                f"Name every column, and put quotes round any value that holds {separator or 'a separator'}"
            )
    # An unnamed first column is an index, of periods or places if not of row numbers.
    names[0] = names[0] or "(first column)"
    named = {name: table.cells[key] for key, name in zip(cells, names, strict=True) if name}
    return Table(source, pd.DataFrame(named), separator)


def _is_header(row: pd.Series, usual: float) -> bool:
    texts = [text for text in row.tolist() if text]
    return len(texts) >= usual and not any(text[0].isdigit() for text in texts)
