"""Reads a table from a file of any accepted format, in pieces of bounded size."""

import csv
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from topowatch.errors import BadInput
from topowatch.files.foreign import foreign_file, refuse_foreign
from topowatch.files.form import ReadingFormat
from topowatch.files.json_tables import pieces_of, read_json
from topowatch.files.layout import reading_signs
from topowatch.files.limits import MAX_COLUMNS, MAX_LINE_LENGTH
from topowatch.files.pieces import HeaderScore, Piece
from topowatch.files.sources import Source
from topowatch.files.text import text_blocks

HEADER_SEARCH_ROWS = 50
PARQUET_CELLS = 2**20
"""In a piece. Larger pieces are no faster."""
PARQUET_ROWS = 2048
"""Read at a time at least, because each read unpacks whole pages of every column."""
NESTED_ROWS = 16_384
_SEPARATORS = ",;\t|"
_BROKEN = (OSError, EOFError, NotImplementedError, csv.Error, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def read_pieces(path: Path, score: HeaderScore, encoding: str | None) -> Iterator[Piece]:
    for source in tables_in(path, []):
        yield from read_source(source, score, ReadingFormat(encoding=encoding))


def tables_in(path: Path, others: list[Source]) -> Iterator[Source]:
    """The file itself, or the tables in an archive, whose other files are added to `others`."""
    with _reading(Source(path)), Source(path).contents() as sources:
        tables = [source for source in sources if is_table(source) or not source.member]
        if not tables:
            for source in sources:
                refuse_foreign(source, foreign_file(source))
            raise BadInput(f"{path}: holds no CSV, Parquet, JSON or xlsx file; check the archive")
        others += (source for source in sources if source.member and not is_table(source))
        yield from tables


def read_source(source: Source, score: HeaderScore, form: ReadingFormat) -> Iterator[Piece]:
    refuse_foreign(source, foreign_file(source))
    with _reading(source, form.encoding):
        for piece in _READERS.get(source.format, _read_csv)(source, score, form):
            if len(piece.header) > MAX_COLUMNS:
                raise BadInput(f"{source}: has over {MAX_COLUMNS:,} columns; split it into several files")
            yield piece


def is_table(source: Source) -> bool:
    return source.format in _READERS


def is_workbook(source: Source) -> bool:
    return _READERS.get(source.format) is _read_workbook


@contextmanager
def _reading(source: Source, encoding: str | None = None) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise BadInput(f"{source}: no such file; check the path") from None
    except UnicodeError:
        raise BadInput(
            f"{source}: is not {encoding or 'UTF-8'} text; save it as UTF-8, "
            "or give --encoding, such as cp1252"
        ) from None
    except (*_BROKEN, pl.exceptions.PolarsError) as error:
        raise _unreadable(source, error) from None


def _unreadable(source: Source, error: Exception) -> BadInput:
    cause = (getattr(error, "strerror", None) or str(error)).partition("\n")[0][:200]
    return BadInput(
        f"{source}: cannot be read ({cause}); check that it is whole and of the type its name says"
    )


def _read_parquet(source: Source, score: HeaderScore, form: ReadingFormat) -> Iterator[Piece]:
    with source.open() if source.is_plain_file else io.BytesIO(source.read_whole()) as file:
        table = pl.scan_parquet(file)
        schema = table.collect_schema()
        header = tuple(schema)
        flat = [name for name, dtype in schema.items() if not dtype.is_nested()]
        is_nested = len(flat) < len(header) and (score(flat) < 3 or _has_nested_voltage(schema, form))
        part = NESTED_ROWS if is_nested else max(PARQUET_CELLS // max(len(header), 1), 1)
        step = max(part, PARQUET_ROWS)
        for start in range(0, max(table.select(pl.len()).collect().item(), 1), step):
            frame = table.slice(start, step).collect()
            for first in range(0, max(frame.height, 1), part):
                rows = frame.slice(first, part)
                if is_nested:
                    yield from pieces_of(rows.to_struct(), source, start + first, form)
                else:
                    yield Piece(str(source), header, rows, _from(start + first + 1, rows.height))


def _has_nested_voltage(schema: pl.Schema, form: ReadingFormat) -> bool:
    return any(dtype.is_nested() and reading_signs([name], form)[0] for name, dtype in schema.items())


def _read_workbook(source: Source, score: HeaderScore, form: ReadingFormat) -> Iterator[Piece]:
    import fastexcel

    content = source.read_whole()
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        source.check_size(sum(member.file_size for member in archive.infolist()))
    sheets = []
    try:
        book = fastexcel.read_excel(content)
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            frame = sheet.to_polars()
            if frame.height and sheet.visible == "visible":
                head = [[cell or "" for cell in row] for row in frame.head(HEADER_SEARCH_ROWS).rows()]
                at = max(range(len(head)), key=lambda row: _rank(head[row], score))
                body = Piece.of(
                    f"{source}, sheet {name!r}",
                    head[at],
                    frame.slice(at + 1),
                    _from(at + 2, frame.height - at - 1),
                )
                sheets.append((_rank(head[at], score), replace(body, sheet=name)))
    except fastexcel.FastExcelError as error:
        raise _unreadable(source, error) from None
    if not sheets:
        raise BadInput(f"{source}: is empty; export it again")
    # Data may go on over several sheets. Notes and summaries stand on others.
    best_score, best_width = max(rank for rank, _ in sheets)
    yield from (piece for (found, width), piece in sheets if found == best_score and 2 * width > best_width)


def _read_csv(source: Source, score: HeaderScore, form: ReadingFormat) -> Iterator[Piece]:
    csv.field_size_limit(MAX_LINE_LENGTH)  # under a wrong separator, a whole line is one cell
    blocks = text_blocks(source, form.encoding, quoted=True)
    *head, rest = [*next(blocks, "").split("\n", HEADER_SEARCH_ROWS), ""][: HEADER_SEARCH_ROWS + 1]
    candidates = [
        (separator, reader.line_num, row)
        for separator in _SEPARATORS
        for reader in [csv.reader((f"{line}\n" for line in head), delimiter=separator, skipinitialspace=True)]
        for row in reader
        if row
    ]
    if not candidates:
        raise BadInput(f"{source}: is empty; export it again")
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
        yield Piece.of(str(source), header, frame, lines + 1 + heights.cumsum() - heights, "line")
        lines += int(heights.sum())


def _rank(row: Sequence[str], score: HeaderScore) -> tuple[int, int]:
    return score(row), sum(map(bool, row))


def _from(first: int, count: int) -> NDArray[np.int64]:
    return np.arange(first, first + count)


_READERS: dict[str, Callable[[Source, HeaderScore, ReadingFormat], Iterator[Piece]]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), _read_csv),
    **dict.fromkeys((".parquet", ".pq"), _read_parquet),
    **dict.fromkeys((".xlsx", ".xlsm"), _read_workbook),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), lambda source, _, form: read_json(source, form)),
}
