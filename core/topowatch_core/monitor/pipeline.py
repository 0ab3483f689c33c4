"""A monitor's parts, and the way of the readings through them.

readings -> timeline (when) -> screen (what is usable) -> window -> tracker (topology) -> alerts
"""

from collections import Counter
from collections.abc import Iterable
from typing import ClassVar

import numpy as np

from topowatch_core.alerts import Alert
from topowatch_core.arrays import NEVER
from topowatch_core.channels import Channels
from topowatch_core.methods.interface import Methods
from topowatch_core.quality.places import Places, places_of
from topowatch_core.quality.reporting import Reporting
from topowatch_core.quality.screen import Screen
from topowatch_core.quality.unknown import LAST_STAMP, UnknownMeters
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY, Readings
from topowatch_core.records import AreaRecords, Work
from topowatch_core.settings import MonitorSettings
from topowatch_core.state.archive import Archive
from topowatch_core.stateful import Stateful
from topowatch_core.timeline.grid import Grid
from topowatch_core.timeline.roster import UNKNOWN, Roster
from topowatch_core.timeline.rows import Rows
from topowatch_core.timeline.timeline import Timeline
from topowatch_core.timeline.unlisted import UnlistedReadings
from topowatch_core.topology import Topology
from topowatch_core.tracker import HISTORY_DAYS, Tracker
from topowatch_core.transformer_links.service_transformers import ServiceTransformers
from topowatch_core.window import Window


