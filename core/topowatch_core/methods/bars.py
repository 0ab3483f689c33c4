"""Switch bars: the groups of switches whose joint state is one class.

T1 --/-- F1 --/--+--/-- F2 --/-- T2       The three switches around + are one bar with the sides
                 +--/-- F3 --/-- F4       F1, F2 and F3. Every other switch is a bar by itself.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from topowatch_core.records import CLOSED, AreaRecords, SwitchRecord

UNKNOWN = -1
"""A switch's state in an array, beside 0 for open and 1 for closed."""


class SwitchEntry(NamedTuple):
    """From `time` (epoch seconds) on, the switch is known to have been in `state`."""

    switch_id: str
    time: int
    state: str


@dataclass(frozen=True, slots=True)
class Bar:
    switches: tuple[str, ...]
    sides: tuple[frozenset[str], ...]
    """The recorded meters of each feeder that meets here. A transformer's side is its other meters."""


def find_bars(records: AreaRecords) -> list[Bar]:
    """The bars that have meters on two sides or more."""
    on_feeder, on_transformer = defaultdict(set), defaultdict(set)
    for meter in records.meters:
        on_feeder[meter.feeder].add(meter.meter_id)
        on_transformer[meter.transformer].add(meter.meter_id)
    groups = DisjointSet(records.switches)
    first_at: dict[str, SwitchRecord] = {}
    for switch in records.switches:
        for node in (switch.from_node, switch.to_node):
            if node not in on_feeder and node not in on_transformer:
                groups.merge(switch, first_at.setdefault(node, switch))
    bars = []
    for switches in groups.subsets():
        nodes = sorted({node for switch in switches for node in (switch.from_node, switch.to_node)})
        sides = [on_feeder[node] for node in nodes if node in on_feeder]
        sides += [on_transformer[node].difference(*sides) for node in nodes if node in on_transformer]
        metered = tuple(frozenset(side) for side in sides if side)
        if len(metered) >= 2:
            bars.append(Bar(tuple(sorted(switch.switch_id for switch in switches)), metered))
    return sorted(bars, key=lambda bar: bar.switches)


def logged_states(
    entries: Sequence[SwitchEntry], switches: Sequence[str], times: NDArray[np.int64]
) -> NDArray[np.int8]:
    """[intervals, switches]: each entry holds until the switch's next; before its first, UNKNOWN."""
    states = np.full((len(times), len(switches)), UNKNOWN, np.int8)
    for column, switch_id in enumerate(switches):
        own = sorted(
            (entry for entry in entries if entry.switch_id == switch_id), key=lambda entry: entry.time
        )
        values = np.array([UNKNOWN, *(entry.state == CLOSED for entry in own)])
        states[:, column] = values[np.searchsorted([entry.time for entry in own], times, side="right")]
    return states


def rows_by_state(states: NDArray) -> list[NDArray[np.intp]]:
    """The rows of each different state in [intervals, switches]."""
    return [np.flatnonzero((states == state).all(1)) for state in np.unique(states, axis=0)]


def chance_closed(probability: NDArray, states: NDArray) -> NDArray[np.float64]:
    """[..., states] and [states, switches] -> [..., switches], from even odds for each switch.

    A plain sum would favour what most states have. Added up over quiet nights, that is a false alert.

    >>> chance_closed(np.full(3, 1 / 3), np.array([[0, 1], [1, 0], [1, 1]])).tolist()
    [0.5, 0.5]
    """
    is_closed = np.where(states == UNKNOWN, 0.5, states)
    closed, opened = (
        probability @ (side / np.maximum(side.sum(0), 1)) for side in (is_closed, 1 - is_closed)
    )
    return closed / (closed + opened)
