"""When many meters fail together, the grid is at fault."""

from dataclasses import replace

import numpy as np
import pytest

from tests.core.area import assert_same_volts, causes, replay, table, volts

ONSET = 4 * 96 + 30


def week_and_feeder():
    area = table(days=7)
    feeder = area.largest_feeder()
    return area, feeder, area.columns(*area.meters(feeder=feeder))


def phases_of(area, columns):
    records = {meter.meter_id: meter for meter in area.records.meters}
    return np.array([records[area.channels[n][0]].phase_of(int(area.channels[n][1][1]) - 1) for n in columns])


@pytest.mark.parametrize("rows", [1, 4, 150])
def test_a_dark_feeder_is_one_outage_and_missing_data(rows):
    area, feeder, columns = week_and_feeder()
    area.voltage[ONSET : ONSET + rows, columns] = 0
    monitor, alerts = replay(area)
    assert causes(alerts) == [("outage", feeder)]
    assert alerts[0].changed_at == alerts[0].detected_at == area.times[ONSET]
    assert monitor.status().unused == {"no_voltage": rows * len(columns)}
    assert_same_volts(volts(monitor, area), np.where(area.voltage > 0, area.voltage, np.nan))


def test_a_dark_area_is_one_outage_and_does_not_hide_the_next():
    area, feeder, columns = week_and_feeder()
    area.voltage[ONSET : ONSET + 8] = 0
    area.voltage[ONSET + 50 : ONSET + 52, columns] = 0
    assert causes(replay(area)[1]) == [("outage", area.records.area), ("outage", feeder)]


def test_hourly_meters_that_go_dark_one_after_another_are_one_outage():
    area, feeder, columns = week_and_feeder()
    area.voltage[ONSET : ONSET + 12, columns] = 0
    for n, meter in enumerate(area.meters()):
        area.voltage[np.ix_(np.arange(len(area.times)) % 4 != n % 4, area.columns(meter))] = np.nan
    assert causes(replay(area)[1]) == [("outage", feeder)]


@pytest.mark.parametrize("share", [0.001, 0.01, 0.22])
def test_failed_polls_that_come_as_zeros_are_no_outage(share):
    area = table(days=7)
    failed = np.random.default_rng(0).random((len(area.times), len(area.meters()))) < share
    for n, meter in enumerate(area.meters()):
        area.voltage[np.ix_(failed[:, n], area.columns(meter))] = 0
    monitor, alerts = replay(area)
    assert alerts == []
    assert monitor.status().unused == {"no_voltage": (area.voltage == 0).sum()}


def test_an_outage_stands_out_among_failed_polls():
    area, feeder, columns = week_and_feeder()
    area.voltage[np.random.default_rng(0).random(area.voltage.shape) < 0.22] = 0
    area.voltage[ONSET : ONSET + 8, columns] = 0
    assert causes(replay(area)[1]) == [("outage", feeder)]


def test_one_dark_meter_is_its_own_fault():
    area = table(days=2)
    meter = area.meters(phases=3)[0]
    area.voltage[50:, area.columns(meter)] = 0
    assert causes(replay(area)[1]) == [("no_voltage", meter)]


@pytest.mark.parametrize("left", [0, 0.4])
@pytest.mark.parametrize("three_phase", [True, False])
def test_a_blown_fuse_is_one_supply_fault(left, three_phase):
    area, feeder, columns = week_and_feeder()
    phases = phases_of(area, columns)
    area.voltage[ONSET : ONSET + 40, np.array(columns)[phases == np.bincount(phases).argmax()]] *= left
    if not three_phase:
        area.voltage[:, area.columns(*area.meters(phases=3))] = np.nan
    assert causes(replay(area)[1]) == [("supply_fault", feeder)]


@pytest.mark.parametrize("swing", [0.11, 0.3])
def test_a_loose_neutral_is_one_supply_fault(swing):
    area, feeder, columns = week_and_feeder()
    loose = ONSET + np.flatnonzero(np.arange(60) % 15 < 5)
    area.voltage[np.ix_(loose, columns)] *= 1 + np.float32([swing, -swing, swing])[phases_of(area, columns)]
    monitor, alerts = replay(area)
    assert causes(alerts) == [("supply_fault", feeder)]
    assert monitor.status().unused == {"supply_fault": len(loose) * len(columns)}


def test_an_outage_is_named_by_the_observed_feeder_when_the_records_are_mostly_blank():
    area, feeder, columns = week_and_feeder()
    area.voltage[ONSET : ONSET + 4, columns] = 0
    blank = {meter for n, meter in enumerate(area.meters()) if n % 2}
    meters = tuple(replace(m, feeder="") if m.meter_id in blank else m for m in area.records.meters)
    area.records = replace(area.records, meters=meters)
    assert causes(replay(area)[1]) == [("outage", feeder)]