class Pipeline(Stateful):
    """No part refers back to it, so its megabytes are freed without waiting for the garbage collector."""

    time: int
    tracker: Tracker | None
    timeline: Timeline
    screen: Screen
    reporting: Reporting

    SAVED: ClassVar = {
        "stream_time": "time",
        "readings_taken": "readings",
        "roster": "roster",
        "channels": "channels",
        "window": "window",
        "unlisted": "unknown",
        "unlisted.kept": "kept",
        "time": "timeline",
        "quality": "screen",
        "service_transformers": "services",
        "reported": "reporting",
    }

    def __init__(self, records: AreaRecords, settings: MonitorSettings, methods: Methods) -> None:
        self.records, self.settings, self.methods = records, settings, methods
        self.roster = Roster()
        self.roster.set_records(records)
        self.readings = 0
        self.unused: Counter[str] = Counter()
        self.unknown, self.kept = UnknownMeters(records.area), UnlistedReadings()
        self.has_new_records = False
        self.work: tuple[Work, ...] = ()
        self._begin(with_tracker=True)

    def list_meters(self, records: AreaRecords) -> None:
        self.roster.set_records(records)
        self.records, self.has_new_records = records, True
        self._widen()

    def topology(self) -> Topology:
        if not self.tracker:
            return Topology(self.records.area, (), (), {}, {})
        return self.services.answered(self.tracker.topology(), self.records)

    def take(self, readings: Readings, received_at: int | None) -> list[Alert]:
        meters, alerts = self.roster.meters_of(readings), []
        unknown, blank = meters == UNKNOWN, np.isnan(readings.voltage)
        known = readings
        if unknown.any() or blank.any():
            known, meters = readings.take(~(unknown | blank)), meters[~(unknown | blank)]
        if len(known):
            before = len(self.roster.meter)
            sources = self.roster.sources_of(meters, known.terminal)
            if len(self.roster.meter) > before:
                self._widen()
            # These are copies: the caller may reuse its arrays while the rows are still pending.
            time = np.empty(len(known), np.int64)
            np.clip(known.time, -LAST_STAMP, LAST_STAMP, out=time, dtype=np.int64)
            alerts += self._add(Rows(sources, time, known.voltage.astype(np.float32)), received_at)
        if len(known) < len(readings):
            self.unused.update(unknown_meter=int(unknown.sum()), no_voltage=int((blank & ~unknown).sum()))
            alerts += self.unknown.report(unlisted := readings.take(unknown))
            self.kept.keep(unlisted)
        return alerts

    def use_kept(self) -> list[Alert]:
        """Take in the readings that came before their meter's record."""
        if not self.has_new_records:
            return []
        self.has_new_records = False
        alerts = self.unknown.withdrawals(self.roster.listed, max(self.time, 0))
        if len(self.kept):
            readings = self.kept.take(self.roster.listed)
            self.unused["unknown_meter"] -= len(readings)
            alerts += self.take(readings, None)
        return alerts

    def judge(self, grids: Iterable[Grid]) -> list[Alert]:
        alerts = []
        for grid in grids:
            if grid.start % INTERVALS_PER_DAY == 0 and self.time > NEVER:
                alerts += self._start_day(grid.start)
            found = [self.reporting.of_silence(silence) for silence in self.timeline.gaps.note(grid)]
            for run in self.screen.runs(grid):
                stamps = np.maximum(np.maximum.accumulate(run.grid.newest), self.time)
                self.time = int(stamps[-1])
                found += self.reporting.of_run(run, int(stamps[0]), self._places)
                self.window.append(run.grid.start, run.deviation)
                if self.tracker:
                    found += self.tracker.judge(run.grid.start, stamps, self.work)
            alerts += sorted(found, key=lambda alert: alert.detected_at)
        return alerts

    def _begin(self, with_tracker: bool) -> None:
        """Make the parts that depend on the area's time."""
        self.window, self.channels = Window((HISTORY_DAYS + 1) * INTERVALS_PER_DAY), Channels()
        self.time = NEVER
        self.tracker = (
            Tracker(self.records, self.window, self.channels, self.methods) if with_tracker else None
        )
        self.timeline = Timeline(self.roster, self.window.length, self.settings.lateness, self.unused)
        self.screen = Screen(self.roster, self.channels, self.window, self.unused)
        self.reporting = Reporting(self.screen, self.timeline.strays)
        self.services = ServiceTransformers()
        self.archive = Archive(self.records.area, self.window, self.timeline.heard)
        self._widen()

    def _widen(self) -> None:
        """Make room for the roster's new meters and sources."""
        self.timeline.widen()
        self.screen.widen()

    def _add(self, rows: Rows, received_at: int | None) -> list[Alert]:
        findings = []
        is_any_late = rows.time.min() < self.window.stop * INTERVAL_SECONDS
        gaps = self.timeline.gaps.found() if is_any_late else ()
        for grid in self.timeline.add(rows, received_at):
            for start, stop in (
                (gap.start // INTERVAL_SECONDS, gap.stop // INTERVAL_SECONDS) for gap in gaps
            ):
                if self.tracker and start < grid.start + len(grid) and grid.start < stop:
                    self.tracker.note_backlog(start, stop)
            deviation, found = self.screen.late(grid)
            self.window.fill(grid.start, deviation)
            self.archive.touch(grid.start)
            findings += found
        if self.timeline.comeback.is_proven():
            rows = self.timeline.comeback.readings.clear()
            self._begin(with_tracker=self.tracker is not None)
            return [*self._add(rows, None), self.reporting.of_comeback(int(rows.time.min()))]
        return self.reporting.of_findings(findings, self.time)

    def _start_day(self, midnight: int) -> list[Alert]:
        self.screen.start_day(midnight)
        if len(self.kept):
            self.kept.expire(self.time)
        alerts = self.reporting.of_unbalance(self.time, self._places)
        alerts += self.reporting.deferred(self.time, final=False)
        alerts += self.reporting.of_recoveries(self.timeline.gaps.is_silent(), self.time)
        if self.tracker:
            alerts += self.services.at_midnight(
                self.records, self.window, self.channels, self.tracker.placed_since(), midnight, self.time
            )
        return alerts

    def _places(self) -> Places:
        observed = self.tracker.places() if self.tracker else []
        return places_of(self.roster, self.records, self.screen.columns.source, observed)
