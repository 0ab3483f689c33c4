"""A district's switch states, from its links' evidence, the records and what was believed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from topowatch_core.estimate.beliefs import SwitchBelief
from topowatch_core.network.districts import District
from topowatch_core.numerics import Flags, Floats, softmax
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.records import CLOSED, SwitchRecord
from topowatch_core.switches.parameters import SWITCHES


@dataclass(frozen=True)
class Verdict:
    closed: Flags  # [switches]
    chance: Floats  # [switches], that each is so
    overturns: bool
    """It differs from an established state."""


def judge(
    district: District,
    records: Sequence[SwitchRecord],
    beliefs: Sequence[SwitchBelief],
    odds: Floats,
    now: int,
) -> Verdict:
    """`odds` [links] are the log odds of being closed, and `now` is an interval."""
    held, settled, before = (
        np.array(column)
        for column in zip(*((b.closed, b.established, b.confidence) for b in beliefs), strict=True)
    )
    recorded = np.array([recorded_odds(*pair, now) for pair in zip(records, beliefs, strict=True)])
    remembered = settled & (np.abs(recorded) < SWITCHES.known_nats)
    leaning = np.where(remembered, np.where(held, 1, -1) * SWITCHES.known_nats, recorded)

    closed = _likeliest(district, held, leaning, odds)
    chance = _chance(district, closed, leaning, odds)
    if (overturned := settled & (closed != held)).any() and chance[overturned].min() < SWITCHES.overturning:
        # Too little to call it a change, and too much to go on stating the old state.
        return Verdict(held, np.minimum(before, np.where(closed == held, chance, 1 - chance)), False)
    # A state was established on much the same readings, which must not count twice.
    afresh = _chance(district, closed, recorded, odds)
    chance = np.where(remembered & ~overturned, np.minimum(chance, np.maximum(before, afresh)), chance)
    return Verdict(closed, chance, bool(overturned.any()))


def recorded_odds(record: SwitchRecord, belief: SwitchBelief, now: int) -> float:
    """The log odds that a switch is closed in the interval `now`, by its record alone."""
    recorded = (1 if record.state == CLOSED else -1) * bool(record.state)
    if belief.changed < (record.confirmed_at or 0) / INTERVAL_SECONDS <= now:
        return recorded * SWITCHES.known_nats
    holds = (record.valid_from or 0) <= now * INTERVAL_SECONDS and not belief.changed
    return recorded * SWITCHES.record_nats * holds


def _scores(district: District, closed: Flags, leaning: Floats, odds: Floats) -> tuple[Flags, Floats]:
    around = district.around(tuple(closed.tolist()))
    return around.closed, around.prior + around.closed @ leaning + (around.joined @ odds if len(odds) else 0)


def _likeliest(district: District, closed: Flags, leaning: Floats, odds: Floats) -> Flags:
    while True:
        arrangements, scores = _scores(district, closed, leaning, odds)
        if scores.max() <= scores[0] + 1e-9:
            return closed
        closed = arrangements[scores.argmax()]


def _chance(district: District, closed: Flags, leaning: Floats, odds: Floats) -> Floats:
    arrangements, scores = _scores(district, closed, leaning, odds)
    return softmax(scores) @ (arrangements == closed)
