import numpy as np
import pytest

from topowatch_core import AreaMonitor, AreaRecords, MeterRecord, MonitorSettings, Readings
from topowatch_core.channels import Channels
from topowatch_core.topology import ChannelAnswer, Topology
from topowatch_core.voltages import Voltages
from topowatch_core.window import Window

FIRST = 96 * 20_000


def on_one_transformer(ids, phases):
    answers = tuple(
        ChannelAnswer(meter, "L1", "T1", "F1", phase, 1, 1, 1, "majority")
        for meter, phase in zip(ids, phases, strict=True)
    )
    return Topology("", answers, (), {}, {})


def voltages(deviation, phases="ABC", **settings):
    window, ids = Window(96 * 5), [f"m{n}" for n in range(len(phases))]
    window.append(FIRST, np.array(deviation, np.float32))
    channels = Channels(ids, [0] * len(ids), [0] * len(ids))
    return Voltages.of(window, channels, np.full(len(ids), 230), on_one_transformer(ids, phases), **settings)


def test_each_day_has_its_means_its_unbalance_and_its_share_outside_the_band():
    before, after = voltages([[-0.06, 0.03, 0.03]] * 96 + [[0.0, 0.0, 0.0]] * 96, band=0.05).balances["T1"]
    assert before.volts == pytest.approx((216.2, 236.9, 236.9))
    assert (before.unbalance, before.outside) == pytest.approx((0.06, 1 / 3))
    assert (after.volts, after.unbalance, after.outside) == ((230, 230, 230), 0, 0)
    assert (before.until, after.until) == ((FIRST + 96) * 900, (FIRST + 192) * 900)


def test_a_meter_that_has_changed_phase_does_not_blur_the_days_before():
    deviation = [[-0.06, 0.03, 0.03, -0.06]] * 96 + [[0.0] * 4] * 96
    before, _ = voltages(deviation, "ABCB", since=np.array([0, 0, 0, FIRST + 96])).balances["T1"]
    assert before.volts == pytest.approx((216.2, 236.9, 236.9))


def test_one_phase_alone_has_no_unbalance():
    (day,) = voltages([[0.01, 0.03]] * 96, "BB").balances["T1"]
    assert (day.volts, day.unbalance) == ((None, 234.6, None), None)


def test_a_meter_was_last_heard_at_its_last_usable_voltage():
    found = voltages([[0.0, 0.0, np.nan]] * 10 + [[0.0, np.nan, np.nan]] * 290)
    assert found.last_heard == {"m0": (FIRST + 299) * 900, "m1": (FIRST + 9) * 900}
    assert found.hourly[-1].tolist() == pytest.approx([230, np.nan, np.nan], nan_ok=True)


def test_a_monitor_without_readings_has_no_voltages():
    found = Voltages.of(Window(96), Channels(), np.empty(0), Topology("", (), (), {}, {}))
    assert (found.balances, found.last_heard, found.hourly.shape) == ({}, {}, (48, 0))


@pytest.mark.parametrize(
    ("service_transformer", "setting", "nominal", "outside"),
    [("", None, 230, 1 / 6), ("S1", None, 240, 0), ("", 240, 240, 0), ("S1", 220, 220, 1)],
)
def test_a_grid_that_runs_high_is_judged_against_its_own_nominal(
    service_transformer, setting, nominal, outside
):
    ids = [f"m{n}" for n in range(6)]
    records = AreaRecords(
        "a", tuple(MeterRecord(m, "T1", service_transformer=service_transformer) for m in ids)
    )
    monitor = AreaMonitor(records, MonitorSettings(nominal_volts=setting))
    volts = np.random.default_rng(0).normal([246] * 5 + [256], 0.3, (96, 6))
    monitor.update(Readings.from_arrays(ids, (FIRST + np.arange(96))[:, None] * 900, volts))
    monitor.flush()
    (day,) = monitor.voltages(topology=on_one_transformer(ids, "ABCABC")).balances["T1"]
    assert (day.nominal, day.outside) == pytest.approx((nominal, outside))
    assert day.volts == pytest.approx((246, 246, 251), abs=0.1)
