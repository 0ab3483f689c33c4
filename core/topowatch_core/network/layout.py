"""The switch graph that the records describe, and what follows from a set of switch states."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from topowatch_core.alerts import stable_id
from topowatch_core.records import CLOSED, AreaRecords


class Layout:
    def __init__(self, records: AreaRecords) -> None:
        self.switches = records.switches
        self.meters = {meter.meter_id: meter for meter in records.meters}
        self.switch = {switch.switch_id: switch for switch in records.switches}
        self.ends = [(switch.from_node, switch.to_node) for switch in self.switches]
        pairs = Counter((meter.feeder, meter.transformer) for meter in records.meters if meter.feeder)
        self.feeders = {feeder for feeder, _ in pairs}
        # Where no meter names a transformer, the switch table's sources are the only ones known.
        sources = {a for a, _ in self.ends} - {b for _, b in self.ends} - self.feeders
        self.transformers = set(records.transformers()) or sources
        self.digest = stable_id(repr(self.ends), *sorted(self.transformers))
        self.home: dict[str, str] = {}
        """Feeder -> the transformer that most of its meters' records give."""
        for (feeder, transformer), _ in sorted(pairs.items(), key=lambda pair: (pair[1], pair[0])):
            if transformer or feeder not in self.home:
                self.home[feeder] = transformer
        self.heads: dict[str, list[str]] = defaultdict(list)
        """Transformer -> the nodes that one switch joins to it."""
        for a, b in self.ends:
            for transformer, node in ((a, b), (b, a)):
                if transformer in self.transformers and node not in self.transformers:
                    self.heads[transformer].append(node)

    @cached_property
    def district(self) -> dict[str, str]:
        """Node -> one name for all that switches could join to it."""
        return self.circuits([True] * len(self.ends))

    @cached_property
    def recorded_supply(self) -> dict[str, str]:
        return self.supply([switch.state == CLOSED for switch in self.switches], {})

    def circuits(self, closed: Iterable[bool]) -> dict[str, str]:
        """Node -> one name for all feeders and bars that closed switches join, transformers aside."""
        circuit = {node: node for ends in self.ends for node in ends if node not in self.transformers}
        members = {node: [node] for node in circuit}
        for (a, b), is_closed in zip(self.ends, closed, strict=True):
            if is_closed and a in circuit and b in circuit and circuit[a] != circuit[b]:
                keep, drop = sorted((circuit[a], circuit[b]))
                circuit |= dict.fromkeys(members[drop], keep)
                members[keep] += members.pop(drop)
        return circuit

    def supply(self, closed: list[bool], before: Mapping[str, str]) -> dict[str, str]:
        """Node -> its transformer. On a ring between two, or without any, it is the one from before."""
        circuit = self.circuits(closed)
        sources = defaultdict(set)
        for (a, b), is_closed in zip(self.ends, closed, strict=True):
            for transformer, node in ((a, b), (b, a)):
                if is_closed and transformer in self.transformers and node in circuit:
                    sources[circuit[node]].add(transformer)
        supply = self.home | dict(before)
        for node, name in circuit.items():
            if sources[name] and supply.get(node) not in sources[name]:
                supply[node] = min(sources[name])
        return supply
