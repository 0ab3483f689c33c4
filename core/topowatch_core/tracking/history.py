"""The stretch of the window that a thorough pass works on, and the model fitted to it."""

from dataclasses import dataclass

import numpy as np

from topowatch_core.readings import INTERVALS_PER_DAY
from topowatch_core.tracking.beliefs import codes_of
from topowatch_core.tracking.filling import fill_gaps
from topowatch_core.tracking.kriging import Fit, fit_neighbourhood
from topowatch_core.tracking.maths import Floats, Ints
from topowatch_core.tracking.picture import Picture
from topowatch_core.tracking.recent import Recent
from topowatch_core.tracking.rows import Baseline, fit_baseline
from topowatch_core.window import Window

HISTORY_DAYS = 27
"""How far the tracker looks back at most. The window needs one day more, for the intervals being judged."""
ENOUGH_READINGS = 12 * INTERVALS_PER_DAY
"""Per channel. More would cost time, and follow the seasons and the grid's changes less closely."""
FEWEST_ROWS = 18
SAME_PHASE_FROM = 0.9
"""The confidence from which a site is predicted from its own phase alone."""


@dataclass(frozen=True)
class History(Fit):
    window: Window
    stop: int
    since: Ints  # [channels]
    baseline: Baseline
    intervals: Ints  # [rows], the first interval of each
    rows: Floats  # [sites, rows], with gaps
    filled: Floats  # [sites, rows], without

    def voltage(self, columns: Ints, start: int) -> tuple[Ints, Floats]:
        """The intervals from `start` on, and their voltages per unit as they were read."""
        intervals = np.arange(max(start, self.intervals[0]), self.stop)
        voltage = 1 + self.window.read(intervals[0], self.stop, columns)
        voltage[intervals[:, None] < self.since[columns]] = np.nan
        return intervals, voltage


def fit_history(
    picture: Picture, window: Window, recent: Recent | None, first: int, stop: int, thorough: bool
) -> History | None:
    """From the intervals before `stop`, a midnight. None if there is too little to work on."""
    last_day = ~np.isnan(window.read(stop - INTERVALS_PER_DAY, stop))
    per_day = last_day.sum() / max(1, last_day.any(axis=0).sum())
    days = min(HISTORY_DAYS, round(ENOUGH_READINGS / (1 if thorough else 2.5) / max(per_day, 1)))
    start = max(stop - days * INTERVALS_PER_DAY, first - first % INTERVALS_PER_DAY)
    deviation = window.read(start, stop)
    since = picture.beliefs.since
    for column in np.flatnonzero(since > start):
        deviation[: since[column] - start, column] = np.nan
    if np.isnan(deviation).all():
        return None

    baseline = fit_baseline(deviation, picture.channels.offsets)
    rows = baseline.level(deviation)[baseline.reference]
    lively = np.flatnonzero(4 * (~np.isnan(rows)).sum(axis=0, dtype=np.int32) >= len(rows))
    if len(rows) < 2 or len(lively) < FEWEST_ROWS:
        return None
    if len(lively) < rows.shape[1]:
        rows = rows.take(lively, axis=1)
    phase = np.where(picture.beliefs.phase_confidence > SAME_PHASE_FROM, picture.beliefs.phase, -1)
    columns = baseline.reference
    sources = codes_of([picture.presumed_transformer(column) for column in columns.tolist()])[1]
    seen, filled = ~np.isnan(rows), fill_gaps(rows, sources, *_earlier_donors(recent, columns))
    fit = fit_neighbourhood(filled, seen, columns, sources, phase[columns])
    if not recent:
        filled = fit.neighbourhood.fill(rows)
        fit = fit_neighbourhood(filled, seen, columns, sources, phase[columns])
    return History(
        fit.neighbourhood,
        fit.nearest,
        fit.votes,
        window,
        stop,
        since,
        baseline,
        start + lively * baseline.stride,
        rows,
        filled,
    )


def _earlier_donors(recent: Recent | None, columns: Ints) -> tuple[Ints, Floats]:
    """Who fills the gaps of these channels, as indices among them, by the last fit; and their weights."""
    if not recent:
        return np.zeros((len(columns), 1), np.int32), np.zeros((len(columns), 1), np.float32)
    earlier, seating = recent.neighbourhood, recent.seating
    position = np.full(max(columns.max() + 1, recent.channels), -1, np.int32)
    position[columns] = np.arange(len(columns))
    site = np.pad(seating.site, (0, len(position) - recent.channels), constant_values=-1)[columns]
    donors = np.where(seating.resident[earlier.columns], position[earlier.columns], -1)[
        earlier.fill_donors[site]
    ]
    return np.maximum(donors, 0), earlier.fill_weights[site] * ((donors >= 0) & (site >= 0)[:, None])
