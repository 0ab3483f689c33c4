"""A network as a GIS or a solver holds it, whatever its file format."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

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
    """[nodes]: one number for all that the `links`, [links, 2], join.

    >>> components(4, [(0, 2)]).tolist()
    [0, 1, 0, 2]
    """
    near, far = np.asarray(links, np.intp).reshape(-1, 2).T
    graph = coo_array((np.ones(len(near), bool), (near, far)), shape=(nodes, nodes))
    return connected_components(graph, directed=False)[1].astype(np.intp)


def energised(
    nodes: int, links: ArrayLike, sources: Sequence[int], transformers: Sequence[tuple[int, int]]
) -> NDArray[np.bool_]:
    """[nodes]: which the sources reach. Each transformer is a pair of nodes, and feeds only its second."""
    part = components(nodes, links)
    live = {part[node] for node in sources}
    while more := {part[low] for high, low in transformers if part[high] in live} - live:
        live |= more
    return np.isin(part, list(live))
