"""One area in a worker: its monitor, and what keeps that monitor's faults from spreading."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from topowatch.errors import Failure
from topowatch.live.batches import HOLD_ALL, Batch, Mark, readings_of
from topowatch.live.cadence import GRACE
from topowatch.live.checkpoints import AreaNote
from topowatch.live.hosting import Hosting
from topowatch.live.watermarks import DAY
from topowatch.metrics.collector import Pace
from topowatch.review.snapshot import Snapshot
from topowatch_core import Alert, AreaMonitor, AreaRecords, StateError, Status
from topowatch_core.quality.findings import quality_alert
from topowatch_core.state.pieces import RELEASED

logger = logging.getLogger(__name__)


class HostedArea:
    """Without a monitor, the area is either not in the records or set aside. Its state is kept either way.

    An area that is set aside stays at its last checkpoint, and its readings wait on the inner topic.
    """

    def __init__(self, name: str, note: AreaNote, pieces: dict[str, bytes], hosting: Hosting) -> None:
        self.name, self.note, self.pieces = name, note, pieces
        self.changed = False
        """Since the last checkpoint."""
        self.unsaved_readings = 0
        self.needs_its_pieces = False
        """It is to be started again from pieces that only Kafka has."""
        self._hosting, self._outlets = hosting, hosting.outlets
        self._monitor: AreaMonitor | None = None
        self._status: Status | None = None
        self.records: AreaRecords | None = None
        self._confirmations: tuple = ()
        self._is_set_aside = False
        self._saved_offset = note.offset
        self._waiting: list[Batch] = []
        self._watermark: int | None = -1
        self._shown = False
        self._are_pieces_stored = True
        self._confirmed_day = 0

    @property
    def is_running(self) -> bool:
        return self._monitor is not None

    @property
    def channels(self) -> int:
        return self._status.channels if self._status else 0

    def set_records(self, records: AreaRecords | None) -> None:
        """Cheap if nothing is new. New records also give an area that is set aside another try."""
        review = self._outlets.review
        confirmations = review.confirmations(self.name)
        if records is self.records and confirmations == self._confirmations:
            return
        if records is None:
            self.save()
            self.release()
        self.records, self._confirmations = records, confirmations
        if records is None:
            return
        with self._guard():
            if self._monitor:
                self._monitor.set_records(review.confirmed(records))
                self._report(self._monitor, [])
            elif RELEASED in self.pieces.values():
                self.needs_its_pieces = True
            else:
                self._open(review.confirmed(records))

    def hand_over(self, successor: AreaRecords) -> list[bytes]:
        if self._waiting:
            self.feed(HOLD_ALL)
        with self._guard():
            return self._monitor.hand_over(successor) if self._monitor else []
        return []

    def take_over(self, meter_id: str, parcel: bytes) -> bool:
        """False if it must wait for records that list this meter."""
        if self._monitor and any(meter.meter_id == meter_id for meter in self._monitor.records.meters):
            with self._guard():
                self._report(self._monitor, self._monitor.take_over(parcel))
                return True
        return False

    def replace_pieces(self, pieces: Mapping[str, bytes]) -> None:
        """Of an area that is not running."""
        self.pieces, self._are_pieces_stored = dict(pieces), False

    def take_batch(self, offset: int, batch: Batch, at: float) -> None:
        if not self._takes(offset):
            return
        self._note_delivery(at)
        self.unsaved_readings += len(batch)
        if self._monitor:
            self._waiting.append(batch)
        else:
            # Another worker may have seen new records first.
            logger.warning(
                "Area %s is not in this worker's records; its readings wait until it is", self.name
            )
            self._is_set_aside = True

    def take_mark(self, offset: int, mark: Mark, feed: bool) -> None:
        if not (self._takes(offset) and self._monitor):
            return
        if feed:
            self.feed(mark.watermark)
        self.note.heard_at = self.note.heard_at or mark.read_until
        silent = mark.read_until - self.note.heard_at > GRACE * self._cadence()
        if silent and not self.note.silent:
            self.note.silent = self.changed = True
            self._alert("silent", "no readings arrive", int(self.note.heard_at), int(mark.read_until))
        if feed and (mark.idle or silent):
            self._advance(int(mark.read_until - self._hosting.factory.settings.lateness))
        if feed:
            self._take_undated_confirmations(mark)

    def passed(self, offset: int) -> None:
        """This message has been dealt with, whether or not it held anything for this area."""
        if self._takes(offset):
            self.note.offset = offset + 1

    def keep_within(self, start: int, end: int) -> None:
        """Skip what the inner topic no longer has."""
        if start <= self.note.offset <= end:
            return
        if self.records:
            now = int(time.time())
            since = (self._status and self._status.stream_time) or int(self.note.heard_at or now)
            self._alert("batches_expired", f"from offset {self.note.offset}", since, max(since, now))
        self.note.offset = self._saved_offset = start

    def feed(self, watermark: int | None) -> None:
        if not self._monitor or not (self._waiting or watermark != self._watermark):
            return
        waiting, self._waiting, self._watermark = self._waiting, [], watermark
        received_at = int(self.note.heard_at) if waiting and self.note.heard_at else None
        with self._guard():
            self._monitor.announce(self._hosting.work())
            self._report(self._monitor, self._monitor.update(readings_of(waiting), watermark, received_at))

    def show(self, at_once: bool = False) -> None:
        """Give the review page and the metrics the area's present topology."""
        review, borders = self._outlets.review, self._hosting.borders
        if borders and borders.has_news(self.name):
            self._shown = False
        if self._monitor and self.records and not self._shown and (at_once or review.snapshot_due(self.name)):
            with self._guard():
                monitor, topology = self._monitor, self._monitor.topology()
                self._outlets.metrics.settle(monitor, topology)
                voltages = monitor.voltages(topology=topology)
                if borders:
                    topology, alerts = borders.exchange(monitor, topology, self._outlets.earlier_alerts)
                    if alerts:
                        self._report(monitor, alerts)
                review.add_snapshot(Snapshot.taken(self.records, topology, monitor.status(), voltages))
            self._shown = True
            self.shed()

    def save(self) -> None:
        """Bring `pieces` up to `note.offset`."""
        if self._waiting:
            self.feed(HOLD_ALL)
        if self._monitor and self.changed:
            with self._guard():
                self.pieces = self._monitor.export()
        if self._monitor and self.note.offset > self.note.failed_offset:
            self.note.failed_at = None
        self._saved_offset, self.changed, self.unsaved_readings = self.note.offset, False, 0
        self._are_pieces_stored = True  # by the time that `release_saved` is called

    def release_saved(self) -> dict[str, bytes]:
        if not self._are_pieces_stored:
            return {}
        if self._monitor:
            self.pieces = self._monitor.release_saved()
        return self.pieces

    def shed(self) -> None:
        if self._monitor and self._hosting.is_crowded:
            self._monitor.shed()
            self._monitor.window.shed()

    def release(self) -> None:
        self._monitor = None
        self._outlets.metrics.release(self.name)
        if self._hosting.borders:
            self._hosting.borders.release(self.name)

    def _takes(self, offset: int) -> bool:
        return offset >= self.note.offset and not self._is_set_aside

    def _note_delivery(self, at: float) -> None:
        note, settings = self.note, self._hosting.settings
        begins = note.heard_at is not None and at - note.heard_at > 2 * settings.idle_seconds
        note.cadence.note(note.heard_at, at, settings.cadence_minutes * 60)
        note.heard_at, note.silent = at, False
        if begins and self._status:
            note.delivered_from = self._status.stream_time
        self._outlets.metrics.pace(self.name, self._pace())

    def _cadence(self) -> float:
        return self.note.cadence.seconds(self.note.heard_at or 0, self._hosting.settings.cadence_minutes * 60)

    def _pace(self) -> Pace:
        return Pace(self._cadence(), self.note.delivered_from)

    def _open(self, records: AreaRecords) -> None:
        factory, metrics = self._hosting.factory, self._outlets.metrics
        try:
            self._monitor = factory(records, self.pieces)
        except StateError as error:
            raise Failure(f"the stored state cannot be used: {error}") from None
        self._is_set_aside, self._shown = False, False
        self._status = metrics.adopt(self._monitor, self._outlets.earlier_alerts(self.name), self._pace())
        metrics.set_aside(self.name, False)
        self.shed()

    def _advance(self, until: int) -> None:
        with self._guard():
            if self._monitor and self._status and (pending := self._status.pending):
                alerts = self._monitor.advance(until)
                if alerts or self._monitor.status().pending != pending:
                    self._report(self._monitor, alerts)

    def _take_undated_confirmations(self, mark: Mark) -> None:
        """Once a day, but not while history is being read: they may tell of work at its end."""
        reached = (self._status and self._status.stream_time) or 0
        is_due = reached // DAY > self._confirmed_day and (mark.idle or mark.read_until - reached < DAY)
        if self._monitor and is_due and any(meter.phase_confirmed for meter in self._monitor.records.meters):
            self._confirmed_day = reached // DAY
            with self._guard():
                self._report(self._monitor, self._monitor.take_undated_confirmations())

    def _report(self, monitor: AreaMonitor, alerts: list[Alert]) -> None:
        self.changed, self._shown = True, False
        self._outlets.alert(alerts)
        self._status = self._outlets.metrics.observe(monitor, alerts)
        self.shed()

    def _alert(self, cause: str, detail: str, since: int, now: int) -> None:
        alerts = [quality_alert(self.name, self.name, cause, detail, since, now)]
        self._outlets.alert(alerts)
        if self._monitor:
            self._outlets.metrics.observe(self._monitor, alerts)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except Failure:
            raise
        except Exception as error:
            logger.exception("Area %s is set aside until a restart or new records for it", self.name)
            self._monitor, self._waiting, self._is_set_aside, self.changed = None, [], True, True
            # A retry that fails again then repeats this alert's id.
            self.note.failed_at = self.note.failed_at or int(time.time())
            self.note.failed_offset, self.note.offset = self.note.offset, self._saved_offset
            self._outlets.metrics.set_aside(self.name, True)
            self._alert("monitor_failed", type(error).__name__, self.note.failed_at, int(time.time()))
