"""Reads a table from a file of any accepted format, in pieces of bounded size."""

import csv
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topowatch.errors import BadInput
from topowatch.files.limits import MAX_COLUMNS, MAX_LINE_LENGTH, MAX_WHOLE_FILE_BYTES
from topowatch.files.text import open_text, text_blocks

HEADER_SEARCH_ROWS = 50
PARQUET_CELLS = 2**20
"""In a piece. Larger pieces are no faster."""
PARQUET_ROWS = 2048
"""Read at a time at least, because each read unpacks whole pages of every column."""
_NOT_A_NUMBER = re.compile(r'": ?(?:NaN|-?Infinity)(?= ?[,}\n])')
_SEPARATORS = ",;\t|"

HeaderScore = Callable[[Sequence[str]], int]
"""How many of the needed columns a row names. The best of the first rows is the header."""


@dataclass(frozen=True, slots=True)
class Piece:
    source: str
    """The file, and the sheet if it has sheets."""
    header: tuple[str, ...]
    frame: pl.DataFrame
    """Its columns stand in the header's order. Empty rows are left out."""
    lines: NDArray[np.integer]  # [rows], from 1
    line_word: str = "row"
    overfull: NDArray[np.bool_] | None = None  # [rows], has more cells than the header

    def place(self, row: int) -> str:
        return self.places(slice(row, row + 1))[0]

    def places(self, rows: slice = slice(None)) -> list[str]:
        return [f"{self.source}, {self.line_word} {line}" for line in self.lines[rows].tolist()]


def read_pieces(path: Path, score: HeaderScore, encoding: str | None) -> Iterator[Piece]:
    read = _READERS.get(format_of(path), _read_csv)
    try:
        for piece in read(path, score, encoding):
            if len(piece.header) > MAX_COLUMNS:
                raise BadInput(f"{path}: has over {MAX_COLUMNS:,} columns; split it into several files")
            yield piece
    except FileNotFoundError:
        raise BadInput(f"{path}: no such file; check the path") from None
    except UnicodeError:
        raise BadInput(
            f"{path}: is not {encoding or 'UTF-8'} text; save it as UTF-8, or give --encoding, such as cp1252"
        ) from None
    except (OSError, EOFError, csv.Error, zlib.error, zipfile.BadZipFile, pl.exceptions.PolarsError) as error:
        raise _unreadable(path, error) from None


def format_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_table(path: Path) -> bool:
    return format_of(path) in _READERS


def is_workbook(path: Path) -> bool:
    return _READERS.get(format_of(path)) is _read_workbook


def _unreadable(path: Path, error: Exception) -> BadInput:
    cause = (getattr(error, "strerror", None) or str(error)).partition("\n")[0][:200]
    return BadInput(f"{path}: cannot be read ({cause}); check that it is whole and of the type its name says")


