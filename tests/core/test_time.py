"""When intervals are judged, and where readings land."""

from dataclasses import replace

import numpy as np
import pytest

from tests.core.area import (
    DAY,
    HOUR,
    MINUTE,
    assert_same_volts,
    causes,
    cut,
    every,
    feed,
    joined,
    of_meter,
    replay,
    table,
    volts,
)
from topowatch_core import AreaMonitor, MonitorSettings
from topowatch_core.timeline import timeline

YEAR = 365 * DAY
NOON = 144
"""The row of the second day's noon."""


def fed_until(area, row, **settings):
    readings, monitor = area.readings(), AreaMonitor(area.records, MonitorSettings(**settings))
    monitor.update(readings.take(readings.time <= area.times[row]))
    return monitor, iter(every(900, readings.take(readings.time > area.times[row])))


def test_an_interval_is_judged_by_the_reading_that_completes_it():
    area = table(days=2)
    monitor, coming = fed_until(area, NOON)
    most, last = cut(next(coming), [len(area.channels) - 1])
    monitor.update(most)
    assert monitor.status().stream_time == area.times[NOON]
    monitor.update(last)
    assert monitor.status().stream_time == area.times[NOON + 1]


@pytest.mark.parametrize("lateness", [0, HOUR, 3 * HOUR])
def test_an_interval_with_a_lost_reading_waits_for_the_lateness(lateness):
    area = table(days=2)
    area.voltage[NOON + 1, 0] = np.nan
    waited = 1 + lateness // 900
    monitor, coming = fed_until(area, NOON + waited, lateness=lateness)
    assert monitor.status().stream_time == area.times[NOON]
    monitor.update(next(coming))
    assert monitor.status().stream_time == area.times[NOON + waited + 1]


def test_an_interval_waits_for_all_readings_of_a_five_minute_meter():
    area = table(days=2, minutes=5)
    monitor, _ = fed_until(area, 3 * NOON + 1)
    assert monitor.status().stream_time == area.times[3 * NOON - 1]


def test_one_meter_that_catches_up_does_not_slow_the_area():
    area = table(days=2)
    readings, monitor = area.readings(), AreaMonitor(area.records)
    backlog = of_meter(readings, area.meters()[0])
    feed(monitor, [readings.take(~backlog & (readings.time < area.times[NOON]))])
    feed(monitor, [readings.take(backlog & (readings.time < area.times[50]))])
    feed(monitor, [readings.take(~backlog & (readings.time >= area.times[NOON]))])
    assert monitor.status().stream_time == area.times[-1]


def test_the_watermark_cannot_push_time_on():
    area = table(days=1)
    monitor = AreaMonitor(area.records)
    monitor.update(area.readings(), watermark=int(area.times[-1]) + YEAR)
    assert monitor.status().stream_time == area.times[-6]


def test_an_empty_batch_releases_what_the_watermark_held():
    area = table(days=2)
    readings, monitor = area.readings(), AreaMonitor(area.records)
    monitor.update(readings, watermark=int(area.times[20]))
    assert monitor.status().stream_time == area.times[15]
    monitor.update(readings.take(slice(0)))
    assert monitor.status().stream_time == area.times[-1]


def test_advance_judges_what_ends_by_its_time():
    area = table(days=1)
    monitor = AreaMonitor(area.records)
    monitor.update(area.readings())
    monitor.advance(int(area.times[-2]))
    assert monitor.status().stream_time == area.times[-3]


def test_a_late_reading_enters_the_window_and_the_saved_state():
    area = table(days=3)
    readings = area.readings()
    late = of_meter(readings, area.meters()[0]) & (readings.time == area.times[30])
    monitor, _ = replay(area, [readings.take(~late)])
    monitor.export()
    assert np.isnan(volts(monitor, area)[30]).sum() == late.sum()
    monitor.update(readings.take(late))
    assert_same_volts(volts(AreaMonitor.restore(monitor.export(), area.records), area), area.voltage)
    assert monitor.status().unused == {}


