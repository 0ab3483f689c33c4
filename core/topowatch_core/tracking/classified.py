"""Turns a switch classifier's verdicts on single intervals into states and alerts."""

from dataclasses import dataclass

import numpy as np

from topowatch_core.alerts import Alert, Evidence
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.tracking.picture import Picture, state_name, stated

MOST_PER_INTERVAL = 2.0
"""Nats. Classifiers are often certain and wrong, and for hours on end."""
ALERT_NATS = 36.0


@dataclass(slots=True)
class Tally:
    """Page's cumulative sum against the present state."""

    against: float = 0.0
    onset: int = 0
    support: float = 0.0
    """For the present state, until it is established."""

    def may_flip(self) -> bool:
        return self.against + MOST_PER_INTERVAL >= ALERT_NATS


def count_verdict(
    picture: Picture, switch_id: str, tally: Tally, chance: float, interval: int, now: int
) -> list[Alert]:
    """Takes one interval's chance that the switch is closed."""
    belief = picture.conclusions.switches[switch_id]
    odds = float(
        np.clip(np.log((chance + 1e-9) / (1 - chance + 1e-9)), -MOST_PER_INTERVAL, MOST_PER_INTERVAL)
    )
    odds = -odds if belief.closed else odds
    established = tally.support >= ALERT_NATS
    if not established:
        tally.support = max(0.0, tally.support - odds)
        belief.confidence = 0.5 + 0.499 * min(1.0, tally.support / ALERT_NATS)
    if not tally.against:
        tally.onset = interval
    tally.against = max(0.0, tally.against + odds)
    if tally.against < ALERT_NATS:
        return []

    belief.closed, belief.confidence = not belief.closed, 0.999
    evidence = Evidence(
        scores={"log_odds": round(tally.against, 1), "readings": interval + 1.0 - tally.onset}
    )
    tally.against, tally.support = 0.0, ALERT_NATS
    picture.follow_switches()
    if not established:
        return []
    belief.changed = tally.onset
    states = state_name(not belief.closed), state_name(belief.closed)
    times = min(tally.onset * INTERVAL_SECONDS, now), now
    return [
        Alert(
            "switch_change",
            picture.records.area,
            switch_id,
            "state",
            *states,
            *times,
            stated(0.999),
            "",
            evidence,
        )
    ]
