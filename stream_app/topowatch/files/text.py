"""Reads a text file in blocks of whole rows."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from topowatch.errors import BadInput
from topowatch.files.foreign import foreign_text, refuse_foreign
from topowatch.files.limits import MAX_LINE_LENGTH
from topowatch.files.sources import Source


@contextmanager
def open_text(source: Source, encoding: str | None) -> Iterator[TextIO]:
    with source.open() as file:
        start = file.read(500)
    unicode_form = json.detect_encoding(start[:4])
    refuse_foreign(source, foreign_text(start.decode(unicode_form, errors="ignore")))
    with source.open() as file:
        yield io.TextIOWrapper(file, encoding if encoding and unicode_form == "utf-8" else unicode_form)


def text_blocks(source: Source, encoding: str | None, quoted: bool) -> Iterator[str]:
    """If `quoted`, a block never ends inside a quoted cell."""
    with open_text(source, encoding) as file:
        while block := file.read(MAX_LINE_LENGTH):
            room = MAX_LINE_LENGTH - (len(block) - block.rfind("\n") - 1)
            parts = [block, file.readline(room + 2)]
            room -= len(parts[1].removesuffix("\n"))
            if room < 0:
                raise BadInput(
                    f"{source}: has a line of over {MAX_LINE_LENGTH:,} characters; check that it is a table"
                )
            is_open = quoted and sum(part.count('"') for part in parts if '"' in part) % 2
            while is_open and room > 0 and (line := file.readline(room)):
                parts.append(line)
                room -= len(line)
                is_open ^= line.count('"') % 2
            if is_open:
                unpaired = next(line for line in "".join(parts).split("\n") if line.count('"') % 2)
                raise BadInput(
                    f"{source}: a quote is never closed, perhaps in {unpaired[:60]!r}; close or remove it"
                )
            yield "".join(parts)
