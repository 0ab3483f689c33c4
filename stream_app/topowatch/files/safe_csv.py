"""Writes CSV in UTF-8, in which text that a spreadsheet would run gets a leading apostrophe."""

import re
from collections.abc import Iterable, Sequence

import polars as pl

_FORMULA = re.compile(r"(?:'*[=+\-@]|\t)(?<!^[+-](?=\d+(?:[.,]\d+)?\Z))")
"""Starts like a formula, or like an escaped one, and is not just a signed number."""
_MAY_CHANGE = r"^['=+\-@\t]|\r"


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """None is an empty cell."""
    texts = [[None if cell is None else str(cell) for cell in row] for row in rows]
    columns = list(zip(*texts, strict=True)) or [()] * len(header)
    return csv_of_columns(header, [pl.Series(column, dtype=pl.String) for column in columns])


def csv_of_columns(header: Sequence[str], columns: Sequence[pl.Series]) -> bytes:
    """The columns hold text. Headers may repeat."""
    headed = (pl.concat([pl.Series([name]), column]) for name, column in zip(header, columns, strict=True))
    frame = pl.DataFrame({str(at): _safe(column) for at, column in enumerate(headed)})
    return frame.write_csv(include_header=False).encode()


def _safe(column: pl.Series) -> pl.Series:
    doubtful = column.filter(column.str.contains(_MAY_CHANGE)).unique()
    # The writer would put an empty text in quotes.
    return column.replace({"": None} | {cell: _as_text(cell) for cell in doubtful})


def _as_text(cell: str) -> str:
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{cell}" if _FORMULA.match(cell) else cell
