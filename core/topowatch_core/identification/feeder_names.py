"""Ties the groups that voltage shows to the feeder names of one transformer's records.

Voltage cannot see a closed switch, so the choices are circuits: feeders joined by closed switches.
"""

from itertools import count as counting

import numpy as np

from topowatch_core.estimate.findings import Placement
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.identification.signals import Signals
from topowatch_core.numerics import Floats, Ints, Names, codes_of, one_hot


class FeederChoices:
    def __init__(self, signals: Signals) -> None:
        self.signals, self.meter, estimate = signals, signals.meter, signals.estimate
        self.beliefs, self.register, self.arrangement = (
            estimate.beliefs,
            estimate.register,
            estimate.arrangement,
        )
        supply, layout, circuit = self.arrangement.supply, estimate.layout, self.arrangement.circuit
        self._first = np.unique(self.meter, return_index=True)[1]
        self.channels = signals.channels[self._first]  # [meters], one channel of each
        self.feeders = sorted(
            feeder for feeder in layout.feeders if supply.get(feeder) in (signals.transformer, "")
        )
        self.names = sorted(set(map(circuit, self.feeders)))
        speaks = estimate.record_speaks(self.beliefs.moved, signals.history.stop)[self.channels]
        self.recorded = np.where(speaks, self._codes(self.register.feeder[self.channels]), -1)

        heads = {
            circuit(node)
            for node in layout.heads[signals.transformer]
            if supply.get(node) == signals.transformer
        }
        # Records too few, or too uniform, to show the feeders only name what the voltage finds.
        self.sparse = (self.recorded >= 0).mean() < 0.5 or 2 * len(self.names) <= len(heads)
        self.count = max(len(self.names), len(heads) * self.sparse) or None
        if self.sparse:
            self.names += sorted(
                {f for f in self.beliefs.feeder[self.channels] if f and f not in layout.feeders}
            )
        self.held = self._codes(self.beliefs.feeder[self.channels])
        # The search starts from the records, so that one bad pass cannot merge two feeders for good.
        first, second = (self.held, self.recorded) if self.sparse else (self.recorded, self.held)
        self.guess = np.where(first >= 0, first, second)

    def prior(self, carried: Floats) -> Floats:
        """[meters, names], in nats, of which each channel's answer so far has `carried`."""
        count, right = len(self.names), IDENTIFICATION.feeder_record_is_right
        record_nats, keep_nats = (
            np.log(right / (1 - right) * max(count - 1, 1)),
            IDENTIFICATION.keep_nats + carried[self._first],
        )
        return record_nats * one_hot(self.recorded, count) + keep_nats[:, None] * one_hot(self.held, count)

    def name_groups(self, groups: Floats, meters: Ints) -> Ints:
        """[groups]: the name that most of each group's meters have. Others get a new one."""
        count = len(self.names)
        votes = groups.T @ (one_hot(self.recorded[meters], count) + 0.01 * one_hot(self.held[meters], count))
        chosen = np.full(groups.shape[1], -1)
        while votes.size and votes.max() > 0:
            group, name = np.unravel_index(votes.argmax(), votes.shape)
            chosen[group] = name
            votes[group], votes[:, name] = 0, 0
        fresh = (f"{self.signals.transformer} group {number}".strip() for number in counting(1))
        for group in np.flatnonzero(chosen < 0):
            chosen[group] = len(self.names)
            self.names.append(next(name for name in fresh if name not in self.names))
        return chosen

    def placement_of_groups(self, probability: Floats) -> Placement:
        """The same as `placement`, for [channels, groups] in any order."""
        groups = (
            np.stack([np.bincount(self.meter, column) for column in probability.T], axis=1)
            / np.bincount(self.meter)[:, None]
        )
        names = self.name_groups(groups, np.arange(len(self.channels)))
        return self.placement(groups[self.meter] @ one_hot(names, len(self.names)))

    def placement(self, probability: Floats, certainty: Floats | float = 1.0) -> Placement:
        """From [channels, names]."""
        signals, probability = self.signals, probability[self._first]
        choice, found = probability.argmax(axis=1), self.beliefs.feeder[self.channels]
        for meter in np.flatnonzero((choice != self.held) | ~np.isin(found, self.feeders)).tolist():
            nearest = signals.history.proximity.nearest[signals.sites[self._first[meter]], :16]
            found[meter] = self._section(
                self.names[choice[meter]], self.channels[meter], signals.history.sites[nearest]
            )
        confidence = (certainty * probability.max(axis=1))[self.meter] * (
            1.0 if self.count else IDENTIFICATION.unknown_count_certainty
        )
        if signals.estimate.layout.transformers:
            confidence *= self.beliefs.transformer_confidence[signals.channels]
        return Placement(signals.channels, {"feeder": found[self.meter], "feeder_confidence": confidence})

    def _section(self, circuit: str, channel: int, nearest: Ints) -> str:
        """Within a circuit: the feeder so far, else the recorded one, else that of the nearest neighbour."""
        arrangement, held = self.arrangement, self.beliefs.feeder[channel]
        if (
            held
            and arrangement.circuit(held) != circuit
            and (parted := arrangement.section_beside(held, circuit))
        ):
            return parted
        for other in (channel, *nearest.tolist()):
            for feeder in (self.beliefs.feeder[other], self.register.feeder[other]):
                if feeder and arrangement.circuit(feeder) == circuit and feeder in self.feeders:
                    return feeder
        return next((feeder for feeder in self.feeders if arrangement.circuit(feeder) == circuit), circuit)

    def _codes(self, feeders: Names) -> Ints:
        index = {name: code for code, name in enumerate(self.names)}
        names, code = codes_of(feeders)
        return np.array([index.get(self.arrangement.circuit(name), -1) for name in names], int)[code]
