"""The quick way for messages in the documented form: timestamp, meter_id, channel, voltage."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import polars as pl

from topowatch.files.nested import Table
from topowatch.live.rows import MAX_MESSAGE_BYTES, Rows, joined, runs


class _Plain(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    """The documented form. Decoding straight into it is several times faster than into dicts."""

    timestamp: str | int
    meter_id: str
    voltage: float | None
    channel: str | None = None


_decode_plain = msgspec.json.Decoder(_Plain | list[_Plain]).decode


def plain_rows(values: Sequence[bytes]) -> tuple[Rows | None, list[int]]:
    """And the messages that are left to the general way."""
    others: list[int] = []
    tables = list(_tables(values, others))
    return _with_objects(values, joined(tables)) if tables else None, others


def _tables(values: Sequence[bytes], others: list[int]) -> Iterator[Table]:
    for run in runs(values):
        texts, numbers = values[run], np.arange(run.start, run.stop)
        contents = _all_at_once(texts) or _one_by_one(texts)
        if set(map(type, contents)) != {_Plain}:
            others += numbers[[content is None for content in contents]].tolist()
            lists = [[one] if type(one) is _Plain else one or () for one in contents]
            numbers = numbers.repeat(list(map(len, lists)))
            contents = list(chain.from_iterable(lists))
        if contents:
            yield Table(numbers, _columns(contents))


def _all_at_once(texts: Sequence[bytes]) -> list[Any] | None:
    try:
        return list(map(_decode_plain, texts)) if max(map(len, texts)) <= MAX_MESSAGE_BYTES else None
    except ValueError:
        return None


def _one_by_one(texts: Sequence[bytes]) -> list[Any]:
    """None for other forms. A miss costs more than a hit, so after many only a few messages are tried."""
    contents: list[Any] = [None] * len(texts)
    number = misses = 0
    while number < len(texts):
        if content := _all_at_once(texts[number : number + 1]):
            contents[number], misses = content[0], 0
        else:
            misses += 1
        number += 1 if misses < 8 else 64
    return contents


def _with_objects(values: Sequence[bytes], plain: Rows) -> Rows:
    """Few objects are ever looked at again, so they are decoded anew instead of being kept."""
    content_of = lru_cache(1)(lambda message: _decode_plain(values[message]))

    def object_at(row: int) -> _Plain:
        content = content_of(message := int(plain.messages[row]))
        return content[row - plain.messages.searchsorted(message)] if isinstance(content, list) else content

    return Rows(plain.frame, plain.messages, object_at)


def _columns(plain: list[_Plain]) -> dict[str, pl.Series]:
    return {
        "timestamp": pl.Series([one.timestamp for one in plain], dtype=pl.String, strict=False),
        "meter_id": pl.Series([one.meter_id for one in plain], dtype=pl.String),
        "channel": pl.Series([one.channel for one in plain], dtype=pl.String),
        "voltage": pl.Series([one.voltage for one in plain], dtype=pl.Float64),
    }
