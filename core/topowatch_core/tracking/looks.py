"""When the watch looks, and how far back. A look depends on the rows alone, however they were batched."""

import numpy as np

from topowatch_core.tracking.maths import Floats

SPANS = ((6, 2), (16, 4), (48, 16), (128, 32))
"""Each span of rows is looked at every so many rows. Short ones are early, long ones are sensitive."""


class Looks:
    """All spans that end in the rows from `start` to `stop`."""

    def __init__(self, start: int, stop: int) -> None:
        due = ((span, np.arange(start // every + 1, stop // every + 1) * every) for span, every in SPANS)
        self.by_span = [(span, ends) for span, ends in due if len(ends)]
        self.ends = np.concatenate([np.empty(0, int), *(ends for _, ends in self.by_span)])
        self.spans = np.repeat([span for span, _ in self.by_span], [len(ends) for _, ends in self.by_span])
        self.first, self.stop = int((self.ends - self.spans).min(initial=stop)), stop
        self._inside = []
        for span, ends in self.by_span:
            rows = np.arange(ends[0] - span, stop)[:, None]
            self._inside.append(((rows >= ends - span) & (rows < ends)).astype(np.float32))

    def sums(self, values: Floats) -> Floats:
        """[any, looks], from [any, rows] that end at `stop`."""
        return np.hstack([values[:, -len(inside) :] @ inside for inside in self._inside])