def _read_parquet(path: Path, score: HeaderScore, encoding: str | None) -> Iterator[Piece]:
    with path.open("rb") as file:
        table = pl.scan_parquet(file)
        header = tuple(table.collect_schema())
        part = max(PARQUET_CELLS // max(len(header), 1), 1)
        step = max(part, PARQUET_ROWS)
        for start in range(0, max(table.select(pl.len()).collect().item(), 1), step):
            frame = table.slice(start, step).collect()
            for first in range(0, max(frame.height, 1), part):
                rows = frame.slice(first, part)
                yield Piece(str(path), header, rows, _from(start + first + 1, rows.height))


def _read_workbook(path: Path, score: HeaderScore, encoding: str | None) -> Iterator[Piece]:
    import fastexcel

    with zipfile.ZipFile(path) as archive:
        _check_whole_size(path, sum(member.file_size for member in archive.infolist()))
    sheets = []
    try:
        book = fastexcel.read_excel(path.read_bytes())
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            frame = sheet.to_polars()
            if frame.height and sheet.visible == "visible":
                head = [[cell or "" for cell in row] for row in frame.head(HEADER_SEARCH_ROWS).rows()]
                at = max(range(len(head)), key=lambda row: _rank(head[row], score))
                body = _piece(
                    f"{path}, sheet {name!r}",
                    head[at],
                    frame.slice(at + 1),
                    _from(at + 2, frame.height - at - 1),
                )
                sheets.append((_rank(head[at], score), body))
    except fastexcel.FastExcelError as error:
        raise _unreadable(path, error) from None
    if not sheets:
        raise BadInput(f"{path}: is empty; export it again")
    # Data may go on over several sheets. Notes and summaries stand on others.
    best_score, best_width = max(rank for rank, _ in sheets)
    yield from (piece for (found, width), piece in sheets if found == best_score and 2 * width > best_width)


def _read_csv(path: Path, score: HeaderScore, encoding: str | None) -> Iterator[Piece]:
    blocks = text_blocks(path, encoding, quoted=True)
    *head, rest = [*next(blocks, "").split("\n", HEADER_SEARCH_ROWS), ""][: HEADER_SEARCH_ROWS + 1]
    candidates = [
        (separator, reader.line_num, row)
        for separator in _SEPARATORS
        for reader in [csv.reader((f"{line}\n" for line in head), delimiter=separator, skipinitialspace=True)]
        for row in reader
        if row
    ]
    if not candidates:
        raise BadInput(f"{path}: is empty; export it again")
    separator, lines, header = max(candidates, key=lambda candidate: _rank(candidate[2], score))
    schema = dict.fromkeys(map(str, range(len(header) + 1)), pl.String)
    for block in chain(["\n".join([*head[lines:], rest])], blocks):
        # A first row of the full width keeps the parser from judging the table by a short one.
        data = (separator * len(header) + "\n" + block).encode()
        frame = pl.read_csv(
            data, separator=separator, has_header=False, schema=schema, truncate_ragged_lines=True
        )
        frame = frame.slice(1)
        heights = np.ones(frame.height, np.int64)
        if '"' in block and block.count("\n") > frame.height:
            heights += (
                frame.select(pl.sum_horizontal(pl.all().str.count_matches("\n"))).to_series().to_numpy()
            )
        yield _piece(str(path), header, frame, lines + 1 + heights.cumsum() - heights, "line")
        lines += int(heights.sum())


def _read_json_lines(path: Path, encoding: str | None) -> Iterator[Piece]:
    rows = 0
    for block in filter(str.strip, text_blocks(path, encoding, quoted=False)):
        try:
            frame = pl.read_ndjson(_strict_json(block), infer_schema_length=None)
        except pl.exceptions.PolarsError:
            _find_bad_json(path, block, rows)
            raise
        yield _piece(str(path), frame.columns, frame, _from(rows + 1, frame.height))
        rows += frame.height


def _read_json(path: Path, score: HeaderScore, encoding: str | None) -> Iterator[Piece]:
    with open_text(path, encoding) as file:
        start = file.read(MAX_LINE_LENGTH).lstrip()
        text = start + file.read(MAX_WHOLE_FILE_BYTES) if start.startswith("[") else ""
    if not text:
        yield from _read_json_lines(path, encoding)
        return
    _check_whole_size(path, len(text))
    frame = pl.read_json(_strict_json(text), infer_schema_length=None)
    yield _piece(str(path), frame.columns, frame, _from(1, frame.height))


def _strict_json(text: str) -> bytes:
    """Python writes a missing number as NaN, which JSON does not have."""
    return _NOT_A_NUMBER.sub('":null', text).encode()


def _find_bad_json(path: Path, block: str, rows_before: int) -> None:
    for row, line in enumerate(filter(str.strip, block.split("\n")), rows_before + 1):
        try:
            is_object = isinstance(json.loads(line), dict)
        except (ValueError, RecursionError):
            is_object = False
        if not is_object:
            raise BadInput(
                f"{path}, row {row}: {line[:60]!r} is not one JSON object; correct or remove the line"
            )


def _check_whole_size(path: Path, size: int) -> None:
    if size > MAX_WHOLE_FILE_BYTES:
        raise BadInput(
            f"{path}: unpacks to over {MAX_WHOLE_FILE_BYTES >> 20} MiB; export it as CSV or Parquet"
        )


def _rank(row: Sequence[str], score: HeaderScore) -> tuple[int, int]:
    return score(row), sum(map(bool, row))


def _from(first: int, count: int) -> NDArray[np.int64]:
    return np.arange(first, first + count)


def _piece(
    source: str, header: Sequence[str], frame: pl.DataFrame, lines: NDArray, word: str = "row"
) -> Piece:
    # Only a row whose first cell is empty, or starts with a space, can be empty.
    if set(frame.dtypes) == {pl.String} and (frame.to_series() < "!").fill_null(True).any():
        keep = frame.select(pl.any_horizontal(pl.all().str.contains(r"\S")).fill_null(False)).to_series()
        frame, lines = frame.filter(keep), lines[keep.to_numpy()]
    overfull = None
    if frame.width > len(header) and (extra := frame.to_series(-1)).null_count() < frame.height:
        overfull = (extra.str.strip_chars().fill_null("") != "").to_numpy()
    return Piece(source, tuple(name.strip() for name in header), frame, lines, word, overfull)


_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), _read_csv),
    **dict.fromkeys((".parquet", ".pq"), _read_parquet),
    **dict.fromkeys((".xlsx", ".xlsm"), _read_workbook),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), _read_json),
}
