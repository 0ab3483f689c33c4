"""Healthy meters raise nothing and lose nothing, however weak their grid and whenever they sample."""

import numpy as np
import pytest
from scipy.signal import lfilter

from tests.core.area import DAY, HOUR, MINUTE, Table, assert_same_volts, causes, checked, table, volts
from topowatch_core import AreaRecords, MeterRecord

METERS, DAYS = 48, 14
PHASE = np.arange(METERS) % 3


def wandering(random, columns, hourly_step):
    """[minutes, columns]: forgets in about two hours."""
    values = lfilter([1], [1, -np.exp(-1 / 120)], random.standard_t(4, (DAYS * 1440 + 240, columns)), axis=0)
    return values * hourly_step / (values[60:] - values[:-60]).std()


def village(minutes, lags=0, own=5.8, means=(210, 214, 229), seed=0):
    """Snapshots every so many minutes, each meter's taken `lags` minutes before its stamp."""
    random = np.random.default_rng(seed)
    distance = random.uniform(0.5, 1.4, METERS)
    local = wandering(random, 3, 0.7 * own)[:, PHASE] + wandering(random, METERS, 0.7 * own)
    voltage = np.take(means, PHASE) + wandering(random, 1, 1.5) + distance * local
    stamps = np.arange(0, DAYS * 1440, minutes)
    sampled = voltage[stamps[:, None] + 180 - lags, np.arange(METERS)].round(1).astype(np.float32)
    records = tuple(MeterRecord(f"M{n:02}", "T1", "F1", "ABC"[PHASE[n]]) for n in range(METERS))
    channels = [(record.meter_id, "L1") for record in records]
    return Table(AreaRecords("village", records), channels, 20_000 * DAY + stamps * MINUTE, sampled)


def hidden_minutes(seed):
    return np.random.default_rng(seed).integers(0, 61, METERS)


@pytest.mark.parametrize("minutes", [5, 10, 15, 60])
def test_a_weak_village_has_one_unbalance_and_no_fault(minutes):
    readings = unused = 0
    for seed in range(3):
        area = village(minutes, hidden_minutes(seed) * minutes // 60, seed=seed)
        monitor, alerts = checked(area)
        assert causes(alerts) == [("unbalance", "T1")]
        found = [float(word) for word in alerts[0].after.split() if word.isdigit()]
        np.testing.assert_allclose(found, [210, 214, 229], atol=4)
        assert (area.voltage < 0.82 * 230).any()
        readings, unused = readings + area.voltage.size, unused + sum(monitor.status().unused.values())
    assert unused < 2e-4 * readings


def test_a_weak_village_s_low_meters_are_not_taken_for_another_service():
    area = village(15)
    assert_same_volts(volts(checked(area)[0], area)[:96], area.voltage[:96])


@pytest.mark.parametrize("lags", [hidden_minutes(0), np.where(np.arange(METERS) < 3, 0, 55)])
def test_hourly_meters_polled_at_hidden_minutes_are_healthy_on_a_stiff_grid(lags):
    area = village(60, lags, own=0.45, means=(230, 230, 230))
    monitor, alerts = checked(area)
    assert alerts == []
    assert sum(monitor.status().unused.values()) < 1e-3 * area.voltage.size


def test_makes_that_stamp_an_end_or_send_hourly_means_are_healthy():
    area = table(days=7)
    area.voltage[1:, :20] = area.voltage[:-1, :20].copy()
    means = area.voltage[:, 20:40].reshape(-1, 4, 20).mean(axis=1)
    area.voltage[:, 20:40] = np.nan
    area.voltage[::4, 20:30], area.voltage[4::4, 30:40] = means[:, :10], means[:-1, 10:]
    monitor, alerts = checked(area)
    assert (alerts, monitor.status().unused) == ([], {})


def test_an_hourly_meter_two_hours_off_is_found_among_hidden_minutes():
    lags = hidden_minutes(0)
    lags[7] = 150
    area = village(60, lags, own=0.45, means=(230, 230, 230))
    assert causes(checked(area)[1]) == [("clock_offset", "M07")]


@pytest.mark.parametrize("minutes", [15, 60])
def test_real_faults_are_found_in_a_weak_village(minutes):
    area = village(minutes)
    day = DAY // (minutes * MINUTE)
    area.voltage[9 * day : 9 * day + day // 6] *= np.float32([1.3, 0.7, 1.3])[PHASE]
    area.voltage[12 * day : 12 * day + day // 6, PHASE == 0] *= 0.4
    expected = [("unbalance", "T1"), ("stuck_value", "M05"), ("supply_fault", "F1"), ("supply_fault", "F1")]
    area.voltage[4 * day :, 5] = 212.3
    assert sorted(causes(checked(area)[1])) == sorted(expected)


def test_three_quarters_of_nominal_is_a_fault_on_a_stiff_grid():
    area = table(days=2)
    area.voltage[150:, 0] *= 0.75
    assert causes(checked(area)[1]) == [("implausible_value", area.channels[0][0])]


@pytest.mark.parametrize("minutes", [1, 5, 15])
def test_a_home_that_is_dark_for_an_hour_raises_nothing(minutes):
    area = table(days=2, minutes=minutes)
    columns = area.columns(area.meters(phases=3)[0])
    dark = np.flatnonzero((area.times - area.times[0]) // HOUR == 30)
    area.voltage[np.ix_(dark, columns)] = 0
    area.voltage[np.ix_([dark[0] - 1, dark[-1] + 1], columns)] *= 0.4  # means over a partly dark span
    assert checked(area)[1] == []


@pytest.mark.parametrize("onset", [0, 100])
@pytest.mark.parametrize("phases", [1, 3])
def test_a_terminal_at_400_volts_is_reported(onset, phases):
    area = table(days=2)
    meter = area.meters(phases)[0]
    area.voltage[onset:, area.columns(meter)[-1]] *= 3**0.5
    monitor, alerts = checked(area)
    assert causes(alerts) == [("overvoltage", meter)]
    assert monitor.status().faulty == {meter: "overvoltage"}
    assert monitor.status().unused == {"overvoltage": len(area.times) - onset}
