"""Puts together what an engineer needs to see to believe an alert."""

from functools import lru_cache

import numpy as np

from topowatch_core.alerts import Evidence, Trace
from topowatch_core.estimate.findings import Support
from topowatch_core.network.register import Register
from topowatch_core.numerics import Floats, Ints
from topowatch_core.readings import INTERVAL_SECONDS, TERMINALS
from topowatch_core.window import MISSING, Window

NAMED_NEIGHBOURS = 5
SHORTEST_GAP = 12
"""Intervals without a reading from which a change is dated between two moments."""
GAP = 2**24


def evidence_of(support: Support, register: Register, subject: str) -> Evidence:
    def names(channels: Ints | None) -> tuple[str, ...]:
        near = dict.fromkeys([] if channels is None else channels.tolist())
        others = [channel for channel in near if register.meter_ids[channel] != subject]
        return tuple(_name(register, channel) for channel in others[:NAMED_NEIGHBOURS])

    trace = None
    if support.intervals is not None:
        trace = Trace(
            list(map(_seconds, support.intervals.tolist())),
            {name: _shown(volts) for name, volts in support.series.items()},
        )
    return Evidence(names(support.followed), names(support.follows), dict(support.scores), trace)


def gap_around(window: Window, channels: Ints, onset: int, now: int) -> tuple[int, int] | tuple[None, None]:
    """The last reading before and the first after the interval `onset`, in seconds, if they are far apart.

    Of the meters on one side of a switch, most must have been read.
    """
    start = now - window.length + 1
    heard = np.count_nonzero(window.steps(start, now + 1, channels) != MISSING, axis=1)
    read = start + np.flatnonzero(2 * heard > heard.max(initial=0) * (len(channels) > len(TERMINALS)))
    # A date is good to a few readings, and worse beside a long gap, which may hold the change as well.
    length, readings_off = np.diff(read), np.abs(np.arange(1, len(read)) - np.searchsorted(read, onset))
    is_near = (readings_off <= 2) | ((read[:-1] - length // 4 <= onset) & (onset <= read[1:] + length // 16))
    if not (length := length * (is_near & (length >= SHORTEST_GAP))).any():
        return None, None
    last, first = read[length.argmax() :][:2].tolist()
    return min(last, onset) * INTERVAL_SECONDS, max(first, onset) * INTERVAL_SECONDS


def _name(register: Register, channel: int) -> str:
    meter_id = register.meter_ids[channel]
    return f"{meter_id} {TERMINALS[register.terminals[channel]]}" if register.polyphase[channel] else meter_id


def _shown(volts: Floats) -> list[float | None]:
    return list(map(_volts, np.fmin(np.rint(100 * volts.astype(float)), GAP).astype(int).tolist()))


# One object for each value makes a thousand traces a quarter of the size.
@lru_cache(2**13)
def _seconds(interval: int) -> int:
    return interval * INTERVAL_SECONDS


@lru_cache(2**13)
def _volts(hundredths: int) -> float | None:
    return None if hundredths == GAP else hundredths / 100
