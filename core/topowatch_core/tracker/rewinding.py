"""Goes back to before a backlog, or to the start of older history, to judge all in its true order."""

from copy import copy
from dataclasses import replace

import numpy as np

from topowatch_core.alerting.ledger import Ledger
from topowatch_core.alerts import CHANGE_KINDS, Alert
from topowatch_core.estimate.findings import Placement, SwitchStates
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.readings import INTERVALS_PER_DAY as DAY
from topowatch_core.records import PHASES
from topowatch_core.tracker.knowledge import Knowledge, Schedule
from topowatch_core.tracker.late import ENOUGH, days_between, heard
from topowatch_core.window import Window

COMPLETE = 0.9
"""The share of the channels from which the rest of a backlog is not waited for."""


def history_from(window: Window, first: int) -> int | None:
    """Where the readings begin, if that is a day or more before `first`, the first interval judged."""
    oldest = window.stop - window.length + DAY
    if max(window.first, oldest) > first - DAY:
        return None
    usual = heard(window, first, first + DAY).sum()
    for start, stop in days_between(max(window.first, oldest), first - DAY + 1):
        if heard(window, start, stop).sum() >= ENOUGH * usual:
            return start
    return None


def backlog_has_come(window: Window, start: int, stop: int, can_wait: bool) -> bool:
    """Whether the gap from `start` to `stop` has been filled enough to be judged."""
    usual = max(int(heard(window, start - DAY, start).sum()), 1)
    shares = [int(heard(window, *day).sum()) / usual for day in days_between(start, stop)]
    return min(shares) >= COMPLETE if can_wait else max(shares) >= ENOUGH


def as_before(knowledge: Knowledge, midnight: int) -> Knowledge:
    """Without the changes since then, and with nothing fitted or reported."""
    estimate = copy(knowledge.estimate)
    estimate.laterals = {}
    switched = {name: belief for name, belief in estimate.switches.items() if belief.changed >= midnight}
    estimate.apply(
        SwitchStates({name: replace(b, closed=not b.closed, changed=0) for name, b in switched.items()})
    )
    changed = np.flatnonzero(estimate.beliefs.since >= midnight)
    estimate.apply(Placement(changed, {"since": 0, "rephased": False, "moved": False, "event": ""}))
    for (subject, field), entry in knowledge.ledger.entries.items():
        change, channels = entry.alert, np.array(estimate.register.channels.get(subject, []), int)
        is_since = change.kind in CHANGE_KINDS and change.changed_at >= midnight * INTERVAL_SECONDS
        if is_since and change.before and len(channels):
            if field == "feeder":
                mates = estimate.beliefs.transformer[estimate.beliefs.feeder == change.before]
                source = estimate.arrangement.supply.get(change.before) or next(iter(mates), "")
                estimate.apply(Placement(channels, {"feeder": change.before, "transformer": source}))
            elif len(change.before) == len(channels):
                estimate.apply(Placement(channels, {"phase": list(map(PHASES.index, change.before))}))
    return Knowledge(knowledge.window, estimate, schedule=Schedule(knowledge.schedule.first))


def news_among(
    found: list[Alert], again: Knowledge, ledger: Ledger, first: int, start: int, now: int
) -> list[Alert]:
    """What was `found` `again` from `start` on, and the `ledger` has not told since the interval `first`.

    The ledger becomes that knowledge's.
    """
    told = {key: entry.alert for key, entry in ledger.entries.items()}
    void = [
        key
        for key in sorted(told.keys() - again.ledger.entries.keys())
        if told[key].kind == "record_mismatch" and told[key].detected_at > start * INTERVAL_SECONDS
    ]
    again.ledger, alerts = ledger, [ledger.withdraw(key, now) for key in void]
    for change in (alert for alert in found if alert.kind in CHANGE_KINDS):
        earlier = told.get((change.subject, change.field))
        if not earlier or earlier.kind not in CHANGE_KINDS or change.changed_at > earlier.detected_at:
            alerts += again.tell(change)
        elif change.changed_at < first * INTERVAL_SECONDS and change.after != earlier.after:
            alerts.append(change)
    return alerts
