"""Notices when Kafka has deleted readings before they were read, and says what was lost."""

import logging
import time
from collections.abc import Mapping
from dataclasses import replace

from confluent_kafka import Consumer, KafkaException, TopicPartition

from topowatch.live.batches import Commit, Expiry
from topowatch.live.watermarks import NO_OPINION, committed_watermark
from topowatch_core import Alert
from topowatch_core.quality.findings import quality_alert

logger = logging.getLogger(__name__)


class ExpiryWatch:
    """Follows an intake's offsets. The client itself skips what has expired without a word."""

    def __init__(self, consumer: Consumer, topic: str) -> None:
        self._consumer, self._topic = consumer, topic
        self._reached: dict[int, Commit] = {}

    def start(self, partitions: list[TopicPartition]) -> None:
        while True:
            try:
                commits = self._consumer.committed(partitions) if partitions else []
                break
            except KafkaException as exception:
                logger.warning("The intake's offsets are asked for again: %s", exception.args[0].str())
                time.sleep(1)
        self._reached = {
            one.partition: Commit(one.offset, committed_watermark(one.metadata))
            for one in commits
            if one.offset >= 0
        }

    def offset(self, number: int) -> int:
        return self._reached[number].offset if number in self._reached else 0

    def read(self, number: int, count: int, reached: Commit, resumed_at: int | None) -> Expiry | None:
        """`count` more messages of this partition have been read, the first with stamps near `resumed_at`."""
        before, expected, first = self._reached.get(number), self.offset(number), reached.offset - count
        self._reached[number] = reached
        if first > expected:
            # Transactions and compaction leave gaps too, but not at the start of the log.
            start, _ = self._consumer.get_watermark_offsets(TopicPartition(self._topic, number), cached=True)
            if start > expected:
                return Expiry(number, before, min(first, start), resumed_at, time.time())
        return None


def loss_of(expiry: Expiry, commits: Mapping[int, Commit], topic: str) -> tuple[int, Alert] | None:
    """The number of messages that were lost, if any, and their alert.

    Kafka forgets an empty group's offsets after a week, so `commits` from the checkpoint stand in for them.
    """
    before = expiry.before or commits.get(expiry.partition)
    if not before or before.offset >= expiry.start:
        return None
    count, now = expiry.start - before.offset, int(expiry.at)
    since = before.watermark if before.watermark and before.watermark < NO_OPINION else None
    detail = f"{count:,} messages of partition {expiry.partition}, from offset {before.offset}"
    alert = quality_alert("", topic, "readings_expired", detail, since or now, now)
    if since:
        alert = replace(alert, changed_from=since, changed_until=max(since, expiry.resumed_at or now))
    return count, alert
