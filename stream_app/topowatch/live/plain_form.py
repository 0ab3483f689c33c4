"""The quick way for messages in the documented form: timestamp, meter_id, channel, voltage."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain

import msgspec
import numpy as np
import polars as pl

from topowatch.files.nested_tables import Table
from topowatch.live.rows import MAX_MESSAGE_BYTES, Rows, joined, runs


class _Plain(msgspec.Struct, gc=False, forbid_unknown_fields=True, kw_only=True):
    """The documented form, in its order. Decoding into it is several times faster than into dicts."""

    timestamp: str | int
    meter_id: str
    channel: str | None = None
    voltage: float | None


_decode_object = msgspec.json.Decoder(_Plain).decode
_decode_plain = msgspec.json.Decoder(_Plain | list[_Plain]).decode


def plain_rows(values: Sequence[bytes]) -> tuple[Rows | None, list[int]]:
    """And the messages that are left to the general way."""
    others: list[int] = []
    tables = list(_tables(values, others))
    return _with_objects(values, joined(tables)) if tables else None, others


def _tables(values: Sequence[bytes], others: list[int]) -> Iterator[Table]:
    for run in runs(values):
        numbers = np.arange(run.start, run.stop)
        if (plain := _single_objects(values[run])) is None:
            lists = _one_by_one(values[run])
            others += numbers[[one is None for one in lists]].tolist()
            numbers = numbers.repeat([len(one or ()) for one in lists])
            plain = list(chain.from_iterable(filter(None, lists)))
        if plain:
            yield Table(numbers, _columns(plain))


def _single_objects(texts: Sequence[bytes]) -> list[_Plain] | None:
    try:
        return list(map(_decode_object, texts)) if max(map(len, texts)) <= MAX_MESSAGE_BYTES else None
    except ValueError:
        return None


def _one_by_one(texts: Sequence[bytes]) -> list[list[_Plain] | None]:
    """None for other forms. A miss costs more than a hit, so after many only a few messages are tried."""
    lists: list[list[_Plain] | None] = [None] * len(texts)
    number = misses = 0
    while number < len(texts):
        misses += 1
        with suppress(ValueError):
            if len(texts[number]) <= MAX_MESSAGE_BYTES:
                content = _decode_plain(texts[number])
                lists[number], misses = content if isinstance(content, list) else [content], 0
        number += 1 if misses < 8 else 64
    return lists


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
