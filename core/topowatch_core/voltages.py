"""An area's recent voltages, summed up for people: by transformer and phase, and by channel."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from topowatch_core.channels import Channels
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY, TERMINALS
from topowatch_core.records import PHASES
from topowatch_core.topology import Topology
from topowatch_core.window import Window

DEFAULT_BAND = 0.1
"""Per unit on either side of nominal, as in EN 50160."""
BALANCE_DAYS, RECENT_HOURS = 14, 48
INTERVALS_PER_HOUR = 3600 // INTERVAL_SECONDS


@dataclass(frozen=True, slots=True)
class Balance:
    """A transformer's voltages over 24 hours, at the meters that it supplies now."""

    until: int  # epoch seconds
    volts: tuple[float | None, ...]
    """The mean of each phase; None for one without a reading."""
    unbalance: float | None
    """A phase's largest deviation from the mean of the phases, as a share of it; the mean over the hours."""
    outside: float
    """The share of readings outside the voltage band."""


@dataclass(frozen=True, slots=True)
class Voltages:
    band: float  # per unit
    balances: dict[str, list[Balance]]  # by transformer, oldest first
    last_heard: dict[str, int]
    """Meter id -> the start of its last interval with a usable voltage, if that lies in the window."""
    until: int  # epoch seconds, the end of the last hour
    channels: list[tuple[str, str]]  # meter id and terminal
    hourly: NDArray[np.float32]  # [hours, channels], volts; NaN is missing

    @classmethod
    def of(
        cls,
        window: Window,
        channels: Channels,
        nominal: NDArray,
        topology: Topology,
        band: float = DEFAULT_BAND,
        days: int = BALANCE_DAYS,
    ) -> "Voltages":
        """`nominal` [channels] is in volts."""
        names = [(m, TERMINALS[t]) for m, t in zip(channels.meter_ids, channels.terminals, strict=True)]
        stop = -(-window.stop // INTERVALS_PER_HOUR) * INTERVALS_PER_HOUR
        recent = _hourly(window.read(stop - RECENT_HOURS * INTERVALS_PER_HOUR, stop))
        balances: dict[str, list[Balance]] = {}
        for transformer, (columns, phases) in _columns_by_transformer(names, topology).items():
            volts = float(np.median(nominal[columns]))
            ends = range(stop - (days - 1) * INTERVALS_PER_DAY, stop + 1, INTERVALS_PER_DAY)
            found = [
                _balance(window.read(end - INTERVALS_PER_DAY, end, columns), phases, volts, band, end)
                for end in ends
            ]
            balances[transformer] = [balance for balance in found if balance]
        hourly = ((1 + recent) * nominal).astype(np.float32)
        return cls(band, balances, _last_heard(window, channels), stop * INTERVAL_SECONDS, names, hourly)


def mean_of_present(values: NDArray, axis: int) -> NDArray:
    """NaN, and no warning, where all are missing."""
    counts = np.isfinite(values).sum(axis)
    return np.nansum(values, axis) / np.where(counts, counts, np.nan)


def _hourly(deviation: NDArray) -> NDArray:
    hours = len(deviation) // INTERVALS_PER_HOUR
    return mean_of_present(deviation.reshape(hours, INTERVALS_PER_HOUR, deviation.shape[1]), 1)


def _columns_by_transformer(
    names: list[tuple[str, str]], topology: Topology
) -> dict[str, tuple[NDArray, NDArray]]:
    """Its columns of the window, and the phase of each."""
    column_of, found = {name: column for column, name in enumerate(names)}, defaultdict(list)
    for answer in topology.channels:
        if (column := column_of.get((answer.meter_id, answer.channel))) is not None:
            found[answer.transformer].append((column, answer.phase))
    return {
        transformer: (np.array([column for column, _ in pairs]), np.array([phase for _, phase in pairs]))
        for transformer, pairs in found.items()
        if transformer
    }


def _balance(deviation: NDArray, phases: NDArray, nominal: float, band: float, end: int) -> Balance | None:
    """`deviation` [intervals, channels] is per unit. Hours are compared, since polled meters take turns."""
    readings = int(np.isfinite(deviation).sum())
    if not readings:
        return None
    hourly = 1 + _hourly(deviation)
    by_phase = np.array([mean_of_present(hourly[:, phases == phase], 1) for phase in PHASES])
    means = mean_of_present(by_phase, 1)
    present = by_phase[np.isfinite(means)]
    together = present[:, np.isfinite(present).all(0)]
    unbalance = None
    if len(together) > 1 and together.size:
        unbalance = round(float(np.abs(together / together.mean(0) - 1).max(0).mean()), 5)
    volts = tuple(round(mean * nominal, 2) if np.isfinite(mean) else None for mean in means.tolist())
    return Balance(end * INTERVAL_SECONDS, volts, unbalance, int((np.abs(deviation) > band).sum()) / readings)


def _last_heard(window: Window, channels: Channels) -> dict[str, int]:
    heard: dict[str, int] = {}
    waiting = np.arange(len(channels))
    for end in range(window.stop, window.stop - window.length, -INTERVALS_PER_DAY):
        if not len(waiting):
            break
        present = np.isfinite(window.read(end - INTERVALS_PER_DAY, end, waiting))[::-1]
        found = present.any(0)
        for column, back in zip(waiting[found].tolist(), present.argmax(0)[found].tolist(), strict=True):
            meter_id = channels.meter_ids[column]
            heard[meter_id] = max(heard.get(meter_id, 0), (end - 1 - back) * INTERVAL_SECONDS)
        waiting = waiting[~found]
    return heard
