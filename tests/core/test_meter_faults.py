"""What real meters send. `causes` would show any topology alert too."""

from dataclasses import replace

import numpy as np
import pytest

from tests.core.area import (
    DAY,
    HOUR,
    assert_same_volts,
    causes,
    every,
    joined,
    of_meter,
    replay,
    table,
    volts,
    window,
)
from topowatch_core import AreaMonitor, AreaRecords, LimitError, MeterRecord, Readings, UnknownMeters
from topowatch_core.quality import unknown

ONSET, END = 4 * 96 + 30, 6 * 96 + 10
"""Rows of a week. The fault begins when the topology is well known."""
FAULT = slice(ONSET, END)


def week_and_meter(phases=1):
    area = table(days=7)
    meter = area.meters(phases)[2]
    return area, meter, area.columns(meter)


def test_a_faultless_week_raises_nothing_and_uses_everything():
    area = table(days=7)
    monitor, alerts = replay(area)
    status = monitor.status()
    assert alerts == []
    assert (status.readings, status.unused, status.pending) == (area.voltage.size, {}, 0)
    assert (status.coverage, status.resolution, status.interval) == (1, 0.1, 900)
    assert (status.unobserved, status.faulty) == ((), {})
    assert_same_volts(volts(monitor, area), area.voltage)


@pytest.mark.parametrize(("factor", "phases"), [(10, 1), (100, 3)])
def test_a_wrong_scale_is_one_alert_and_the_meter_recovers(factor, phases):
    area, meter, columns = week_and_meter(phases)
    area.voltage[FAULT, columns] *= factor
    monitor, alerts = replay(area)
    assert causes(alerts) == [("wrong_scale", meter)]
    assert alerts[0].changed_at == area.times[ONSET]
    assert monitor.status().unused == {"wrong_scale": (END - ONSET) * phases}
    area.voltage[FAULT, columns] = np.nan
    assert_same_volts(volts(monitor, area), area.voltage)


def test_a_meter_that_is_faulty_from_the_start_is_reported_and_unobserved():
    area = table(days=1)
    scaled, sentinel = area.meters()[:2]
    area.voltage[:, area.columns(scaled)] *= 10
    area.voltage[:, area.columns(sentinel)] = 65535
    monitor, alerts = replay(area)
    assert causes(alerts) == [("wrong_scale", scaled), ("implausible_value", sentinel)]
    assert monitor.status().faulty == {scaled: "wrong_scale", sentinel: "implausible_value"}
    assert monitor.status().unobserved == (scaled, sentinel)


def test_a_second_fault_after_recovery_is_a_second_alert():
    area = table(days=3)
    area.voltage[[*range(10, 20), *range(24, 30), *range(200, 210)], 0] *= 10
    monitor, alerts = replay(area)
    first, withdrawal, second = alerts
    assert [first.changed_at, second.changed_at] == area.times[[10, 200]].tolist()
    assert (withdrawal.withdraws, withdrawal.detected_at) == (first.id, area.times[95])
    assert monitor.status().faulty == {}


def test_a_firmware_update_of_many_meters_is_one_alert():
    area = table(days=1)
    area.voltage[50:, area.columns(*area.meters()[:25])] *= 10
    _, alerts = replay(area)
    assert causes(alerts) == [("wrong_scale", area.records.area)]
    assert alerts[0].evidence.followed == tuple(sorted(area.meters()[:25]))


@pytest.mark.parametrize("sentinel", [4294967.295, 65535, -1, np.inf, -np.inf])
def test_stray_sentinels_are_counted_without_an_alert(sentinel):
    area = table(days=1)
    spoilt = ([0, 7, 7, 50], [3, 3, 9, 20])
    area.voltage[spoilt] = sentinel
    monitor, alerts = replay(area)
    assert (alerts, monitor.status().unused) == ([], {"implausible_value": 4})
    area.voltage[spoilt] = np.nan
    assert_same_volts(volts(monitor, area), area.voltage)


@pytest.mark.parametrize("idle", [0, 1.0, 127.3, 131, 65535])
def test_an_unused_terminal_is_no_channel(idle):
    area = table(days=1)
    meter, channels = area.meters(phases=1)[0], len(area.channels)
    area.voltage[:2, area.columns(meter)] = np.nan  # so the unused terminals are heard first
    area.add_channel(meter, "L2", idle)
    area.add_channel(meter, "L3", idle)
    monitor, alerts = replay(area)
    assert (alerts, len(monitor.channels)) == ([], channels)
    assert sum(monitor.status().unused.values()) == 2 * 96
    assert monitor.status().unused["no_such_channel"] >= 2 * 94


