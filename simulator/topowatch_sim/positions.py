"""Where a grid's nodes and homes could lie. The simulation itself has no geometry."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from topowatch_sim.grids.grid import Grid
from topowatch_sim.scenario import ScenarioError

MOST_NODES = 3000
"""The layout's time and memory grow with their square."""
OHMS_PER_METRE, METRES = 0.25e-3, (10, 300)
"""A cable is drawn as long as its resistance suggests, within these bounds."""
HOME_METRES = (8, 16)
ROUNDS = 150

Points = NDArray[np.complex128]
"""Metres east, and i times metres north."""


class Branch(NamedTuple):
    component: str
    branch: int  # its id
    near: int  # rows of the network's nodes
    far: int
    metres: float


def branches(grid: Grid) -> list[Branch]:
    """Cables and links, open ones too."""
    row = {node: k for k, node in enumerate(grid.network["node"]["id"].tolist())}
    return [
        Branch(
            component,
            int(part["id"]),
            row[part["from_node"]],
            row[part["to_node"]],
            float(np.clip(metres, *METRES)),
        )
        for component in ("line", "link")
        for part in grid.network.get(component, ())
        for metres in [part["r1"] / OHMS_PER_METRE if component == "line" else 0]
    ]


def lay_out(grid: Grid, rng: np.random.Generator) -> tuple[Points, Points]:
    """[nodes] and [homes]. By stress majorisation, nodes lie about as far apart as along the cables."""
    if len(grid.sections) > MOST_NODES:
        raise ScenarioError(
            f"grid: {len(grid.sections)} nodes are too many to draw; use areas of up to {MOST_NODES}"
        )
    from scipy.sparse.linalg import eigsh

    apart = _distances(grid)
    squares = apart**2 - (apart**2).mean(axis=0)
    values, vectors = eigsh(
        squares.mean(axis=1)[:, None] - squares, 1 + (len(apart) > 2), v0=rng.random(len(apart))
    )
    nodes = vectors * np.sqrt(np.abs(values) / 2) @ np.array([1, 1j])[: len(values)]
    nodes += METRES[0] * np.exp(2j * np.pi * rng.random(len(nodes)))

    weights = np.divide(1, apart**2, out=np.zeros_like(apart), where=apart > 0)
    spread = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, hermitian=True)
    for _ in range(ROUNDS):
        pulls = weights * apart / np.maximum(np.abs(nodes[:, None] - nodes), 1e-9)
        nodes = spread @ (pulls.sum(axis=1) * nodes - pulls @ nodes)

    count = len(grid.homes)
    beside = rng.uniform(*HOME_METRES, count) * np.exp(2j * np.pi * rng.random(count))
    return nodes, nodes[[home.node for home in grid.homes]] + beside


def _distances(grid: Grid) -> NDArray[np.float64]:
    """[nodes, nodes]. Parts that no cable joins are set side by side."""
    from scipy.sparse.csgraph import connected_components, shortest_path

    lengths = np.zeros((len(grid.sections),) * 2)
    for branch in branches(grid):
        lengths[branch.near, branch.far] = branch.metres
    along = shortest_path(lengths, directed=False)
    joined = np.isfinite(along)
    count, part = connected_components(lengths, directed=False)
    reach = np.where(joined, along, 0).max(axis=1)
    middles = np.array([min(np.flatnonzero(part == k), key=reach.__getitem__) for k in range(count)])
    side = int(np.ceil(np.sqrt(count)))
    sites = (part % side + 1j * (part // side)) * (reach[middles].max() + METRES[1])
    from_middle = along[np.arange(len(part)), middles[part]]
    return np.where(
        joined, along, np.hypot(np.abs(sites[:, None] - sites), np.hypot(from_middle[:, None], from_middle))
    )
