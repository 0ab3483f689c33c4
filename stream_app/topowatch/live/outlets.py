"""Where a worker's findings go: the alerts and rejected topics, the metrics and the review page."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec
from confluent_kafka import Message

from topowatch.broker.sender import Sender
from topowatch.broker.settings import KafkaSettings
from topowatch.live.batches import pack_deliveries, partition_of
from topowatch.live.decoding import Refusal
from topowatch.metrics.collector import Metrics
from topowatch.review.kafka import KafkaStore
from topowatch_core import Alert, Readings


class Outlets:
    def __init__(self, settings: KafkaSettings, metrics: Metrics, review: KafkaStore) -> None:
        self.metrics, self.review = metrics, review
        self.sender = Sender(settings)
        self._alerts, self._rejected = settings.topic("alerts"), settings.topic("rejected")
        self._batches = settings.topic("batches")

    def deliver(self, areas: Iterable[tuple[str, Readings]], partitions: int, at: float) -> None:
        """Pass readings on to whichever workers have their areas."""
        outgoing = defaultdict(list)
        for area, readings in areas:
            outgoing[partition_of(area, partitions)].append((area, readings))
        for partition, own in outgoing.items():
            for packed in pack_deliveries(own, at):
                self.sender.send(self._batches, packed, partition=partition)

    def alert(self, alerts: Sequence[Alert]) -> None:
        for alert in alerts:
            self.sender.send(self._alerts, json.dumps(alert.to_dict()).encode(), key=alert.area)
        self.review.add_alerts(alerts)

    def reject(self, refusal: Refusal, source: Message) -> None:
        rejection = {
            "reason": refusal.reason,
            "detail": refusal.detail,
            "topic": source.topic(),
            "partition": source.partition(),
            "offset": source.offset(),
            "content": refusal.content.decode(errors="replace"),
        }
        self.sender.send(self._rejected, msgspec.json.encode(rejection))
        self.metrics.reject(refusal.reason, 1)

    def earlier_alerts(self, area: str) -> list[Alert]:
        return [standing.alert for standing in self.review.standings(area) if not standing.is_visit]

    def flush(self) -> None:
        self.sender.flush()
        self.review.flush()
