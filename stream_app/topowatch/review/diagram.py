"""An area as a tree of what feeds what now, with its channels counted by phase. A template draws it.

T1                           A       B       C      undecided
├─■─ F1  S1 closed           ●●●● 4  ●●◆ 3   ●● 2
│    ├─□╌ S4 open, to F3
│    └─■─ F2  S2 closed      ●● 2    ●●● 3   ● 1    ● 1
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from topowatch.review.snapshot import Snapshot
from topowatch.review.standing import Standing
from topowatch.review.states import MeterState, SwitchState
from topowatch.review.values import UNDECIDED, natural
from topowatch.review.wording import NAME_BASES
from topowatch_core.records import CLOSED, OPEN, PHASES

MAX_DEPTH = 4
"""Sections below this many are listed without further indent, each with the name of the one that feeds it."""
MAX_DOTS = 96
"""In a cell. Past it only the count grows."""


@dataclass(slots=True)
class Cell:
    channels: int = 0
    marked: list[MeterState] = field(default_factory=list)
    """The meters that have moved, or whose record differs."""

    @property
    def dots(self) -> int:
        return min(self.channels, MAX_DOTS) - len(self.marked)


@dataclass(slots=True)
class Row:
    node: str
    """Blank for a switch that leads to a node with a row elsewhere, and for meters without a feeder."""
    switch: SwitchState | None = None
    remark: str = ""
    cells: list[Cell] = field(default_factory=list)  # by phase, then undecided
    dark_since: int | None = None
    is_deep: bool = False
    silent_meters: int = 0
    below: list["Row"] = field(default_factory=list)
    is_named: bool = True
    is_transformer: bool = False


def moved_subjects(standings: Iterable[Standing]) -> set[str]:
    """The meters and switches that have moved, unless that is void or has reached the records."""
    return {
        s.alert.subject
        for s in standings
        if s.is_move and s.status not in ("rejected", "closed") and s.recorded != s.value
    }


class Diagram:
    def __init__(self, snapshot: Snapshot, moved: set[str]) -> None:
        self.area, self.moved = snapshot.area, moved
        self._snapshot, self._dark = snapshot, snapshot.dark_feeders()
        self._on_feeder: dict[str, list[MeterState]] = defaultdict(list)
        self._loose: dict[str, list[MeterState]] = defaultdict(list)  # by transformer
        for meter in snapshot.meters:
            if meter.observed.feeder:
                self._on_feeder[meter.observed.feeder].append(meter)
            else:
                self._loose[meter.observed.transformer or meter.recorded.transformer].append(meter)
        self._links = self._links_by_node()
        self._transformers = {*snapshot.names("transformer"), *snapshot.phase_names, *self._loose} - {""}
        self._placed = set(self._transformers)
        self.trees = [self._tree(name) for name in sorted(self._transformers, key=natural)]
        for node in sorted({*self._links, *self._on_feeder, *self._loose}, key=natural):
            if node not in self._placed:
                self.trees.append(self._tree(node))

    def _links_by_node(self) -> dict[str, list[tuple[SwitchState | None, str]]]:
        links: dict[str, list[tuple[SwitchState | None, str]]] = defaultdict(list)
        for switch in self._snapshot.switches:
            links[switch.from_node].append((switch, switch.to_node))
            links[switch.to_node].append((switch, switch.from_node))
        supply = self._snapshot.homes | self._snapshot.supply
        for feeder in supply.keys() & self._on_feeder.keys() - links.keys():
            links[supply[feeder]].append((None, feeder))  # the records name no switch for it
        for onward in links.values():
            onward.sort(key=lambda link: natural(link[1]))
        return links

    def _tree(self, name: str) -> Row:
        snapshot, is_transformer = self._snapshot, name in self._transformers
        own = [*self._on_feeder.get(name, ()), *self._loose.get(name, ())]
        basis = snapshot.phase_names.get(name) or next((m.phase_names for m in own if m.channels), "nothing")
        remark = (
            NAME_BASES[basis] if is_transformer else "no supply known" if name else "meters not placed yet"
        )
        root = Row(name, None, remark, is_named=basis != "nothing", is_transformer=is_transformer)
        self._placed.add(name)
        waiting = [(root, 0, root)]
        while waiting:
            row, depth, holder = waiting.pop()
            if row is not root:
                holder.below.append(row)
            children = self._children(row, root, is_deep=depth >= MAX_DEPTH) if row.node else []
            waiting += [(child, depth + 1, row if depth <= MAX_DEPTH else holder) for child in children[::-1]]
        loose = self._loose.get(name, [])
        root.below += [
            Row("", None, remark, self._cells(meters))
            for remark, meters in (
                ("directly on it", self._on_feeder.get(name, [])),
                ("feeder undecided", [meter for meter in loose if meter.channels]),
                ("no voltage yet", [meter for meter in loose if not meter.channels]),
            )
            if meters
        ]
        return root

    def _children(self, row: Row, root: Row, is_deep: bool) -> list[Row]:
        children = []
        for switch, node in self._links.get(row.node, ()):
            if switch is not None and switch is row.switch:
                continue
            conducts = switch is None or (switch.observed or switch.recorded) != OPEN
            is_ours = not root.is_transformer or self._snapshot.supply.get(node, root.node) == root.node
            source = f"from {row.node}" if is_deep else ""
            if conducts and is_ours and node not in self._placed:
                self._placed.add(node)
                meters = self._on_feeder.get(node, [])
                cells, silent = self._cells(meters), sum(meter.silent for meter in meters)
                children.append(Row(node, switch, source, cells, self._dark.get(node), is_deep, silent))
            elif switch:
                # Both of its ends are fed without it.
                is_ring = switch.observed == CLOSED and root.is_transformer
                goal = f"{source} to {node}{', closing a ring' * is_ring}".strip()
                children.append(Row("", switch, goal, is_deep=is_deep))
        return children

    def _cells(self, meters: list[MeterState]) -> list[Cell]:
        cells = {letter: Cell() for letter in PHASES + UNDECIDED}
        for meter in meters:
            for letter in meter.observed.phase or UNDECIDED * max(meter.channels, 1):
                cell = cells[letter]
                cell.channels += 1
                if (meter.differs or meter.meter_id in self.moved) and len(cell.marked) < MAX_DOTS:
                    cell.marked.append(meter)
        return list(cells.values()) if meters else []
