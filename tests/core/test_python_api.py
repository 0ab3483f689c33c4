"""The monitor as Python users meet it."""

import doctest
import gc
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.core.area import HOUR, assert_same_volts, every, replay, table, volts
from topowatch_core import AreaMonitor, MonitorSettings, Readings, resolution


def test_the_manual_s_example_runs():
    result = doctest.testfile(str(Path(__file__).parents[2] / "docs/python.md"), module_relative=False)
    assert result.attempted > 0
    assert result.failed == 0


def test_the_example_of_a_resolution_runs():
    assert doctest.testmod(resolution) == (0, 1)


def test_the_checks_alone_find_the_same_faults_and_no_topology():
    area = table(days=2)
    area.voltage[50:, 0] *= 10
    whole, alerts = replay(area)
    checks = AreaMonitor.checks_only(area.records)
    assert checks.update(area.readings()) + checks.flush() == alerts != []
    assert (checks.status(), checks.topology().channels) == (whole.status(), ())
    with pytest.raises(ValueError, match="cannot be saved"):
        checks.export()


def test_a_monitor_s_memory_is_freed_without_the_garbage_collector():
    gc.disable()
    try:
        window = weakref.ref(replay(table())[0].window)
        assert window() is None
    finally:
        gc.enable()


def test_readings_are_built_from_ordinary_arrays():
    stamps = np.array(["2026-01-12T00:00", "2026-01-12T00:15"], "datetime64[ns]")
    readings = Readings.from_arrays(np.array(["b", "007"], object), stamps, [230.5, 231], ["L3", "L1"])
    assert [readings.meter_ids[n] for n in readings.meter] == ["b", "007"]
    assert readings.terminal.tolist() == [2, 0]
    assert readings.time.tolist() == [1_768_176_000, 1_768_176_900]
    assert readings.voltage.tolist() == [230.5, 231]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([123], [0], [230]), "ids must be text"),
        ((["a"], ["yesterday"], [230]), "epoch seconds"),
        ((["a"], [np.datetime64("NaT")], [230]), "epoch seconds"),
        ((["a"], [0], [230], ["N"]), "L1, L2, L3"),
    ],
)
def test_arrays_that_could_be_misread_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        Readings.from_arrays(*arguments)


def test_settings_out_of_range_are_refused():
    with pytest.raises(ValueError, match="per unit, not 10"):
        MonitorSettings(voltage_band=10)
    with pytest.raises(ValueError, match="not -1"):
        MonitorSettings(lateness=-1)


def test_a_dictionary_may_grow_and_hold_other_areas():
    area = table(days=1)
    readings, fleet = area.readings(), [f"elsewhere-{n}" for n in range(1000)]
    monitor = AreaMonitor(area.records)
    for meter, meter_id in enumerate(readings.meter_ids):
        fleet.append(meter_id)
        own = readings.take(readings.meter == meter)
        monitor.update(replace(own, meter_ids=fleet, meter=own.meter + 1000), watermark=0)
    monitor.flush()
    assert_same_volts(volts(monitor, area), area.voltage)


def test_the_caller_may_reuse_its_arrays():
    area = table(days=1)

    def overwritten_after_use():
        for batch in every(HOUR, area.readings()):
            yield batch
            batch.voltage[:], batch.time[:], batch.meter[:] = 0, 0, 0

    assert_same_volts(volts(replay(area, overwritten_after_use())[0], area), area.voltage)
