"""Late and silent meters hold nobody back, and whatever falls within the window is used."""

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
    joined,
    long_table,
    of_meter,
    replay,
    restarted_for_each,
    standing,
    table,
    volts,
)
from topowatch_core import AreaMonitor, AreaRecords, Gap, LimitError, MeterRecord, Readings, UnlistedReadings
from topowatch_core.timeline import roster, unlisted
from topowatch_sim import Event


def arriving(readings, arrival, seconds=HOUR):
    """Batches in order of arrival."""
    order = np.argsort(arrival, kind="stable")
    return cut(readings.take(order), np.flatnonzero(np.diff(arrival[order] // seconds)) + 1)


def by_meter(readings):
    return cut(readings.take(np.argsort(readings.meter, kind="stable")), range(0, len(readings), 300))


def a_tenth_late(readings):
    return readings.time + (readings.meter % 10 == 0) * (1 + readings.meter % 3) * DAY


@pytest.mark.parametrize("late_from", [0, 2 * DAY])
def test_prompt_meters_are_judged_on_time_and_late_ones_when_they_come(late_from):
    area = long_table(7)
    readings, monitor, waits = area.readings(), AreaMonitor.checks_only(area.records), []
    arrival = np.where(readings.time >= area.times[0] + late_from, a_tenth_late(readings), readings.time)
    for batch in arriving(readings, arrival):
        assert monitor.update(batch) == []
        waits.append(batch.time.max() - (monitor.status().stream_time or area.times[0]))
    assert max(waits) <= HOUR + 900
    assert waits[7 * 24 - 1] == 0, "once they are known to be late, they are not waited for"
    assert (monitor.status().late_meters, monitor.status().unused) == (6, {})
    assert_same_volts(volts(monitor, area), area.voltage)


def test_the_window_tells_which_channels_came_late_also_after_a_restart():
    area = table(days=2)
    readings, meter = area.readings(), area.meters(phases=1)[0]
    late = of_meter(readings, meter) & (readings.time >= area.times[100])
    monitor, _ = replay(area, [readings.take(~late)])
    monitor.update(readings.take(late))
    assert monitor.window.revision == 1
    window = AreaMonitor.restore(monitor.export(), area.records).window
    columns, first = window.take_late()
    assert (columns.tolist(), first.tolist()) == (
        [monitor.channels.meter_ids.index(meter)],
        [area.times[100] // 900],
    )
    assert not len(window.take_late()[0])


def test_a_switching_is_found_on_time_while_a_tenth_is_late():
    area = table(Event(kind="transfer", day=5.1), days=6)
    readings = area.readings()
    batches = arriving(readings, a_tenth_late(readings), 2 * HOUR)[: int(5.6 * 12)]
    found = [alert for alert in feed(AreaMonitor(area.records), batches) if alert.kind == "switch_change"]
    assert {alert.subject for alert in found} == {change.subject for change in replay(area)[1]} != set()


def test_a_nightly_delivery_does_not_wait_for_a_tenth_that_is_days_later():
    area = long_table(8)
    readings, monitor = area.readings(), AreaMonitor.checks_only(area.records)
    for night, delivery in enumerate(arriving(readings, a_tenth_late(readings), DAY)[:8]):
        feed(monitor, by_meter(delivery))
        monitor.advance(int(area.times[0]) + (night + 1) * DAY + HOUR)
        assert monitor.status().stream_time >= area.times[(night + 1) * 96 - 2]


@pytest.mark.parametrize(("factor", "cause"), [(0, "stuck_value"), (10, "wrong_scale")])
def test_a_late_meter_s_faults_are_found_and_dated_by_the_area_s_time(factor, cause):
    area = long_table(7)
    meter = area.meters(phases=1)[0]
    column = area.columns(meter)
    area.voltage[3 * 96 :, column] = factor * area.voltage[3 * 96 :, column] if factor else 231
    readings = area.readings()
    _, alerts = checked(area, arriving(readings, readings.time + 2 * DAY * of_meter(readings, meter)))
    assert causes(alerts) == [(cause, meter)]
    assert abs(alerts[0].changed_at - area.times[3 * 96]) <= HOUR
    assert alerts[0].detected_at >= area.times[5 * 96 - 1]


def test_an_outage_is_one_alert_when_some_of_its_meters_are_late():
    area = long_table(4)
    feeder = area.largest_feeder()
    area.voltage[130:170, area.columns(*area.meters(feeder=feeder))] = 0
    readings = area.readings()
    assert causes(checked(area, arriving(readings, a_tenth_late(readings)))[1]) == [("outage", feeder)]


def test_a_backlog_that_is_resent_meter_by_meter_changes_nothing():
    area = table(Event(kind="phase", day=4.3), Event(kind="transfer", day=5.1), days=7)
    days = every(DAY, area.readings())
    assert replay(area, [*days[:2], *by_meter(joined(*days[2:6])), days[6]])[1] == replay(area)[1] != []


def test_after_a_backlog_a_silent_meter_delays_nothing_for_long():
    area = long_table(8)
    area.voltage[6 * 96 + 24 :, 0] = np.nan
    days, monitor = every(DAY, area.readings()), AreaMonitor.checks_only(area.records)
    feed(monitor, [*days[:2], *by_meter(joined(*days[2:6])), *every(HOUR, days[6])])
    assert monitor.status().stream_time == area.times[7 * 96 - 6]


@pytest.mark.parametrize(
    "order",
    [
        [0, 1, 3, 2, 5, 4, 6, 7, 8, 9],
        [0, 1, 2, 6, 3, 4, 5, 9, 7, 8],
        [0, 1, 2, 7, 8, 9, 3, 4, 5, 6],
        [8, 9, 0, 1, 2, 3, 4, 5, 6, 7],
        [9, 8, 7, 6, 5, 4, 3, 2, 1, 0],
    ],
)
def test_files_in_any_order_and_history_after_live_data_fill_the_window(order):
    area = long_table(10)
    days = every(DAY, area.readings())
    monitor, alerts = restarted_for_each(area, [days[n] for n in order])
    status = monitor.status()
    assert [alert for alert in alerts if alert.kind == "data_quality"] == []
    assert (status.unused, status.gaps, status.pending) == ({}, (), 0)
    assert monitor.window.first == area.times[0] // 900
    assert_same_volts(volts(monitor, area), area.voltage)


def test_a_replaced_meter_s_late_history_leaves_its_successor_in_place():
    area = table(days=3)
    old, new = area.meters(phases=1)[:2]
    meters = (replace(m, connection_point="P" * (m.meter_id in (old, new))) for m in area.records.meters)
    area.records = replace(area.records, meters=tuple(meters))
    area.voltage[96:, area.columns(old)] = area.voltage[:96, area.columns(new)] = np.nan
    days = every(DAY, area.readings())
    monitor, alerts = checked(area, [days[1], days[0], days[2]])
    assert (alerts, monitor.channels.meter_ids.count(new)) == ([], 1)
    assert_same_volts(volts(monitor, area)[4:], area.voltage[4:])


def test_a_gap_shrinks_as_late_readings_fill_it():
    area = long_table(6)
    days = every(DAY, area.readings())
    monitor, _ = checked(area, [days[0], *days[4:]])
    feed(monitor, [days[2], days[3].take(days[3].meter < 10)])
    start = area.times[0]
    assert monitor.status().gaps == (
        Gap(start + DAY, start + 2 * DAY, False),
        Gap(start + 3 * DAY, start + 4 * DAY, True),
    )


@pytest.mark.parametrize("left", [3, 12])
def test_when_most_meters_fall_silent_the_rest_are_watched_and_that_is_one_alert(left):
    area = long_table(6)
    silent = area.meters()[left:]
    area.voltage[144 : 5 * 96, area.columns(*silent)] = np.nan
    monitor, alerts = AreaMonitor.checks_only(area.records), []
    for hour, batch in enumerate(every(HOUR, area.readings())):
        alerts += monitor.update(batch)
        assert hour < 36 + 6 or monitor.status().stream_time == batch.time.max()
    assert causes(alerts) == [("silent", area.records.area)]
    assert (alerts[0].after, alerts[0].changed_at) == (f"{len(silent)} meters", area.times[144])
    assert monitor.status().gaps == (Gap(area.times[144], area.times[5 * 96], partial=True),)
    assert checked(area)[1] == alerts
    assert_same_volts(volts(monitor, area), area.voltage)


def test_input_that_ends_with_few_meters_is_judged_to_its_end():
    area = long_table(4)
    area.voltage[144:, area.columns(*area.meters()[4:])] = np.nan
    monitor, alerts = checked(area)
    assert (causes(alerts), monitor.status().stream_time) == ([("silent", area.records.area)], area.times[-1])


def test_an_unlisted_meter_s_last_week_is_used_when_its_record_comes():
    area = long_table(10)
    meter, records = area.meters(phases=1)[0], area.records
    area.records = replace(records, meters=tuple(m for m in records.meters if m.meter_id != meter))
    monitor, alerts = checked(area, every(DAY, area.readings()))
    monitor.set_records(records)
    assert causes(standing(alerts)) == [("unknown_meter", meter)]
    assert [alert.withdraws for alert in monitor.flush()] == [alerts[0].id]
    used = np.isfinite(volts(monitor, area)[:, area.columns(meter)[0]])
    assert used[-7 * 96 :].all()
    assert monitor.status().unused == {"unknown_meter": (~used).sum()}
    assert (~used).sum() > 96


def test_unlisted_readings_are_bounded_and_forget_their_ids(monkeypatch):
    monkeypatch.setattr(unlisted, "MAX_READINGS", 4)
    kept = UnlistedReadings()
    kept.keep(Readings.from_arrays(["a", "b", "c", "b", "d"], [0, DAY, 9 * DAY, 9 * DAY, 0], 230, "L2"))
    assert kept.expire(8 * DAY).time.tolist() == [0]
    taken = kept.take({"b", "d"})
    assert [taken.meter_ids[n] for n in taken.meter] == ["b", "b"]
    assert (taken.terminal.tolist(), taken.time.tolist()) == ([1, 1], [DAY, 9 * DAY])
    assert (kept.readings().meter_ids, len(kept)) == (["c"], 1)


@pytest.mark.parametrize("old_meters_stay_listed", [False, True])
def test_replaced_meters_do_not_count_towards_the_channel_limit(monkeypatch, old_meters_stay_listed):
    monkeypatch.setattr(roster, "MAX_CHANNELS", 8)
    old, new = (
        tuple(
            MeterRecord(f"{age}{n}", "T", connection_point=f"P{n}" * old_meters_stay_listed) for n in range(8)
        )
        for age in ("old", "new")
    )
    monitor = AreaMonitor.checks_only(AreaRecords("full", old))
    monitor.update(Readings.from_arrays([m.meter_id for m in old], DAY, 230))
    monitor.set_records(AreaRecords("full", old * old_meters_stay_listed + new))
    monitor.update(Readings.from_arrays([m.meter_id for m in new], DAY + HOUR, 230))
    with pytest.raises(LimitError, match="has 9 channels"):
        monitor.update(Readings.from_arrays(["new0"], DAY + HOUR, 230, "L2"))
