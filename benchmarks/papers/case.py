"""One simulated area as arrays, and what the default monitor makes of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

from topowatch_core import AreaMonitor, AreaRecords, Readings, Topology
from topowatch_core.readings import INTERVALS_PER_DAY, TERMINALS
from topowatch_sim import Scenario, simulate_area

WEEK = Scenario().but(days=7, grid={"three_phase": 0}, loads={"pv": 0}, meters={"lost": 0})
"""Winter, single-phase homes, no PV, no gaps, true records and no changes: what each study varies."""
IDEAL_WEEK = WEEK.but(
    loads={"taps": False}, meters={"accuracy_class": 0, "noise_percent": 0, "resolution": 0.001}
)
HOMES_PER_CONNECTION = {"single": 1.0, "multiple": 1.5}


@dataclass(frozen=True)
class Case:
    records: AreaRecords
    channels: list[tuple[str, int]]  # meter id, terminal
    times: NDArray[np.int64]  # [intervals]
    voltage: NDArray[np.float32]  # [intervals, channels], volts
    feeder: NDArray[np.str_]  # [channels], the truth
    phase: NDArray[np.str_]  # [channels]

    @staticmethod
    def of(scenario: Scenario, seed: int) -> "Case":
        area = simulate_area(scenario, seed)
        days, truth = list(area.days()), area.truth().channels
        return Case(
            area.records,
            [(channel.meter_id, TERMINALS.index(channel.channel)) for channel in truth],
            np.concatenate([day.times for day in days]),
            np.vstack([day.voltage for day in days]),
            np.array([channel.feeder for channel in truth]),
            np.array([channel.phase for channel in truth]),
        )

    def losing(self, share: float, seed: int) -> "Case":
        lost = np.random.default_rng(seed).random(self.voltage.shape) < share
        return replace(self, voltage=np.where(lost, np.nan, self.voltage))

    def recording(self, field: str, known: NDArray[np.bool_] | bool) -> "Case":
        """With the phase or feeder of only the `known` channels' meters left in the records."""
        kept = {self.channels[channel][0] for channel in np.flatnonzero(known)}
        meters = [
            meter if meter.meter_id in kept else replace(meter, **{field: ""})
            for meter in self.records.meters
        ]
        return replace(self, records=replace(self.records, meters=tuple(meters)))

    def watched(self) -> Iterator[Topology]:
        """The default monitor's answer at the end of each day."""
        monitor = AreaMonitor(self.records)
        for start in range(0, len(self.times), INTERVALS_PER_DAY):
            monitor.update(self._readings(slice(start, start + INTERVALS_PER_DAY)))
            monitor.flush()
            yield monitor.topology()

    def default(self, field: str) -> NDArray[np.str_]:
        """The default monitor's last phase or feeder of each channel; blank if undecided."""
        monitor = AreaMonitor(self.records)
        monitor.update(self._readings(slice(None)))
        monitor.flush()
        found = {(row.meter_id, row.channel): getattr(row, field) for row in monitor.topology().channels}
        return np.array([found.get((meter, TERMINALS[terminal]), "") for meter, terminal in self.channels])

    def _readings(self, intervals: slice) -> Readings:
        voltage, times = self.voltage[intervals], self.times[intervals]
        row, column = np.nonzero(np.isfinite(voltage))
        meter_ids, meter = np.unique([meter_id for meter_id, _ in self.channels], return_inverse=True)
        terminal = np.array([terminal for _, terminal in self.channels], np.int8)
        return Readings(
            meter_ids.tolist(),
            meter.astype(np.int32)[column],
            terminal[column],
            times[row],
            voltage[row, column],
        )


def accuracy(true: NDArray, found: NDArray) -> float:
    """Percent right under the best one-to-one naming of the groups found. A blank is wrong."""
    counts = _counts(true, found)
    return 100 * counts[linear_sum_assignment(counts, maximize=True)].sum() / len(true)


def purity(true: NDArray, found: NDArray) -> float:
    """Equation 15 of the first paper, in percent. A blank is wrong."""
    return 100 * _counts(true, found).max(0, initial=0).sum() / len(true)


def _counts(true: NDArray, found: NDArray) -> NDArray:
    answered = found.astype(str) != ""
    return contingency_matrix(true[answered], found[answered])