@pytest.mark.parametrize("shift", [-26 * YEAR, -120 * DAY, 120 * DAY, 44 * YEAR])
@pytest.mark.parametrize("order", ["as measured", "by stamp"])
@pytest.mark.parametrize("meters", [1, 3])
def test_wrong_clocks_do_not_move_time_even_as_the_first_reading(shift, order, meters):
    area = table(days=2)
    readings = area.readings()
    culprits = readings.meter_ids[:meters]
    wrong = readings.meter < meters
    readings = readings.take(np.lexsort((~wrong, readings.time)))
    wrong = readings.meter < meters
    readings = replace(readings, time=readings.time + shift * wrong)
    if order == "by stamp":
        readings = readings.take(np.argsort(readings.time, kind="stable"))

    monitor, alerts = replay(area, cut(readings, [1, 2, 3, *range(50, len(readings), 900)]))

    assert causes(alerts) == [("wrong_clock", meter_id) for meter_id in culprits]
    assert monitor.status().unused == {"wrong_clock": wrong.sum()}
    assert monitor.status().faulty == dict.fromkeys(culprits, "wrong_clock")
    assert monitor.status().stream_time == area.times[-1]
    area.voltage[:, area.columns(*culprits)] = np.nan
    assert_same_volts(volts(monitor, area), area.voltage)


@pytest.mark.parametrize("stamp", [np.iinfo(np.int64).min, -1, 0, np.iinfo(np.int64).max])
def test_an_absurd_stamp_is_counted(stamp):
    area = table(days=2)
    readings = area.readings()
    readings.time[[0, 9000]] = stamp
    monitor, alerts = replay(area, cut(readings, [5000]))
    assert monitor.status().unused == {"wrong_clock": 2}
    assert {alert.to_dict()["field"] for alert in alerts} == {"wrong_clock"}


def test_history_that_is_sent_again_blames_no_clock():
    area = table(days=2)
    old = area.readings()
    new = replace(old, time=old.time + 60 * DAY)
    assert replay(area, [old, new, old, new])[1] == []


def test_an_area_in_which_few_meters_report_is_still_judged():
    area = table(days=1)
    area.voltage[:, area.columns(*area.meters()[2:])] = np.nan
    monitor, _ = replay(area)
    assert_same_volts(volts(monitor, area), area.voltage)
    assert monitor.status().unobserved == tuple(area.meters()[2:])


def test_pending_readings_stay_bounded_under_a_watermark_that_never_moves(monkeypatch):
    monkeypatch.setattr(timeline, "MAX_PENDING_PER_METER", 100)
    area = table(days=3)
    monitor = AreaMonitor(area.records)
    for batch in every(6 * HOUR, area.readings()):
        monitor.update(joined(batch, batch), watermark=0)
        assert monitor.status().pending <= 100 * len(area.meters())
    monitor.flush()
    assert_same_volts(volts(monitor, area), area.voltage)


