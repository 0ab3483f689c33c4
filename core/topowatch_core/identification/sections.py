"""Keeps a section together when its switches are recorded wrongly.

Its meters then turn up on the feeder across the tie. Were they left there, the section would be empty,
or hold only meters recorded on it by mistake, and nothing would show that the tie is closed.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Placement
from topowatch_core.numerics import Ints


def regather_sections(estimate: Estimate, channels: Ints) -> Iterator[Placement]:
    """Where half or more of a section's recorded meters were found across an open switch, they are it."""
    layout, arrangement, meter = estimate.layout, estimate.arrangement, estimate.register.meter
    channels = channels[~estimate.beliefs.moved[channels]]
    for section in sorted(layout.feeders & arrangement.circuits.keys() - arrangement.heads.keys()):
        feeder, own = estimate.beliefs.feeder, arrangement.circuit(section)
        mine = channels[estimate.register.feeder[channels] == section]
        found = {meter[channel]: arrangement.circuit(feeder[channel]) for channel in mine.tolist()}
        across = {arrangement.circuit(node) for ends in layout.ends if section in ends for node in ends} - {
            own
        }
        counts = Counter(found.values())
        for circuit, meters in counts.most_common(1):
            if circuit in across and meters >= max(2, len(found) / 2, counts[own] + 1):
                yield Placement(channels[feeder[channels] == section], {"feeder": "", "feeder_confidence": 0})
                yield Placement(
                    np.array([c for c in mine if found[meter[c]] == circuit]), {"feeder": section}
                )
