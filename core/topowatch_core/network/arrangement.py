"""One set of switch states, and what follows from it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from topowatch_core.network.layout import Layout


class Arrangement:
    """A *circuit* is the feeders that closed switches join now, and a *cable* those that they always have."""

    def __init__(
        self, layout: Layout, closed: Sequence[bool], changed: Sequence[int], supply: Mapping[str, str]
    ) -> None:
        """`changed` is the interval in which each switch last moved, or 0. `supply` is the one before."""
        self.layout, self.closed, self.changed = layout, list(closed), list(changed)
        self.circuits = layout.circuits(closed)
        self._cables = layout.circuits(now and not at for now, at in zip(closed, changed, strict=True))
        self.supply = layout.supply(self.closed, {n: t for n, t in supply.items() if n in self.circuits})
        """Node -> its transformer."""
        self._moved: dict[str, list[int]] = defaultdict(list)
        self.heads: dict[str, bool] = {}
        """Node with a switch to a transformer -> whether such a switch is closed."""
        for ends, is_closed, at in zip(layout.ends, closed, changed, strict=True):
            for node in ends if at else ():
                self._moved[self.circuit(node)].append(at)
            if len(nodes := set(ends) - layout.transformers) == 1:
                (node,) = nodes
                self.heads[node] = is_closed or self.heads.get(node, False)

    def circuit(self, feeder: str) -> str:
        return self.circuits.get(feeder, feeder)

    def cable(self, feeder: str) -> str:
        return self._cables.get(feeder, feeder)

    def looped(self) -> set[str]:
        """The circuits in which closed switches make a loop that passes no transformer."""
        spare = Counter({circuit: 1 - size for circuit, size in Counter(self.circuits.values()).items()})
        for (a, b), closed in zip(self.layout.ends, self.closed, strict=True):
            if closed and a in self.circuits and b in self.circuits:
                spare[self.circuit(a)] += 1
        return set(+spare)

    def backfed(self) -> list[str]:
        return [node for node, closed in self.heads.items() if not closed]

    def backfed_since(self, interval: int) -> set[str]:
        """The nodes with a head that is open, or has moved since then."""
        heads = zip(self.layout.ends, self.changed, strict=True)
        moved = (ends for ends, at in heads if at > interval and self.layout.transformers & {*ends})
        return {*self.backfed(), *(node for ends in moved for node in ends)} - self.layout.transformers

    def switchings(self, feeder: str) -> list[int]:
        """The intervals in which the switches on this feeder's circuit last moved."""
        return self._moved.get(self.circuit(feeder), [])

    def last_switching(self, transformer: str) -> int:
        """The interval in which this transformer's feeders were last rearranged, or 0."""
        mine = (moved for node, moved in self._moved.items() if self.supply.get(node, node) == transformer)
        return max(map(max, mine), default=0)

    def section_beside(self, feeder: str, circuit: str, since: int = 1) -> str:
        """The feeder of this circuit that a switch has parted from `feeder` since that interval, if any."""
        if circuit == self.circuit(feeder):
            return ""
        for ends, closed, at in zip(self.layout.ends, self.closed, self.changed, strict=True):
            if not closed and at >= since and self.circuit(feeder) in map(self.circuit, ends):
                for node in ends:
                    if node in self.layout.feeders and self.circuit(node) == circuit:
                        return node
        return ""
