"""The thorough pass for meters: each site's transformer, then per transformer its phase and its feeder."""

import numpy as np

from topowatch_core.methods.interface import Methods
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY
from topowatch_core.tracking.beliefs import Beliefs, codes_of
from topowatch_core.tracking.block import Block
from topowatch_core.tracking.history import FEWEST_ROWS, History
from topowatch_core.tracking.maths import Ints
from topowatch_core.tracking.picture import Picture
from topowatch_core.tracking.sections import regather_sections
from topowatch_core.tracking.transformers import find_transformers

AFTER_SWITCHING = 3 * INTERVALS_PER_DAY // 2
"""A transformer's answers stand until it has this many intervals in its new arrangement."""
OVERTURNS = 0.8
"""The confidence with which a pass on those few must speak against an earlier answer."""


def survey(picture: Picture, history: History, methods: Methods, thorough: bool) -> None:
    """Unless it is `thorough`, only of the transformers whose switches have lately moved."""
    beliefs, columns = picture.beliefs, history.neighbourhood.columns
    if thorough:
        find_transformers(picture, history)
    transformers, transformer = codes_of(beliefs.transformer[columns])
    for code, name in enumerate(transformers):
        switched = picture.last_upheaval(name)
        usable = history.intervals >= switched
        if methods.select:
            usable &= methods.select(history.intervals * INTERVAL_SECONDS)
        sites = np.flatnonzero(transformer == code)
        shaken = not picture.conclusions.upheavals.keys().isdisjoint(beliefs.feeder[columns[sites]])
        waited = history.stop - switched
        due = waited >= AFTER_SWITCHING and (
            thorough or waited < AFTER_SWITCHING + INTERVALS_PER_DAY or shaken
        )
        if due and usable.sum() >= FEWEST_ROWS:
            before = beliefs.of(columns[sites])
            Block(picture, history, name, sites, usable).survey(methods, switched)
            if switched > history.intervals[0]:
                _keep_better_answers(picture, columns[sites], before)
    if thorough and not methods.feeder:
        regather_sections(picture, columns)


def _keep_better_answers(picture: Picture, columns: Ints, before: Beliefs) -> None:
    """A pass on the little that came after an upheaval may overturn an answer, but not wear it down."""
    beliefs = picture.beliefs
    for answer, confidence, old, was_sure in (
        (beliefs.phase, beliefs.phase_confidence, before.phase, before.phase_confidence),
        (beliefs.feeder, beliefs.feeder_confidence, before.feeder, before.feeder_confidence),
    ):
        keep = (was_sure > confidence[columns]) & (
            (answer[columns] == old) | (confidence[columns] < OVERTURNS)
        )
        answer[columns[keep]], confidence[columns[keep]] = old[keep], was_sure[keep]
