"""Which spans of rows are screened. They depend on the rows alone, however those were batched."""

import numpy as np

from topowatch_core.numerics import Floats

SPANS = ((6, 2), (16, 4), (48, 16), (128, 32))
"""Each length is screened every so many rows. Short spans are early, long ones are sensitive."""


class Spans:
    """All that end in the rows from `start` to `stop`."""

    def __init__(self, start: int, stop: int, shortest: int = 0) -> None:
        self._start, kinds = start, (kind for kind in SPANS if kind[0] >= shortest)
        due = ((length, np.arange(start // every + 1, stop // every + 1) * every) for length, every in kinds)
        self.by_length = [(length, ends) for length, ends in due if len(ends)]
        self.ends = np.concatenate([np.empty(0, int), *(ends for _, ends in self.by_length)])
        self.lengths = np.repeat([n for n, _ in self.by_length], [len(ends) for _, ends in self.by_length])
        self.first, self.stop = int((self.ends - self.lengths).min(initial=stop)), stop
        self._inside = []
        for length, ends in self.by_length:
            rows = np.arange(ends[0] - length, stop)[:, None]
            self._inside.append(((rows >= ends - length) & (rows < ends)).astype(np.float32))

    def from_length(self, shortest: int) -> "Spans":
        """The longer ones, which come last."""
        return Spans(self._start, self.stop, shortest)

    def sums(self, values: Floats) -> Floats:
        """[any, spans], from [any, rows] that end at `stop`."""
        return np.hstack([values[:, -len(inside) :] @ inside for inside in self._inside])
