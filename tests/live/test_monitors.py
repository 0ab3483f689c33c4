"""A worker's monitors without Kafka, so that the order of events is the test's own."""

import time
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from tests.review.examples import RECORDS, START, change, decide, store_with
from topowatch.live.batches import Mark, pack_deliveries
from topowatch.live.checkpoints import TablePartition
from topowatch.live.formats import pack
from topowatch.live.hosted_area import Hosting
from topowatch.live.monitors import Monitors
from topowatch.live.settings import ServiceSettings
from topowatch.metrics.collector import Metrics
from topowatch.metrics.news import News
from topowatch.monitor_factory import MonitorFactory
from topowatch.review.store import ReviewStore
from topowatch_core import AreaMonitor, MonitorSettings, Readings
from topowatch_core.methods.interface import Methods


def running_monitors(review: ReviewStore) -> Monitors:
    outlets: Any = SimpleNamespace(
        review=review, metrics=Metrics(900, News(3600)), alert=review.add_alerts, earlier_alerts=lambda _: []
    )
    records: Any = SimpleNamespace(areas={RECORDS.area: RECORDS})
    hosting = Hosting(MonitorFactory(MonitorSettings(), lambda _: Methods()), outlets, patience_seconds=3600)
    monitors = Monitors(ServiceSettings(broker="127.0.0.1:9092"), 1, records, hosting)
    monitors.recover(0, TablePartition("the table"), 0, 0)
    monitors.resume(lambda number, offset: True)
    return monitors


def test_a_confirmation_counts_from_the_very_next_readings() -> None:
    alert, confirmed_when_fed = change("m1", "A", "B"), []
    review = store_with(alert)
    monitors = running_monitors(review)

    def update(monitor: AreaMonitor, *_: object) -> list:
        confirmed_when_fed.append(monitor.records.meters[0].phase_confirmed)
        return []

    decide(review, alert, "confirm", "B")
    [delivery] = pack_deliveries([(RECORDS.area, Readings.from_arrays(["m1"], [START], [230]))], time.time())
    with patch.object(AreaMonitor, "update", update):
        assert monitors.take(0, 0, delivery)
        assert monitors.take(0, 1, pack(Mark(None, time.time(), idle=False)))
    assert confirmed_when_fed == [True]
