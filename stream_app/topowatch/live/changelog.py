"""Reads the state topic back into a partition's table.

A Faust table would do this, but its recovery can skip messages when rebalances follow each other closely, and
the gaps that compaction leaves hide that.
"""

import logging
from collections.abc import Callable
from contextlib import closing

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from topowatch.live.checkpoints import TablePartition
from topowatch.live.settings import ServiceSettings

POLL_SECONDS = 0.1
FETCH_WAIT_MS = 20
"""The end of a partition is known only when a fetch comes back."""
FETCH_BYTES = 8 * 2**20
"""The client's 1 MB would take 600 round trips for 100,000 meters."""

logger = logging.getLogger(__name__)


def catch_up(
    settings: ServiceSettings, number: int, table: TablePartition, end: int, is_wanted: Callable[[], bool]
) -> None:
    """Apply all that the table has not seen, up to `end` at least, or stop when no longer wanted."""
    start = OFFSET_BEGINNING if table.position < 0 else table.position + 1
    fetching = {"fetch.wait.max.ms": FETCH_WAIT_MS, "max.partition.fetch.bytes": FETCH_BYTES}
    with closing(Consumer(settings.confluent_reader(settings.monitors_group) | fetching)) as consumer:
        consumer.assign([TopicPartition(settings.topic("state"), number, start)])
        while is_wanted():
            if (message := consumer.poll(POLL_SECONDS)) is None:
                continue
            error, offset = message.error(), message.offset() or 0
            if error is None:
                table.apply({(message.key() or b"").decode(errors="replace"): message.value()})
                table.position = offset
            elif error.code() != KafkaError._PARTITION_EOF:
                logger.warning("Reading %s: %s", table.place, error.str())
            elif offset >= end:  # a new leader shows an earlier end for a moment
                return
