"""Turns a switch classifier's verdicts on single intervals into states and alerts.

Its word replaces the monitor's own for those switches. The monitor still follows them by itself, since
it must know when a switch explains what the meters beside it do.
"""

import numpy as np

from topowatch_core.alerts import Alert, Evidence
from topowatch_core.methods.interface import SwitchMethod, SwitchSample
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.records import SwitchRecord
from topowatch_core.tracking.maths import Ints
from topowatch_core.tracking.picture import Picture, Tally, state_name, stated
from topowatch_core.window import Window

MOST_PER_INTERVAL = 2.0
"""Nats. Classifiers are often certain and wrong, and for hours on end."""
ALERT_NATS = 36.0


def classify(method: SwitchMethod, picture: Picture, window: Window, start: int, stamps: Ints) -> list[Alert]:
    """The intervals from `start` on, whose newest readings' times are `stamps`."""
    times, channels = np.arange(start, start + len(stamps)) * INTERVAL_SECONDS, picture.channels
    voltage = 1 + window.read(start, start + len(stamps))
    verdicts = method.classify(
        SwitchSample(picture.records, times, voltage, channels.meter_ids, channels.terminals)
    )
    alerts = []
    for switch in picture.records.switches:
        chance = np.asarray(verdicts.get(switch.switch_id, ()), float)
        odds = np.log((chance + 1e-9) / (1 - chance + 1e-9)).clip(-MOST_PER_INTERVAL, MOST_PER_INTERVAL)
        for row in np.flatnonzero(np.isfinite(odds)).tolist():
            tally = picture.conclusions.tallies.setdefault(switch.switch_id, Tally())
            alerts += _count(picture, switch, tally, float(odds[row]), int(times[row]), int(stamps[row]))
    return alerts


def _count(
    picture: Picture, switch: SwitchRecord, tally: Tally, odds: float, time: int, now: int
) -> list[Alert]:
    """Page's cumulative sum against the present state; before there is one, the plain sum."""
    if not tally.nats:
        tally.onset = time
    if tally.closed is None:
        tally.nats += odds
    else:
        tally.nats = max(0.0, tally.nats + (-odds if tally.closed else odds))
    if abs(tally.nats) < ALERT_NATS:
        return []
    evidence = Evidence(scores={"log_odds": round(abs(tally.nats), 1)})
    first = tally.closed is None
    tally.closed, tally.nats = tally.nats > 0 if first else not tally.closed, 0.0
    before, after = switch.state if first else state_name(not tally.closed), state_name(tally.closed)
    if before in ("", after):
        return []
    facts = picture.records.area, switch.switch_id, "state", before, after, min(tally.onset, now), now
    return [Alert("record_mismatch" if first else "switch_change", *facts, stated(1), "", evidence)]
