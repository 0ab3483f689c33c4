"""The last few days of every subject's voltage and of its prediction.

This is only a cache: it follows from the window, the model and the seating, and is not stored.
The *series* are the channels that were there at midnight, then the clusters.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from topowatch_core.readings import INTERVALS_PER_DAY
from topowatch_core.tracking.maths import Flags, Floats, Ints
from topowatch_core.tracking.neighbours import Neighbourhood
from topowatch_core.tracking.rows import BASE_VOLTS, Baseline
from topowatch_core.window import Window

LOOK_BACK, LONG_LOOK_BACK = 288, 480
"""Rows that any test may use, and that a meter's may where the errors are so large that proof is slow."""
NOISY_VOLTS = 0.11


@dataclass
class Seating:
    """Where each channel is watched. It changes only at midnight, so a day is screened in one go."""

    site: Ints  # [channels]; -1 if it has none
    resident: Flags  # [channels]: it is at its own site, and helps to predict others
    memory: Floats  # [channels]
    error: Floats  # [channels]
    since: Ints  # [channels], in rows
    place: Ints  # [channels], a number for its circuit and phase; -1 if it is not watched
    site_place: Ints  # [sites]
    other_phases: Ints  # [sites, 2], the places of its feeder's other phases; -1 where there is none


class Recent:
    _means: Floats | None

    def __init__(self, window: Window, baseline: Baseline, neighbourhood: Neighbourhood, seating: Seating):
        self.window, self.baseline, self.neighbourhood, self.seating = (
            window,
            baseline,
            neighbourhood,
            seating,
        )
        self.channels, self.sites = len(seating.site), len(neighbourhood.columns)
        usual = float(np.median(neighbourhood.memory[: self.sites]))
        # Where errors have little memory, waiting for two readings in a row would only waste readings.
        self.usual_memory = usual if usual > 0.3 else 0.0
        self.step_share = 1 - usual / 3
        """Of the step between two places' means. Where own loads drive the errors, some of it is theirs."""
        large = np.median(neighbourhood.error[: self.sites]) > NOISY_VOLTS
        self.noisy = (large or self.usual_memory > 0) and baseline.stride == 1
        self.reach = LONG_LOOK_BACK if self.noisy else LOOK_BACK
        self.shed()
        self._revision = window.revision
        centres = BASE_VOLTS * baseline.centre[neighbourhood.columns]
        self.levels = neighbourhood.predict(centres)
        """[subjects]: the mean voltage that each prediction stands for."""
        gains = np.median(np.abs(centres - self.levels[: self.sites]))
        self.level_error = float(np.hypot(gains, 0.15))
        """Volts by which two such levels may be out, mostly through their donors' gain errors."""
        self.follow_seating()

    def follow_seating(self) -> None:
        """Derives what the tests need for each series: its prediction, its usual error and its place."""
        seating, neighbourhood, clusters = self.seating, self.neighbourhood, slice(self.sites, None)
        members = np.where(neighbourhood.members >= 0, neighbourhood.members, neighbourhood.members[:, :1])
        places = np.where(seating.resident[neighbourhood.columns], seating.place[neighbourhood.columns], -1)[
            members
        ]
        self.subject = np.concatenate([seating.site, np.arange(len(neighbourhood.donors))[clusters]])
        self.memory = np.concatenate([seating.memory, neighbourhood.memory[clusters]])
        self.error = np.concatenate([seating.error, neighbourhood.error[clusters]])
        self.resolution = np.pad(self.baseline.resolution, (0, len(self.error) - len(self.baseline.centre)))
        self.place = np.concatenate(
            [seating.place, np.where((places == places[:, :1]).all(axis=1), places[:, 0], -1)]
        )
        self.home = np.concatenate([seating.site, members[:, 0]])
        order = np.lexsort((self.levels[: self.sites], seating.site_place))
        count = np.bincount(seating.site_place)
        self.place_sizes = count
        rank = np.arange(self.sites) - (np.cumsum(count) - count)[seating.site_place[order]]
        self.landmarks = order[rank % min(3, 1 + self.sites // 200) == 0]
        """Sites spread over every place, that stand for all in the screen."""
        entries = (
            1 / count[seating.site_place].astype(np.float32),
            (seating.site_place, np.arange(self.sites)),
        )
        self._averaging, self._means = sparse.csr_array(entries), None

    def members(self, series: int) -> Flags:
        """[sites]: those whose own readings make up this series."""
        chosen = np.zeros(self.sites, bool)
        if series >= self.channels:
            members = self.neighbourhood.members[series - self.channels]
            chosen[members[members >= 0]] = True
        elif self.seating.resident[series]:
            chosen[self.subject[series]] = True
        return chosen

    def main_donors(self, series: int, least: float) -> list[int]:
        """The channels with more than this weight in its prediction."""
        neighbourhood, subject = self.neighbourhood, self.subject[series]
        main = neighbourhood.donors[subject, neighbourhood.weights[subject] > least]
        return neighbourhood.columns[main].tolist()

    def steps_to(self, places: Ints, site: int, start: int, stop: int) -> Floats:
        """[places, rows]: from the mean prediction of a site's own place to that of each other."""
        means = self.place_means(start, stop)
        return means[places] - means[self.seating.site_place[site]]

    def other_phases(self, site: int) -> Ints:
        places = self.seating.other_phases[site]
        return places[places >= 0]

    def place_means(self, start: int, stop: int) -> Floats:
        """[places, rows]: the mean prediction over each place's sites."""
        if self._means is None:
            self._means = self._averaging @ self.predicted(self._start, self._stop)[: self.sites]
        return self._means[:, start - self._start : stop - self._start]

    def shed(self) -> None:
        self._voltage = self._predicted = np.empty((0, 0), np.float32)
        self._origin = self._start = self._stop = -1
        self._means = None

    def cover(self, start: int, stop: int) -> None:
        """Make the rows from `start` to `stop` available."""
        if not self._voltage.size:
            capacity = self.reach + 2 * INTERVALS_PER_DAY
            self._voltage = np.empty((len(self.subject), capacity), np.float32)
            self._predicted = np.empty((len(self.neighbourhood.donors), capacity), np.float32)
        if not self._start <= start <= self._stop or self._revision != self.window.revision:
            self._origin = self._start = self._stop = start
            self._revision = self.window.revision
        if stop - self._origin > self._voltage.shape[1]:
            for array in (self._voltage, self._predicted):
                array[:, : self._stop - start] = array[:, start - self._origin : self._stop - self._origin]
            self._origin = self._start = start
        if stop > self._stop:
            self._compute(self._stop, stop)
            self._stop, self._means = stop, None

    def voltage(self, start: int, stop: int) -> Floats:
        """[series, rows]; NaN is missing."""
        return self._voltage[:, start - self._origin : stop - self._origin]

    def predicted(self, start: int, stop: int) -> Floats:
        """[subjects, rows]"""
        return self._predicted[:, start - self._origin : stop - self._origin]

    def _compute(self, start: int, stop: int) -> None:
        neighbourhood = self.neighbourhood
        rows = self.baseline.rows(self.window, start, stop)[: self.channels]
        sites = rows[neighbourhood.columns]
        sites[~self.seating.resident[neighbourhood.columns]] = np.nan
        filled = neighbourhood.fill(sites)
        self.voltage(start, stop)[: self.channels] = rows
        self.voltage(start, stop)[self.channels :] = neighbourhood.cluster_voltage(filled, ~np.isnan(sites))
        self.predicted(start, stop)[:] = neighbourhood.predict(filled)
