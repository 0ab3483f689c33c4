"""The quick way for messages in the documented form: timestamp, meter_id, channel, voltage."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
import polars as pl

from topowatch.files.nested import Table
from topowatch.live.rows import MAX_MESSAGE_BYTES, Rows, joined

OBJECTS_AT_A_TIME = 4096
"""So few are still in the processor's cache when they become columns, which halves the time."""


class _Plain(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    """The documented form. Decoding straight into it is several times faster than into dicts."""

    timestamp: str | int
    meter_id: str
    voltage: float | None
    channel: str | None = None


_decode_plain = msgspec.json.Decoder(_Plain | list[_Plain]).decode


def plain_rows(values: Sequence[Any]) -> tuple[Rows | None, list[int]]:
    """And the messages that are left to the general way."""
    others: list[int] = []
    tables = list(_tables(values, others))
    return _with_objects(values, joined(tables)) if tables else None, others


def _tables(values: Sequence[Any], others: list[int]) -> Iterator[Table]:
    """A miss costs more than a hit, so after many misses only a few messages are tried."""
    plain: list[_Plain] = []
    ends, first, misses = [0], 0, 0
    for number, value in enumerate(values):
        content = None
        if value and len(value) <= MAX_MESSAGE_BYTES and (misses < 8 or not number & 63):
            try:
                content = _decode_plain(value)
                misses = 0
            except ValueError:
                misses += 1
        if type(content) is _Plain:
            plain.append(content)
        elif type(content) is list:
            plain += content
        else:
            others.append(number)
        ends.append(len(plain))
        if len(plain) >= OBJECTS_AT_A_TIME:
            yield _plain_table(plain, first, ends)
            plain, ends, first = [], [0], number + 1
    if plain:
        yield _plain_table(plain, first, ends)


def _with_objects(values: Sequence[Any], plain: Rows) -> Rows:
    """Few objects are ever looked at again, so they are decoded anew instead of being kept."""
    content_of = lru_cache(1)(lambda message: _decode_plain(values[message]))

    def object_at(row: int) -> _Plain:
        content = content_of(message := int(plain.messages[row]))
        return content[row - plain.messages.searchsorted(message)] if isinstance(content, list) else content

    return Rows(plain.frame, plain.messages, object_at)


def _plain_table(plain: list[_Plain], first: int, ends: list[int]) -> Table:
    columns = {
        "timestamp": pl.Series([one.timestamp for one in plain], dtype=pl.String, strict=False),
        "meter_id": pl.Series([one.meter_id for one in plain], dtype=pl.String),
        "channel": pl.Series([one.channel for one in plain], dtype=pl.String),
        "voltage": pl.Series([one.voltage for one in plain], dtype=pl.Float64),
    }
    return Table(np.arange(first, first + len(ends) - 1).repeat(np.diff(ends)), columns)
