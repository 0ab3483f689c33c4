"""The one monitor that replay, the demo and the worker all feed."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import ClassVar

import numpy as np

from topowatch_core.alerts import Alert
from topowatch_core.arrays import NEVER
from topowatch_core.channels import Channels
from topowatch_core.errors import StateError
from topowatch_core.methods.interface import Methods
from topowatch_core.quality.findings import Finding, meter_alerts
from topowatch_core.quality.outages import supply_alert
from topowatch_core.quality.places import Places, places_of
from topowatch_core.quality.screen import Run, Screen
from topowatch_core.quality.unbalance import unbalance_alerts
from topowatch_core.quality.unknown import LAST_STAMP, UnknownMeters
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY, Readings
from topowatch_core.records import AreaRecords
from topowatch_core.settings import MonitorSettings
from topowatch_core.state.archive import Archive
from topowatch_core.stateful import Stateful
from topowatch_core.status import Status
from topowatch_core.timeline.grid import Grid
from topowatch_core.timeline.roster import UNKNOWN, Roster
from topowatch_core.timeline.rows import Rows
from topowatch_core.timeline.timeline import Timeline
from topowatch_core.topology import Topology
from topowatch_core.tracking.tracker import HISTORY_DAYS, Tracker
from topowatch_core.voltages import BALANCE_DAYS, Voltages
from topowatch_core.window import Window

DEFAULT_SETTINGS, OWN_METHODS = MonitorSettings(), Methods()


class AreaMonitor(Stateful):
    """Watches one area.

        readings -> timeline (when) -> screen (what is usable) -> window -> tracker (topology) -> alerts

    Repeats, batching, and any order within the allowed lateness do not change its results.
    """

    SAVED: ClassVar = {
        "stream_time": "_time",
        "readings_taken": "_readings",
        "wrong_clocks_reported": "_wrong_clocks",
        "roster": "_roster",
        "channels": "channels",
        "unlisted": "_unknown",
        "time": "_timeline",
        "quality": "_screen",
    }

    def __init__(
        self,
        records: AreaRecords,
        settings: MonitorSettings = DEFAULT_SETTINGS,
        methods: Methods = OWN_METHODS,
    ) -> None:
        self.records, self.settings, self.methods = records, settings, methods
        self.window, self.channels = Window((HISTORY_DAYS + 1) * INTERVALS_PER_DAY), Channels()
        self._roster = Roster()
        self._roster.set_records(records)
        self._tracker: Tracker | None = Tracker(records, self.window, self.channels, methods)
        self._readings, self._time = 0, NEVER
        self._unused: Counter[str] = Counter()
        self._wrong_clocks: list[str] = []  # the meters that have been reported
        self._timeline = Timeline(self._roster, self.window.length, settings.lateness, self._unused)
        self._screen = Screen(self._roster, self.channels, self.window, self._unused)
        self._unknown = UnknownMeters(records.area)
        self._archive = Archive(records.area, self.window, self._timeline.heard)
        self._widen()

    @classmethod
    def checks_only(cls, records: AreaRecords, settings: MonitorSettings = DEFAULT_SETTINGS) -> "AreaMonitor":
        """A monitor that checks time and quality, and works out no topology. It cannot be saved."""
        monitor = cls(records, settings)
        monitor._tracker = None
        return monitor

    def update(self, readings: Readings, watermark: int | None = None) -> list[Alert]:
        """Take readings in, and judge the intervals that are due.

        `watermark` (epoch seconds) says that readings after it may still be on their way, for instance
        in a slower partition. It can only hold time back.
        """
        meters, alerts, given = self._roster.meters_of(readings), [], len(readings)
        unknown, blank = meters == UNKNOWN, np.isnan(readings.voltage)
        known = readings
        if unknown.any() or blank.any():
            known, meters = readings.take(~(unknown | blank)), meters[~(unknown | blank)]
        if len(known):
            sources = self._roster.sources_of(meters, known.terminal)
            # These are copies: the caller may reuse its arrays while the rows are still pending.
            time = np.minimum(np.maximum(known.time, -LAST_STAMP, dtype=np.int64), LAST_STAMP)
            alerts += self._add(Rows(sources, time, known.voltage.astype(np.float32)))
        if len(known) < given:
            self._unused.update(unknown_meter=int(unknown.sum()), no_voltage=int((blank & ~unknown).sum()))
            alerts += self._unknown.report(readings.take(unknown))
        self._readings += given
        return alerts + self._judge(self._timeline.due(watermark))

    def advance(self, time: int) -> list[Alert]:
        """Input has gone idle: judge the pending intervals that end by `time`, complete or not."""
        return self._judge(self._timeline.until(time))

    def flush(self) -> list[Alert]:
        """Input has ended: judge every interval that the area's time has reached."""
        return self._judge(self._timeline.rest()) + self._deferred_alerts(final=True)

    def topology(self) -> Topology:
        return self._tracker.topology() if self._tracker else Topology(self.records.area, (), (), {}, {})

    def voltages(self, days: int = BALANCE_DAYS) -> Voltages:
        """Recent voltages by transformer, phase and channel, for people to look at."""
        columns, band = self._screen.columns, self.settings.voltage_band
        nominal = columns.nominal[columns.source]
        return Voltages.of(self.window, self.channels, nominal, self.topology(), band, days)

    def shed(self) -> None:
        """Free the memory that only saves time. No result changes."""
        if self._tracker:
            self._tracker.shed()

    def set_records(self, records: AreaRecords) -> None:
        """Go on under new records of the same area, with all history."""
        if records.area != self.records.area:
            raise ValueError(f"these are the records of area {records.area}, not of {self.records.area}")
        self._roster.set_records(records)
        self.records = records
        self._widen()
        if self._tracker:
            self._tracker.set_records(records)

    def status(self) -> Status:
        interval, stop = self._timeline.sampler.interval(), self.window.stop
        start = max(stop - INTERVALS_PER_DAY, self._timeline.first)
        usable = ~np.isnan(self.window.read(start, stop))
        expected = usable.size * min(1, INTERVAL_SECONDS / (interval or INTERVAL_SECONDS))
        observed = self._screen.columns.observed_meters()
        silent = {self._roster.meter_ids[n] for n in np.flatnonzero(self._timeline.silent_meters())}
        wrong_clocks = dict.fromkeys(silent.intersection(self._wrong_clocks), "wrong_clock")
        return Status(
            stream_time=self._time if self._time > NEVER else None,
            readings=self._readings,
            pending=self._timeline.waiting(),
            unused={reason: count for reason, count in sorted(self._unused.items()) if count},
            channels=len(self.channels),
            coverage=min(1.0, int(np.count_nonzero(usable)) / expected) if expected else 0.0,
            unobserved=tuple(
                self._roster.meter_ids[n] for n in np.flatnonzero(self._roster.is_listed & ~observed)
            ),
            faulty=dict(sorted((wrong_clocks | self._screen.faulty()).items())),
            resolution=self._timeline.sampler.resolution(),
            interval=interval,
        )

    def export(self) -> dict[str, bytes]:
        """The whole state. A piece that has not changed since the last call is the same object."""
        if not self._tracker:
            raise ValueError("a monitor that only runs the checks cannot be saved")
        reasons, switch = sorted(self._unused), self.methods.switch
        values = self.saved_values() | {
            "unused.reason": reasons,
            "unused.count": [self._unused[reason] for reason in reasons],
            "switch_method.name": type(switch).__name__ if switch else "",
            "switch_method.state": np.frombuffer(switch.export() if switch else b"", np.uint8),
        }
        return self._archive.export(values, self._tracker.export(), self._timeline.first)

    def release_saved(self) -> dict[str, bytes]:
        """The last export is safely stored: drop the copy of the state that it holds.

        Returns that export with its pieces empty, as later ones will have them until they change.
        """
        return self._archive.release_saved()

    @classmethod
    def restore(
        cls,
        pieces: Mapping[str, bytes],
        records: AreaRecords,
        settings: MonitorSettings = DEFAULT_SETTINGS,
        methods: Methods = OWN_METHODS,
    ) -> "AreaMonitor":
        """Go on from `export`. The records, settings and methods may have changed in between."""
        monitor = cls(records, settings, methods)
        arrays, tracker_arrays = monitor._archive.restore(pieces)
        monitor.load_values(arrays)
        unused = zip(arrays["unused.reason"].tolist(), arrays["unused.count"].tolist(), strict=True)
        monitor._unused.update(dict(unused))
        monitor._roster.set_records(records)
        monitor._widen()
        monitor._timeline.resume()
        assert monitor._tracker
        try:
            monitor._tracker.restore(tracker_arrays)
        except KeyError as error:
            raise StateError(f"the state of area {records.area} lacks its tracker's array {error}") from error
        if methods.switch and arrays["switch_method.name"] == type(methods.switch).__name__:
            methods.switch.restore(arrays["switch_method.state"].tobytes())
        return monitor

    def _widen(self) -> None:
        """Make room for the roster's new meters and sources."""
        self._timeline.widen()
        self._screen.widen()

    def _add(self, rows: Rows) -> list[Alert]:
        self._widen()
        findings = []
        for grid in self._timeline.add(rows):
            deviation, found = self._screen.late(grid)
            self.window.fill(grid.start, deviation)
            self._archive.touch(grid.start)
            findings += found
        return meter_alerts(self.records.area, self._faults(findings), self._time)

    def _judge(self, grids: Iterable[Grid]) -> list[Alert]:
        alerts = []
        for grid in grids:
            if grid.start % INTERVALS_PER_DAY == 0 and self._time > NEVER:
                self._screen.start_day(grid.start)
                alerts += self._unbalance_alerts()
                alerts += self._deferred_alerts(final=False)
            for run in self._screen.runs(grid):
                stamps = np.maximum(np.maximum.accumulate(run.grid.newest), self._time)
                self._time = int(stamps[-1])
                alerts += self._quality_alerts(run, int(stamps[0]))
                self.window.append(run.grid.start, run.deviation)
                if self._tracker:
                    alerts += self._tracker.judge(run.grid.start, stamps)
        return alerts

    def _faults(self, findings: list[Finding]) -> list[tuple[str, str, str, int]]:
        return [
            (found.cause, self._roster.meter_id(found.source), found.detail, found.since * INTERVAL_SECONDS)
            for found in findings
        ]

    def _quality_alerts(self, run: Run, now: int) -> list[Alert]:
        alerts = meter_alerts(self.records.area, self._faults(run.findings), now)
        for event in run.events:
            per_unit = run.grid.voltage[0] / self._screen.columns.nominal
            alerts.append(supply_alert(event, per_unit, self._roster, self.records.area, self._places(), now))
        return alerts

    def _unbalance_alerts(self) -> list[Alert]:
        screen = self._screen
        found = screen.unbalance.at_midnight(screen.values.levels.mean, screen.columns.nominal, self._places)
        return unbalance_alerts(self.records.area, found, self._time)

    def _places(self) -> Places:
        return places_of(self._roster, self.records, self.topology())

    def _deferred_alerts(self, final: bool) -> list[Alert]:
        """Faults that only hindsight can name are reported at midnight, and when input ends."""
        if self._time == NEVER:
            return []
        stamps = self._timeline.strays.take_wrong_clocks()
        faults = [
            ("wrong_clock", meter_id, "in the future" if stamp > self._time else "in the past", self._time)
            for meter_id, stamp in stamps.items()
            if meter_id not in self._wrong_clocks
        ]
        self._wrong_clocks += [meter_id for _, meter_id, _, _ in faults]
        faults += self._faults(self._screen.conflicts.settle(self.window.stop, final))
        return meter_alerts(self.records.area, faults, self._time)
