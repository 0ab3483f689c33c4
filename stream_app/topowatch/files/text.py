"""Reads a text file, gzipped or not, in blocks of whole rows."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from topowatch.errors import BadInput
from topowatch.files.limits import MAX_LINE_LENGTH


def open_text(path: Path, encoding: str | None) -> TextIO:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as file:
        unicode_form = json.detect_encoding(file.read(4))
    return opener(path, "rt", encoding=encoding if encoding and unicode_form == "utf-8" else unicode_form)


def text_blocks(path: Path, encoding: str | None, quoted: bool) -> Iterator[str]:
    """If `quoted`, a block never ends inside a quoted cell."""
    with open_text(path, encoding) as file:
        while block := file.read(MAX_LINE_LENGTH):
            room = MAX_LINE_LENGTH - (len(block) - block.rfind("\n") - 1)
            parts = [block, file.readline(room + 2)]
            room -= len(parts[1].removesuffix("\n"))
            if room < 0:
                raise BadInput(
                    f"{path}: has a line of over {MAX_LINE_LENGTH:,} characters; check that it is a table"
                )
            is_open = quoted and sum(part.count('"') for part in parts if '"' in part) % 2
            while is_open and room > 0 and (line := file.readline(room)):
                parts.append(line)
                room -= len(line)
                is_open ^= line.count('"') % 2
            if is_open:
                unpaired = next(line for line in "".join(parts).split("\n") if line.count('"') % 2)
                raise BadInput(
                    f"{path}: a quote is never closed, perhaps in {unpaired[:60]!r}; close or remove it"
                )
            yield "".join(parts)
