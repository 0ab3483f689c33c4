"""Writes files that appear whole or not at all, and CSV that is safe to open in a spreadsheet."""

import csv
import io
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from topowatch.errors import BadInput

_FORMULA = re.compile(r"(?:'*[=+\-@]|\t)(?<!^[+-](?=\d+(?:[.,]\d+)?\Z))")
"""Starts like a formula, or like an escaped one, and is not just a signed number."""


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if the block succeeds."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_file(path: Path, content: bytes) -> None:
    with whole_file(path) as draft:
        draft.write_bytes(content)


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """UTF-8. None is an empty cell. Text that a spreadsheet would run gets a leading apostrophe."""
    table: Sequence[Sequence[object]] = [header, *rows]
    # Few tables have such a cell, and most cells repeat.
    texts = (cell for cell in set(chain.from_iterable(table)) if isinstance(cell, str))
    if safe := {cell: _as_text(cell) for cell in texts if _FORMULA.match(cell) or "\r" in cell}:
        table = [[safe.get(cell, cell) if isinstance(cell, str) else cell for cell in row] for row in table]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(table)
    return text.getvalue().encode()


def refuse_to_overwrite(outputs: Iterable[Path], inputs: Iterable[Path], option: str) -> None:
    existing = [path for path in outputs if path.exists()]
    clashes = [path for path in inputs if path.exists() and any(map(path.samefile, existing))]
    if clashes:
        raise BadInput(
            *(f"{path}: is an input and would be overwritten; choose another {option}" for path in clashes)
        )


def _as_text(cell: str) -> str:
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")  # the writer would leave a lone CR unquoted
    return f"'{cell}" if _FORMULA.match(cell) else cell
