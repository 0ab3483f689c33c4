"""Reads the public topic in bulk, and passes the readings on by area. It keeps no state of its own."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from statistics import median_low
from threading import Event
from typing import Any

import numpy as np
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition
from numpy.typing import NDArray

from topowatch.errors import Failure
from topowatch.files.registry import RegistryDown
from topowatch.live.batches import Commit
from topowatch.live.decoding import Decoder, Part, Refusal
from topowatch.live.expiry import ExpiryWatch
from topowatch.live.formats import pack
from topowatch.live.outlets import Outlets
from topowatch.live.packed_records import UNLISTED, PackedRecords, rows_by
from topowatch.live.settings import ServiceSettings
from topowatch.live.timekeeper import Timekeeper
from topowatch.live.watermarks import RUNS, PartitionWatermark
from topowatch_core import Readings, UnknownMeters
from topowatch_core.quality.findings import meter_alerts

POLL_SECONDS = 0.25
STEADY_POLL_SECONDS, STEADY_AFTER_SECONDS = 1.5, 10
"""A trickle that never pauses is read in fewer polls: each makes messages that a recovery must read again."""
REGISTRY_RETRY_SECONDS = 2
POLL_BYTES, POLL_MESSAGES = 8 * 2**20, 50_000
MAX_READINGS_AHEAD = 2_000_000
"""Readings that are ahead of the watermark wait in the monitors' memory; past this many, in Kafka."""
MAX_SECONDS_AHEAD = 86_400
"""Of the wall clock. More than any mistake of time zone."""
NOT_ALLOWED = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)

logger = logging.getLogger(__name__)


