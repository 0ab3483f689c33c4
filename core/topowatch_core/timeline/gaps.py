"""The hours in which an area's meters, or most of them, sent nothing."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import NEVER, widened
from topowatch_core.readings import INTERVALS_PER_HOUR as HOUR
from topowatch_core.stateful import Stateful
from topowatch_core.status import Gap
from topowatch_core.timeline.grid import Grid
from topowatch_core.timeline.heard import Heard
from topowatch_core.timeline.rows import HOUR_SECONDS

SHORTEST_HOURS, KEPT_GAPS = 2, 100
SILENT_HOURS = 6
"""Of most meters, before an alert. A collector's restart is over sooner."""
KEPT_EACH_HOUR = 0.998
"""Of the usual number of sources, which so halves in two weeks: then those that are left are the area."""
START, STOP, PARTIAL, USUAL = range(4)


@dataclass(frozen=True, slots=True)
class Silence:
    since: int  # epoch seconds
    found_at: int
    sources: NDArray[np.intp]


class Gaps(Stateful):
    """An hour is counted with the first reading after it, and again when late readings fill it."""

    SAVED: ClassVar = {
        "spans": "_spans",
        "hour": "_hour",
        "heard": "_heard",
        "heard_before": "_heard_before",
        "usual": "_usual",
        "thin_hours": "_thin_hours",
    }

    def __init__(self) -> None:
        self._spans: list[list[int]] = []  # [gaps, the four fields above], in hours, oldest first
        self._hour = NEVER
        self._heard = np.empty(0, bool)  # [sources], in `_hour`
        self._heard_before = np.empty(0, bool)  # [sources], in the last hour that was no gap
        self._usual = 0.0  # sources an hour
        self._thin_hours = 0  # with readings, since that hour

    def widen(self, sources: int) -> None:
        self._heard, self._heard_before = widened(self._heard, sources), widened(self._heard_before, sources)

    def saved_values(self, prefix: str = "") -> dict:
        return super().saved_values(prefix) | {f"{prefix}spans": np.reshape(self._spans, (-1, 4))}

    def found(self) -> tuple[Gap, ...]:
        return tuple(
            Gap(start * HOUR_SECONDS, stop * HOUR_SECONDS, bool(partial))
            for start, stop, partial, _ in self._spans
            if stop - start >= SHORTEST_HOURS
        )

    def is_silent(self) -> bool:
        return self._thin_hours > 0

    def forget(self, sources: NDArray[np.bool_]) -> None:
        """These have gone to another area, so they are not missed."""
        self._usual = max(0.0, self._usual - np.count_nonzero(self._heard_before & sources))
        self._heard, self._heard_before = self._heard & ~sources, self._heard_before & ~sources

    def note(self, grid: Grid) -> list[Silence]:
        first_stamps = {at // HOUR_SECONDS: at for at in reversed(grid.newest.tolist()) if at > NEVER}
        by_hour, silences = _by_hour(grid), []
        for hour, stamp in reversed(first_stamps.items()):
            heard = by_hour[hour - grid.start // HOUR]
            if hour > self._hour:
                if self._hour > NEVER:
                    silences += self._count_hour(stamp)
                    self._mark(self._hour + 1, hour, 0, int(self._usual))
                self._hour, self._heard = hour, heard
            else:
                self._heard = self._heard | heard
        return silences

    def note_late(self, grid: Grid, heard: Heard) -> None:
        """`heard` holds the late readings already."""
        first, stop = grid.start // HOUR, (grid.start + len(grid) - 1) // HOUR + 1
        if stop > self._hour:
            self._heard |= (grid.stamps[max(0, self._hour * HOUR - grid.start) :] > 0).any(axis=0)
        if not any(span[START] < stop and span[STOP] > first for span in self._spans):
            return
        by_hour = heard.bits(first * HOUR, stop * HOUR).reshape(stop - first, HOUR, -1)
        counts = np.bitwise_count(np.bitwise_or.reduce(by_hour, axis=1)).sum(axis=1).tolist()
        spans, self._spans = self._spans, []
        for start, end, partial, usual in spans:
            self._mark(start, min(end, first), partial, usual)
            for hour in range(max(start, first), min(end, stop)):
                if 2 * counts[hour - first] < usual:
                    self._mark(hour, hour + 1, counts[hour - first], usual)
            self._mark(max(start, stop), end, partial, usual)

    def _count_hour(self, now: int) -> list[Silence]:
        count = int(np.count_nonzero(self._heard))
        self._usual = max(count, self._usual * KEPT_EACH_HOUR)
        if 2 * count >= self._usual:
            self._heard_before, self._thin_hours = self._heard, 0
            return []
        self._mark(self._hour, self._hour + 1, count, int(self._usual))
        self._thin_hours += 1
        if self._thin_hours != SILENT_HOURS:
            return []
        silent = np.flatnonzero(self._heard_before & ~self._heard)
        return [Silence(self._spans[-1][START] * HOUR_SECONDS, now, silent)]

    def _mark(self, start: int, stop: int, heard: int, usual: int) -> None:
        if start >= stop:
            return
        spans, partial = self._spans, int(heard > 0)
        if spans and spans[-1][STOP] == start and spans[-1][PARTIAL] == partial:
            spans[-1][STOP] = stop
            return
        if spans and spans[-1][STOP] - spans[-1][START] < SHORTEST_HOURS:
            spans.pop()
        spans.append([start, stop, partial, usual])
        del spans[:-KEPT_GAPS]


def _by_hour(grid: Grid) -> NDArray[np.bool_]:
    """[hours, sources]: has a reading."""
    lead = grid.start % HOUR
    heard = np.zeros((-((lead + len(grid)) // -HOUR), HOUR, grid.stamps.shape[1]), bool)
    heard.reshape(len(heard) * HOUR, -1)[lead : lead + len(grid)] = grid.stamps
    return np.logical_or.reduce(heard, axis=1)
