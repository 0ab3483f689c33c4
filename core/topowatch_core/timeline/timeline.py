"""Decides when an interval has waited long enough."""

from collections import Counter
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import NEVER, widened
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY
from topowatch_core.stateful import Stateful
from topowatch_core.timeline.clock import HORIZON_SECONDS, LIVE_SECONDS, Clock
from topowatch_core.timeline.grid import Grid, lay_out
from topowatch_core.timeline.heard import Heard
from topowatch_core.timeline.roster import Roster
from topowatch_core.timeline.rows import DAY_SECONDS, HOUR_SECONDS, Log, Rows
from topowatch_core.timeline.sampler import Sampler
from topowatch_core.timeline.strays import Strays

MAX_PENDING_PER_METER = 32_768
"""Readings: 110 days of a three-phase meter, for a partition that is catching up."""


class Timeline(Stateful):
    """Holds readings until their interval is due, and then hands them on in order, a day at most at once.

    wrong clock | late or repeated | pending | pending, a few meters ahead | distant
          window's start         next      clock                       horizon
    """

    SAVED: ClassVar = {
        "first_interval": "first",
        "next_interval": "next",
        "newest_judged": "_judged",
        "stamps_per_interval": "_usual",
        "clock": "clock",
        "pending": "pending",
        "strays": "strays",
        "sample": "sampler",
    }

    def __init__(self, roster: Roster, length: int, lateness: int, unused: Counter[str]) -> None:
        self.roster, self.lateness, self.unused = roster, lateness, unused
        self.first = self.next = NEVER  # intervals; `next` is the first that has not been judged
        self.clock, self.pending, self.heard = Clock(lateness), Log(), Heard(length)
        self.strays, self.sampler = Strays(roster, unused), Sampler()
        self._judged = np.empty(0, np.int64)  # [sources], the newest stamp that has left the log
        self._newest = np.empty(0, np.int64)  # [sources], the newest stamp, judged or pending
        self._usual = np.zeros((2, 0), np.int32)  # [today and the day before, sources], stamps an interval

    def resume(self) -> None:
        """Work out what is not saved."""
        self._newest = self._judged.copy()
        rows = self.pending.rows()
        np.maximum.at(self._newest, rows.source, rows.time)

    def add(self, rows: Rows) -> list[Grid]:
        """Returns the new readings among them whose interval has already been judged."""
        if rows.time.min() < self.next * INTERVAL_SECONDS:
            rows = self._without_old(rows)
        before = self.clock.now
        distant, rows = rows.split(rows.time > before + HORIZON_SECONDS)
        late = self._accept(rows)
        if self.clock.now > before and self.strays.distant.size:
            self._sort_out_distant()
        if len(distant):
            self.strays.distant.add(distant)
            voters = self._voters(self._by_meter(self._newest))
            self._leap(self.strays.leap(self.strays.distant.rows(), self.clock.now, voters))
        return [self._late_grid(day) for day in late.by_day()]

    def due(self, watermark: int | None) -> Iterator[Grid]:
        """The intervals that are complete, or that time has passed by the lateness."""
        overfull, was_warm = self._is_overfull(), self._is_warm()
        if self.clock.now > NEVER:
            yield from self._close(self._due_until(watermark))
            if self._is_warm() and not was_warm:
                yield from self._close(self._due_until(watermark))
        if overfull and self.waiting() > self._capacity() // 2:
            yield from self.rest()
            self.strays.reject(self.pending.clear(), self.clock.now)
            self.resume()

    def until(self, time: int) -> Iterator[Grid]:
        """The intervals that end by `time`, unless many meters are yet to make their usual bulk delivery."""
        self._settle_clock(time, fewest_meters=2)
        if spread := self.clock.spread():
            newest = self._by_meter(self._newest)
            expected = newest >= self.clock.now - LIVE_SECONDS if self._is_warm() else self.roster.is_listed
            delivered = self.clock.rear(newest[expected]) + INTERVAL_SECONDS
            # A delivery is made some time after the span that it covers, so allow for twice that span.
            time = min(time, max(time - 2 * spread, delivered))
        yield from self._close(min(time, self.clock.now + INTERVAL_SECONDS) // INTERVAL_SECONDS)

    def rest(self) -> Iterator[Grid]:
        """All up to the area's time. What a few meters have sent beyond that goes on waiting."""
        self._settle_clock(-NEVER, fewest_meters=1)
        # The last readings of hourly meters lie up to an hour past the vote.
        yield from self._close((self.clock.now + HOUR_SECONDS) // INTERVAL_SECONDS + 1)
        self.strays.reject(self.strays.distant.clear(), self.clock.now)

    def waiting(self) -> int:
        return self.pending.size + self.strays.distant.size

    def silent_meters(self) -> NDArray[np.bool_]:
        """[meters]: no reading in the last day that was judged."""
        return self._by_meter(self._judged) < self.next * INTERVAL_SECONDS - DAY_SECONDS

    def widen(self) -> None:
        sources = len(self.roster.meter)
        self._judged, self._newest = (
            widened(times, sources, NEVER) for times in (self._judged, self._newest)
        )
        self._usual = widened(self._usual, sources)
        self.heard.widen(sources)
        self.clock.widen(len(self.roster.meter_ids))
        self.strays.widen()

    def _by_meter(self, times: NDArray[np.int64]) -> NDArray[np.int64]:
        newest = np.full(len(self.roster.meter_ids), NEVER)
        np.maximum.at(newest, self.roster.meter, times)
        return newest

    def _voters(self, newest: NDArray[np.int64]) -> int:
        if self.clock.now == NEVER:
            return len(self.roster.listed)
        return int(np.count_nonzero(newest >= self.clock.now - LIVE_SECONDS))

    def _accept(self, rows: Rows) -> Rows:
        """Readings within the horizon vote and wait. Returns those that are too late to wait."""
        if not len(rows):
            return rows
        np.maximum.at(self._newest, rows.source, rows.time)
        newest = self._by_meter(self._newest)
        self.clock.vote(newest, self._voters(newest))
        self.clock.note_order(self.roster.meter.take(rows.source), rows.time, newest)
        late, rows = rows.split(rows.time < self.next * INTERVAL_SECONDS)
        self.pending.add(rows)
        return late

    def _leap(self, time: int) -> None:
        self.clock.move_to(time)
        if self.strays.distant.earliest <= self.clock.now + HORIZON_SECONDS:
            self._accept(self.strays.distant.remove_before(self.clock.now + HORIZON_SECONDS + 1))

    def _sort_out_distant(self) -> None:
        """Time has moved on since they came, so they were not the first readings after a long gap."""
        self._leap(self.clock.now)
        # A meter on a fast partition has readings all the way up to the horizon; a wrong clock has a gap.
        distant, running_ahead = self.strays.distant, self._newest > self.clock.now + HORIZON_SECONDS // 2
        self.strays.reject(distant.remove(~running_ahead[distant.rows().source]), self.clock.now)

    def _settle_clock(self, latest: int, fewest_meters: int) -> None:
        """If too few of the recorded meters report to make a quorum, those that do must make one."""
        if self.clock.now == NEVER:
            rows = self.strays.distant.rows()
            rows = rows.take(rows.time <= latest)
            if (meters := self.strays.meters_in(rows)) >= max(1, min(fewest_meters, len(self.roster.listed))):
                self._leap(max(self.strays.beginning(rows), self.strays.leap(rows, NEVER, meters)))

    def _without_old(self, rows: Rows) -> Rows:
        interval = rows.time // INTERVAL_SECONDS
        old = interval < max(self.next - self.heard.length, self.first - INTERVALS_PER_DAY)
        self.strays.reject(rows.take(old), self.next * INTERVAL_SECONDS)
        repeated = ~old & self.heard.has(interval, rows.source)
        self.unused["repeat"] += int(repeated.sum())
        return rows.take(~(old | repeated))

    def _capacity(self) -> int:
        return MAX_PENDING_PER_METER * max(len(self.roster.listed), 1)

    def _is_overfull(self) -> bool:
        if self.waiting() <= self._capacity():
            return False
        self.unused["repeat"] += self.pending.drop_repeats() + self.strays.distant.drop_repeats()
        return True

    def _is_warm(self) -> bool:
        """In the first day it is not known who reports, or how often."""
        return self.next - self.first >= INTERVALS_PER_DAY

    def _due_until(self, watermark: int | None) -> int:
        limit = self.clock.now if watermark is None else min(watermark, self.clock.now)
        trailing = self.clock.now - self.clock.spread()
        if not self._is_warm():
            return (min(limit, trailing) - self.lateness) // INTERVAL_SECONDS
        live = self._newest >= self.next * INTERVAL_SECONDS - LIVE_SECONDS
        slowest = int(self._newest[live].min(initial=self.clock.now))
        passed = (min(limit, max(trailing, slowest)) - self.lateness) // INTERVAL_SECONDS
        reached = min(slowest, limit + self.lateness) // INTERVAL_SECONDS + 1
        return self._first_incomplete(max(passed, self.next), reached, live)

    def _first_incomplete(self, start: int, stop: int, live: NDArray[np.bool_]) -> int:
        stop = min(stop, start + self.lateness // INTERVAL_SECONDS + INTERVALS_PER_DAY)  # bounds the grid
        if stop <= start:
            return start
        rows = self.pending.between(start * INTERVAL_SECONDS, stop * INTERVAL_SECONDS)
        usual = np.maximum(self._usual.max(axis=0), 1)
        if usual.max() > 1 and len(rows) >= usual[live].sum():
            rows = rows.distinct()
        cell = (rows.time // INTERVAL_SECONDS - start) * len(live) + rows.source
        count = np.bincount(cell, minlength=(stop - start) * len(live)).reshape(stop - start, -1)
        incomplete = np.flatnonzero(((count < usual) & live).any(axis=1))
        return start + int(incomplete[0]) if len(incomplete) else stop

    def _close(self, stop: int) -> Iterator[Grid]:
        if stop * INTERVAL_SECONDS <= self.pending.earliest or (self.next == NEVER and not self._start(stop)):
            return
        for rows in self.pending.remove_before(stop * INTERVAL_SECONDS).by_day():
            last = int(rows.time.max()) // INTERVAL_SECONDS
            day_start = last - last % INTERVALS_PER_DAY
            if self.next < day_start and self.next % INTERVALS_PER_DAY and self.next > self.first:
                yield self._grid(rows.take(slice(0)), self.next, self.next - self.next % -INTERVALS_PER_DAY)
            np.maximum.at(self._judged, rows.source, rows.time)
            self.sampler.add(rows, len(self._judged))
            yield self._grid(rows, max(self.next, day_start), last + 1)

    def _start(self, stop: int) -> bool:
        """Readings more than a day before the area's beginning are strays."""
        begun = self.strays.beginning(self.pending.rows())
        if begun >= stop * INTERVAL_SECONDS:
            return False
        self.strays.reject(self.pending.remove_before(begun - DAY_SECONDS), begun)
        self.first = self.next = self.pending.earliest // INTERVAL_SECONDS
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
