"""The newest messages of the public topic, read as a worker would. It joins no group and commits nothing."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from topowatch.broker.settings import KafkaSettings
from topowatch.errors import BadInput, Failure
from topowatch.files.form import ReadingFormat
from topowatch.files.names import IdMatcher
from topowatch.files.registry import Registry
from topowatch.files.spool import Batch
from topowatch.files.tally import Tally
from topowatch.live.decoding import Decoder

POLL_MESSAGES = 200
MAX_READINGS = 5_000_000
"""Messages may be large arrays."""


class TopicSample:
    def __init__(
        self,
        settings: KafkaSettings,
        form: ReadingFormat,
        registry: Registry | None,
        size: int,
        listed: Iterable[str],
    ) -> None:
        self.form, self._settings, self._size = form, settings, size
        self._topic = settings.topic("readings")
        self.tally = Tally(f"topic {self._topic}", IdMatcher(listed))
        self._decoder = Decoder(form, registry)
        self._count = 0

    def extent(self) -> str:
        return f"{self._count:,} of the newest messages of topic {self._topic}"

    def read(self) -> Iterator[Batch]:
        for messages in self._polls():
            self._count += len(messages)
            decoded = self._decoder.decode(messages, self.tally.ids)
            self.tally.skipped.update(decoded.left_out)
            self.tally.skipped.update(refusal.reason for refusal in decoded.refusals)
            for refusal in {one.reason: one for one in reversed(decoded.refusals)}.values():
                message, shown = messages[refusal.message], refusal.content[:120].decode(errors="replace")
                place = f"{self.tally.name}, partition {message.partition()}, offset {message.offset()}"
                self.tally.show({refusal.reason: f"{place} ({shown!r}): {refusal.detail}"})
            for part in decoded.parts:
                self.tally.layouts.setdefault(part.layout.header, part.layout)
                readings = replace(part.readings, meter_ids=self.tally.spelled(part.readings.meter_ids))
                self.tally.add(readings)
                yield readings, np.zeros(len(readings), bool)
            if self.tally.usable > MAX_READINGS:
                break
        if not self._count:
            raise BadInput(f"{self.tally.name}: has no messages; check --prefix or --topics readings=NAME")
        self.tally.refuse_if_absurd(self.form)

    def _polls(self) -> Iterator[list[Any]]:
        config = {
            "group.id": f"{self._settings.prefix}.inspect",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "earliest",
            "log_level": 0,
        }
        try:
            with closing(Consumer(self._settings.confluent() | config)) as consumer:
                yield from self._until(consumer, self._assign(consumer))
        except KafkaException as error:
            raise Failure(
                f"cannot read topic {self._topic} at {self._settings.broker}: {error.args[0].str()}"
            ) from None

    def _assign(self, consumer: Consumer) -> dict[int, int]:
        """Each partition gives its share of the sample. Returns the offsets at which they end."""
        seconds = self._settings.connect_seconds
        topic = consumer.list_topics(timeout=seconds).topics.get(self._topic)
        if topic is None:
            raise BadInput(
                f"{self.tally.name}: the broker shows none; check --prefix or --topics readings=NAME"
            )
        spans = {
            n: consumer.get_watermark_offsets(TopicPartition(self._topic, n), seconds)
            for n in topic.partitions
        }
        spans = {number: (low, high) for number, (low, high) in spans.items() if high > low}
        share = min(1, self._size / max(1, sum(high - low for low, high in spans.values())))
        consumer.assign(
            [
                TopicPartition(self._topic, n, high - max(1, round(share * (high - low))))
                for n, (low, high) in spans.items()
            ]
        )
        return {number: high for number, (_, high) in spans.items()}

    def _until(self, consumer: Consumer, ends: dict[int, int]) -> Iterator[list[Any]]:
        last_heard = time.monotonic()
        while ends:
            messages = []
            for message in consumer.consume(POLL_MESSAGES, 0.2):
                last_heard, error, number = time.monotonic(), message.error(), message.partition() or 0
                if error and error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                if not error and number in ends:
                    messages.append(message)
                if error or (message.offset() or 0) + 1 >= ends.get(number, 0):
                    ends.pop(number, None)
            if time.monotonic() - last_heard > self._settings.connect_seconds:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            if messages:
                yield messages
