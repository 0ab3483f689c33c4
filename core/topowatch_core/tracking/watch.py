"""The quick pass: takes the suspect meters and links of a run of rows in order of time."""

from itertools import groupby
from operator import itemgetter

import numpy as np

from topowatch_core.alerts import Alert
from topowatch_core.readings import INTERVALS_PER_DAY
from topowatch_core.tracking.links import Links
from topowatch_core.tracking.looks import Looks
from topowatch_core.tracking.maths import Ints
from topowatch_core.tracking.moves import Moves
from topowatch_core.tracking.picture import Picture
from topowatch_core.tracking.progress import Progress
from topowatch_core.tracking.recent import Recent
from topowatch_core.tracking.screening import screen
from topowatch_core.tracking.switching import Hearing, suspect_districts

SETTLE = 16
"""Intervals after a switch has moved that a new fit needs, to drop the neighbours across it."""
HOLD_ROWS = 32
"""While a link may have flipped, and for this long after, no meter beside it is said to have moved."""


def watch(
    picture: Picture, progress: Progress, recent: Recent, links: Links | None, start: int, stamps: Ints
) -> list[Alert]:
    """The intervals from `start` on, whose newest readings' times are `stamps`."""
    stride = recent.baseline.stride
    first, stop = start // stride, (start + len(stamps)) // stride
    looks = Looks(first, stop)
    if not len(looks.ends):
        return []
    recent.cover(first - recent.reach, stop)
    meters, moves = screen(recent, looks), Moves(picture, recent, progress)
    districts = suspect_districts(links, recent, looks) if links else []
    alerts: list[Alert] = []
    # Of the spans in which a series is suspect, the longest is taken.
    flagged = {
        end: {series: span for _, span, series in group} for end, group in groupby(meters, itemgetter(0))
    }
    for end in np.unique(looks.ends).tolist():
        now = int(stamps[end * stride - 1 - start])
        # Switches first: one that moved explains the meters beside it.
        due = [index for at, index in districts if at == end]
        if links and sum(_hear(progress, recent, links, index, end, now, alerts) for index in due):
            districts = suspect_districts(links, recent, Looks(end, stop))
        for key in sorted(key for key, (due, _) in progress.follow_ups.items() if due <= end):
            alerts += moves.consider(int(key), end, progress.follow_ups.pop(key)[1], now, followed_up=True)
        for series, span in sorted(flagged.get(end, {}).items()):
            alerts += moves.consider(series, end, span, now, followed_up=False)
    return alerts


def _hear(
    progress: Progress, recent: Recent, links: Links, index: int, end: int, now: int, alerts: list[Alert]
) -> bool:
    """Whether the district was rearranged."""
    district, before = links.districts[index], links.picture.closed()
    hearing = Hearing(links, index, recent, end)
    if hearing.in_doubt():
        progress.held |= dict.fromkeys(district.nodes, end + HOLD_ROWS)
    alerts += hearing.conclude(now)
    if links.picture.closed() == before:
        return False
    progress.held |= dict.fromkeys(district.nodes, end)
    settled = (end * recent.baseline.stride + SETTLE) // INTERVALS_PER_DAY + 1
    progress.next_refit = min(progress.next_refit, settled)
    return True
