"""A wrong date moves no time, and a real gap loses nothing."""

from dataclasses import replace

import numpy as np
import pytest

from tests.core.area import (
    DAY,
    HOUR,
    assert_same_volts,
    causes,
    checked,
    cut,
    every,
    feed,
    in_time_order,
    joined,
    long_table,
    replay,
    restarted_for_each,
    shifted,
    table,
    volts,
)
from topowatch_core import AreaMonitor, Gap
from topowatch_sim import Event

MONTH, YEAR = 31 * DAY, 365 * DAY
DELIVERIES = {
    "as measured": lambda readings, wrong: cut(
        wrong, np.flatnonzero(np.diff(readings.time // (2 * HOUR))) + 1
    ),
    "daily files": lambda readings, wrong: cut(wrong, np.flatnonzero(np.diff(readings.time // DAY)) + 1),
    "sorted": lambda _, wrong: cut(in_time_order(wrong), range(0, len(wrong), 40_000)),
}


def misdated(area, shift, start, stop, meters):
    """The true readings, those with the wrong date among them, and which have it."""
    readings = area.readings()
    age = readings.time - area.times[0]
    wrong = (readings.meter < meters) & (age >= start) & (age < stop)
    return readings, shifted(readings, shift * wrong), wrong


@pytest.mark.parametrize("delivery", DELIVERIES)
@pytest.mark.parametrize("meters", [12, 35])
@pytest.mark.parametrize("days", [12, 19])
def test_six_hours_of_a_feeder_stamped_20_days_ahead_move_nothing(delivery, meters, days):
    area = long_table(days)
    readings, given, wrong = misdated(area, 20 * DAY, 2 * DAY + 6 * HOUR, 2 * DAY + 12 * HOUR, meters)
    monitor, alerts = checked(area, DELIVERIES[delivery](readings, given))
    assert [cause for cause in causes(alerts) if cause[0] != "silent"] == [("wrong_clock", area.records.area)]
    assert monitor.status().stream_time == area.times[-1]
    assert np.isfinite(volts(monitor, area)).sum() == (~wrong).sum()


@pytest.mark.parametrize("meters", [12, 60])
def test_wrongly_dated_readings_do_not_spoil_the_day_whose_date_they_have(meters):
    area = long_table(14)
    readings, given, wrong = misdated(area, 8 * DAY, 2 * DAY, 3 * DAY, meters)
    batches = DELIVERIES["daily files"](readings, given)
    monitor, alerts = checked(area, [*batches[:5], readings.take(wrong), *batches[5:]])
    assert causes(alerts) == [("wrong_clock", area.records.area)]
    assert monitor.status().unused == {"wrong_clock": wrong.sum()}
    assert_same_volts(volts(monitor, area), area.voltage)


@pytest.mark.parametrize("delivery", DELIVERIES)
@pytest.mark.parametrize("shift", [MONTH, -MONTH, YEAR, -YEAR])
def test_a_daily_file_with_the_wrong_month_or_year_is_one_alert_and_a_gap(delivery, shift):
    area = long_table(12)
    readings, given, wrong = misdated(area, shift, 5 * DAY, 6 * DAY, 60)
    monitor, alerts = checked(area, DELIVERIES[delivery](readings, given))
    assert causes(alerts) == [("wrong_clock", area.records.area)]
    status = monitor.status()
    assert (status.stream_time, status.unused) == (area.times[-1], {"wrong_clock": wrong.sum()})
    assert status.gaps == (Gap(area.times[5 * 96], area.times[6 * 96], partial=False),)


def test_changes_are_found_after_a_wrong_file_and_the_corrected_file_is_no_repeat():
    area = table(Event(kind="phase", day=4.3), Event(kind="transfer", day=5.1), days=6)
    days = every(DAY, area.readings())
    monitor, alerts = restarted_for_each(area, [*days[:4], shifted(days[4], MONTH), *days[4:]])
    assert [alert.field for alert in alerts if alert.kind == "data_quality"] == ["wrong_clock"]
    assert [alert for alert in alerts if alert.kind != "data_quality"] == replay(area)[1] != []
    assert monitor.status().unused == {"wrong_clock": len(days[4])}


def test_input_that_ends_with_next_month_s_date_is_not_believed():
    area = long_table(4)
    days = every(DAY, area.readings())
    monitor, alerts = checked(area, [*days[:3], shifted(days[3], MONTH)])
    assert causes(alerts) == [("wrong_clock", area.records.area)]
    assert monitor.status().stream_time == days[2].time.max()


@pytest.mark.parametrize("wrong_days", [range(2, 6), range(1)])
def test_time_comes_back_when_the_readings_do(wrong_days):
    area = long_table(10)
    days = [shifted(day, YEAR * (n in wrong_days)) for n, day in enumerate(every(DAY, area.readings()))]
    monitor, alerts = restarted_for_each(area, days)
    assert causes(alerts) == [("wrong_clock", area.records.area)]
    assert monitor.status().stream_time == area.times[-1]
    back = wrong_days.stop * 96
    assert_same_volts(volts(monitor, area)[back:], area.voltage[back:])


@pytest.mark.parametrize("gap", [7 * HOUR, 3 * DAY, 200 * DAY, 7 * YEAR])
@pytest.mark.parametrize("proof", ["the wall clock", "the end of input", "days of readings"])
def test_a_long_gap_for_the_whole_area_is_named_and_loses_nothing_after_it(gap, proof):
    area, end = long_table(5), 144 + (210 if proof == "days of readings" else 12)
    area.times[144:] += gap
    readings, monitor, alerts = area.readings(), AreaMonitor.checks_only(area.records), []
    for batch in every(HOUR, readings.take(readings.time < area.times[end])):
        alerts += monitor.update(
            batch, received_at=int(batch.time[-1]) if proof == "the wall clock" else None
        )
    alerts += monitor.flush() if proof == "the end of input" else []
    status = monitor.status()
    assert (alerts, status.unused, status.stream_time) == ([], {}, area.times[end - 1])
    assert status.gaps == (Gap(area.times[144] - gap, area.times[144], partial=False),)
    assert_same_volts(volts(monitor, replace(area, times=area.times[144:end])), area.voltage[144:end])


def test_old_history_does_not_take_time_back_from_the_wall_clock():
    area = long_table(4)
    monitor, today = AreaMonitor.checks_only(area.records), every(DAY, area.readings())[0]
    monitor.update(today, received_at=int(today.time.max()))
    assert feed(monitor, [shifted(area.readings(), -60 * DAY)]) + monitor.flush() == []
    assert monitor.status().stream_time == today.time.max()


def test_history_with_a_gap_that_comes_meter_by_meter_is_all_used():
    area = long_table(14)
    area.voltage[5 * 96 : 8 * 96] = np.nan
    readings = area.readings()
    by_meter = joined(*(readings.take(readings.meter == meter) for meter in range(60)))
    monitor, alerts = checked(area, cut(by_meter, range(0, len(readings), 300)))
    assert (alerts, monitor.status().unused) == ([], {})
    assert_same_volts(volts(monitor, area), area.voltage)


@pytest.mark.parametrize("seed", range(8))
def test_every_reading_is_used_counted_or_waiting_whatever_the_dates_and_the_order(seed):
    area, random = long_table(8), np.random.default_rng(seed)
    monitor, restarted = AreaMonitor(area.records), AreaMonitor(area.records)
    batches = every(random.choice([6 * HOUR, DAY]), area.readings())
    for n in np.argsort(np.arange(len(batches)) + random.exponential(random.choice([0.1, 4]), len(batches))):
        batch = batches[n].take(batches[n].meter < random.choice([12, 12, 12, 4, 1]))
        shift = random.choice([0] * 12 + [-3, 2, 4, 9, 15]) * DAY
        batch, ends = shifted(batch, shift * (batch.meter < random.choice([1, 4, 12]))), random.random() < 0.3
        first, second = (one.update(batch) + (one.flush() if ends else []) for one in (monitor, restarted))
        assert first == second
        restarted = AreaMonitor.restore(restarted.export(), area.records)
    status, window = monitor.status(), monitor.window
    used = np.isfinite(window.read(window.first, window.stop)).sum()
    assert status == restarted.status()
    assert used + sum(status.unused.values()) + status.pending == status.readings
