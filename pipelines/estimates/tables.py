"""Tables that are safe to open in a spreadsheet or to print in a terminal, whatever their text holds."""

import codecs
import io
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = tuple("=+-@\t\r\n\uff1d\uff0b\uff0d\uff20")


def csv_bytes(table: "pd.DataFrame") -> bytes:
    """Missing is an empty cell, and text that a spreadsheet would run gets an apostrophe first.

    Excel takes a file for UTF-8 only if it has a byte order mark, so there is one unless all is ASCII.
    """
    import pyarrow.csv

    safe = table.assign(**{key: _disarmed(table[key]) for key in table.select_dtypes(["object", "str"])})
    pyarrow.csv.write_csv(pyarrow.Table.from_pandas(safe, preserve_index=False), out := io.BytesIO())
    content = out.getvalue()
    return content if content.isascii() else codecs.BOM_UTF8 + content


def rounded(values: np.ndarray, digits: int = 7) -> np.ndarray:
    """To so many significant digits, by default those that float32 has. Whole numbers stay in full."""
    values = np.where(np.isfinite(values), values, np.nan).astype(float)
    scale = 10 ** (digits - 1 - np.floor(np.log10(np.abs(values).clip(1e-200)))).clip(0)
    return np.rint(values * scale) / scale


def plain(values: np.ndarray) -> list:
    """For JSON: missing is None."""
    return np.where(np.isfinite(values), values.astype(float), np.array(None)).tolist()


def quantile_names(levels: Iterable[float]) -> list[str]:
    return [f"q{level:.10g}" for level in levels]


def exceedance_names(thresholds: Iterable[float]) -> list[str]:
    return [f"p_above_{threshold:.10g}" for threshold in thresholds]


def aligned(header: Sequence[str], rows: Iterable[Sequence[str]], *, left: int = 1) -> str:
    """The first `left` columns are flush left, and the others flush right."""
    lines = [[printable(cell) for cell in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(line, widths, strict=True))
        ).rstrip()
        for line in lines
    )


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(character if character.isprintable() else " " for character in text)


def _disarmed(texts: "pd.Series") -> "pd.Series":
    risky = [
        text for text in texts.dropna().unique() if text.startswith(_FORMULA) or text.lstrip().startswith(_FORMULA)
    ]
    return texts.mask(texts.isin(risky), "'" + texts) if risky else texts
