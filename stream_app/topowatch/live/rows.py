"""The objects of some messages as rows of a table, and the refusal of one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from topowatch.files.nested_tables import Table

MAX_MESSAGE_BYTES = 8 * 2**20
"""Unpacked; some 80,000 readings. Kafka's own limit of 1 MB applies after compression."""
EXCERPT_BYTES = 4096
BYTES_AT_A_TIME = 2**19
"""Their objects are still in the processor's cache when they become columns, which halves the time."""


class Refusal(NamedTuple):
    message: int
    """Index into the messages that were decoded."""
    reason: str
    detail: str
    content: bytes


@dataclass(frozen=True, slots=True)
class Rows:
    """The objects of one shape."""

    frame: pl.DataFrame
    messages: NDArray[np.intp]  # [rows], the message that held each
    object_at: Callable[[int], Any] | None = None

    def take(self, rows: NDArray[np.intp]) -> "Rows":
        return Rows(self.frame[rows], self.messages.take(rows))

    def refusals(self, rows: NDArray[np.intp], reason: str, detail: str) -> Iterator[Refusal]:
        """Each shows its own reading, as a flat object that can be published again."""
        objects = (
            map(self.object_at, rows.tolist()) if self.object_at else self.frame[rows].iter_rows(named=True)
        )
        for message, one in zip(self.messages.take(rows).tolist(), objects, strict=True):
            yield Refusal(message, reason, detail, msgspec.json.encode(one)[:EXCERPT_BYTES])


def runs(values: Sequence[bytes]) -> Iterator[slice]:
    """Of about BYTES_AT_A_TIME each, going by their first messages."""
    start = 0
    while first := values[start : start + 16]:
        count = BYTES_AT_A_TIME * len(first) // sum(max(len(value), 100) for value in first) + 1
        yield slice(start, start := min(len(values), start + count))


def joined(tables: list[Table]) -> Rows:
    frame = pl.concat([table.frame() for table in tables], rechunk=True)
    return Rows(frame, np.concatenate([table.origin for table in tables]))
