"""How often, how completely and how much in step an area's channels are read."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from topowatch_core import Readings

INTERVAL_MINUTES = np.array([1, 2, 3, 5, 6, 10, 12, 15, 20, 30, 60, 120, 240, 360, 720, 1440])
_BETWEEN_INTERVALS = 60 * np.sqrt(INTERVAL_MINUTES[1:] * INTERVAL_MINUTES[:-1])  # seconds
STRAY_DAY_SHARE = 0.1
"""A day with less than this share of a typical day's readings is a wrong clock's, and not in the span."""


@dataclass(slots=True)
class Rhythm:
    """Adds up over areas."""

    intervals: Counter[int] = field(default_factory=Counter)  # minutes -> channels
    channels_in_step: int = 0
    """Read at the minute at which most of their area's are."""
    received: int = 0
    expected: float = 0.0
    first: int | None = None  # epoch seconds
    last: int | None = None

    @property
    def coverage(self) -> float:
        return min(self.received / self.expected, 1.0) if self.expected else 0.0

    @property
    def days(self) -> float:
        usual_interval = 60 * self.intervals.most_common(1)[0][0] if self.intervals else 0
        return ((self.last or 0) - (self.first or 0) + usual_interval) / 86_400


class RhythmCounter:
    """Takes one area's readings in time order."""

    def __init__(self, meters: int) -> None:
        self._last = np.full(3 * meters, -1)  # [channels], epoch seconds
        self._steps = np.zeros((3 * meters, len(INTERVAL_MINUTES)), np.int64)  # [channels, intervals]
        self._days: dict[int, tuple[int, int, int]] = {}  # day -> readings, first and last stamp

    def add(self, readings: Readings) -> None:
        readings = readings.take(readings.voltage > 0)
        if not len(readings):
            return
        for times in np.split(readings.time, np.flatnonzero(np.diff(readings.time // 86_400)) + 1):
            count, first, _ = self._days.get(day := int(times[0]) // 86_400, (0, int(times[0]), 0))
            self._days[day] = count + len(times), first, int(times[-1])
        channel = readings.meter * 3 + readings.terminal
        order = np.argsort(channel.astype(np.min_scalar_type(len(self._last))), kind="stable")
        channel, time = channel[order], readings.time[order]
        starts = np.diff(channel, prepend=-1) != 0
        before = np.where(starts, self._last[channel], np.roll(time, 1))
        is_step = (before >= 0) & (time > before)
        nearest = np.searchsorted(_BETWEEN_INTERVALS, (time - before)[is_step])
        cells = channel[is_step] * len(INTERVAL_MINUTES) + nearest
        self._steps += np.bincount(cells, minlength=self._steps.size).reshape(self._steps.shape)
        ends = np.roll(starts, -1)
        self._last[channel[ends]] = time[ends]

    def add_to(self, rhythm: Rhythm) -> None:
        if not self._days:
            return
        counts = np.sort([count for count, _, _ in self._days.values()])
        typical = counts[np.searchsorted(counts.cumsum(), counts.sum() / 2)]
        days = [day for day in self._days.values() if day[0] >= STRAY_DAY_SHARE * typical]
        first, last = days[0][1], days[-1][2]
        rhythm.first, rhythm.last = min(first, rhythm.first or first), max(last, rhythm.last or last)
        read_twice = self._steps.any(axis=1)
        minutes = INTERVAL_MINUTES[self._steps[read_twice].argmax(axis=1)]
        rhythm.intervals.update(minutes.tolist())
        offsets = np.rint(self._last[read_twice] / 60).astype(int) % np.minimum(minutes, 15)
        rhythm.channels_in_step += int(np.bincount(offsets, minlength=1).max())
        expected = (last - first) // (60 * minutes) + 1
        rhythm.expected += float(expected.sum())
        rhythm.received += int(np.minimum(self._steps[read_twice].sum(axis=1) + 1, expected).sum())
