"""How far in stream time one input partition has come, and how far all of them have."""

import math
import re
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from topowatch.live.batches import HOLD_ALL, Commit, Mark
from topowatch_core.readings import Readings

DAY = 86_400
RUNS = 15
"""Their median is taken, so up to seven meters in a row may have wrong clocks."""
NO_OPINION = 2**40
"""The watermark of a partition that gets only unusable messages, and so must not hold the others."""
CURRENT_SECONDS = 12 * 3600
"""A partition this close to the wall clock carries the present, and not a backlog."""


def committed_watermark(metadata: str | None) -> int | None:
    """None for a commit that an operator or another client has made."""
    return int(metadata) if metadata and re.fullmatch("[0-9]{1,13}", metadata) else None


class _Run(NamedTuple):
    meter_id: str
    oldest: int
    newest: int


class PartitionWatermark:
    """The median start of a partition's last runs, where a run is one meter's readings in a row.

    In a stream in time order that is the present. While a day per meter is being delivered it is the
    start of that day, where the meters that are still to come will start too.
    """

    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._runs: deque[_Run] = deque(maxlen=RUNS)
        self._unusable_since = math.inf

    def add(self, readings: Readings, rows: NDArray[np.intp]) -> None:
        """Take in these rows, which are in the partition's order."""
        meter = readings.meter[rows]
        starts = np.flatnonzero(np.diff(meter, prepend=-1))[-RUNS:].tolist()
        for start, stop in zip(starts, [*starts[1:], len(rows)], strict=True):
            times = readings.time[rows[start:stop]]
            run = _Run(readings.meter_ids[meter[start]], int(times.min()), int(times.max()))
            if start == 0 and self._runs and self._runs[-1].meter_id == run.meter_id:
                begun = self._runs.pop()
                run = _Run(run.meter_id, min(begun.oldest, run.oldest), max(begun.newest, run.newest))
            self._runs.append(run)
        self._unusable_since = math.inf

    def add_unusable(self, now: float) -> None:
        self._unusable_since = min(self._unusable_since, now)

    def value(self, now: float) -> int:
        if now - self._unusable_since > self._idle_seconds:
            return NO_OPINION
        if len(self._runs) < 3:
            # The first run may have begun before this worker took over, or be the only meter's endless one.
            return max(HOLD_ALL, min((run.newest for run in self._runs), default=0) - DAY)
        return sorted(run.oldest for run in self._runs)[(len(self._runs) - 1) // 2]


class Progress(NamedTuple):
    """One input partition as the broker has it: what its intake committed last, and what there is."""

    read: int
    end: int
    watermark: int | None
    """None if nothing was ever committed."""


class TopicWatermark:
    """Follows the slowest active partition, whichever worker reads it and even if none does."""

    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._last: Mapping[int, Progress] = {}
        self._changed_at: dict[int, float] = {}
        self._goal: tuple[float, Mapping[int, Progress]] | None = None
        self._read_until = self._grown_at = 0.0

    def observe(self, progress: Mapping[int, Progress], now: float) -> Mark:
        self._note_changes(progress, now)
        holds = [
            one.watermark or HOLD_ALL
            for number, one in progress.items()
            if one.read < one.end or now - self._changed_at.get(number, -math.inf) < self._idle_seconds
        ]
        self._follow_reading(progress, now)
        idle = not holds and now - max(self._changed_at.values()) >= 2 * self._idle_seconds
        commits = {n: Commit(one.read, one.watermark) for n, one in progress.items() if one.watermark}
        return Mark(self._slowest(holds, commits, now), self._read_until, idle, commits)

    def interrupted(self, now: float) -> None:
        """The broker was out of reach, perhaps for producers too, so the quiet says nothing."""
        self._changed_at = dict.fromkeys(self._changed_at, now)

    def _slowest(self, holds: list[int], commits: Mapping[int, Commit], now: float) -> int | None:
        """A partition that is read to its end and a day behind the present carries late meters."""
        current = [at for _, at in commits.values() if at and abs(at - now) < CURRENT_SECONDS]
        if current and now - self._read_until < self._idle_seconds:
            present = max(current)
            holds = [present if HOLD_ALL < hold <= present - DAY else hold for hold in holds]
        return min(holds, default=None)

    def _note_changes(self, progress: Mapping[int, Progress], now: float) -> None:
        unused = {number for number, one in progress.items() if one.watermark is None and one.read >= one.end}
        if [one.end for one in progress.values()] != [one.end for one in self._last.values()]:
            self._grown_at = now
        for number, one in progress.items():
            # When the very first readings come, any partition may be about to get its share ...
            if len(unused) == len(progress) or (number not in unused and one != self._last.get(number)):
                self._changed_at[number] = now
            # ... unless their producer has stopped without giving it any.
            elif number in unused and now - self._grown_at > self._idle_seconds / 3:
                self._changed_at.pop(number, None)
        self._last = progress

    def _follow_reading(self, progress: Mapping[int, Progress], now: float) -> None:
        # Under steady load there is no moment at which every partition is read to its end.
        for at, goal in filter(None, [self._goal, (now, progress)]):
            if all(progress[number].read >= one.end for number, one in goal.items()):
                self._read_until, self._goal = at, None
        self._goal = self._goal or (now, progress)
