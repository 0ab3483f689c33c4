"""Judges the meters whose readings came after their neighbours' had been judged."""

from collections.abc import Iterator

import numpy as np

from topowatch_core.alerts import Alert
from topowatch_core.estimate.holds import Holds
from topowatch_core.meter_changes.screen import screen
from topowatch_core.meter_changes.watch import MeterWatch
from topowatch_core.numerics import Flags, Ints
from topowatch_core.prediction.recent import Recent
from topowatch_core.readings import INTERVALS_PER_DAY as DAY
from topowatch_core.tracker.knowledge import Knowledge
from topowatch_core.window import MISSING, Window

ENOUGH = 0.5
"""The share of the channels that a day needs to be judged."""
OVERLAP = 16
"""Rows past a late channel's newest reading in which a span may end."""


def days_between(start: int, stop: int) -> Iterator[tuple[int, int]]:
    """These intervals, cut at each midnight."""
    for midnight in range(start // DAY * DAY, stop, DAY):
        yield max(start, midnight), min(midnight + DAY, stop)


def heard(window: Window, start: int, stop: int) -> Flags:
    """[channels]: has a reading in these intervals."""
    return (window.steps(start, stop) != MISSING).any(axis=0)


def judge_late(knowledge: Knowledge, late: tuple[Ints, Ints], stop: int, now: int) -> list[Alert]:
    """`late` are channels, and the interval from which each was filled. `now` is in epoch seconds."""
    if not (recent := knowledge.recent) or len(sites := recent.model.sites) < 2:
        return []
    alerts: list[Alert] = []
    (channels, first), window = late, knowledge.window
    filled_from = dict(zip(channels.tolist(), first.tolist(), strict=True))
    # The holds of the present would keep every test of the past waiting.
    holds = Holds()
    begin = max(int(first.min()), knowledge.schedule.first, stop - window.length + DAY)
    for start, end in days_between(begin, stop):
        present = heard(window, start, end)
        if present[sites].mean() >= ENOUGH:
            due = {
                channel: filled_from[channel]
                for channel in channels[(first < end) & present[channels]].tolist()
            }
            alerts += _watch_some(knowledge, recent, holds, due, (start, end), now)
    return alerts


def _watch_some(
    knowledge: Knowledge, recent: Recent, holds: Holds, first: dict[int, int], day: tuple[int, int], now: int
) -> list[Alert]:
    """Only these channels, each from its `first` interval to its own newest reading."""
    model, stride, alerts = recent.model, recent.model.baseline.stride, []
    series = np.array([c for c in first if c < model.channels and model.place[c] >= 0], int)
    spans = model.spans(day[0] // stride, day[1] // stride)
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