class Intake:
    def __init__(
        self,
        settings: ServiceSettings,
        decoder: Decoder,
        records: Callable[[], PackedRecords],
        outlets: Outlets,
        timekeeper: Timekeeper,
    ) -> None:
        self._has_joined = self._waits_for_registry = False
        self._settings, self._decoder, self._records = settings, decoder, records
        self._outlets, self._timekeeper = outlets, timekeeper
        self._topic = settings.topic("readings")
        self._watermarks: dict[int, PartitionWatermark] = {}  # of the assigned partitions
        self._uncommitted: dict[int, int] = {}
        self._read_ahead: Counter[int] = Counter()
        self._paused: set[int] = set()
        self._unknown = UnknownMeters()
        self._wrong_clocks: set[str] = set()
        self._poll_size = 100
        self._consumer = Consumer(
            settings.confluent()
            | {
                "group.id": settings.intake_group,
                "enable.auto.commit": False,
                "enable.auto.offset.store": False,
                "auto.offset.reset": "earliest",
                # Tells where a partition ends, even if a producer's transaction marker stands last.
                "enable.partition.eof": True,
                "session.timeout.ms": int(settings.session_seconds * 1000),
                "heartbeat.interval.ms": int(settings.session_seconds * 100),
                "queued.max.messages.kbytes": 32_768,
                "fetch.queue.backoff.ms": 20,
                "logger": logging.getLogger("kafka.client"),
            }
        )
        self._expiry = ExpiryWatch(self._consumer, self._topic)

    @property
    def ready(self) -> bool:
        return self._has_joined and not self._waits_for_registry

    def run(self, stopping: Event) -> None:
        self._consumer.subscribe([self._topic], on_assign=self._assigned, on_revoke=self._revoked)
        paused_at = time.monotonic()
        try:
            while not stopping.is_set():
                is_steady = time.monotonic() - paused_at > STEADY_AFTER_SECONDS
                polled = self._consumer.consume(
                    self._poll_size, STEADY_POLL_SECONDS if is_steady else POLL_SECONDS
                )
                if not polled:
                    paused_at = time.monotonic()
                try:
                    self._take_poll(polled)
                except RegistryDown as problem:
                    self._put_back(polled, problem)
                    stopping.wait(REGISTRY_RETRY_SECONDS)
                self._hold_back_the_fastest()
        finally:
            self._consumer.close()

    def _take_poll(self, polled: list[Any]) -> None:
        events = list(filter(Message.error, polled))
        messages = [message for message in polled if not message.error()] if events else polled
        if messages:
            with self._outlets.metrics.stage("intake"):
                self._forward(messages)
            self._outlets.flush()
            self._waits_for_registry = False
        for event in events:
            self._take_event(event)
        self._commit()
        progress = self._timekeeper.progress
        waiting = sum(one.end - one.read for number, one in progress.items() if number in self._watermarks)
        self._outlets.metrics.consumed(self._topic, len(messages), waiting)

    def _put_back(self, polled: list[Any], problem: RegistryDown) -> None:
        """Messages that stay unread hold time back, however long it takes."""
        if not self._waits_for_registry:
            logger.error("Readings wait in Kafka until the schema registry answers: %s", problem)
        self._waits_for_registry = True
        usable = (one for one in reversed(polled) if not one.error() or _is_end(one))
        for number, offset in {one.partition(): one.offset() for one in usable}.items():
            if number in self._watermarks:
                self._consumer.seek(TopicPartition(self._topic, number, offset))

    def _take_event(self, event: Any) -> None:
        error, number = event.error(), event.partition()
        if error.fatal() or error.code() in NOT_ALLOWED:
            raise Failure(
                f"cannot read topic {self._topic} in group {self._settings.intake_group}: {error.str()}"
            )
        if not _is_end(event):
            logger.warning("Reading topic %s: %s", self._topic, error.str())
            return
        if number in self._watermarks and event.offset() > self._expiry.offset(number):
            self._reach(number, 0, event.offset(), None)

    def _forward(self, messages: list[Any]) -> None:
        sample = messages[:: len(messages) // 1000 + 1]
        size = sum(map(len, sample)) / len(sample)
        self._poll_size = min(POLL_MESSAGES, int(POLL_BYTES / (size + 1)) + 1)
        decoded, now = self._decoder.decode(messages, self._records()), time.time()
        partitions = np.fromiter(map(Message.partition, messages), np.int32, len(messages))
        assigned = {
            number: rows for number, rows in rows_by(partitions).items() if number in self._watermarks
        }
        for number in assigned:
            self._watermarks[number].add_unusable(now)  # until a reading below shows otherwise
        first_stamps: dict[int, int] = {}
        areas: list[tuple[str, Readings]] = []
        for part in decoded.parts:
            part = self._without_future(part, now, decoded.refusals)
            self._follow_time(part.readings, partitions[part.messages[part.rows]], first_stamps)
            for area, rows, readings in self._records().by_area(part.readings):
                areas.append((area, readings))
                if area == UNLISTED:
                    decoded.refusals += part.refusals(part.rows[rows], "unknown_meter")
                    self._outlets.alert(self._unknown.report(readings))
        self._outlets.deliver(areas, self._timekeeper.inner_partitions, now)
        for refusal in decoded.refusals:
            self._outlets.reject(refusal, messages[refusal.message])
        for reason, count in decoded.left_out.items():
            self._outlets.metrics.reject(reason, count)
        for number, rows in assigned.items():
            self._reach(number, len(rows), messages[rows[-1]].offset() + 1, first_stamps.get(number))

    def _reach(self, number: int, count: int, offset: int, first_stamp: int | None) -> None:
        """`count` more messages have been passed on, up to this offset."""
        self._uncommitted[number] = offset
        reached = Commit(offset, self._watermarks[number].value(time.time()))
        if expiry := self._expiry.read(number, count, reached, first_stamp):
            self._outlets.sender.send(self._settings.topic("batches"), pack(expiry), partition=0)
            self._outlets.sender.flush()

    def _without_future(self, part: Part, now: float, refusals: list[Refusal]) -> Part:
        """A monitor has no wall clock, and would believe a date on which many of its meters agree."""
        future = part.readings.time > now + MAX_SECONDS_AHEAD
        if self._settings.allow_future or not future.any():
            return part
        refusals += part.refusals(part.rows[future], "wrong_clock")
        for area, _, readings in self._records().by_area(part.readings.take(future)):
            found = {readings.meter_ids[meter] for meter in np.unique(readings.meter).tolist()}
            if area != UNLISTED and (new := found - self._wrong_clocks):
                faults = [("wrong_clock", meter_id, "in the future", int(now)) for meter_id in new]
                self._outlets.alert(meter_alerts(area, faults, int(now)))
                self._wrong_clocks |= new
        return part.only(~future)

    def _follow_time(
        self, readings: Readings, partitions: NDArray[np.int32], first_stamps: dict[int, int]
    ) -> None:
        for number, rows in rows_by(partitions).items():
            if number in self._watermarks:
                self._watermarks[number].add(readings, rows)
                self._read_ahead[number] += len(rows)
                first_stamps.setdefault(number, median_low(readings.time[rows[:RUNS]].tolist()))

    def _commit(self) -> None:
        """Each commit carries its partition's watermark, where every worker's timekeeper can see it."""
        offsets = [
            TopicPartition(self._topic, number, offset, str(self._watermarks[number].value(time.time())))
            for number, offset in self._uncommitted.items()
            if number in self._watermarks
        ]
        try:
            if not offsets or not any(
                one.error for one in self._consumer.commit(offsets=offsets, asynchronous=False)
            ):
                self._uncommitted.clear()
        except KafkaException as exception:
            logger.warning("The intake's commit failed, and is tried again: %s", exception.args[0].str())

    def _hold_back_the_fastest(self) -> None:
        ahead = self._timekeeper.ahead & self._watermarks.keys()
        self._read_ahead = Counter({number: self._read_ahead[number] for number in ahead})
        self._pause(ahead if self._read_ahead.total() > MAX_READINGS_AHEAD else self._paused & ahead)

    def _pause(self, numbers: set[int]) -> None:
        self._consumer.pause([TopicPartition(self._topic, number) for number in numbers - self._paused])
        self._consumer.resume([TopicPartition(self._topic, number) for number in self._paused - numbers])
        self._paused = numbers

    def _assigned(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self._watermarks = {
            one.partition: PartitionWatermark(self._settings.idle_seconds) for one in partitions
        }
        self._expiry.start(partitions)
        self._timekeeper.sends_marks = 0 in self._watermarks
        self._has_joined, self._waits_for_registry = True, False

    def _revoked(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self._pause(set())
        self._watermarks, self._uncommitted = {}, {}
        self._timekeeper.sends_marks = False


def _is_end(event: Any) -> bool:
    return event.error().code() == KafkaError._PARTITION_EOF
