"""A worker's monitors without Kafka, so that the order of events is the test's own."""

import time
from dataclasses import replace
from itertools import count, pairwise
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import pytest

from tests.ops.areas import Area
from tests.ops.tools import values
from tests.review.examples import RECORDS, START, change, decide, store_with
from topowatch.live.batches import Batch, Commit, Expiry, Mark, pack_deliveries, readings_of
from topowatch.live.cadence import Cadence
from topowatch.live.checkpoints import TablePartition
from topowatch.live.formats import pack
from topowatch.live.hosting import Hosting
from topowatch.live.monitors import Monitors
from topowatch.live.packed_records import PackedRecords
from topowatch.live.settings import ServiceSettings
from topowatch.metrics.collector import Metrics
from topowatch.metrics.news import News
from topowatch.monitor_factory import MonitorFactory
from topowatch.review.store import ReviewStore
from topowatch_core import AreaMonitor, AreaRecords, MonitorSettings, Readings
from topowatch_core.methods.interface import Methods
from topowatch_sim import Event

SETTINGS = ServiceSettings(broker="127.0.0.1:9092", cadence_minutes=40)
HOUR, DAY = 3600, 86_400


def running_monitors(
    review: ReviewStore,
    metrics: Metrics | None = None,
    changelog: dict | None = None,
    end: int = 0,
    area: AreaRecords = RECORDS,
) -> Monitors:
    """They start from `changelog`, and write to it."""
    changelog, table = {} if changelog is None else changelog, TablePartition("the table")
    table.apply(changelog)
    outlets: Any = SimpleNamespace(
        review=review,
        metrics=metrics or Metrics(900, News(3600)),
        alert=review.add_alerts,
        earlier_alerts=lambda _: [],
        flush=lambda: None,
        sender=SimpleNamespace(
            send=lambda _, value, key, number: changelog.update({key: value}), flush=lambda: None
        ),
    )
    records: Any = SimpleNamespace(areas=PackedRecords([(area.area, area)]))
    hosting = Hosting(MonitorFactory(MonitorSettings(), lambda _: Methods()), outlets, SETTINGS)
    monitors = Monitors(SETTINGS, 1, records, hosting)
    monitors.recover(0, table, 0, end)
    monitors.resume(lambda number, offset: True)
    return monitors


def hours_of_readings(start: int, hours: float, at: float) -> list[bytes]:
    """A delivery of every meter's readings, and the mark that follows it once input has paused."""
    ids, times = [meter.meter_id for meter in RECORDS.meters], start + 900 * np.arange(int(4 * hours))
    volts = np.random.default_rng(0).normal(230, 1, (len(times), len(ids)))
    readings = Readings.from_arrays(ids, times[:, None], volts)
    return [*pack_deliveries([(RECORDS.area, readings)], at), pack(Mark(None, at + 20, idle=True))]


def give(monitors: Monitors, messages: list[bytes]) -> None:
    for message in messages:
        monitors.take(0, monitors.positions()[0], message)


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

    messages = [delivery(START), mark(30), delivery(START + 60 * 35), mark(90), mark(100), mark(300)]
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


@pytest.mark.parametrize(
    ("hours", "cadence"),
    [
        pytest.param([0, 24], 24, id="nightly, from the first night"),
        pytest.param(
            [day * 24 + hour / 2 for day in range(9) for hour in range(5)], 22, id="a long delivery"
        ),
        pytest.param([0, 24, 48, 96, 120], 24, id="nightly, and a night is missed"),
        pytest.param([*range(72), *range(96, 100)], 1, id="hourly, with an outage"),
        pytest.param([*range(0, 96, 24), *range(96, 200)], 1, id="no longer nightly"),
        pytest.param([0, 24 * 30], 1, id="a month's pause"),
    ],
)
def test_the_cadence_is_learnt(hours: list[float], cadence: float) -> None:
    learnt, times = Cadence(), [START + hour * HOUR for hour in hours]
    for previous, at in pairwise([None, *times]):
        learnt.note(previous, at, HOUR)
    assert learnt.seconds(times[-1], HOUR) == cadence * HOUR


def test_a_nightly_delivery_is_news_and_its_pause_no_silence_though_history_is_not_news() -> None:
    now = [START + 5.0 * DAY]
    metrics, review, changelog = Metrics(900, News(14.5 * HOUR), clock=lambda: now[0]), store_with(), {}
    sound_update = AreaMonitor.update

    def update(monitor: AreaMonitor, readings: Readings, *more: int | None) -> list:
        """A change is found three hours into the last day of each delivery."""
        found = [int(readings.time.max()) - 21 * HOUR] if len(readings) else []
        sound_update(monitor, readings, *more)
        return [replace(change("m1", "A", "B"), changed_at=at, detected_at=at) for at in found]

    with patch.object(AreaMonitor, "update", update), patch("time.time", lambda: now[0]):
        monitors = running_monitors(review, metrics, changelog)
        give(monitors, hours_of_readings(START, 5 * 24, now[0]))
        assert values(metrics, "news_timestamp_seconds") == {}
        now[0] += DAY + 2 * HOUR
        give(monitors, hours_of_readings(START + 5 * DAY, 24, now[0]))
        assert values(metrics, "news_timestamp_seconds") == {(): START + 5 * DAY + 3 * HOUR - 900}
        monitors.pause()

    # The next worker knows the cadence too.
    successor = running_monitors(review, metrics, changelog, monitors.positions()[0])
    assert values(metrics, "area_cadence_seconds") == {(): 26 * HOUR}
    for hours, reports in ((38, 0), (40, 1)):
        give(successor, [pack(Mark(None, now[0] + hours * HOUR, idle=True))])
        assert sum(standing.alert.field == "silent" for standing in review.queue()) == reports


