"""The areas of one partition of the inner topic, and their place in it."""

import logging
import time

from topowatch.live.batches import (
    HOLD_ALL,
    RETENTION_SECONDS,
    Batch,
    Delivery,
    Expiry,
    Mark,
    partition_of,
    readings_of,
)
from topowatch.live.checkpoints import AreaNote, Checkpoint
from topowatch.live.expiry import loss_of
from topowatch.live.formats import unpack
from topowatch.live.hosted_area import HostedArea, Hosting
from topowatch.live.packed_records import UNLISTED, PackedRecords
from topowatch.live.unlisted import Unlisted
from topowatch_core import AreaRecords

MAX_WAITING_READINGS = 200_000
BEHIND_SECONDS, GATHER_SECONDS = 2, 4
"""A worker that is this far behind gathers batches for this long, since large ones cost less a reading."""
FAR_BEHIND_SECONDS = 60
"""From here on it gathers across the pauses of the input too."""
CATCH_UP_SHOW_SECONDS = 15
"""While catching up, what the review page is given soon goes stale."""
UNSAVED_READINGS_PER_CHANNEL = 12
"""A checkpoint waits for three hours' readings, since most of its size does not depend on them."""
BUSY_CHECKPOINT_SECONDS = 60
"""While catching up, checkpoints come this often, so that a crash does not repeat much."""

logger = logging.getLogger(__name__)


