"""Readings of known meters, and the log in which they wait."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import NEVER
from topowatch_core.stateful import Stateful

HOUR_SECONDS, DAY_SECONDS = 3600, 86_400


@dataclass(frozen=True, slots=True)
class Rows:
    source: NDArray[np.int32]  # [readings], see Roster
    time: NDArray[np.int64]  # [readings], epoch seconds
    voltage: NDArray[np.float32]  # [readings]

    def __len__(self) -> int:
        return len(self.time)

    def take(self, rows: slice | NDArray) -> "Rows":
        return Rows(self.source[rows], self.time[rows], self.voltage[rows])

    @classmethod
    def joined(cls, parts: list["Rows"]) -> "Rows":
        if len(parts) < 2:
            return parts[0] if parts else _NO_ROWS
        return cls(
            np.concatenate([part.source for part in parts]),
            np.concatenate([part.time for part in parts]),
            np.concatenate([part.voltage for part in parts]),
        )

    def split(self, which: NDArray[np.bool_]) -> tuple["Rows", "Rows"]:
        """The chosen rows, and the others. Where the chosen ones come first, both are views."""
        count = np.count_nonzero(which)
        if which[count:].any():
            return self.take(which), self.take(~which)
        return self.take(slice(count)), self.take(slice(count, None))

    def copy(self) -> "Rows":
        return Rows(self.source.copy(), self.time.copy(), self.voltage.copy())

    def by_day(self) -> Iterator["Rows"]:
        if not len(self):
            return
        day = self.time // DAY_SECONDS
        rows = self
        if (day[1:] < day[:-1]).any():
            order = np.argsort(day, kind="stable")
            rows, day = self.take(order), day[order]
        start = 0
        while start < len(day):
            yield rows.take(slice(start, start := day.searchsorted(day[start], "right")))

    def extent(self, sources: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """[sources]: each one's earliest and latest stamp; -NEVER and NEVER for one without rows."""
        earliest, latest = np.full(sources, -NEVER), np.full(sources, NEVER)
        np.minimum.at(earliest, self.source, self.time)
        np.maximum.at(latest, self.source, self.time)
        return earliest, latest

    def distinct(self) -> "Rows":
        """Without exact repeats, sorted by source and time."""
        rows = self.take(np.lexsort((self.voltage, self.time, self.source)))
        fresh = np.ones(len(rows), bool)
        fresh[1:] = ~(rows.same_stamp_as_next() & (rows.voltage[1:] == rows.voltage[:-1]))
        return rows.take(fresh)

    def same_stamp_as_next(self) -> NDArray[np.bool_]:
        return (self.source[1:] == self.source[:-1]) & (self.time[1:] == self.time[:-1])


_NO_ROWS = Rows(np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0, np.float32))


class Log(Stateful):
    """Rows in order of arrival. Days of them may be held back, and are not copied while they wait."""

    def __init__(self) -> None:
        self._parts: list[tuple[int, Rows]] = []  # each with its earliest stamp
        self.size, self.earliest = 0, -NEVER

    def add(self, rows: Rows) -> None:
        if len(rows):
            self._append(int(rows.time.min()), rows)

    def replace(self, rows: Rows) -> None:
        self._parts, self.size, self.earliest = [], 0, -NEVER
        self.add(rows)

    def rows(self) -> Rows:
        return Rows.joined([rows for _, rows in self._parts])

    def between(self, start: int, stop: int) -> Rows:
        rows = Rows.joined([rows for earliest, rows in self._parts if earliest < stop])
        return rows.take((rows.time >= start) & (rows.time < stop))

    def remove_before(self, time: int) -> Rows:
        parts, due = self._parts, Rows.joined([rows for earliest, rows in self._parts if earliest < time])
        removed, kept = due.split(due.time < time)
        self.replace(kept.copy())  # a view would keep the removed rows in memory
        for earliest, rows in parts:
            if earliest >= time:
                self._append(earliest, rows)
        return removed

    def remove(self, which: NDArray[np.bool_]) -> Rows:
        removed, kept = self.rows().split(which)
        self.replace(kept.copy())
        return removed

    def clear(self) -> Rows:
        return self.remove_before(-NEVER)

    def drop_repeats(self) -> int:
        size = self.size
        self.replace(self.rows().distinct())
        return size - self.size

    def saved_values(self, prefix: str = "") -> dict[str, NDArray]:
        rows = self.rows()
        return {f"{prefix}source": rows.source, f"{prefix}time": rows.time, f"{prefix}voltage": rows.voltage}

    def load_values(self, arrays: Mapping[str, NDArray], prefix: str = "") -> None:
        self.replace(Rows(arrays[f"{prefix}source"], arrays[f"{prefix}time"], arrays[f"{prefix}voltage"]))

    def _append(self, earliest: int, rows: Rows) -> None:
        self._parts.append((earliest, rows))
        self.size, self.earliest = self.size + len(rows), min(self.earliest, earliest)
