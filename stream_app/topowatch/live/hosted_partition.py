"""The areas of one partition of the inner topic, and their place in it."""

import logging
import time

from topowatch.live.batches import (
    HOLD_ALL,
    RETENTION_SECONDS,
    Batch,
    Delivery,
    Expiry,
    Handover,
    Mark,
    partition_of,
    readings_of,
)
from topowatch.live.checkpoints import AreaNote, Checkpoint
from topowatch.live.expiry import loss_of
from topowatch.live.formats import unpack
from topowatch.live.handovers import HANDOVERS, WaitingHandovers, hand_over
from topowatch.live.hosted_area import HostedArea
from topowatch.live.hosting import Hosting
from topowatch.live.packed_records import UNLISTED, PackedRecords
from topowatch.live.unlisted import Unlisted, withdrawals
from topowatch_core import AreaRecords

MAX_WAITING_READINGS = 200_000
BEHIND_SECONDS, GATHER_SECONDS = 2, 4
"""A worker that is this far behind gathers batches for this long, since large ones cost less a reading."""
FAR_BEHIND_SECONDS = 60
"""From here on it gathers across the pauses of the input too."""
RECORDS_SKEW_SECONDS = 600
"""For this long after one worker has new records, others may still address readings by the old ones."""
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
        self._handovers = WaitingHandovers(checkpoint.pieces.get(HANDOVERS, {}))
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
            for name, area in self.areas.items():
                if area.records is None or area.records is not self._records.get(name):
                    hand_over(area, records, self._hosting, self._partitions)
            if self.number == partition_of(UNLISTED, self._partitions):
                outlets = self._hosting.outlets
                outlets.alert(withdrawals(outlets.review.standings(UNLISTED), records, int(time.time())))
            for name in own:
                self._area(name)
            for listed in self._unlisted.take_listed(records, time.time()):
                self._hosting.outlets.deliver([listed], self._partitions, time.time())
        for name, area in self.areas.items():
            area.set_records(self._records.get(name))
        self._handovers.give_to(self.areas)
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
            message = unpack(packed, Delivery | Mark | Expiry | Handover, "the inner topic")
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
        elif isinstance(message, Handover):
            self._handovers.add(message)
            self._handovers.give_to(self.areas)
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
            last_used = max(area.note.heard_at or 0, area.note.regrouped_at)
            if name not in self._records and time.time() - last_used > RETENTION_SECONDS:
                del self.areas[name]
        notes = {name: area.note for name, area in self.areas.items()}
        pieces = {name: area.pieces for name, area in self.areas.items()}
        others = {UNLISTED: self._unlisted.pieces(time.time()), HANDOVERS: self._handovers.pieces()}
        pieces |= {name: own for name, own in others.items() if own}
        return Checkpoint(self._furthest, self._partitions, notes, pieces, self._commits)

    def _area(self, name: str) -> HostedArea:
        if name not in self.areas:
            self.areas[name] = HostedArea(name, AreaNote(self.next), {}, self._hosting)
        return self.areas[name]

    def _take_delivery(self, offset: int, delivery: Delivery) -> None:
        self.is_idle, self._delivered_at = False, delivery.at
        for batch in delivery.batches:
            if batch.area == UNLISTED:
                if offset >= self._furthest and (still := self._readdress(batch, delivery.at)):
                    self._unlisted.keep(still, delivery.at)
                continue
            area = self._area(batch.area)
            is_outdated = (
                offset >= area.note.offset and delivery.at < area.note.regrouped_at + RECORDS_SKEW_SECONDS
            )
            if own := self._readdress(batch, delivery.at) if is_outdated else batch:
                area.take_batch(offset, own, delivery.at)
                self._waiting += len(own)
        if self._waiting > MAX_WAITING_READINGS:
            for area in self.areas.values():
                area.feed(self._watermark)
            self._waiting, self._fed_at = 0, time.time()

    def _readdress(self, batch: Batch, at: float) -> Batch | None:
        """Pass on what this worker's records put in other areas than the sender's did; return the rest."""
        assert self._fleet
        areas = {area: readings for area, _, readings in self._fleet.by_area(readings_of([batch]))}
        own = areas.pop(batch.area, None)
        self._hosting.outlets.deliver(areas.items(), self._partitions, at)
        return Batch.of(batch.area, own) if own else None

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