def test_a_high_leg_delta_service_has_three_channels():
    area = table(days=1)
    columns = area.columns(area.meters(phases=3)[0])
    area.voltage[:, columns] *= np.float32([120, 208, 120]) / 230
    assert len(replay(area)[0].channels) == len(area.channels)


@pytest.mark.parametrize(
    "services", [(1,), (120,), (208,), (240,), (277,), (120, 240), (230, 230, 208), (120, 208, 240, 240, 277)]
)
def test_every_service_gives_the_same_deviations(services):
    area = table(days=1)
    area.voltage += 1.5  # a North American area runs above its nominal
    expected = area.voltage / 230 - 1
    for n, meter in enumerate(area.meters()):
        area.voltage[:, area.columns(meter)] *= services[n % len(services)] / 230
    monitor, alerts = replay(area)
    assert alerts == []
    np.testing.assert_allclose(window(monitor, area)[4:], expected[4:], atol=1e-5)


def test_an_area_of_three_phase_meters_that_starts_at_241_volts_is_a_230_volt_grid():
    area = table(days=1)
    area.voltage += 241 - np.median(area.voltage[0])
    assert_same_volts(volts(replay(area)[0], area), area.voltage)


def test_256_volts_on_a_sunny_day_are_valid():
    area = table(days=1)
    sun = np.sin(np.linspace(0, np.pi, 96), dtype=np.float32) ** 4
    area.voltage[:, :9] += sun[:, None] * (256 - area.voltage[48, :9])
    area.voltage[:48, 0] = np.nan  # and they may be a meter's first
    monitor, alerts = replay(area)
    assert alerts == []
    assert_same_volts(volts(monitor, area), area.voltage)


@pytest.mark.parametrize("phases", [1, 3])
def test_a_stuck_meter_is_one_alert_and_recovers(phases):
    area, meter, columns = week_and_meter(phases)
    area.voltage[FAULT, columns] = area.voltage[ONSET, columns]
    monitor, alerts = replay(area)
    assert causes(alerts) == [("stuck_value", meter)]
    assert abs(alerts[0].changed_at - area.times[ONSET]) <= HOUR
    assert np.isnan(volts(monitor, area)[ONSET + 16 : END, columns]).all()
    assert_same_volts(volts(monitor, area)[END + 2 :], area.voltage[END + 2 :])


def test_whole_volts_that_stay_all_night_are_not_stuck():
    area = table(days=3)
    night = np.arange(len(area.times)) % 96 < 24
    area.voltage[night] = area.voltage[night].mean(axis=0)
    area.voltage = area.voltage.round()
    monitor, alerts = replay(area)
    assert (alerts, monitor.status().unused, monitor.status().resolution) == ([], {}, 1)


@pytest.mark.parametrize(
    ("rows", "detail", "phases"),
    [(4, "an hour ahead", 1), (-4, "an hour behind", 3), (8, "two hours ahead", 1)],
)
def test_a_clock_an_hour_off_is_one_alert_and_recovers(rows, detail, phases):
    area, meter, columns = week_and_meter(phases)
    area.voltage[FAULT, columns] = area.voltage[ONSET - rows : END - rows, columns]
    monitor, alerts = replay(area)
    assert causes(alerts) == [("clock_offset", meter)]
    assert alerts[0].after == detail
    assert np.isnan(volts(monitor, area)[ONSET + 32 : END, columns]).all()
    assert_same_volts(volts(monitor, area)[-8:], area.voltage[-8:])


@pytest.mark.parametrize("hours", [-5, 9])
def test_a_clock_in_another_time_zone_is_one_alert_and_no_topology_change(hours):
    area = table(days=9)
    meter = area.meters(phases=1)[0]
    columns = area.columns(meter)
    area.voltage[ONSET:, columns] = np.roll(area.voltage[:, columns], 4 * hours, axis=0)[ONSET:]
    monitor, alerts = replay(area)
    assert causes(alerts) == [("clock_offset", meter)]
    assert alerts[0].after == "off by an unknown time"
    assert np.isnan(volts(monitor, area)[-96:, columns]).all()


def test_two_values_for_one_reading_are_both_dropped():
    area = table(days=1)
    readings, meter = area.readings(), area.meters(phases=1)[0]
    second = readings.take(of_meter(readings, meter) & np.isin(readings.time, area.times[[20, 70]]))
    monitor, alerts = replay(area, [joined(readings, replace(second, voltage=second.voltage + 3))])
    assert causes(alerts) == [("conflicting_values", meter)]
    assert monitor.status().unused == {"conflicting_values": 4}
    area.voltage[[20, 70], area.columns(meter)] = np.nan
    assert_same_volts(volts(monitor, area), area.voltage)