def test_a_switching_pages_on_time_though_a_tenth_of_the_meters_come_two_days_late() -> None:
    area, now = Area("north", 0, START // DAY * DAY, Event(kind="transfer_across", day=9.3)), [0]
    metrics = Metrics(900, News(14.5 * HOUR), clock=lambda: now[0])
    monitors = running_monitors(store_with(), metrics, area=area.records)
    readings = readings_of([Batch.of("north", day) for day in area.days])
    arrival = (readings.time + 2 * DAY * (readings.meter % 10 == 0)) // (3 * HOUR) * 3 * HOUR + 3 * HOUR
    for now[0] in np.unique(arrival[arrival <= area.changes[0].changed_at + 12 * HOUR]).tolist():
        delivered = pack_deliveries([("north", readings.take(arrival == now[0]))], now[0])
        with patch("time.time", lambda: now[0]):
            give(monitors, [*delivered, pack(Mark(None, now[0] + 20, idle=True))])
    assert values(metrics, "news_timestamp_seconds", "switch", "state").keys() >= area.switchings()
    assert values(metrics, "late_meters") == {(): 6}


def test_a_crowded_worker_packs_its_windows_and_finds_the_same() -> None:
    area = Area("north", 0, START // DAY * DAY, Event(kind="phase", day=7.3))
    readings = readings_of([Batch.of("north", day) for day in area.days])
    arrival = (readings.time + 3 * DAY * (readings.meter % 20 == 0)) // DAY

    def outcome(crowded_from: int) -> tuple[list, list[bytes], int]:
        review, changelog = store_with(), {}
        with patch("topowatch.live.monitors.CROWDED_METERS", crowded_from):
            monitors = running_monitors(review, None, changelog, area=area.records)
            for day in np.unique(arrival).tolist():
                with patch("time.time", lambda now=(day + 1) * DAY: now):
                    delivered = pack_deliveries([("north", readings.take(arrival == day))], time.time())
                    give(monitors, [*delivered, pack(Mark(None, time.time() + 20, idle=True))])
            monitors.pause()
        window = monitors._hosted[0].areas["north"]._monitor.window
        pieces = [piece for key, piece in changelog.items() if key.rpartition(".")[2].isdecimal()]
        return [one.alert for one in review.queue()], pieces, len(window.cells)

    (alerts, state, intervals), roomy = outcome(0), outcome(10**6)
    assert any(alert.kind == "phase_change" for alert in alerts)
    assert (alerts, state) == roomy[:2]
    assert intervals < roomy[2] / 5


@pytest.mark.parametrize("pauses", [True, False], ids=["input pauses", "it never does"])
def test_steady_readings_are_saved_every_three_hours(pauses: bool) -> None:
    metrics, now = Metrics(900, News(HOUR)), [float(START + DAY)]
    with patch("time.time", lambda: now[0]), patch("time.monotonic", lambda: now[0]):
        monitors = running_monitors(store_with(), metrics)
        give(monitors, hours_of_readings(START, 24, now[0]))
        monitors.tend()
        for start in range(START + DAY, START + DAY + 7 * HOUR, 900):
            now[0] += 900
            *deliveries, idle = hours_of_readings(start, 0.25, now[0])
            give(monitors, [*deliveries, idle if pauses else pack(Mark(start, now[0], idle=False))])
            monitors.tend()
    assert values(metrics, "stage_runs_total", "stage")["checkpoint",] == 1 + 2


def test_a_loss_is_known_from_the_checkpoint_when_kafka_has_forgotten_the_groups_offsets() -> None:
    review, changelog = store_with(), {}
    first = running_monitors(review, None, changelog)
    give(first, [pack(Mark(None, START, False, {0: Commit(70, START), 1: Commit(100, START)}))])
    first.pause()
    successor = running_monitors(review, None, changelog, 1)
    # Only the first partition had more than what was read, and the third was never read.
    give(successor, [pack(Expiry(number, None, 100, START + DAY, START + 9 * DAY)) for number in range(3)])
    [alert] = [standing.alert for standing in review.queue()]
    assert (alert.field, alert.after) == ("readings_expired", "30 messages of partition 0, from offset 70")
    assert (alert.changed_from, alert.changed_until) == (START, START + DAY)
