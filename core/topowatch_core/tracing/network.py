"""A network as a GIS or a solver holds it, whatever its file format."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

LOW_VOLTAGE = 1000.0
"""Volts between phases, below which a grid is low-voltage."""


@dataclass(frozen=True, slots=True)
class NetworkSwitch:
    switch_id: str
    ends: tuple[int, int]  # nodes
    state: str
    """CLOSED, OPEN or blank."""


@dataclass(frozen=True, slots=True)
class Network:
    """Nodes are numbered from 0."""

    nodes: int
    cables: NDArray[np.intp]  # [cables, 2], nodes
    cable_ids: Sequence[str]
    switches: Sequence[NetworkSwitch]
    transformers: Sequence[tuple[str, int]]
    """The name of each that is in service, and the node that it supplies."""
    node_numbers: Sequence[int] | None = None
    """If given, a section is named after its lowest."""


def components(nodes: int, links: ArrayLike) -> NDArray[np.intp]:
    """[nodes]: the lowest node that the `links`, [links, 2], join each to.

    SciPy has this too, but importing it would slow down the start of every replay.

    >>> components(4, [(0, 2)]).tolist()
    [0, 1, 0, 3]
    """
    part, ends = np.arange(nodes), np.asarray(links, np.intp).reshape(-1, 2)
    while len(ends := ends[ends[:, 0] != ends[:, 1]]):
        np.minimum.at(part, np.maximum(*ends.T), np.minimum(*ends.T))
        while not np.array_equal(lower := part[part], part):
            part = lower
        ends = part[ends]
    return part


def energised(
    nodes: int, links: ArrayLike, sources: Sequence[int], transformers: Sequence[tuple[int, int]]
) -> NDArray[np.bool_]:
    """[nodes]: which the sources reach. Each transformer is a pair of nodes, and feeds only its second."""
    part = components(nodes, links)
    live = {part[node] for node in sources}
    while more := {part[low] for high, low in transformers if part[high] in live} - live:
        live |= more
    return np.isin(part, list(live))