@pytest.mark.parametrize("minutes", [1, 5])
def test_finer_readings_are_averaged(minutes):
    area = table(days=1, minutes=minutes)
    readings = area.readings()
    monitor, alerts = replay(area, [joined(readings, readings.take(slice(0, None, 7)))])
    assert_same_volts(
        volts(monitor, area), area.voltage.reshape(96, 15 // minutes, -1).mean(axis=1, dtype=float)
    )
    assert (monitor.status().interval, monitor.status().resolution, alerts) == (minutes * MINUTE, 0.1, [])


def test_a_zero_or_a_sentinel_stays_out_of_the_average():
    area = table(days=1, minutes=5)
    area.voltage[30:32, 0] = 0, 65535
    monitor, _ = replay(area)
    assert_same_volts(volts(monitor, area)[10, 0], area.voltage[32, 0])
    assert monitor.status().unused == {"no_voltage": 1, "implausible_value": 1}


def test_each_reading_lands_in_its_own_interval_when_intervals_differ_and_change():
    area = table(days=2)
    rows = np.arange(len(area.times))[:, None]
    period = np.where(rows < NOON, np.resize([1, 2, 4], len(area.channels)), 4)
    area.voltage[rows % period != 0] = np.nan
    monitor, alerts = replay(area)
    assert_same_volts(volts(monitor, area), area.voltage)
    assert alerts == []


def test_polled_meters_keep_their_own_second():
    area = table(days=2)
    readings = area.readings()
    minute = readings.meter * 7 % 60
    polled = replace(readings, time=readings.time + minute % 15 * MINUTE + 3)
    monitor, _ = replay(area, [polled.take(readings.time % HOUR // 900 == minute // 15)])
    expected = [readings.meter_ids.index(meter) * 7 % 15 * MINUTE + 3 for meter in monitor.channels.meter_ids]
    assert monitor.channels.offsets == expected
    assert (monitor.status().interval, monitor.status().coverage) == (HOUR, 1)


def test_two_clocks_that_run_a_week_ahead_do_not_slow_the_area():
    area = table(days=2)
    readings, monitor = area.readings(), AreaMonitor(area.records)
    ahead = [replace(batch, time=batch.time + 7 * DAY * (batch.meter < 2)) for batch in every(900, readings)]
    feed(monitor, ahead)
    assert monitor.status().stream_time == area.times[-1]


def test_history_that_comes_meter_by_meter_is_all_judged():
    area = table(days=7)
    readings = area.readings()
    by_meter = readings.take(np.argsort(readings.meter, kind="stable"))
    monitor, _ = replay(area, cut(by_meter, range(0, len(readings), 500)))
    assert monitor.status().unused == {}
    assert_same_volts(volts(monitor, area), area.voltage)


def test_an_idle_time_out_does_not_cut_a_nightly_delivery_short():
    area = table(days=1)
    readings, monitor = area.readings(), AreaMonitor(area.records)
    nightly = readings.take(np.argsort(readings.meter, kind="stable"))
    first, second = cut(nightly, [len(nightly) // 2])
    two_at_night = int(area.times[0]) + DAY + 2 * HOUR
    monitor.update(first)
    monitor.advance(two_at_night)
    monitor.update(second)
    monitor.advance(two_at_night)
    assert (monitor.status().stream_time, monitor.status().unused) == (area.times[-1], {})


def test_a_lone_meter_that_is_always_late_gets_a_column():
    area = table(days=3)
    meter, monitor = area.meters(phases=1)[0], AreaMonitor(area.records)
    for day in every(DAY, area.readings()):
        feed(monitor, [day.take(~of_meter(day, meter))])
        monitor.flush()
        feed(monitor, [day.take(of_meter(day, meter))])
        monitor = AreaMonitor.restore(monitor.export(), area.records)
        assert meter in monitor.voltages().last_heard
    assert monitor.status().unused == {}
    assert_same_volts(volts(monitor, area), area.voltage)


def test_a_meter_whose_export_runs_on_is_not_blamed_and_loses_nothing():
    area = table(days=2)
    readings, first_day = area.readings(), area.times[96]
    early = of_meter(readings, area.meters(phases=1)[0]) | (readings.time < first_day)
    monitor, alerts = replay(area, [readings.take(early)])
    assert (alerts, monitor.status().unused) == ([], {})
    assert monitor.status().stream_time < first_day + HOUR
    monitor.update(readings.take(~early))
    monitor.flush()
    assert_same_volts(volts(monitor, area), area.voltage)


@pytest.mark.parametrize("shift", [-26 * YEAR, 44 * YEAR])
@pytest.mark.parametrize("one_stamp", [True, False])
@pytest.mark.parametrize("by_stamp", [True, False])
def test_a_few_wrong_stamps_from_every_meter_do_not_move_time(shift, one_stamp, by_stamp):
    area = table(days=3)
    readings = area.readings()
    rows = np.random.default_rng(0).choice(len(readings), 200, replace=False)
    readings.time[rows] = (area.times[0] if one_stamp else readings.time[rows]) + shift
    if by_stamp:
        readings = readings.take(np.argsort(readings.time, kind="stable"))
    monitor, _ = replay(area, cut(readings, range(0, len(readings), 4000)))
    assert (monitor.status().unused, monitor.status().stream_time) == ({"wrong_clock": 200}, area.times[-1])


@pytest.mark.parametrize("shift", [-26 * YEAR, 44 * YEAR])
def test_an_idle_time_out_does_not_believe_a_lone_first_reading(shift):
    area = table(days=1)
    readings, monitor = area.readings(), AreaMonitor(area.records)
    monitor.update(replace(readings, time=readings.time + shift).take(slice(1)))
    monitor.advance(int(area.times[0]))
    feed(monitor, every(HOUR, readings))
    assert monitor.status().stream_time == area.times[-6]
    monitor.flush()
    assert monitor.status().unused == {"wrong_clock": 1}


def test_a_few_meters_months_ahead_on_a_fast_partition_lose_nothing():
    area = table(days=7)
    area.times = area.times[0] + HOUR * 2 * np.arange(len(area.times))  # eight weeks
    readings, monitor = area.readings(), AreaMonitor(area.records)
    fast = readings.meter < 3
    monitor.update(readings.take(fast), watermark=0)
    for batch in every(DAY, readings.take(~fast)):
        monitor.update(batch, watermark=int(batch.time.max()))
    monitor.flush()
    assert monitor.status().unused == {}


def test_a_single_interval_is_judged_when_input_ends():
    area = table(days=1)
    monitor, _ = replay(area, every(900, area.readings())[:1])
    assert_same_volts(volts(monitor, area)[0], area.voltage[0])
