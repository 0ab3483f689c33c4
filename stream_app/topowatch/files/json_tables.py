"""Reads files of JSON: one value a line, or one document."""

from collections.abc import Iterator
from typing import Any

import msgspec

from topowatch.errors import BadInput
from topowatch.files.form import ReadingFormat
from topowatch.files.json_text import parse_json
from topowatch.files.limits import MAX_LINE_LENGTH, MAX_WHOLE_FILE_BYTES
from topowatch.files.nested import TooComplex, flatten
from topowatch.files.nested_values import Values
from topowatch.files.pieces import Piece
from topowatch.files.sources import Source
from topowatch.files.text import open_text, text_blocks

ITEMS_AT_A_TIME = 200_000
_decode_lines = msgspec.json.Decoder().decode_lines


def read_json(source: Source, form: ReadingFormat) -> Iterator[Piece]:
    rows = 0
    for items in _document(source, form.encoding) or _lines(source, form.encoding):
        yield from pieces_of(items, source, rows, form)
        rows += len(items)


def pieces_of(items: Values, source: Source, rows_before: int, form: ReadingFormat) -> Iterator[Piece]:
    try:
        tables = flatten(items, form, by_keys=False)
    except TooComplex as error:
        raise BadInput(f"{source}: {error}; write meters and stamps as values, and not as keys") from None
    for table in tables:
        yield Piece.of(str(source), list(table.columns), table.frame(), rows_before + 1 + table.origin)


def _document(source: Source, encoding: str | None) -> Iterator[list[Any]] | None:
    """None if the file is JSON Lines."""
    with open_text(source, encoding) as file:
        start = file.read(MAX_LINE_LENGTH).lstrip()
        first, line_end, _ = start.partition("\n")
        if not start.startswith(("[", "{")) or (line_end and _is_whole_value(first)):
            return None
        text = start + file.read(MAX_WHOLE_FILE_BYTES)
    source.check_size(len(text))
    try:
        # The items of a large array are parsed in parts: Python's objects take ten times their text.
        raw = msgspec.json.decode(text, type=list[msgspec.Raw])
        starts = range(0, len(raw), ITEMS_AT_A_TIME)
        return (parse_json(msgspec.json.encode(raw[at : at + ITEMS_AT_A_TIME])) for at in starts)
    except (ValueError, RecursionError):
        pass
    try:
        content = parse_json(text)
    except ValueError as error:
        raise BadInput(f"{source}: is not JSON ({error}); check that it is whole") from None
    return iter([content if isinstance(content, list) else [content]])


def _is_whole_value(line: str) -> bool:
    try:
        parse_json(line)
    except ValueError:
        return False
    return True


def _lines(source: Source, encoding: str | None) -> Iterator[list[Any]]:
    rows = 0
    for block in text_blocks(source, encoding, quoted=False):
        try:
            items = _decode_lines(block)
        except (ValueError, RecursionError):
            items = [None]
        if set(map(type, items)) != {dict}:
            lines = enumerate(filter(str.strip, block.split("\n")), rows + 1)
            items = [item for row, line in lines for item in _objects(line, f"{source}, row {row}")]
        rows += len(items)
        yield items


def _objects(line: str, place: str) -> list[Any]:
    try:
        content = parse_json(line)
    except ValueError:
        content = None
    if not isinstance(content, dict | list):
        raise BadInput(f"{place}: {line[:60]!r} is not one JSON object; correct or remove the line")
    return content if isinstance(content, list) else [content]
