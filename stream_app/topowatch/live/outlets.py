"""Where a worker's findings go: the alerts and rejected topics, the metrics and the review page."""

import json
from collections.abc import Sequence

import msgspec
from confluent_kafka import Message

from topowatch.broker.sender import Sender
from topowatch.broker.settings import KafkaSettings
from topowatch.live.decoding import Refusal
from topowatch.metrics.collector import Metrics
from topowatch.review.kafka import KafkaStore
from topowatch_core.alerts import Alert


class Outlets:
    def __init__(self, settings: KafkaSettings, metrics: Metrics, review: KafkaStore) -> None:
        self.metrics, self.review = metrics, review
        self.sender = Sender(settings)
        self._alerts, self._rejected = settings.topic("alerts"), settings.topic("rejected")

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
        return [standing.alert for standing in self.review.queue() if standing.alert.area == area]

    def flush(self) -> None:
        self.sender.flush()
        self.review.flush()
