"""Which spans of rows are screened. They depend on the rows alone, however those were batched."""

from functools import lru_cache
from itertools import accumulate

import numpy as np

from topowatch_core.numerics import Floats

Kinds = tuple[tuple[int, int], ...]
SPANS: Kinds = ((6, 2), (16, 4), (48, 16), (128, 32))
"""Each length is screened every so many rows. Short spans are early, long ones are sensitive."""
CLEAR_SPANS: Kinds = (*SPANS[:-1], (128, 96))
"""Among fine meters the longest seldom shows what the others miss, so once a day is enough."""


class Spans:
    """All that end in the rows from `start` to `stop`."""

    def __init__(self, start: int, stop: int, kinds: Kinds = SPANS) -> None:
        self.start, self.stop, self.kinds = (
            start,
            stop,
            tuple(k for k in kinds if stop // k[1] > start // k[1]),
        )
        self.by_length = [
            (length, np.arange((start // every + 1) * every, stop + 1, every)) for length, every in self.kinds
        ]
        counts = [len(ends) for _, ends in self.by_length]
        self.ends = np.concatenate([np.empty(0, int), *(ends for _, ends in self.by_length)])
        self.lengths = np.array([length for length, _ in self.kinds], int).repeat(counts)
        self.first = min((int(ends[0]) - length for length, ends in self.by_length), default=stop)
        self.columns = [
            slice(last - count, last) for count, last in zip(counts, accumulate(counts), strict=True)
        ]
        """Of each length, among all spans."""
        self._inside = [
            _inside(length, every, count, stop % every)
            for (length, every), count in zip(self.kinds, counts, strict=True)
        ]

    def from_length(self, shortest: int) -> "Spans":
        """The longer ones, which come last."""
        return Spans(self.start, self.stop, tuple(kind for kind in self.kinds if kind[0] >= shortest))

    def sums(self, values: Floats) -> Floats:
        """[any, spans], from [any, rows] that end at `stop`."""
        return np.concatenate([values[:, -len(inside) :] @ inside for inside in self._inside], axis=1)


@lru_cache(256)
def _inside(length: int, every: int, count: int, rows_after: int) -> Floats:
    """[rows, spans]: 1 where a span holds a row."""
    starts = np.arange(count) * every
    rows = np.arange(starts[-1] + length + rows_after)[:, None]
    return ((rows >= starts) & (rows < starts + length)).astype(np.float32)
