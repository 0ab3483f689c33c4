"""Decides when an interval has waited long enough."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY
from topowatch_core.state.stateful import NEVER, Stateful, widened
from topowatch_core.timeline.clock import (
    HORIZON_SECONDS,
    LEAP_SHARE,
    LIVE_SECONDS,
    STEP_SHARE,
    Clock,
    kth_largest,
    quorum,
)
from topowatch_core.timeline.grid import Grid, lay_out
from topowatch_core.timeline.heard import Heard
from topowatch_core.timeline.roster import Roster
from topowatch_core.timeline.rows import DAY_SECONDS, Log, Rows

MAX_PENDING_PER_METER = 32_768
"""Readings: 110 days of a three-phase meter, for a partition that is catching up."""
MAX_COMPLETE_RUN = 2 * INTERVALS_PER_DAY
"""Bounds the grid on which completeness is checked; what lies beyond waits for the next call."""
SLOWEST_METER_SECONDS = 3600
"""When input ends, the last readings of hourly meters lie up to this far past the vote."""


class Timeline(Stateful):
    """Holds readings until their interval is due, and then hands them on in order, a day at most at once.

             first                 next               clock
    wrong clock | late or repeated   |     pending      |   pending, until the horizon | wrong clock
    """

    SAVED = ("first", "next", "clock", "pending", "_judged", "_usual", "_strayed")

    def __init__(self, roster: Roster, length: int, lateness: int, unused: Counter[str]) -> None:
        self.roster, self.lateness, self.unused = roster, lateness, unused
        self.first = self.next = NEVER  # intervals; `next` is the first that has not been judged
        self.clock, self.pending, self.heard = Clock(lateness), Log(), Heard(length)
        self._judged = np.empty(0, np.int64)  # [sources], the newest stamp that has left the log
        self._newest = np.empty(0, np.int64)  # [sources], the newest stamp, judged or pending
        self._usual = np.zeros((2, 0), np.int32)  # [today and the day before, sources], stamps an interval
        self._strayed = np.empty(0, np.int64)  # [meters], a wrong stamp that has not been reported yet

    def resume(self) -> None:
        """Work out what is not saved."""
        self._widen()
        self._newest = self._judged.copy()
        np.maximum.at(self._newest, self.pending.rows().source, self.pending.rows().time)

    def add(self, rows: Rows) -> list[Grid]:
        """Returns the new readings among them whose interval has already been judged."""
        self._widen()
        if rows.time.min() < self.next * INTERVAL_SECONDS:
            rows = self._without_old(rows)
            if not len(rows):
                return []
        np.maximum.at(self._newest, rows.source, rows.time)
        newest = self._by_meter(self._newest)
        if self.clock.move(newest, self._voters(newest)) and newest.max() > self.clock.now + HORIZON_SECONDS:
            self._evict_strays(rows)
        self.clock.note_order(self.roster.meter.take(rows.source), rows.time, newest)
        late = rows.time < self.next * INTERVAL_SECONDS
        self.pending.add(rows.take(~late) if late.any() else rows)
        return [self._late_grid(day) for day in rows.take(late).by_day()] if late.any() else []

    def due(self, watermark: int | None) -> Iterator[Grid]:
        """The intervals that are complete, or that time has passed by the lateness."""
        overfull = self._is_overfull()
        if self.clock.now > NEVER:
            live = self._newest >= self.next * INTERVAL_SECONDS - LIVE_SECONDS
            slowest = int(self._newest[live].min(initial=self.clock.now))
            warm = self.next - self.first >= INTERVALS_PER_DAY  # until then, who is live is not known
            limit = self.clock.now if watermark is None else min(watermark, self.clock.now)
            time = min(limit, max(self.clock.now - self.clock.spread(), slowest if warm else NEVER))
            stop = (time - self.lateness) // INTERVAL_SECONDS
            if warm:
                reported = min(slowest, limit + self.lateness) // INTERVAL_SECONDS + 1
                stop = self._first_incomplete(max(stop, self.next), reported, live)
            yield from self._close(stop)
        if overfull and self.pending.size > self._capacity() // 2:
            yield from self.rest()

    def until(self, time: int) -> Iterator[Grid]:
        """The intervals that end by `time`, complete or not."""
        self._settle_clock()
        yield from self._close(min(time, self.clock.now + INTERVAL_SECONDS) // INTERVAL_SECONDS)

    def rest(self) -> Iterator[Grid]:
        """All that is pending, except what lies too far past the area's time to be believed."""
        self._settle_clock()
        yield from self._close((self.clock.now + SLOWEST_METER_SECONDS) // INTERVAL_SECONDS + 1)
        self._reject(self.pending.remove(np.ones(self.pending.size, bool)))
        self.resume()

    def take_wrong_clocks(self) -> dict[int, int]:
        """Meter -> one of its wrong stamps since the last call."""
        meters = np.flatnonzero(self._strayed > NEVER)
        stamps = dict(zip(meters.tolist(), self._strayed[meters].tolist(), strict=True))
        self._strayed[:] = NEVER
        # When much of the area sends old stamps, history is being sent again and no clock is wrong.
        return stamps if len(stamps) < quorum(len(self.roster.listed), LEAP_SHARE) else {}

    def _widen(self) -> None:
        sources = len(self.roster.meter)
        self._judged, self._newest = (
            widened(times, sources, NEVER) for times in (self._judged, self._newest)
        )
        self._usual = widened(self._usual, sources)
        self._strayed = widened(self._strayed, len(self.roster.meter_ids), NEVER)
        self.heard.widen(sources)

    def _by_meter(self, times: NDArray[np.int64]) -> NDArray[np.int64]:
        newest = np.full(len(self.roster.meter_ids), NEVER)
        np.maximum.at(newest, self.roster.meter, times)
        return newest

    def _voters(self, newest: NDArray[np.int64]) -> int:
        if self.clock.now == NEVER:
            return len(self.roster.listed)
        return int(np.count_nonzero(newest >= self.clock.now - LIVE_SECONDS))

    def _settle_clock(self) -> None:
        """If too few of the recorded meters report to make a quorum, those that do must make one."""
        if self.clock.now == NEVER and self.pending.size:
            newest = self._by_meter(self._newest)
            self.clock.move(newest, int(np.count_nonzero(newest > NEVER)))

    def _without_old(self, rows: Rows) -> Rows:
        interval = rows.time // INTERVAL_SECONDS
        old = interval < max(self.next - self.heard.length, self.first - INTERVALS_PER_DAY)
        self._reject(rows.take(old))
        repeated = ~old & self.heard.has(interval, rows.source)
        self.unused["repeat"] += int(repeated.sum())
        return rows.take(~(old | repeated))

    def _reject(self, rows: Rows) -> None:
        reference = self.next * INTERVAL_SECONDS if self.next > NEVER else self.clock.now
        wrong = (rows.time < reference - HORIZON_SECONDS) | (rows.time >= reference)
        self.unused["wrong_clock"] += int(wrong.sum())
        self.unused["too_late"] += int((~wrong).sum())
        np.maximum.at(self._strayed, self.roster.meter[rows.source[wrong]], rows.time[wrong])

    def _evict_strays(self, arriving: Rows) -> None:
        """Time has moved on since they came, so they were not the first readings after a long gap."""
        rows, horizon = self.pending.rows(), self.clock.now + HORIZON_SECONDS
        # A meter on a fast partition has readings all the way up to the horizon; a wrong clock has a gap.
        running_ahead = rows.source[(rows.time > horizon - HORIZON_SECONDS // 2) & (rows.time <= horizon)]
        self._reject(self.pending.remove((rows.time > horizon) & ~np.isin(rows.source, running_ahead)))
        self.resume()
        np.maximum.at(self._newest, arriving.source, arriving.time)

    def _capacity(self) -> int:
        return MAX_PENDING_PER_METER * max(len(self.roster.listed), 1)

    def _is_overfull(self) -> bool:
        if self.pending.size <= self._capacity():
            return False
        distinct = self.pending.rows().distinct()
        self.unused["repeat"] += self.pending.size - len(distinct)
        self.pending.replace(distinct)
        return True

    def _first_incomplete(self, start: int, stop: int, live: NDArray[np.bool_]) -> int:
        stop = min(stop, start + MAX_COMPLETE_RUN)
        if stop <= start:
            return start
        rows = self.pending.rows()
        rows = rows.take((rows.time >= start * INTERVAL_SECONDS) & (rows.time < stop * INTERVAL_SECONDS))
        usual = np.maximum(self._usual.max(axis=0), 1)
        if usual.max() > 1:
            rows = rows.distinct()
        cell = (rows.time // INTERVAL_SECONDS - start) * len(live) + rows.source
        count = np.bincount(cell, minlength=(stop - start) * len(live)).reshape(stop - start, -1)
        incomplete = np.flatnonzero(((count < usual) & live).any(axis=1))
        return start + int(incomplete[0]) if len(incomplete) else stop

    def _close(self, stop: int) -> Iterator[Grid]:
        if stop <= self.next or not self.pending.size or (self.next == NEVER and not self._start(stop)):
            return
        for rows in self.pending.remove(self.pending.rows().time < stop * INTERVAL_SECONDS).by_day():
            last = int(rows.time.max()) // INTERVAL_SECONDS
            day_start = last - last % INTERVALS_PER_DAY
            if self.next < day_start and self.next % INTERVALS_PER_DAY and self.next > self.first:
                yield self._grid(rows.take(slice(0)), self.next, self.next - self.next % -INTERVALS_PER_DAY)
            np.maximum.at(self._judged, rows.source, rows.time)
            yield self._grid(rows, max(self.next, day_start), last + 1)

    def _start(self, stop: int) -> bool:
        """Begin where a quorum of meters has begun. Readings more than a day before that are strays."""
        rows = self.pending.rows()
        oldest = np.full(len(self.roster.meter_ids), NEVER)
        np.maximum.at(oldest, self.roster.meter[rows.source], -rows.time)
        heard = int(np.count_nonzero(oldest > NEVER))
        votes = quorum(len(self.roster.listed), STEP_SHARE)
        begun = -kth_largest(oldest, votes if votes <= heard else quorum(heard, STEP_SHARE))
        if begun >= stop * INTERVAL_SECONDS:
            return False
        believed = rows.time >= begun - DAY_SECONDS
        self.first = self.next = int(rows.time[believed].min()) // INTERVAL_SECONDS
        self._reject(self.pending.remove(~believed))
        return True

    def _grid(self, rows: Rows, start: int, stop: int) -> Grid:
        grid = lay_out(rows, start, stop, len(self._newest), self.unused)
        self.heard.append(start, grid.stamps > 0)
        if start % INTERVALS_PER_DAY == 0:
            self._usual = np.stack([np.zeros_like(self._usual[0]), self._usual[0]])
        np.maximum(self._usual[0], grid.stamps.max(axis=0), out=self._usual[0])
        self.next = stop
        return grid

    def _late_grid(self, rows: Rows) -> Grid:
        start, last = (int(time) // INTERVAL_SECONDS for time in (rows.time.min(), rows.time.max()))
        grid = lay_out(rows, start, last + 1, len(self._newest), self.unused)
        self.heard.add(start, grid.stamps > 0)
        np.maximum.at(self._judged, rows.source, rows.time)
        return grid
