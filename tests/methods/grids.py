"""Small made-up voltages and simulated areas for the methods' tests."""

from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from topowatch_core.methods.bars import SwitchEntry
from topowatch_core.methods.interface import Sample, SwitchSample
from topowatch_core.readings import TERMINALS
from topowatch_core.records import CLOSED, OPEN, MeterRecord
from topowatch_sim import Event, Scenario, simulate_area

DAY = 86_400


def grouped(groups: NDArray, intervals: int = 192, seed: int = 0) -> NDArray[np.float32]:
    """[intervals, channels] per unit: a shared level, a swing per group, noise, and 10% gaps."""
    random = np.random.default_rng(seed)
    swings = random.normal(0, 0.003, (intervals, max(groups) + 1))
    noise = random.normal(0, 0.0005, (intervals, len(groups)))
    voltage = 1 + random.normal(0, 0.005, (intervals, 1)) + swings[:, groups] + noise
    return np.where(random.random(voltage.shape) < 0.1, np.nan, voltage).astype(np.float32)


def sample_of(groups: NDArray, labels: NDArray, **changes) -> Sample:
    voltage = grouped(groups)
    meters = [MeterRecord(f"M{channel}") for channel in range(len(groups))]
    times = 900 * np.arange(len(voltage))
    return replace(Sample("area", times, voltage, meters, labels, 3, np.full(len(groups), -1)), **changes)


def same_groups(first: NDArray, second: NDArray) -> bool:
    return np.array_equal(first[:, None] == first, second[:, None] == second)


def bar_scenario(open_by_day: str) -> Scenario:
    """Three feeders meet at a bar. Each digit is a day, and says which of the switches is open.

    T1 -- F1 --/--+--/-- F2 -- T2
                  +--/-- F3 -- T3
    """
    grid = {"kind": "bar", "transformers": 3, "homes": 15, "length_scale": 3}
    scenario = Scenario().but(days=len(open_by_day), grid=grid)
    switches = sorted(s.switch_id for s in simulate_area(scenario).records.switches if s.state == OPEN)
    closed = np.array([[digit != str(switch) for switch in range(3)] for digit in open_by_day], int)
    events = [
        Event(kind="switch", day=day, subject=switches[switch], to=(OPEN, CLOSED)[closed[day, switch]])
        for day, switch in np.argwhere(np.diff(closed, axis=0, prepend=0)).tolist()
    ]
    return scenario.but(events=events)


@cache
def switched_bar(open_by_day: str = "001122012012") -> tuple[SwitchSample, list[SwitchEntry]]:
    """The whole run as one sample, and its switching log."""
    area = simulate_area(bar_scenario(open_by_day))
    start = area.scenario.start_time
    log = [SwitchEntry(switch.switch_id, start, switch.state) for switch in area.records.switches]
    days = list(area.days())
    log += [SwitchEntry(c.subject, c.changed_at, c.after) for day in days for c in day.changes]
    sample = SwitchSample(
        area.records,
        np.concatenate([day.times for day in days]),
        np.vstack([day.voltage for day in days]) / np.float32(230),
        [meter_id for meter_id, _ in area.channels],
        [TERMINALS.index(terminal) for _, terminal in area.channels],
    )
    return sample, log


def part(sample: SwitchSample, start: int, stop: int | None = None) -> SwitchSample:
    return replace(sample, times=sample.times[start:stop], voltage=sample.voltage[start:stop])
