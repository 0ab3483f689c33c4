from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

from tests.ops.tools import AWKWARD_NAME, promtool, samples, values
from topowatch.metrics.collector import Metrics
from topowatch.metrics.news import News
from topowatch_core import AreaMonitor, Readings
from topowatch_core.alerts import Alert
from topowatch_core.records import AreaRecords, MeterRecord, SwitchRecord
from topowatch_core.topology import ChannelAnswer, SwitchAnswer, Topology

HOUR = 3600
START = 1_769_817_600  # a midnight
OPENED = Alert("switch_change", "north", "S1", "state", "closed", "open", START - HOUR, START, 0.99)


class Clock:
    now = float(START)

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def metrics(clock):
    return Metrics(900, News(2 * HOUR), lambda: {"north": {"phase_change": 2}, "elsewhere": {}}, clock)


def monitor_of(area="north", meters=4):
    records = tuple(MeterRecord(f"meter-{number}", "T1", "F1", "A") for number in range(meters))
    switches = tuple(SwitchRecord(f"S{number}", "T1", f"F{number}", "closed") for number in (1, 2, 3))
    return AreaMonitor(AreaRecords(area, records, switches))


def readings(monitor, first, intervals):
    ids = [meter.meter_id for meter in monitor.records.meters]
    times = np.repeat(START + 900 * np.arange(first, first + intervals), len(ids))
    return Readings.from_arrays(
        ids * intervals, times, np.random.default_rng(first).normal(230, 1, len(times))
    )


def feed(metrics, monitor, batch):
    metrics.observe(monitor, monitor.update(batch) + monitor.flush())


def test_meters_and_switches_are_counted_from_the_topology(metrics):
    def channel(meter, feeder, phase, confidence):
        return ChannelAnswer(meter, "L1", "T1", feeder, phase, 1, 1, confidence, "majority")

    three_phase = [channel("m3", "F2", phase, 1) for phase in "BCA"]
    channels = (channel("m1", "F1", "A", 0.9), channel("m2", "F1", "A", 0.6), channel("m4", "F1", "", 0.4))
    switches = (SwitchAnswer("S1", "closed", 1), SwitchAnswer("S2", "open", 0.9), SwitchAnswer("S3", "", 0.5))
    topology = Topology("north", (*channels, *three_phase), switches, {}, {})
    with patch.object(AreaMonitor, "topology", return_value=topology):
        metrics.adopt(monitor_of())
    assert values(metrics, "meters", "feeder", "phase") == {("F1", "A"): 2, ("F1", ""): 1, ("F2", "ABC"): 1}
    assert values(metrics, "undecided_meters", "field") == {("phase",): 1, ("feeder",): 0}
    assert values(metrics, "confidence_ratio", "field")["phase",] == pytest.approx(0.9)
    assert values(metrics, "switch_state", "switch") == {("S1",): 1, ("S2",): 0, ("S3",): -1}
    assert values(metrics, "switch_disagrees", "switch") == {("S1",): 0, ("S2",): 1, ("S3",): 0}


def test_a_process_counts_only_what_it_took_in_and_keeps_that_when_an_area_leaves(metrics):
    monitor = monitor_of()
    monitor.update(readings(monitor, 0, 8))
    metrics.adopt(monitor)
    batch = readings(monitor, 8, 4)
    batch.voltage[:3] = 65535
    feed(metrics, monitor, batch)
    assert values(metrics, "open_alerts", "area", "kind")["north", "phase_change"] == 2
    metrics.release("north")
    assert values(metrics, "readings_total") == {(): 16}
    assert values(metrics, "rejected_total", "reason") == {("implausible_value",): 3}
    assert not any("area" in sample.labels for sample in samples(metrics))


def test_news_has_the_same_value_after_a_restart_and_history_is_only_counted(metrics, clock):
    monitor = monitor_of()
    metrics.adopt(monitor)
    metrics.observe(monitor, [replace(OPENED, subject="S2", detected_at=START - 3 * HOUR), OPENED])
    assert values(metrics, "alerts_total", "kind")["switch_change",] == 2
    news = {("S1", "open"): START}
    assert values(metrics, "news_timestamp_seconds", "switch", "state") == news

    clock.now += HOUR
    metrics.adopt(monitor, [OPENED])
    assert values(metrics, "news_timestamp_seconds", "switch", "state") == news
    assert values(metrics, "alerts_total", "kind")["switch_change",] == 0
    clock.now += 2 * HOUR
    assert values(metrics, "news_timestamp_seconds") == {}


def test_silence_follows_the_wall_clock_and_outlasts_a_restart(metrics, clock):
    monitor = monitor_of()
    metrics.adopt(monitor)
    feed(metrics, monitor, readings(monitor, 0, 5))
    assert values(metrics, "stream_lag_seconds") == {(): 0}  # the stream is an hour ahead
    clock.now += 10 * HOUR
    metrics.observe(monitor, [])
    assert values(metrics, "last_delivery_timestamp_seconds") == {(): START}
    metrics.adopt(monitor)
    assert values(metrics, "last_delivery_timestamp_seconds") == {(): START + HOUR}
    assert values(metrics, "stream_lag_seconds") == {(): 9 * HOUR}


def test_an_area_is_recounted_rarely_and_never_by_a_scrape(metrics, clock):
    monitor = monitor_of()
    metrics.adopt(monitor)
    with patch.object(monitor, "voltages", wraps=monitor.voltages) as count:
        for interval in range(20):
            feed(metrics, monitor, readings(monitor, interval, 1))
            samples(metrics)
        assert count.call_count == 0
        clock.now += 900
        feed(metrics, monitor, readings(monitor, 20, 1))
        assert count.call_count == 1


def test_series_do_not_grow_with_meters_and_name_none(clock):
    def scraped(meters):
        metrics, monitor = Metrics(900, News(HOUR), clock=clock), monitor_of(meters=meters)
        metrics.adopt(monitor)
        feed(metrics, monitor, readings(monitor, 0, 4))
        moves = [replace(OPENED, kind="phase_change", subject=one.meter_id) for one in monitor.records.meters]
        metrics.observe(monitor, moves)
        return samples(metrics)

    assert len(scraped(400)) == len(scraped(4))
    assert not any("meter-" in label for sample in scraped(4) for label in sample.labels.values())


def test_promtool_accepts_the_text_and_names_stay_text(metrics):
    metrics.adopt(monitor_of(AWKWARD_NAME))
    metrics.set_aside("unreadable", True)
    metrics.consumed("readings", 5, waiting=7)
    with metrics.stage("decode"):
        pass
    promtool("check", "metrics", given=metrics.text(ready=False))
    assert values(metrics, "area_set_aside", "area") == {(AWKWARD_NAME,): 0, ("unreadable",): 1}
    assert all(sample.name.startswith("topowatch_") for sample in samples(metrics))
