"""Adds up a switch classifier's verdicts on single intervals.

Its word replaces the monitor's own for those switches. The monitor still follows them by itself, since
it must know when a switch explains what the meters beside it do.
"""

from collections.abc import Iterator

import numpy as np

from topowatch_core.estimate.beliefs import Tally
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Classified
from topowatch_core.methods.interface import SwitchMethod, SwitchSample
from topowatch_core.numerics import logistic
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.switches.parameters import SWITCHES
from topowatch_core.window import Window


def classify(
    method: SwitchMethod, estimate: Estimate, window: Window, start: int, stop: int
) -> Iterator[tuple[int, Classified]]:
    """The findings of these intervals, each with its own."""
    times, register = np.arange(start, stop) * INTERVAL_SECONDS, estimate.register
    sample = SwitchSample(
        estimate.records, times, 1 + window.read(start, stop), register.meter_ids, register.terminals
    )
    verdicts, most = method.classify(sample), SWITCHES.most_verdict_nats
    for switch_id in estimate.switches:
        chance = np.asarray(verdicts.get(switch_id, ()), float)
        odds = np.log((chance + 1e-9) / (1 - chance + 1e-9)).clip(-most, most)
        tally, rows = estimate.tallies.get(switch_id, Tally()), np.flatnonzero(np.isfinite(odds)).tolist()
        for row in rows:
            tally = add_verdict(tally, float(odds[row]), start + row)
            if (nats := abs(tally.nats)) >= SWITCHES.verdict_alert_nats:
                moved = tally.closed is not None
                closed = not tally.closed if moved else tally.nats > 0
                tally = Tally(closed, 0.0, tally.onset, logistic(nats / SWITCHES.verdicts_per_sample))
                yield start + row, Classified(switch_id, tally, nats, moved)
        if rows:
            yield stop - 1, Classified(switch_id, tally)


def add_verdict(tally: Tally, odds: float, interval: int) -> Tally:
    """Page's cumulative sum against the present state; before there is one, the plain sum.

    >>> add_verdict(Tally(closed=True), -2.0, 7)
    Tally(closed=True, nats=2.0, onset=7, confidence=0.0)
    """
    nats = (
        tally.nats + odds
        if tally.closed is None
        else max(0.0, tally.nats + (-odds if tally.closed else odds))
    )
    return Tally(tally.closed, nats, tally.onset if tally.nats else interval, tally.confidence)
