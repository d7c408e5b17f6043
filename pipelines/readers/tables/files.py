"""Reading a file into tables of text."""

import csv
import io
import json
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd
from charset_normalizer import from_bytes

from data_schemas.errors import InputError
from data_schemas.limits import check_limit
from pipelines.readers.inputs import format_of
from pipelines.readers.tables.dhis2_json import dhis2_frame
from pipelines.readers.tables.header import HEAD, NoRowsError, below_header
from pipelines.readers.tables.table import Table, as_text
from pipelines.readers.unpacking import SPLIT, check_archive, refusing_damage, unpacked_bytes

SEPARATORS = "\t;,|"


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
    separator, width = _separator(head)
    if width < 2:
        raise InputError(f"{path} is empty, or has no columns. Separate them with commas, semicolons or tabs.")
    check_limit("columns", width, path, "Use one row for each place and period.")
    check_limit("values in a table", width * content.count(b"\n"), path, SPLIT)
    options = {"dtype": "category", "na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
    try:
        frame = pd.read_csv(io.BytesIO(content), sep=separator, names=range(width), **options)
    except pd.errors.ParserError as error:
        reason = str(error).rpartition("C error: ")[2].strip()
        raise InputError(
            f"{path}: {reason}. Put quotes round any value that holds {separator!r}, and close them."
        ) from None
    table = below_header(str(path), frame, separator)
    # A file that is still being written ends without a line end, and with fewer cells than the row before.
    tail = [
        len(row)
        for row in csv.reader(content[-(2**16) :].decode(errors="replace").splitlines()[-2:], delimiter=separator)
    ]
    return replace(table, cut_short=len(frame)) if content[-1] not in b"\r\n" and tail[-1] < tail[0] else table


def _separator(head: list[str]) -> tuple[str, int]:
    """The mark that cuts most lines alike, and the most cells in a line. Decimal commas cut lines too, into fewer."""
    widths = {
        mark: [len(row) for row in csv.reader(head, delimiter=mark, skipinitialspace=True)] for mark in SEPARATORS
    }
    usual = {mark: (Counter(n for n in widths[mark] if n > 1).most_common(1) or [(0, 0)])[0] for mark in SEPARATORS}
    most = max(lines for _, lines in usual.values())
    separator = max((mark for mark in SEPARATORS if usual[mark][1] >= 0.7 * most), key=lambda mark: usual[mark][0])
    return separator, max(widths[separator], default=0)


def _workbook(path: Path) -> list[Table]:
    from python_calamine import CalamineWorkbook

    check_archive(path)
    tables = []
    with CalamineWorkbook.from_path(path) as book:
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            check_limit("values in a table", sheet.total_height * sheet.total_width, path, SPLIT)
            if sheet.height > 1 and sheet.width > 1:
                frame = pd.DataFrame(sheet.to_python(skip_empty_area=False), dtype=object)
                with suppress(NoRowsError):
                    tables.append(below_header(f'{path}, sheet "{name}"', frame, None))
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
