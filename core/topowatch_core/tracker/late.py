"""Judges the readings that came after their interval had been judged."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from topowatch_core.alerts import Alert
from topowatch_core.estimate.holds import Holds
from topowatch_core.meter_changes.screen import screen
from topowatch_core.meter_changes.watch import MeterWatch
from topowatch_core.methods.interface import Methods
from topowatch_core.numerics import Flags, Ints
from topowatch_core.prediction.recent import Recent
from topowatch_core.prediction.spans import Spans
from topowatch_core.readings import INTERVALS_PER_DAY as DAY
from topowatch_core.tracker.knowledge import Knowledge
from topowatch_core.tracker.watching import watch
from topowatch_core.window import MISSING, Window

ENOUGH, MOST = 0.5, 0.75
"""Shares of the channels. A day is judged once enough have come, and as a whole if most had not before."""
OVERLAP = 16
"""Rows past a late channel's newest reading in which a span may end."""


def days_between(start: int, stop: int) -> Iterator[tuple[int, int]]:
    """These intervals, cut at each midnight."""
    for midnight in range(start // DAY * DAY, stop, DAY):
        yield max(start, midnight), min(midnight + DAY, stop)


def heard(window: Window, start: int, stop: int) -> Flags:
    """[channels]: has a reading in these intervals."""
    return (window.steps(start, stop) != MISSING).any(axis=0)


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


def judge_late(
    knowledge: Knowledge, methods: Methods, late: tuple[Ints, Ints], stop: int, now: int
) -> list[Alert]:
    """`late` are channels, and the interval from which each was filled. `now` is in epoch seconds."""
    alerts: list[Alert] = []
    (channels, first), window = late, knowledge.window
    # The holds of the present would keep every test of the past waiting.
    holds = Holds(tuple(hold for hold in knowledge.holds.all() if hold.reason == "switch in doubt"))
    begin = max(int(first.min()), knowledge.schedule.first, stop - window.length + DAY)
    for start, end in days_between(begin, stop):
        if not (recent := knowledge.recent) or len(sites := recent.model.sites) < 2:
            break
        present = heard(window, start, end)
        due = channels[(first < end) & present[channels]]
        if not len(due) or present[sites].mean() < ENOUGH:
            continue
        if present[np.setdiff1d(sites, due)].sum() < MOST * present[sites].sum():
            past = replace(knowledge, holds=holds)
            alerts += watch(past, methods, start, np.full(end - start, now))
            knowledge.recent, knowledge.links = past.recent, past.links
        else:
            filled_from = dict(zip(channels.tolist(), first.tolist(), strict=True))
            alerts += _watch_some(
                knowledge, recent, holds, {c: filled_from[c] for c in due}, (start, end), now
            )
    for hold in holds.all():
        if hold.reason == "rearranged":
            knowledge.holds.add(hold)
    return alerts


def _watch_some(
    knowledge: Knowledge, recent: Recent, holds: Holds, first: dict[int, int], day: tuple[int, int], now: int
) -> list[Alert]:
    """Only these channels, each from its `first` interval to its own newest reading."""
    model, stride, alerts = recent.model, recent.model.baseline.stride, []
    series = np.array([c for c in first if c < model.channels and model.place[c] >= 0], int)
    spans = Spans(day[0] // stride, day[1] // stride)
    if not len(series) or not len(spans.ends):
        return []
    recent.cover(day[0] // stride - model.look_back, spans.stop)
    meters = MeterWatch(knowledge.estimate, recent, holds, knowledge.schedule.first)
    suspicions = screen(recent, spans, series)
    for end in np.unique(spans.ends).tolist():
        alerts += knowledge.accept(meters.follow(end), now)
        is_read = np.count_nonzero(~np.isnan(recent.voltage(end - OVERLAP, end)), axis=1)
        found = [
            s for s in suspicions if s.end == end and is_read[s.series] and end * stride > first[s.series]
        ]
        alerts += knowledge.accept(meters.consider(found), now)
    return alerts
