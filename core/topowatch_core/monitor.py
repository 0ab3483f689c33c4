"""The one monitor that replay, the demo and the worker all feed."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import ClassVar

import numpy as np

from topowatch_core import parcels
from topowatch_core.alerts import Alert
from topowatch_core.arrays import NEVER
from topowatch_core.channels import Channels
from topowatch_core.errors import StateError
from topowatch_core.methods.interface import Methods
from topowatch_core.quality.places import Places, places_of
from topowatch_core.quality.reporting import Reporting
from topowatch_core.quality.screen import Screen
from topowatch_core.quality.standing import StandingFaults
from topowatch_core.quality.unknown import LAST_STAMP, UnknownMeters
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY, Readings
from topowatch_core.records import AreaRecords, Work
from topowatch_core.settings import MonitorSettings
from topowatch_core.state.archive import Archive
from topowatch_core.stateful import Stateful
from topowatch_core.status import Status
from topowatch_core.timeline.grid import Grid
from topowatch_core.timeline.roster import UNKNOWN, Roster
from topowatch_core.timeline.rows import Rows
from topowatch_core.timeline.timeline import Timeline
from topowatch_core.timeline.unlisted import UnlistedReadings
from topowatch_core.topology import Topology
from topowatch_core.tracker import HISTORY_DAYS, Tracker
from topowatch_core.transformer_links.service_transformers import ServiceTransformers
from topowatch_core.voltages import BALANCE_DAYS, Voltages
from topowatch_core.window import Window

DEFAULT_SETTINGS, OWN_METHODS = MonitorSettings(), Methods()


class AreaMonitor(Stateful):
    """Watches one area.

        readings -> timeline (when) -> screen (what is usable) -> window -> tracker (topology) -> alerts

    Repeats, batching, and any order within the allowed lateness do not change its results.
    """

    _tracker: Tracker | None
    _timeline: Timeline
    _reporting: Reporting

    SAVED: ClassVar = {
        "stream_time": "_time",
        "readings_taken": "_readings",
        "roster": "_roster",
        "channels": "channels",
        "window": "window",
        "unlisted": "_unknown",
        "unlisted.kept": "_kept",
        "time": "_timeline",
        "quality": "_screen",
        "service_transformers": "_services",
        "reported": "_reporting",
    }

    def __init__(
        self,
        records: AreaRecords,
        settings: MonitorSettings = DEFAULT_SETTINGS,
        methods: Methods = OWN_METHODS,
    ) -> None:
        self.records, self.settings, self.methods = records, settings, methods
        self._roster = Roster()
        self._roster.set_records(records)
        self._readings = 0
        self._unused: Counter[str] = Counter()
        self._unknown, self._kept = UnknownMeters(records.area), UnlistedReadings()
        self._has_new_records = False
        self._work: tuple[Work, ...] = ()
        self._begin(with_tracker=True)

    @classmethod
    def checks_only(cls, records: AreaRecords, settings: MonitorSettings = DEFAULT_SETTINGS) -> "AreaMonitor":
        """A monitor that checks time and quality, and works out no topology. It cannot be saved."""
        monitor = cls(records, settings)
        monitor._tracker = None
        return monitor

    def update(
        self, readings: Readings, watermark: int | None = None, received_at: int | None = None
    ) -> list[Alert]:
        """Take readings in, and judge the intervals that are due.

        `watermark` (epoch seconds) says that readings after it may still be on their way, for instance
        in a slower partition. It can only hold time back. `received_at` is the wall clock when they came:
        stamps that agree with it end a long gap at once.
        """
        alerts = self._use_kept() + self._take(readings, received_at)
        self._readings += len(readings)
        return alerts + self._judge(self._timeline.due(watermark))

    def advance(self, time: int) -> list[Alert]:
        """Input has gone idle: judge the pending intervals that end by `time`, complete or not."""
        return self._use_kept() + self._judge(self._timeline.until(time))

    def flush(self) -> list[Alert]:
        """Input has ended: judge every interval that the area's time has reached."""
        alerts = self._use_kept() + self._judge(self._timeline.rest())
        if self._time > NEVER:
            alerts += self._reporting.deferred(self._time, final=True)
            alerts += self._tracker.finish(self._time) if self._tracker else []
        return alerts

    def topology(self) -> Topology:
        if not self._tracker:
            return Topology(self.records.area, (), (), {}, {})
        return self._services.answered(self._tracker.topology(), self.records)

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
        self.records, self._has_new_records = records, True
        self._widen()
        if self._tracker:
            self._tracker.set_records(records)

    def announce(self, work: Iterable[Work]) -> None:
        """The switching log as it stands now, for any areas. It is not part of the state."""
        self._work = tuple(work)

    def hand_over(self, successor: AreaRecords) -> list[bytes]:
        """The history of the meters that another area now lists, for its `take_over`.

        Call it before `set_records`. Each parcel is under 500 kB.
        """
        assert self._tracker
        leaving = {meter.meter_id for meter in successor.meters} & self._roster.listed.keys()
        columns = [column for column, meter_id in enumerate(self.channels.meter_ids) if meter_id in leaving]
        groups, known = list(parcels.in_groups(self.channels, columns)), self._screen.columns
        found = [
            parcels.history_parcel(
                self.window, self.channels, group, known.nominal[known.source[group]], told
            )
            for group, told in zip(groups, self._tracker.hand_over(groups, successor), strict=True)
        ]
        goes = np.isin(self._roster.meter, [self._roster.listed[meter_id] for meter_id in leaving])
        pending = self._timeline.give_up(goes)
        return [parcel.packed() for parcel in (*found, *parcels.pending_parcels(self._roster, pending))]

    def take_over(self, packed: bytes) -> list[Alert]:
        """Take in a parcel from another area's `hand_over`, once this area's records list its meters."""
        assert self._tracker
        parcel = parcels.Parcel.unpacked(packed)
        if parcel.conclusions is None:
            self._readings += len(waiting := parcel.waiting())
            return self._take(waiting, None)
        history, unused = parcel.history(), self._unused.copy()
        # All of this has been checked and judged before, so what that finds again is not news.
        self._take(history.take(self._roster.meters_of(history) != UNKNOWN), None)
        is_repeat = 0 < len(history) == self._unused["repeat"] - unused["repeat"]
        if self._time == NEVER:
            tracker, self._tracker = self._tracker, None
            self._judge(self._timeline.until(parcel.stop * INTERVAL_SECONDS))
            self._tracker, self._reporting.standing = tracker, StandingFaults(self.records.area)
        self._unused.subtract(self._unused - unused)
        if not is_repeat:
            self._tracker.take_over(parcel.columns_in(self.channels), parcel.conclusions)
        return []

    def status(self) -> Status:
        interval, stop = self._timeline.sampler.interval(), self.window.stop
        start = max(stop - INTERVALS_PER_DAY, self._timeline.first)
        usable = ~np.isnan(self.window.read(start, stop))
        expected = usable.size * min(1, INTERVAL_SECONDS / (interval or INTERVAL_SECONDS))
        observed = self._screen.columns.observed_meters()
        silent = {self._roster.meter_ids[n] for n in np.flatnonzero(self._timeline.silent_meters())}
        wrong_clocks = dict.fromkeys(silent.intersection(self._reporting.wrong_clocks), "wrong_clock")
        return Status(
            stream_time=self._time if self._time > NEVER else None,
            readings=self._readings,
            pending=self._timeline.held(),
            unused={reason: count for reason, count in sorted(self._unused.items()) if count},
            channels=len(self.channels),
            coverage=min(1.0, int(np.count_nonzero(usable)) / expected) if expected else 0.0,
            unobserved=tuple(
                self._roster.meter_ids[n] for n in np.flatnonzero(self._roster.is_listed & ~observed)
            ),
            faulty=dict(sorted((wrong_clocks | dict(self._screen.faults())).items())),
            resolution=self._timeline.sampler.resolution(),
            interval=interval,
            gaps=self._timeline.gaps.found(),
            late_meters=int(np.count_nonzero(self._timeline.waiting.late_meters())),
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
        return self._archive.export(values, self._tracker.export())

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
        monitor._has_new_records = True
        monitor._widen()
        monitor._timeline.resume()
        assert monitor._tracker
        try:
            monitor._tracker.restore(tracker_arrays)
        except KeyError as error:
            raise StateError(f"the state of area {records.area} lacks its tracker's array {error}") from error
        except StateError as error:
            raise StateError(f"the state of area {records.area} {error}") from None
        if methods.switch and arrays["switch_method.name"] == type(methods.switch).__name__:
            methods.switch.restore(arrays["switch_method.state"].tobytes())
        return monitor

    def _begin(self, with_tracker: bool) -> None:
        """Make the parts that depend on the area's time."""
        self.window, self.channels = Window((HISTORY_DAYS + 1) * INTERVALS_PER_DAY), Channels()
        self._time = NEVER
        self._tracker = (
            Tracker(self.records, self.window, self.channels, self.methods) if with_tracker else None
        )
        self._timeline = Timeline(self._roster, self.window.length, self.settings.lateness, self._unused)
        self._screen = Screen(self._roster, self.channels, self.window, self._unused)
        self._reporting = Reporting(self._screen, self._timeline.strays, self._places)
        self._services = ServiceTransformers()
        self._archive = Archive(self.records.area, self.window, self._timeline.heard)
        self._widen()

    def _widen(self) -> None:
        """Make room for the roster's new meters and sources."""
        self._timeline.widen()
        self._screen.widen()

    def _take(self, readings: Readings, received_at: int | None) -> list[Alert]:
        meters, alerts = self._roster.meters_of(readings), []
        unknown, blank = meters == UNKNOWN, np.isnan(readings.voltage)
        known = readings
        if unknown.any() or blank.any():
            known, meters = readings.take(~(unknown | blank)), meters[~(unknown | blank)]
        if len(known):
            before = len(self._roster.meter)
            sources = self._roster.sources_of(meters, known.terminal)
            if len(self._roster.meter) > before:
                self._widen()
            # These are copies: the caller may reuse its arrays while the rows are still pending.
            time = np.empty(len(known), np.int64)
            np.clip(known.time, -LAST_STAMP, LAST_STAMP, out=time, dtype=np.int64)
            alerts += self._add(Rows(sources, time, known.voltage.astype(np.float32)), received_at)
        if len(known) < len(readings):
            self._unused.update(unknown_meter=int(unknown.sum()), no_voltage=int((blank & ~unknown).sum()))
            alerts += self._unknown.report(unlisted := readings.take(unknown))
            self._kept.keep(unlisted)
        return alerts

    def _use_kept(self) -> list[Alert]:
        """Take in the readings that came before their meter's record."""
        if not self._has_new_records:
            return []
        self._has_new_records = False
        alerts = self._unknown.withdrawals(self._roster.listed, max(self._time, 0))
        if len(self._kept):
            readings = self._kept.take(self._roster.listed)
            self._unused["unknown_meter"] -= len(readings)
            alerts += self._take(readings, None)
        return alerts

    def _add(self, rows: Rows, received_at: int | None) -> list[Alert]:
        findings = []
        is_any_late = rows.time.min() < self.window.stop * INTERVAL_SECONDS
        gaps = self._timeline.gaps.found() if is_any_late else ()
        for grid in self._timeline.add(rows, received_at):
            for start, stop in (
                (gap.start // INTERVAL_SECONDS, gap.stop // INTERVAL_SECONDS) for gap in gaps
            ):
                if self._tracker and start < grid.start + len(grid) and grid.start < stop:
                    self._tracker.note_backlog(start, stop)
            deviation, found = self._screen.late(grid)
            self.window.fill(grid.start, deviation)
            self._archive.touch(grid.start)
            findings += found
        if self._timeline.comeback.is_proven():
            rows = self._timeline.comeback.readings.clear()
            self._begin(with_tracker=self._tracker is not None)
            return [*self._add(rows, None), self._reporting.of_comeback(int(rows.time.min()))]
        return self._reporting.of_findings(findings, self._time)

    def _judge(self, grids: Iterable[Grid]) -> list[Alert]:
        alerts = []
        for grid in grids:
            if grid.start % INTERVALS_PER_DAY == 0 and self._time > NEVER:
                self._screen.start_day(grid.start)
                self._kept.expire(self._time)
                alerts += self._reporting.of_unbalance(self._time) + self._reporting.deferred(
                    self._time, final=False
                )
                alerts += self._reporting.of_recoveries(self._timeline.gaps.is_silent(), self._time)
                if self._tracker:
                    alerts += self._services.at_midnight(
                        self.records, self.window, self.channels, grid.start, self._time
                    )
            found = [self._reporting.of_silence(silence) for silence in self._timeline.gaps.note(grid)]
            for run in self._screen.runs(grid):
                stamps = np.maximum(np.maximum.accumulate(run.grid.newest), self._time)
                self._time = int(stamps[-1])
                found += self._reporting.of_run(run, int(stamps[0]))
                self.window.append(run.grid.start, run.deviation)
                if self._tracker:
                    found += self._tracker.judge(run.grid.start, stamps, self._work)
            alerts += sorted(found, key=lambda alert: alert.detected_at)
        return alerts

    def _places(self) -> Places:
        return places_of(self._roster, self.records, self.topology())
