"""The pass for meters: each site's transformer, then per transformer its phases and its feeders."""

from collections.abc import Container, Iterator

import numpy as np

from topowatch_core.estimate.beliefs import Beliefs
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Placement
from topowatch_core.identification.feeder_answers import ask_feeders, find_depths, find_feeders
from topowatch_core.identification.naming import renaming_between
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.identification.phase_answers import find_phases
from topowatch_core.identification.sections import regather_sections
from topowatch_core.identification.signals import Signals
from topowatch_core.identification.transformers import find_transformers
from topowatch_core.identification.votes import Votes
from topowatch_core.methods.interface import Methods
from topowatch_core.numerics import Ints, codes_of
from topowatch_core.prediction.history import History
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.readings import INTERVAL_SECONDS


def survey(
    estimate: Estimate, history: History, votes: Votes, methods: Methods, only: Container[str] | None
) -> Iterator[Placement]:
    """Of the whole area, or `only` some transformers. Each finding must be applied before the next
    is asked for."""
    if only is None:
        yield from find_transformers(estimate, history, votes)
    selected = methods.select(history.intervals * INTERVAL_SECONDS) if methods.select else True
    names, transformer = codes_of(estimate.beliefs.transformer[history.sites])
    for code, name in enumerate(names):
        rearranged = estimate.last_rearranged(name)
        usable = (history.intervals >= rearranged) & selected
        is_due = history.stop - rearranged >= IDENTIFICATION.settling and (only is None or name in only)
        if is_due and usable.sum() >= PREDICTION.fewest_rows:
            signals, before = (
                Signals(estimate, history, name, np.flatnonzero(transformer == code), usable),
                estimate.beliefs,
            )
            yield from filter(None, _survey_transformer(signals, votes, methods))
            if estimate.confirmed()[signals.channels].any():
                # New letters hold for the earlier answers too, and for the channels that are no sites.
                own, sites = np.flatnonzero(before.transformer == name), signals.channels
                turn = renaming_between(before.phase[sites], estimate.beliefs.phase[sites])
                before, others = (
                    before.with_values(own, phase=turn[before.phase[own]]),
                    np.setdiff1d(own, sites),
                )
                yield Placement(others, {"phase": before.phase[others]})
            if rearranged > history.intervals[0]:
                yield from _better_answers(estimate.beliefs, before, signals.channels)
    if only is None and not methods.feeder:
        yield from regather_sections(estimate, history.sites)


def _survey_transformer(signals: Signals, votes: Votes, methods: Methods) -> Iterator[Placement | None]:
    # The papers find feeders first; the monitor's own way needs the phases for that.
    if methods.feeder:
        yield ask_feeders(signals, methods.feeder)
    yield find_phases(signals, methods.phase)
    if not methods.feeder:
        yield find_feeders(signals, votes)
    yield find_depths(signals)


def _better_answers(after: Beliefs, before: Beliefs, channels: Ints) -> Iterator[Placement]:
    """A pass on the little that came after a rearrangement may overturn an answer, but not wear it down."""
    for answer, confidence in (("phase", "phase_confidence"), ("feeder", "feeder_confidence")):
        (new, sure), (old, was_sure) = (
            (getattr(b, answer)[channels], getattr(b, confidence)[channels]) for b in (after, before)
        )
        keep = (was_sure > sure) & ((new == old) | (sure < IDENTIFICATION.overturning))
        yield Placement(channels[keep], {answer: old[keep], confidence: was_sure[keep]})
