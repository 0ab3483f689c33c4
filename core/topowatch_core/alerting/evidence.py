"""Puts together what an engineer needs to see to believe an alert."""

from functools import lru_cache
from typing import TypeVar

import numpy as np

from topowatch_core.alerts import Evidence, Trace
from topowatch_core.estimate.findings import Support
from topowatch_core.network.register import Register
from topowatch_core.numerics import Ints
from topowatch_core.readings import INTERVAL_SECONDS, TERMINALS
from topowatch_core.window import MISSING, Window

NAMED_NEIGHBOURS = 5
SHORTEST_GAP = 12
"""Intervals without a reading from which a change is dated between two moments."""
Number = TypeVar("Number", int, float)


def evidence_of(support: Support, register: Register, subject: str) -> Evidence:
    def names(channels: Ints | None) -> tuple[str, ...]:
        others = (
            c for c in ([] if channels is None else channels.tolist()) if register.meter_ids[c] != subject
        )
        return tuple(_name(register, channel) for channel in dict.fromkeys(others))[:NAMED_NEIGHBOURS]

    trace = None
    if support.intervals is not None:
        series = {name: np.round(volts.astype(float), 2).tolist() for name, volts in support.series.items()}
        trace = Trace(
            list(map(_shared, (support.intervals * INTERVAL_SECONDS).tolist())),
            {name: [None if v != v else _shared(v) for v in volts] for name, volts in series.items()},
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


@lru_cache(2**13, typed=True)
def _shared(number: Number) -> Number:
    """One object for each value, which makes a thousand traces a quarter of the size."""
    return number
