"""The one small interface per task, through which another method replaces the monitor's own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from topowatch_core.records import AreaRecords, MeterRecord


@dataclass(frozen=True, slots=True)
class Sample:
    """The recent voltages of the channels that one transformer supplies."""

    area: str
    times: NDArray[np.int64]  # [intervals], epoch seconds
    voltage: NDArray[np.float32]  # [intervals, channels], per unit; NaN is missing
    meters: Sequence[MeterRecord]  # [channels]; a three-phase meter stands three times
    labels: NDArray[np.intp]  # [channels], the recorded phase or feeder as a class; -1 is blank
    classes: int  # 3 for phases; for feeders, how many the switch states give this transformer
    feeders: NDArray[np.intp]  # [channels], the feeders found so far; -1 is undecided


@dataclass(frozen=True, slots=True)
class Verdict:
    probability: NDArray[np.floating]  # [channels, classes]; the monitor names the columns
    epistemic: NDArray[np.floating] | None = None  # [channels], nats
    aleatoric: NDArray[np.floating] | None = None  # [channels], nats


class ChannelMethod(Protocol):
    """Sorts channels into phases, or into feeders. The same sample gives the same verdict."""

    def classify(self, sample: Sample) -> Verdict | None:
        """None if the sample is too thin for this method."""


@dataclass(frozen=True, slots=True)
class SwitchSample:
    """A run of intervals of a whole area."""

    records: AreaRecords
    times: NDArray[np.int64]  # [intervals], epoch seconds
    voltage: NDArray[np.float32]  # [intervals, channels], per unit; NaN is missing
    meter_ids: Sequence[str]  # [channels]
    terminals: Sequence[int]  # [channels]


class SwitchMethod(Protocol):
    """Says for each interval how likely switches are closed. It sees every interval once, in order."""

    def classify(self, sample: SwitchSample) -> Mapping[str, NDArray[np.floating]]:
        """Switch id -> [intervals], NaN for no opinion. Switches left out stay with the monitor."""

    def export(self) -> bytes:
        """What it has learnt while watching, for the monitor's state."""

    def restore(self, state: bytes) -> None: ...


@dataclass(frozen=True, slots=True)
class Methods:
    """One area's methods. None is the monitor's own."""

    phase: ChannelMethod | None = None
    feeder: ChannelMethod | None = None
    switch: SwitchMethod | None = None
    select: Callable[[NDArray[np.int64]], NDArray[np.bool_]] | None = None
    """Which of these times the monitor's own phase and feeder identification may use."""
