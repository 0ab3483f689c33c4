"""When to plant a change."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import numpy as np

from topowatch.trial.reference import Place
from topowatch.trial.survey import DAY, Survey

WARM_UP_SHARE, LONGEST_WARM_UP = 1 / 3, 14 * DAY
LAST_SHARE = 1 / 8
"""Of the time: no change is planted in it, so that the monitor has time to notice."""
APART = 3 * DAY
CANDIDATES = 30


class Timing:
    """Real changes are rare, and close ones hide each other. So those on one feeder are kept apart."""

    def __init__(self, survey: Survey, real: Iterable[tuple[str, int]], rng: np.random.Generator) -> None:
        """`real` are the changes in the untouched readings: a feeder or a transformer, and when."""
        span = survey.end - survey.start
        self._first = survey.start + round(min(WARM_UP_SHARE * span, LONGEST_WARM_UP))
        self._last, self._rng = survey.end - round(LAST_SHARE * span), rng
        self._taken: dict[str, list[int]] = defaultdict(list)
        for section, moment in real:
            self._taken[section].append(moment)

    def draw(self, places: Collection[Place]) -> int:
        """Epoch seconds, for a move between these places."""
        sections = {place.section for place in places}
        taken = np.array([moment for section in sections for moment in self._taken[section]], np.int64)
        moments = self._rng.integers(self._first, self._last, CANDIDATES, endpoint=True)
        moment = int(moments[np.abs(moments[:, None] - taken).min(axis=1, initial=APART).argmax()])
        for section in sections:
            self._taken[section].append(moment)
        return moment