def test_a_meter_that_only_sends_blanks_is_unobserved():
    area = table(days=1)
    readings, meter = area.readings(), area.meters(phases=1)[0]
    readings.voltage[of_meter(readings, meter)] = np.nan
    monitor, alerts = replay(area, [readings])
    assert (alerts, monitor.status().unobserved, monitor.status().unused) == (
        [],
        (meter,),
        {"no_voltage": 96},
    )


def test_an_unknown_meter_is_one_alert_and_its_readings_are_counted():
    area = table(days=1)
    area.add_channel("stranger", "L1", 231)
    monitor, alerts = replay(area, every(6 * HOUR, area.readings()))
    assert causes(alerts) == [("unknown_meter", "stranger")]
    assert monitor.status().unused == {"unknown_meter": 96}
    assert "stranger" not in monitor.channels.meter_ids


def test_unknown_meters_take_bounded_memory_and_keep_their_alert_id(monkeypatch):
    monkeypatch.setattr(unknown, "MAX_REPORTED", 2)
    first, second = (UnknownMeters().report(Readings.from_arrays(["c", "a", "b"], t, 230)) for t in (0, DAY))
    assert [alert.subject for alert in first] == ["a", "b"]
    assert [alert.id for alert in first] == [alert.id for alert in second]


@pytest.mark.parametrize("overlap", [-8, 0, 2])
def test_a_new_meter_at_a_connection_point_takes_over_its_history(overlap):
    area, old, (column,) = week_and_meter()
    measured, record = area.voltage.copy(), next(m for m in area.records.meters if m.meter_id == old)
    others = tuple(meter for meter in area.records.meters if meter is not record)
    pair = (replace(record, connection_point="P"), replace(record, meter_id="new", connection_point="P"))
    area.records = replace(area.records, meters=others + pair)
    area.add_channel("new", "L1", measured[:, column])
    area.voltage[ONSET + overlap :, column] = np.nan
    area.voltage[:ONSET, -1] = np.nan
    monitor, alerts = replay(area)
    assert (alerts, len(monitor.channels), monitor.status().unobserved) == ([], measured.shape[1], ())
    measured[ONSET + overlap : ONSET, column] = np.nan
    assert_same_volts(volts(monitor, area)[:, -1], measured[:, column])


def test_two_live_meters_at_one_connection_point_keep_their_own_columns():
    area = table(days=1)
    pair = area.meters(phases=1)[:2]
    meters = (replace(m, connection_point="P" * (m.meter_id in pair)) for m in area.records.meters)
    area.records = replace(area.records, meters=tuple(meters))
    area.voltage[:20, area.columns(pair[1])] = np.nan
    area.voltage[20, area.columns(pair[0])] = np.nan
    assert_same_volts(volts(replay(area)[0], area)[30:], area.voltage[30:])


def test_an_area_past_the_channel_limit_is_refused():
    meters = tuple(MeterRecord(str(n), "T", phase="ABC") for n in range(6667))
    with pytest.raises(LimitError, match="area big has 20,001 channels"):
        AreaMonitor(AreaRecords("big", meters))


def test_meters_on_another_medium_voltage_feed_are_not_blamed_for_their_clocks():
    area = table(days=7)
    area.voltage[:, :20] = table(days=7, seed=1).voltage[:, :20]
    monitor, alerts = replay(area)
    assert [alert for alert in alerts if alert.kind == "data_quality"] == []
    assert monitor.status().coverage > 0.95


@pytest.mark.parametrize("step", [-2 * HOUR, -HOUR, HOUR])
def test_the_hour_that_a_stepping_clock_repeats_is_no_second_fault(step):
    area, meter, _ = week_and_meter()
    readings = area.readings()
    off = of_meter(readings, meter) & (readings.time >= area.times[ONSET]) & (readings.time < area.times[END])
    monitor, alerts = replay(area, [replace(readings, time=readings.time + step * off)])
    assert causes(alerts) == [("clock_offset", meter)]
    assert monitor.status().unused["conflicting_values"] > 0


@pytest.mark.parametrize("rows", [slice(ONSET, None), slice(10, None, 100)])
def test_a_meter_that_keeps_contradicting_itself_is_one_alert(rows):
    area, meter, _ = week_and_meter(phases=3)
    readings = area.readings()
    second = readings.take(of_meter(readings, meter) & np.isin(readings.time, area.times[rows]))
    _, alerts = replay(area, [joined(readings, replace(second, voltage=second.voltage - 1))])
    assert causes(alerts) == [("conflicting_values", meter)]
    assert alerts[0].changed_at == area.times[rows.start]
