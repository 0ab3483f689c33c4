"""When an area's next snapshot is worth making. Every worker reads every one."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from topowatch.review.snapshot import Snapshot

LONGEST_PAUSE_SECONDS = 300
"""Without an alert, little changes between two snapshots."""
SHORTEST_PAUSE_SECONDS = 2
METERS_PER_SECOND = 1_000
"""A large fleet's shortest pause is longer, so that snapshots take a few percent of a core at most."""
CATCHING_UP = 10
"""Stream seconds per second, from which on a snapshot soon goes stale."""


@dataclass(slots=True)
class _Last:
    taken_at: float
    as_of: int
    meters: int
    pause: float  # seconds


class Pacing:
    """The pause is short at first, after an alert and while catching up. Otherwise it doubles."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._last: dict[str, _Last] = {}
        self._meters = 0

    def is_due(self, area: str) -> bool:
        last = self._last.get(area)
        if last is None:
            return True
        pause = min(max(last.pause, self._meters / METERS_PER_SECOND), LONGEST_PAUSE_SECONDS)
        return self._clock() - last.taken_at >= pause

    def note_alert(self, area: str) -> None:
        if area in self._last:
            self._last[area].pause = SHORTEST_PAUSE_SECONDS

    def note_snapshot(self, snapshot: Snapshot) -> None:
        now, last = self._clock(), self._last.get(snapshot.area)
        pause: float = SHORTEST_PAUSE_SECONDS
        if last and snapshot.as_of - last.as_of < CATCHING_UP * (now - last.taken_at):
            pause = min(2 * last.pause, LONGEST_PAUSE_SECONDS)
        self._meters += len(snapshot.meters) - (last.meters if last else 0)
        self._last[snapshot.area] = _Last(now, snapshot.as_of, len(snapshot.meters), pause)
