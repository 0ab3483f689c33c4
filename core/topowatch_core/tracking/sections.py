"""Keeps a section together when its switches are recorded wrongly.

Its meters then turn up on the feeder across the tie. Were they left there, the section would be empty,
or hold only meters recorded on it by mistake, and nothing would show that the tie is closed.
"""

from collections import Counter

import numpy as np

from topowatch_core.tracking.maths import Ints
from topowatch_core.tracking.picture import Picture

FEWEST_METERS = 2


def regather_sections(picture: Picture, columns: Ints) -> None:
    """Where half or more of a section's recorded meters were found across an open switch, they are it."""
    beliefs, layout, heads = picture.beliefs, picture.layout, picture.heads()
    columns = columns[~beliefs.moved[columns]]
    recorded = np.array([picture.record(column).feeder for column in columns.tolist()], object)
    for section in sorted(layout.feeders & picture.circuits.keys() - heads.keys()):
        own, mine = picture.circuit(section), columns[recorded == section]
        found = {picture.channels.meter_ids[c]: picture.circuit(beliefs.feeder[c]) for c in mine.tolist()}
        across = {picture.circuit(node) for ends in layout.ends if section in ends for node in ends} - {own}
        counts = Counter(found.values())
        for circuit, meters in counts.most_common(1):
            if circuit in across and meters >= max(FEWEST_METERS, len(found) / 2, counts[own] + 1):
                left = columns[beliefs.feeder[columns] == section]
                beliefs.feeder[left], beliefs.feeder_confidence[left] = "", 0
                beliefs.feeder[[c for c in mine if found[picture.channels.meter_ids[c]] == circuit]] = section
