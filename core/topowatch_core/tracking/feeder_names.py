"""Ties the groups that voltage shows to the feeder names of one transformer's records.

Voltage cannot see a closed switch, so the choices are circuits: feeders joined by closed switches.
"""

from itertools import count as counting

import numpy as np

from topowatch_core.tracking.maths import Floats, Ints, one_hot
from topowatch_core.tracking.picture import Picture

RECORD_IS_RIGHT = 0.92
KEEP_NATS = 0.5
"""A slight preference for the last answer, so that a meter beside the busbar does not flicker."""
UNKNOWN_COUNT_CERTAINTY = 0.8
"""Without records or a switch table, a branch cannot be told from a feeder."""


class FeederChoices:
    def __init__(self, picture: Picture, transformer: str, columns: Ints, meter: Ints) -> None:
        self.picture, self.transformer, self.columns, self.meter = picture, transformer, columns, meter
        supply, layout = picture.conclusions.supply, picture.layout
        self.first = columns[np.unique(meter, return_index=True)[1]]  # [meters], one channel of each
        self.feeders = sorted(feeder for feeder in layout.feeders if supply.get(feeder) in (transformer, ""))
        self.names = sorted({picture.circuit(feeder) for feeder in self.feeders})
        self.recorded = self._codes([picture.record(column).feeder for column in self.first])
        self.recorded[picture.beliefs.moved[self.first]] = -1

        heads = {
            picture.circuit(node) for node in layout.heads[transformer] if supply.get(node) == transformer
        }
        # Records too few, or too uniform, to show the feeders only name what the voltage finds.
        self.sparse = (self.recorded >= 0).mean() < 0.5 or 2 * len(self.names) <= len(heads)
        self.count = max(len(self.names), len(heads) * self.sparse) or None
        if self.sparse:
            self.names += sorted(
                {f for f in picture.beliefs.feeder[columns] if f and f not in layout.feeders}
            )
        self.held = self._codes(list(picture.beliefs.feeder[self.first]))
        # The search starts from the records, so that one bad pass cannot merge two feeders for good.
        first, second = (self.held, self.recorded) if self.sparse else (self.recorded, self.held)
        self.guess = np.where(first >= 0, first, second)

    def prior(self, carried: Floats) -> Floats:
        """[meters, names], in nats, of which each channel's answer so far has `carried`."""
        count = len(self.names)
        record_nats = np.log(RECORD_IS_RIGHT / (1 - RECORD_IS_RIGHT) * max(count - 1, 1))
        keep_nats = KEEP_NATS + carried[np.unique(self.meter, return_index=True)[1]]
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
        fresh = (f"{self.transformer} group {number}".strip() for number in counting(1))
        for group in np.flatnonzero(chosen < 0):
            chosen[group] = len(self.names)
            self.names.append(next(name for name in fresh if name not in self.names))
        return chosen

    def adopt_groups(self, probability: Floats, donors: Ints) -> None:
        """The same as `adopt`, for [channels, groups] in any order."""
        meters = one_hot(self.meter, len(self.first))
        groups = meters.T @ probability / meters.sum(axis=0)[:, None]
        names = self.name_groups(groups, np.arange(len(self.first)))
        self.adopt(groups[self.meter] @ one_hot(names, len(self.names)), donors)

    def adopt(self, probability: Floats, donors: Ints) -> None:
        """Believe [channels, names]. `donors` [channels, any] are each one's nearest channels."""
        picture, beliefs = self.picture, self.picture.beliefs
        first = np.unique(self.meter, return_index=True)[1]
        probability, donors = probability[first], donors[first]
        found = [
            self._section(self.names[choice], column, near)
            for choice, column, near in zip(probability.argmax(axis=1), self.first, donors, strict=True)
        ]
        certainty = 1.0 if self.count else UNKNOWN_COUNT_CERTAINTY
        beliefs.feeder[self.columns] = np.array(found, object)[self.meter]
        beliefs.feeder_confidence[self.columns] = certainty * probability.max(axis=1)[self.meter]
        if picture.layout.transformers:
            beliefs.feeder_confidence[self.columns] *= beliefs.transformer_confidence[self.columns]

    def _section(self, circuit: str, column: int, donors: Ints) -> str:
        """Within a circuit: the feeder so far, else the recorded one, else that of the nearest neighbour."""
        picture = self.picture
        held = picture.beliefs.feeder[column]
        if held and picture.circuit(held) != circuit and (parted := picture.section_beside(held, circuit)):
            return parted
        for channel in (column, *donors):
            for feeder in (picture.beliefs.feeder[channel], picture.record(channel).feeder):
                if feeder and picture.circuit(feeder) == circuit and feeder in self.feeders:
                    return feeder
        return next((feeder for feeder in self.feeders if picture.circuit(feeder) == circuit), circuit)

    def _codes(self, feeders: list[str]) -> Ints:
        index = {name: code for code, name in enumerate(self.names)}
        return np.array([index.get(self.picture.circuit(feeder), -1) for feeder in feeders], int)
