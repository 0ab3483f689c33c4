"""Sends readings to the public topic as a head-end would."""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from kafka import KafkaProducer
from kafka.errors import KafkaError

from topowatch.broker.settings import KafkaSettings
from topowatch.broker.topics import ensure_topics
from topowatch.errors import Failure
from topowatch_core.readings import TERMINALS, Readings

READINGS_PER_MESSAGE = 1000
"""About 100 kB, and under Kafka's 1 MB even with the longest meter ids."""
MESSAGES_IN_FLIGHT = 200
LONGEST_PAUSE_SECONDS = 86_400
"""Of stream time. A stamp from a wrong clock must not make a paced stream wait for years."""


def publish(
    batches: Iterable[Readings],
    settings: KafkaSettings,
    area_of: Mapping[str, str],
    speed: float | None = None,
) -> int:
    """Send batches that are in time order, at `speed` times real time or else at once; count the readings.

    Messages are keyed by area. Meters without one share a key, so that they stay in order too.
    """
    topic = settings.topic("readings")
    ensure_topics(settings, {topic: {}})
    count = 0
    unconfirmed: deque[Any] = deque()
    try:
        config = settings.kafka_python() | {"batch_size": 500_000, "linger_ms": 5}
        with closing(KafkaProducer(**config)) as producer:
            for readings in _paced(batches, speed) if speed else batches:
                count += len(readings)
                for area, message in _messages(readings, area_of):
                    unconfirmed.append(producer.send(topic, message, key=area.encode()))
                    # The producer's own queue has no limit.
                    while unconfirmed and (len(unconfirmed) > MESSAGES_IN_FLIGHT or unconfirmed[0].is_done):
                        unconfirmed.popleft().get()
            for sent in unconfirmed:
                sent.get()
    except KafkaError as error:
        raise Failure(
            f"cannot write to topic {topic} at {settings.broker} ({error}); publish again: repeats do no harm"
        ) from None
    return count


def json_readings(readings: Readings) -> pl.Series:
    """One JSON object per reading."""
    stamps, stamp = np.unique(readings.time, return_inverse=True)
    columns = {
        "timestamp": pl.Series(np.datetime_as_string(stamps.astype("M8[s]"), timezone="UTC")).gather(stamp),
        "meter_id": pl.Series(readings.meter_ids, dtype=pl.String).gather(readings.meter),
        "channel": pl.Series(TERMINALS).gather(readings.terminal),
        "voltage": readings.voltage,
    }
    return pl.DataFrame(columns).to_struct().struct.json_encode()


def _messages(readings: Readings, area_of: Mapping[str, str]) -> Iterator[tuple[str, bytes]]:
    """In the order of their first readings, so that no area runs ahead of the others."""
    areas = pl.Series([area_of.get(meter_id, "") for meter_id in readings.meter_ids], dtype=pl.String)
    frame = pl.DataFrame({"area": areas.gather(readings.meter), "json": json_readings(readings)})
    message = pl.int_range(pl.len()).over("area") // READINGS_PER_MESSAGE
    grouped = frame.group_by("area", message=message, maintain_order=True).agg(pl.col("json").str.join(","))
    for area, _, objects in grouped.iter_rows():
        yield area, f"[{objects}]".encode()


def _paced(batches: Iterable[Readings], speed: float) -> Iterator[Readings]:
    """Each reading when it is due."""
    longest_pause = max(LONGEST_PAUSE_SECONDS / speed, 0.1)
    due, previous = time.monotonic(), None
    for readings in batches:
        # Readings that are due within a twentieth of a second go together.
        steps = (readings.time - readings.time[:1]) // max(1, speed / 20)
        for start, stop in pairwise(np.flatnonzero(np.diff(steps, prepend=-1, append=-1))):
            stamp = int(readings.time[start])
            due = due + min((stamp - previous) / speed, longest_pause) if previous else time.monotonic()
            previous = stamp
            time.sleep(max(0.0, due - time.monotonic()))
            yield readings.take(slice(start, stop))
