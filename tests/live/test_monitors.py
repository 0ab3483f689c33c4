"""A worker's monitors without Kafka, so that the order of events is the test's own."""

import time
from itertools import count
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


def delivery(at: float) -> bytes:
    [packed] = pack_deliveries([(RECORDS.area, Readings.from_arrays(["m1"], [START], [230]))], at)
    return packed


def test_an_area_is_reported_once_it_has_been_silent_for_longer_than_the_patience() -> None:
    review = store_with()
    monitors, offsets = running_monitors(review), count()

    def reports_after(message: bytes) -> int:
        monitors.take(0, next(offsets), message)
        return sum(standing.alert.field == "silent" for standing in review.queue())

    def mark(minutes: int) -> bytes:
        return pack(Mark(START, START + 60 * minutes, idle=False))

    messages = [delivery(START), mark(50), delivery(START + 60 * 55), mark(110), mark(120), mark(300)]
    assert list(map(reports_after, messages)) == [0, 0, 0, 0, 1, 1]


def test_a_confirmation_counts_from_the_very_next_readings() -> None:
    alert, confirmed_when_fed = change("m1", "A", "B"), []
    review = store_with(alert)
    monitors = running_monitors(review)

    def update(monitor: AreaMonitor, *_: object) -> list:
        confirmed_when_fed.append(monitor.records.meters[0].phase_confirmed)
        return []

    decide(review, alert, "confirm", "B")
    with patch.object(AreaMonitor, "update", update):
        assert monitors.take(0, 0, delivery(time.time()))
        assert monitors.take(0, 1, pack(Mark(None, time.time(), idle=False)))
    assert confirmed_when_fed == [True]
