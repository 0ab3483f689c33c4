"""Faults of many meters at once, in towns where nothing is reconnected. Hardly any may pass for a change."""

from dataclasses import replace

import numpy as np
import pytest

from tests.tracking.towns import town
from topowatch_core import AreaMonitor
from topowatch_core.scoring import Findings, score


def silent_feeders(readings, records):
    feeders = sorted({meter.feeder for meter in records.meters})[::2]
    silent = [meter.meter_id for meter in records.meters if meter.feeder in feeders]
    return readings.take(~np.isin(readings.meter_ids, silent)[readings.meter])


def mornings_filled_in(readings, _):
    voltage, hour = readings.voltage.copy(), readings.time % 86_400 / 3600
    for meter in range(0, len(readings.meter_ids), 12):
        own = (readings.meter == meter) & (readings.terminal == 0)
        gap = own & (hour > 5) & (hour < 17)
        if (kept := own & ~gap).any():
            voltage[gap] = np.interp(hour[gap], hour[kept], voltage[kept]).round(1)
    return replace(readings, voltage=voltage)


def clocks_slipped(readings, _):
    return replace(readings, time=readings.time - 900 * (readings.meter % 7 == 0))


@pytest.mark.parametrize(
    ("fault", "most"), [(silent_feeders, 1), (mornings_filled_in, 6), (clocks_slipped, 3)]
)
def test_few_meters_are_said_to_have_moved(fault, most):
    """Of about 500 in three towns, over five days of the fault."""
    changes = []
    for seed in range(3):
        area = town(days=11, seed=seed, meters={"metered": 0.6})
        monitor, alerts = AreaMonitor(area.records), []
        for number, day in enumerate(area.days()):
            alerts += monitor.update(fault(day.readings, area.records) if number >= 6 else day.readings)
        changes += [alert for alert in alerts + monitor.flush() if alert.kind.endswith("_change")]
    assert len({alert.subject for alert in changes}) <= most


@pytest.mark.parametrize(("kind", "days_back"), [("town-summer", 1), ("town-summer", 7), ("us-feeder", 1)])
def test_days_that_a_head_end_has_copied_move_no_meter(kind, days_back):
    area, rng = town(kind=kind, days=12, seed=1), np.random.default_rng(0)
    monitor, alerts, sent = AreaMonitor(area.records), [], []
    for day in area.days():
        readings = day.readings
        parts = [readings]
        if len(sent) >= 7:
            is_copied = rng.random(len(readings.meter_ids)) < 0.1
            copies = (part.take(is_copied[part.meter]) for part in sent[-days_back])
            parts = [replace(part, time=part.time + days_back * 86_400) for part in copies]
            parts.append(readings.take(~is_copied[readings.meter]))
        sent.append(parts)
        columns = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in ("meter", "terminal", "time", "voltage")
        }
        alerts += monitor.update(replace(readings, **columns))
    assert [alert for alert in alerts + monitor.flush() if alert.kind.endswith("_change")] == []


@pytest.mark.parametrize(("share", "from_day"), [(0.4, 0), (0.85, 0), (0.4, 5), (1, 5)])
def test_meters_that_send_only_the_full_hour_keep_their_phases(share, from_day):
    for seed in range(2):
        area = town(kind="town-summer", days=10, seed=seed)
        monitor, alerts = AreaMonitor(area.records), []
        for number, day in enumerate(area.days()):
            readings = day.readings
            is_hourly = np.random.default_rng(0).random(len(readings.meter_ids)) < share
            is_unsent = is_hourly[readings.meter] & (readings.time % 3600 > 0) & (number >= from_day)
            alerts += monitor.update(readings.take(~is_unsent))
        alerts += monitor.flush()
        found = score(area.records, area.truth(), Findings.of([monitor.topology()], alerts))
        assert (len(found.false_changes), len(found.false_mismatches)) == (0, 0)