class HostedPartition:
    def __init__(self, number: int, checkpoint: Checkpoint, hosting: Hosting) -> None:
        self.number, self._hosting = number, hosting
        self.next = checkpoint.resume_at
        """The offset that must come next. Areas that are further on skip what they have had."""
        self.is_idle = False
        self._furthest, self._partitions = checkpoint.offset, checkpoint.partitions
        self.areas = {
            name: HostedArea(name, note, checkpoint.pieces[name], hosting)
            for name, note in checkpoint.notes.items()
        }
        self._fleet: PackedRecords | None = None
        self._records: dict[str, AreaRecords] = {}  # of this partition's areas
        self._unlisted = Unlisted(checkpoint.pieces.get(UNLISTED, {}))
        self._watermark, self._waiting, self._fed_at = HOLD_ALL, 0, 0.0
        self._delivered_at = self._read_until = self._shown_at = 0.0
        self._commits, self._saved_at = checkpoint.commits, time.monotonic()

    @property
    def meters(self) -> int:
        return sum(len(records.meters) for records in self._records.values())

    def set_records(self, records: PackedRecords) -> None:
        if records is not self._fleet:
            self._fleet, before = records, self._records
            own = {
                name: records[name] for name in records if partition_of(name, self._partitions) == self.number
            }
            # Unchanged areas keep their object, by which they see that nothing is new.
            self._records = {
                name: before[name] if before.get(name) == new else new for name, new in own.items()
            }
            for name in own:
                self._area(name)
            for listed in self._unlisted.take_listed(records, time.time()):
                self._hosting.outlets.deliver([listed], self._partitions, time.time())
        for name, area in self.areas.items():
            area.set_records(self._records.get(name))
        self.next = min([self.next, *(area.note.offset for area in self.areas.values() if area.is_running)])

    def keep_within(self, start: int, end: int) -> None:
        """Go on from the first offset that there is, if the one that is needed is not on the topic."""
        if start <= self.next <= end:
            return
        topic = self._hosting.settings.topic("batches")
        logger.error("Partition %d of %s has lost messages that were not yet used", self.number, topic)
        self._hosting.outlets.metrics.expired(topic, max(1, start - self.next))
        self._furthest = start if self._furthest > end else max(self._furthest, start)
        self.next = start
        for area in self.areas.values():
            area.keep_within(start, end)

    def take(self, packed: bytes) -> None:
        """Take the message at offset `next`."""
        offset = self.next
        try:
            message = unpack(packed, Delivery | Mark | Expiry, "the inner topic")
        except ValueError as error:
            logger.error(
                "Offset %d of the inner topic's partition %d is skipped: %s", offset, self.number, error
            )
            message = None
        if isinstance(message, Delivery):
            self._take_delivery(offset, message)
        elif isinstance(message, Mark):
            self._take_mark(offset, message)
        elif isinstance(message, Expiry):
            self._take_expiry(message)
        for area in self.areas.values():
            area.passed(offset)
        self.next += 1
        self._furthest = max(self._furthest, self.next)

    def show(self) -> None:
        is_catching_up = not self.is_idle and time.time() - self._read_until > BEHIND_SECONDS
        if not is_catching_up or time.time() - self._shown_at > CATCH_UP_SHOW_SECONDS:
            self._shown_at = time.time()
            for area in self.areas.values():
                area.show(at_once=self.is_idle)

    def needs_its_pieces(self) -> bool:
        return any(area.needs_its_pieces for area in self.areas.values())

    def needs_checkpoint(self) -> bool:
        areas, age = self.areas.values(), time.monotonic() - self._saved_at
        enough = UNSAVED_READINGS_PER_CHANNEL * sum(area.channels for area in areas)
        has_enough = sum(area.unsaved_readings for area in areas) > enough
        is_overdue = age > self._hosting.settings.checkpoint_seconds
        return is_overdue or (has_enough and (self.is_idle or age > BUSY_CHECKPOINT_SECONDS))

    def checkpoint(self) -> Checkpoint:
        self._saved_at = time.monotonic()
        for name, area in list(self.areas.items()):
            area.save()
            if name not in self._records and time.time() - (area.note.heard_at or 0) > RETENTION_SECONDS:
                del self.areas[name]
        notes = {name: area.note for name, area in self.areas.items()}
        pieces = {name: area.pieces for name, area in self.areas.items()}
        if unlisted := self._unlisted.pieces(time.time()):
            pieces[UNLISTED] = unlisted
        return Checkpoint(self._furthest, self._partitions, notes, pieces, self._commits)

    def _area(self, name: str) -> HostedArea:
        if name not in self.areas:
            self.areas[name] = HostedArea(name, AreaNote(self.next), {}, self._hosting)
        return self.areas[name]

    def _take_delivery(self, offset: int, delivery: Delivery) -> None:
        self.is_idle, self._delivered_at = False, delivery.at
        for batch in delivery.batches:
            if batch.area != UNLISTED:
                self._area(batch.area).take_batch(offset, batch, delivery.at)
                self._waiting += len(batch)
            elif self._fleet and offset >= self._furthest:
                self._take_unlisted(batch, self._fleet, delivery.at)
        if self._waiting > MAX_WAITING_READINGS:
            for area in self.areas.values():
                area.feed(self._watermark)
            self._waiting, self._fed_at = 0, time.time()

    def _take_unlisted(self, batch: Batch, records: PackedRecords, at: float) -> None:
        # This worker may have had new records before the intake that sent these.
        for area, _, readings in records.by_area(readings_of([batch])):
            if area == UNLISTED:
                self._unlisted.keep(Batch.of(area, readings), at)
            else:
                self._hosting.outlets.deliver([(area, readings)], self._partitions, at)

    def _take_expiry(self, expiry: Expiry) -> None:
        topic, outlets = self._hosting.settings.topic("readings"), self._hosting.outlets
        if loss := loss_of(expiry, self._commits, topic):
            count, alert = loss
            logger.error("Topic %s has deleted %s before they were read", topic, alert.after)
            outlets.metrics.expired(topic, count)
            outlets.alert([alert])

    def _take_mark(self, offset: int, mark: Mark) -> None:
        self._commits, self._read_until = self._commits | mark.commits, mark.read_until
        if mark.watermark is None and mark.read_until < self._delivered_at:
            return  # input came back while this mark was on its way
        now = time.time()
        behind = now - mark.read_until > (FAR_BEHIND_SECONDS if mark.watermark is None else BEHIND_SECONDS)
        feed = not behind or now - self._fed_at > GATHER_SECONDS
        for area in self.areas.values():
            area.take_mark(offset, mark, feed)
        # That no partition is active stops being true with the next delivery.
        self._watermark, self.is_idle = mark.watermark or HOLD_ALL, mark.idle and feed
        if feed:
            self._waiting, self._fed_at = 0, time.time()
