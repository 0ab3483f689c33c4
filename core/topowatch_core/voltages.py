"""An area's recent voltages, summed up for people: by transformer and phase, and by channel."""

from collections import defaultdict
from dataclasses import dataclass
from math import isnan

import numpy as np
from numpy.typing import NDArray

from topowatch_core.channels import Channels
from topowatch_core.quick_numpy import count_along, median, nan_as_zero
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY, INTERVALS_PER_HOUR, TERMINALS
from topowatch_core.records import PHASES
from topowatch_core.topology import Topology
from topowatch_core.window import Window

DEFAULT_BAND = 0.1
"""Per unit on either side of nominal, as in EN 50160."""
BALANCE_DAYS, RECENT_HOURS = 14, 48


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
    nominal: float | None = None
    """The volts that the band lies around, at most of the meters."""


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
        since: NDArray | None = None,
        declared: NDArray | None = None,
    ) -> "Voltages":
        """In volts [channels], `nominal` is the window's unit, and `declared` the middle of the band where
        that differs. A channel counts in the balances from the interval `since`."""
        declared = nominal if declared is None else declared
        names = [(m, TERMINALS[t]) for m, t in zip(channels.meter_ids, channels.terminals, strict=True)]
        stop = -(-window.stop // INTERVALS_PER_HOUR) * INTERVALS_PER_HOUR
        recent = _hourly(window.read(stop - RECENT_HOURS * INTERVALS_PER_HOUR, stop))
        days = min(days, max(-((max(window.first, 0) - stop) // INTERVALS_PER_DAY), 1))
        start = stop - days * INTERVALS_PER_DAY

        def in_place(columns: NDArray) -> NDArray:
            deviation = window.read(start, stop, columns)
            if since is not None and (since[columns] > start).any():
                deviation[np.arange(start, stop)[:, None] < since[columns]] = np.nan
            return deviation

        balances = {
            transformer: _balances(in_place(columns), phases, nominal[columns], declared[columns], band, stop)
            for transformer, (columns, phases) in _columns_by_transformer(names, topology).items()
        }
        hourly = ((1 + recent) * nominal).astype(np.float32)
        return cls(band, balances, _last_heard(window, channels), stop * INTERVAL_SECONDS, names, hourly)


def mean_of_present(values: NDArray, axis: int) -> NDArray:
    """NaN, and no warning, where all are missing."""
    counts = count_along(np.isfinite(values), axis)
    return nan_as_zero(values).sum(axis) / np.where(counts, counts, np.nan)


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


def _balances(
    deviation: NDArray, phases: NDArray, nominal: NDArray, declared: NDArray, band: float, stop: int
) -> list[Balance]:
    """Of the days with readings. `deviation` [intervals, channels] is per unit, and ends at `stop`.

    Hours are compared, since polled meters take turns.
    """
    days = len(deviation) // INTERVALS_PER_DAY
    lowest, highest = ((declared / nominal * (1 + side) - 1).astype(np.float32) for side in (-band, band))
    unit, middle = float(median(nominal)), float(np.sort(declared)[len(declared) // 2])
    readings, outside = (
        count_along(flags.reshape(days, -1), 1).tolist()
        for flags in (np.isfinite(deviation), (deviation < lowest) | (deviation > highest))
    )
    hourly = 1 + _hourly(deviation)
    by_phase = np.array([mean_of_present(hourly[:, phases == phase], 1) for phase in PHASES])
    by_phase = by_phase.reshape(len(PHASES), days, -1)
    means = mean_of_present(by_phase, 2)
    return [
        Balance(
            (stop - (days - 1 - day) * INTERVALS_PER_DAY) * INTERVAL_SECONDS,
            tuple(None if isnan(mean) else round(mean * unit, 2) for mean in means[:, day].tolist()),
            _unbalance(by_phase[np.isfinite(means[:, day]), day]),
            outside[day] / readings[day],
            middle,
        )
        for day in range(days)
        if readings[day]
    ]


def _unbalance(by_phase: NDArray) -> float | None:
    """From [phases with a reading, hours]."""
    together = by_phase[:, np.isfinite(by_phase).all(0)]
    if len(together) < 2 or not together.size:
        return None
    return round(float(np.abs(together / together.mean(0) - 1).max(0).mean()), 5)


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
