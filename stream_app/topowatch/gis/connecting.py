"""Joins lines and points into nodes: by node id where there is one, and otherwise by position.

A line connects at its ends, to the end or the side of another. Lines that merely cross do not connect.
All lengths are metres.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from topowatch_core.tracing.network import components

SAME_SPOT = 0.02
"""What projecting and rounding coordinates can put between two copies of a vertex."""
STATION = 5.0
"""A transformer is often drawn in the middle of its building, and its cables up to the wall."""

Ints = NDArray[np.intp]
Shapes = NDArray[np.object_]


@dataclass(frozen=True, slots=True)
class Drawing:
    lines: Shapes  # [lines], None without geometry
    end_ids: NDArray[np.str_]  # [lines, 2], blank without an id
    is_cable: NDArray[np.bool_]  # [lines]; the others are switches
    devices: Shapes  # [devices], points
    device_ids: NDArray[np.str_]  # [devices]
    transformers: int
    """So many of the first devices. The others are switches."""
    services: Shapes  # [service points]


@dataclass(frozen=True, slots=True)
class Connections:
    """A piece is a line, or its part between two nodes on it. Pieces stand in order along their lines."""

    positions: NDArray[np.float64]  # [nodes, 2]
    node_ids: dict[str, int]
    pieces: Ints  # [pieces, 2], nodes
    line: Ints  # [pieces]
    span: NDArray[np.float64]  # [pieces, 2], along the line
    devices: Ints  # [devices], nodes
    loose: Ints
    """The lines that have an end at which there is nothing."""


def connect(drawing: Drawing, snap: float) -> Connections:
    """`snap` is the widest gap that is closed at an end that would otherwise be loose."""
    ends = np.stack([shapely.get_point(drawing.lines, 0), shapely.get_point(drawing.lines, -1)], axis=1)
    terminals = np.concatenate([ends.ravel(), drawing.devices])
    node, node_ids = _nodes(terminals, drawing)
    joiner = _Joiner(drawing, terminals, node, node >= len(terminals))
    joiner.join(snap)

    merged = components(2 * len(terminals), np.concatenate(joiner.links))
    used, node = np.unique(merged[node], return_inverse=True)
    positions = np.full((len(used), 2), np.nan)
    placed = ~shapely.is_missing(terminals)
    positions[node[placed]] = coordinates(terminals[placed])

    lines, lengths = np.arange(len(ends)), np.nan_to_num(shapely.length(drawing.lines))
    tapped, along, tap = map(np.concatenate, zip(*joiner.taps, strict=True))
    stop_line = np.concatenate([lines, tapped, lines])
    stop_along = np.concatenate([0 * lengths, along, lengths])
    stop_node = node[np.concatenate([2 * lines, tap, 2 * lines + 1])]
    order = np.lexsort((stop_along, stop_line))
    stops = np.stack([order[:-1], order[1:]], axis=1)[np.diff(stop_line[order]) == 0]
    pieces, devices = stop_node[stops], node[ends.size :]

    bare = np.bincount(np.concatenate([pieces.ravel(), devices]))[node[: ends.size]] == 1
    loose = np.unique(np.flatnonzero(bare & ~joiner.served) // 2)
    named = dict(zip(node_ids, np.searchsorted(used, merged[list(node_ids.values())]).tolist(), strict=True))
    return Connections(positions, named, pieces, stop_line[stops[:, 0]], stop_along[stops], devices, loose)


def coordinates(points: Shapes) -> NDArray[np.float64]:
    """[points, 2]; NaN for None."""
    return np.stack([shapely.get_x(points), shapely.get_y(points)], axis=1)


def nearest(points: Shapes, shapes: Shapes, reach: float) -> tuple[Ints, Ints]:
    """The points that have a shape within reach, and for each the nearest."""
    found = shapely.STRtree(shapes).query_nearest(points, max_distance=reach, all_matches=False)
    return found[0], found[1]


def _nodes(terminals: Shapes, drawing: Drawing) -> tuple[Ints, dict[str, int]]:
    """Terminals with one id, or on one spot, share a node. Nodes that have an id are numbered last."""
    count, placed = len(terminals), np.flatnonzero(~shapely.is_missing(terminals))
    spots, first, spot_of = np.unique(
        coordinates(terminals[placed]).round(3), axis=0, return_index=True, return_inverse=True
    )
    close = placed[first][cKDTree(spots).query_pairs(SAME_SPOT, output_type="ndarray")]
    spot = components(count, np.concatenate([close, np.stack([placed, placed[first][spot_of]], axis=1)]))

    # A device's id counts only if some line ends there.
    device_ids = np.where(np.isin(drawing.device_ids, drawing.end_ids), drawing.device_ids, "")
    ids = np.concatenate([_oriented(drawing.end_ids, spot[: drawing.end_ids.size]).ravel(), device_ids])
    named = ids != ""
    names, number = np.unique(ids[named], return_inverse=True)
    of_spot = np.arange(count)
    of_spot[spot[named]] = count + number
    node = of_spot[spot]
    node[named] = count + number
    return node, {name: count + k for k, name in enumerate(names.tolist())}


def _oriented(end_ids: NDArray[np.str_], spots: Ints) -> NDArray[np.str_]:
    """A line may be drawn from its `to` node. An id is at the spot that its lines have in common."""
    number = np.unique(end_ids, return_inverse=True)[1].reshape(-1, 2, 1)
    pairs = number * (spots.max(initial=0) + 1) + spots.reshape(-1, 1, 2)  # [lines, id, end]
    _, pair, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    seen = counts[pair.reshape(-1, 2, 2)] * (end_ids != "")[:, :, None]
    backwards = seen[:, 0, 1] + seen[:, 1, 0] > seen[:, 0, 0] + seen[:, 1, 1]
    return np.where(backwards[:, None], end_ids[:, ::-1], end_ids)


class _Joiner:
    """Finds the connections that are not drawn end to end. Terminals are line ends, then devices."""

    def __init__(self, drawing: Drawing, terminals: Shapes, node: Ints, named: NDArray[np.bool_]) -> None:
        self._drawing, self._terminals, self._node, self._named = drawing, terminals, node, named
        self._ends = drawing.end_ids.size
        self._cables = shapely.STRtree(np.where(drawing.is_cable, drawing.lines, np.array(None)))
        self.links: list[Ints] = []  # each [links, 2], nodes
        self.taps: list[tuple[Ints, NDArray, Ints]] = []  # lines, metres along them, terminals
        self.served = np.zeros(self._ends, bool)

    def join(self, snap: float) -> None:
        node, ends, terminals = self._node, self._ends, self._terminals
        devices = np.arange(ends, len(node))
        # The end of a service cable must not jump to the neighbour's.
        near, service = nearest(terminals[:ends], self._drawing.services, snap)
        self.served[near[np.bincount(service)[service] == 1]] = True
        unnamed = np.flatnonzero(~self._named[:ends] & ~self.served)
        # Devices come first: two cables that overlap a little at a switch must not pass it by.
        near, device = nearest(terminals[unnamed], terminals[devices], snap)
        gap = np.bincount(node)[node[unnamed[near]]] == 1
        snapped, reached = unnamed[near[gap]], devices[device[gap]]
        self._link(snapped, reached)

        first = np.unique(node, return_index=True)[1]
        first = first[~self._named[first] & ~np.isin(node[first], node[snapped])]
        free = np.setdiff1d(first, self._onto_cables(first, SAME_SPOT))
        loose = np.intersect1d(free[np.bincount(node)[node[free]] == 1], unnamed)
        lone = np.setdiff1d(devices[np.isin(node[devices], node[free[free >= ends]])], reached)
        stations = lone[lone < ends + self._drawing.transformers]
        near, station = nearest(terminals[loose], terminals[stations], STATION)
        self._link(loose[near], stations[station])
        loose, lone = np.delete(loose, near), np.setdiff1d(lone, stations[station])

        # Ends that meet, each a little off, are one node however many they are.
        close = shapely.STRtree(terminals[loose]).query(terminals[loose], "dwithin", snap)
        self._link(*loose[close])
        self._onto_cables(np.concatenate([loose, np.setdiff1d(lone, stations)]), snap)
        # A station whose cables all start at switches is reached through those.
        stations = np.intersect1d(lone, stations)
        switches = terminals[ends + self._drawing.transformers :]
        self._onto_cables(np.delete(stations, nearest(terminals[stations], switches, STATION)[0]), STATION)

    def _link(self, terminals: Ints, others: Ints) -> None:
        self.links.append(self._node[np.stack([terminals, others], axis=1)])

    def _onto_cables(self, terminals: Ints, reach: float) -> Ints:
        """Joins each to the nearest cable that does not end at its node, and returns those that found one."""
        lines, node = self._drawing.lines, self._node
        which, line = self._cables.query(self._terminals[terminals], "dwithin", reach)
        terminal = terminals[which]
        other = (node[2 * line] != node[terminal]) & (node[2 * line + 1] != node[terminal])
        terminal, line = terminal[other], line[other]
        order = np.lexsort((shapely.distance(self._terminals[terminal], lines[line]), terminal))
        best = order[np.unique(terminal[order], return_index=True)[1]]
        terminal, line = terminal[best], line[best]

        along, length = (
            shapely.line_locate_point(lines[line], self._terminals[terminal]),
            shapely.length(lines[line]),
        )
        at_end = np.minimum(along, length - along) <= reach
        self._link(terminal[at_end], (2 * line + (2 * along > length))[at_end])
        self.taps.append((line[~at_end], along[~at_end], terminal[~at_end]))
        return terminal
