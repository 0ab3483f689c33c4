"""The change-point test and the dating, on a grid of one line.

busbar ---+-----+-----+-----+-----+-----+     six homes on each of three phases
          0     1     2     3     4     5
"""

import numpy as np
import pytest

from topowatch_core import AreaMonitor, AreaRecords, MeterRecord, Readings

HOMES, DAYS, MIDNIGHT = 6, 9, 1_800_057_600
IDS = [f"{phase}{home}" for phase in "ABC" for home in range(HOMES)]
TIMES = MIDNIGHT + 900 * np.arange(96 * DAYS)
ONSET = 96 * 6 + 40


def voltages(seed):
    """[times, phases, homes]. A current drops its own phase, and lifts the others through the neutral."""
    rng = np.random.default_rng(seed)
    loads = rng.gamma(1, 1, (len(TIMES), 3, HOMES))
    drops = 0.12 * loads[:, :, ::-1].cumsum(axis=2)[:, :, ::-1].cumsum(axis=2)
    level = 232 + rng.normal(0, 0.3, len(TIMES)).cumsum()[:, None, None] / 4
    return level - 1.5 * drops + 0.5 * drops.sum(axis=1, keepdims=True) + rng.normal(0, 0.03, loads.shape)


def alerts_of(voltage):
    monitor = AreaMonitor(AreaRecords("area", tuple(MeterRecord(m, "T", "F", m[0]) for m in IDS)))
    readings = Readings.from_arrays(IDS, TIMES[:, None], voltage.reshape(len(TIMES), -1).round(1))
    return [alert for alert in monitor.update(readings) + monitor.flush() if alert.kind != "data_quality"]


def with_a3_on_b(seed):
    voltage = voltages(seed)
    voltage[ONSET:, 0, 3] = voltage[ONSET:, 1, 2:4].mean(axis=1)
    return voltage


@pytest.mark.parametrize("seed", range(3))
def test_a_home_that_changes_phase_is_found_within_hours_and_dated(seed):
    (alert,) = alerts_of(with_a3_on_b(seed))
    assert (alert.kind, alert.subject, alert.before, alert.after) == ("phase_change", "A3", "A", "B")
    assert abs(alert.changed_at - TIMES[ONSET]) <= 900
    assert alert.detected_at - TIMES[ONSET] <= 4 * 3600
    assert {name[0] for name in alert.evidence.followed} == {"A"}
    assert {name[0] for name in alert.evidence.follows} == {"B"}


def test_a_mean_over_a_partly_dark_interval_misleads_nobody():
    voltage = with_a3_on_b(0)
    voltage[ONSET, 0, 3], voltage[ONSET + 1 : ONSET + 3, 0, 3], voltage[ONSET + 3, 0, 3] = 200, np.nan, 205
    (alert,) = alerts_of(voltage)
    assert (alert.subject, alert.after) == ("A3", "B")
    assert alert.detected_at - TIMES[ONSET] <= 5 * 3600


@pytest.mark.parametrize("nuisance", ["new meter", "charger", "silent neighbours"])
def test_what_spoils_a_prediction_but_moves_nobody_is_no_change(nuisance):
    voltage, rng = voltages(0), np.random.default_rng(1)
    if nuisance == "new meter":
        voltage[ONSET:, 0, 3] += 1.1
    elif nuisance == "charger":
        voltage[ONSET:, 0, 3] -= 1.5 * np.repeat(rng.random(len(TIMES) // 8) < 0.2, 8)[ONSET:]
    else:
        voltage[ONSET:, 0, [0, 1, 2, 4, 5]] = np.nan
    assert alerts_of(voltage) == []
