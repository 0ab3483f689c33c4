"""How readings reach the monitor changes nothing that it says."""

from functools import cache

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.core.area import (
    DAY,
    HOUR,
    ROWS_A_DAY,
    Table,
    cut,
    every,
    feed,
    replay,
    restarted_for_each,
    table,
    window,
)
from topowatch_core import Alert, AreaMonitor
from topowatch_sim import Event

quick = settings(max_examples=8, derandomize=True, deadline=None, phases=[Phase.generate])
seeds = st.integers(0, 2**32)


@cache
def eventful() -> tuple[Table, AreaMonitor, list[Alert]]:
    """Changes, faults of every kind, lost readings and a newcomer, and their undisturbed replay."""
    area = table(Event(kind="phase", day=4.3), Event(kind="transfer", day=5.1), days=6)
    voltage, single = area.voltage, area.columns(*area.meters(phases=1))
    voltage[100:130, single[0]] *= 10
    voltage[150:280, single[1]] = voltage[150, single[1]]
    voltage[190:280, single[2]] = voltage[186:276, single[2]].copy()
    voltage[286:291, area.columns(*area.meters(feeder=area.largest_feeder()))] = 0
    voltage[:140, single[3]] = np.nan
    area.add_channel(area.meters(phases=1)[5], "L2", 130)
    # One reading in 300 is lost, so most intervals are complete and the others wait for the lateness.
    voltage = area.voltage
    voltage[np.random.default_rng(0).random(voltage.shape) < 1 / 300] = np.nan
    voltage[140:146, single[4]] = np.nan  # a complete interval would not wait for the newcomer
    return area, *replay(area)


def assert_undisturbed(monitor: AreaMonitor, alerts: list[Alert]) -> None:
    area, expected, expected_alerts = eventful()
    assert alerts == expected_alerts
    assert [alert.evidence.trace for alert in alerts] == [alert.evidence.trace for alert in expected_alerts]
    assert monitor.topology() == expected.topology()
    assert monitor.channels == expected.channels
    np.testing.assert_array_equal(window(monitor, area), window(expected, area))
    assert monitor.status().unused | {"repeat": 0} == expected.status().unused | {"repeat": 0}


def test_the_area_of_these_tests_raises_alerts_of_every_sort():
    alerts = eventful()[2]
    assert {"wrong_scale", "stuck_value", "clock_offset", "outage"} <= {alert.field for alert in alerts}
    assert {"phase_change", "switch_change"} <= {alert.kind for alert in alerts}


@quick
@given(seeds, st.integers(1, 150))
def test_batching_repeats_and_order_within_the_lateness_change_nothing(seed, batches):
    area, random = eventful()[0], np.random.default_rng(seed)
    readings = area.readings()
    rows = np.arange(len(readings))
    repeats = random.choice(rows, len(rows) // 5)
    delay = np.append(random.uniform(0, HOUR, len(rows)), random.exponential(HOUR, len(repeats)))
    rows = np.append(rows, repeats)
    delivered = readings.take(rows[np.argsort(readings.time[rows] + delay)])

    monitor, alerts = replay(area, cut(delivered, random.integers(0, len(delivered), batches)))

    assert_undisturbed(monitor, alerts)
    assert monitor.status().unused["repeat"] == len(repeats)


def test_one_interval_at_a_time_changes_nothing():
    area = eventful()[0]
    assert_undisturbed(*replay(area, every(900, area.readings())))


def test_judging_whole_days_changes_nothing():
    area = eventful()[0]
    monitor, alerts = AreaMonitor(area.records), []
    for batch in every(17 * HOUR, area.readings()):
        alerts += monitor.update(batch, whole_days=True)
        assert monitor.window.stop % ROWS_A_DAY == 0
    assert_undisturbed(monitor, alerts + monitor.flush())


def test_sending_everything_twice_changes_nothing():
    area = eventful()[0]
    assert_undisturbed(*replay(area, 2 * every(DAY, area.readings())))


@quick
@given(st.integers(ROWS_A_DAY, 6 * ROWS_A_DAY - 1))
def test_cutting_the_stream_leaves_earlier_alerts_unchanged(row):
    area, _, expected = eventful()
    readings, end = area.readings(), area.times[row]
    _, alerts = replay(area, [readings.take(readings.time < end)])
    assert alerts == [alert for alert in expected if alert.detected_at < end]


@quick
@given(seeds)
def test_restoring_saved_state_at_any_point_changes_nothing(seed):
    area, random = eventful()[0], np.random.default_rng(seed)
    readings, monitor, alerts = area.readings(), AreaMonitor(area.records), []
    for batch in cut(readings, random.integers(0, len(readings), 12)):
        alerts += monitor.update(batch)
        pieces = monitor.export()
        monitor.shed()
        if random.random() < 0.6:
            monitor = AreaMonitor.restore(pieces, area.records)
    assert_undisturbed(monitor, alerts + monitor.flush())


@pytest.mark.parametrize("rows_a_batch", [70, 2000])
def test_a_day_for_each_meter_every_night_needs_no_setting(rows_a_batch):
    area = eventful()[0]
    readings = area.readings()
    nightly = readings.take(np.lexsort((readings.time, readings.meter, readings.time // DAY)))
    assert_undisturbed(*replay(area, cut(nightly, range(0, len(nightly), rows_a_batch))))


def test_a_partition_that_is_days_behind_holds_time_back():
    area = eventful()[0]
    readings, monitor = area.readings(), AreaMonitor(area.records)
    slow = readings.meter % 3 == 0
    alerts = [a for batch in every(DAY, readings.take(~slow)) for a in monitor.update(batch, watermark=0)]
    assert monitor.status().stream_time is None
    for batch in every(6 * HOUR, readings.take(slow)):
        alerts += monitor.update(batch, watermark=int(batch.time.max()))
    assert_undisturbed(monitor, alerts + monitor.flush())


def test_idle_time_outs_between_deliveries_change_nothing():
    area = eventful()[0]
    monitor, alerts = AreaMonitor(area.records), []
    for batch in every(5 * HOUR, area.readings()):
        alerts += feed(monitor, [batch]) + monitor.advance(int(batch.time.max()) + 400 * DAY)
    assert_undisturbed(monitor, alerts + monitor.flush())


def test_restoring_changes_nothing_when_readings_come_too_late():
    area, random = eventful()[0], np.random.default_rng(0)
    readings = area.readings()
    delay = 5 * HOUR * (readings.meter % 30 == 0) * (random.random(len(readings)) < 0.5)
    batches = cut(readings.take(np.argsort(readings.time + delay)), range(0, len(readings), 1500))
    expected, expected_alerts = replay(area, batches)
    monitor, alerts = restarted_for_each(area, batches)
    assert expected.window.revision > 0
    assert alerts == expected_alerts
    assert monitor.topology() == expected.topology()
    np.testing.assert_array_equal(window(monitor, area), window(expected, area))
