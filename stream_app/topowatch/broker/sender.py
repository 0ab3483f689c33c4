"""Writes to Kafka so that "flushed" means "stored on every in-sync replica"."""

import logging

from confluent_kafka import KafkaError, Message, Producer

from topowatch.broker.settings import KafkaSettings
from topowatch.errors import Failure

QUEUE_KILOBYTES = 32_768


class Sender:
    """Keeps each partition's order, and waits for a broker that is away for as long as it takes."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._problem = ""
        self._producer = Producer(
            settings.confluent()
            | {
                "enable.idempotence": True,
                "message.timeout.ms": 0,
                "queue.buffering.max.kbytes": QUEUE_KILOBYTES,
                "partitioner": "murmur2_random",  # the same as Java's and kafka-python's
                "delivery.report.only.error": True,
                "on_delivery": self._note_failure,
                "logger": logging.getLogger("kafka.client"),
            }
        )

    def send(
        self, topic: str, value: bytes | None, key: bytes | str | None = None, partition: int = -1
    ) -> None:
        while True:
            try:
                return self._producer.produce(topic, value, key, partition)
            except BufferError:
                self._producer.poll(0.02)

    def flush(self) -> None:
        while self._producer.flush(0.5):
            pass
        if self._problem:
            raise Failure(self._problem)

    def _note_failure(self, error: KafkaError | None, message: Message) -> None:
        if error:
            self._problem = f"cannot write to topic {message.topic()}: {error.str()}"
