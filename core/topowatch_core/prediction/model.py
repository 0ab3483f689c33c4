"""All that the watch needs to predict and to place each series. It stands until midnight, or a switching."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from topowatch_core.arrays import widened
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.numerics import Floats, Ints, Names
from topowatch_core.prediction.baseline import BASE_VOLTS, Baseline
from topowatch_core.prediction.neighbours import Neighbours
from topowatch_core.prediction.noise import Noise
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.quick_numpy import median

LEAST_LEVEL_ERROR = 0.15
"""Volts."""


@dataclass(frozen=True)
class Places:
    """A *place* is one phase of one cable: a feeder, with any that closed switches have always
    joined to it."""

    of_channel: Ints  # [channels]; -1 if it is not watched
    since: Ints  # [channels], the interval from which it had been there
    transformer: Names  # [places]
    feeder: Names  # [places]
    phase: Ints  # [places]

    @classmethod
    def believed(cls, estimate: Estimate, neighbours: Neighbours) -> "Places":
        beliefs = estimate.beliefs
        watched = neighbours.is_predicted[: neighbours.channels] & (neighbours.is_site | beliefs.steady)
        watched &= (beliefs.phase >= 0) & ~beliefs.outsider
        places = list(
            zip(
                beliefs.transformer[watched],
                map(estimate.arrangement.cable, beliefs.feeder[watched]),
                beliefs.phase[watched].tolist(),
                strict=True,
            )
        )
        number = {place: code for code, place in enumerate(dict.fromkeys(places))}
        of_channel = np.full(len(watched), -1)
        of_channel[watched] = [number[place] for place in places]
        table = np.array(list(number), object).reshape(-1, 3)
        return cls(of_channel, beliefs.since, table[:, 0], table[:, 1], table[:, 2].astype(int))


@dataclass(frozen=True)
class Model:
    baseline: Baseline
    neighbours: Neighbours
    places: Places

    @property
    def channels(self) -> int:
        return self.neighbours.channels

    @cached_property
    def sites(self) -> Ints:
        """Those that have a place."""
        return np.flatnonzero(self.neighbours.is_site & (self.places.of_channel >= 0))

    @cached_property
    def place(self) -> Ints:
        """[series]; -1 if it is not watched."""
        members, site_place = (
            self.neighbours.members,
            np.where(self.neighbours.is_site, self.places.of_channel, -1),
        )
        places = site_place[np.where(members >= 0, members, members[:, :1])]
        return np.append(
            self.places.of_channel, np.where((places == places[:, :1]).all(axis=1), places[:, 0], -1)
        )

    @cached_property
    def place_sizes(self) -> Ints:
        """[places], in sites."""
        return np.bincount(self.place[self.sites], minlength=len(self.places.phase))

    @cached_property
    def other_phases(self) -> Ints:
        """[places, 2]: those on the same feeder that have a site; -1 where there is none."""
        places = list(
            zip(self.places.transformer, self.places.feeder, self.places.phase.tolist(), strict=True)
        )
        number = {place: code for code, place in enumerate(places) if self.place_sizes[code]}
        turned = [
            [number.get((*place[:2], (place[2] + turn) % 3), -1) for turn in (1, 2)] for place in places
        ]
        return np.where(self.place_sizes[:, None] > 0, np.array(turned, int).reshape(-1, 2), -1)

    @cached_property
    def place_means(self) -> sparse.csr_array:
        """[places, channels]: the mean over each place's sites."""
        place = self.place[self.sites]
        entries = (1 / self.place_sizes[place]).astype(np.float32), (place, self.sites)
        return sparse.csr_array(entries, shape=(len(self.place_sizes), self.channels))

    @cached_property
    def landmarks(self) -> Ints:
        """Sites spread over every place, that stand for all in the screen."""
        order = self.sites[np.lexsort((self.levels[self.sites], self.place[self.sites]))]
        rank = np.arange(len(order)) - (np.cumsum(self.place_sizes) - self.place_sizes)[self.place[order]]
        return order[rank % min(5, 1 + len(order) // 200) == 0]

    @cached_property
    def period(self) -> Ints:
        """[series]: see Sampling."""
        return self._by_series(self.baseline.sampling.period, 1)

    @cached_property
    def width(self) -> Ints:
        return self._by_series(self.baseline.sampling.width, 1)

    @cached_property
    def usual_noise(self) -> Noise:
        sites = self.neighbours.predictions[np.flatnonzero(self.neighbours.is_site)]
        return Noise(
            float(median(sites.error)),
            float(median(sites.memory)),
            float(median(self.baseline.resolution)),
        )

    def noise(self, series: int) -> Noise:
        predictions, resolution = self.neighbours.predictions, self.baseline.resolution
        step = float(resolution[series]) if series < len(resolution) else 0.0
        return Noise(float(predictions.error[series]), float(predictions.memory[series]), step)

    @property
    def step_share(self) -> float:
        """Of the step between two places' means. Where own loads drive the errors, some of it is theirs."""
        return 1 - self.usual_noise.memory / 3

    @cached_property
    def look_back(self) -> int:
        """Rows."""
        is_slow = (self.usual_noise.is_noisy or self.period.max() > 1) and self.baseline.stride == 1
        return PREDICTION.long_look_back_rows if is_slow else PREDICTION.look_back_rows

    @cached_property
    def levels(self) -> Floats:
        """[series]: the mean voltage that each prediction stands for."""
        return self.neighbours.predict(self._centres)

    @cached_property
    def level_error(self) -> float:
        """Volts by which two such levels may be out, mostly through their donors' gain errors."""
        gains = np.abs(self._centres - self.levels[: self.channels])[self.neighbours.is_site]
        return float(np.hypot(median(gains), LEAST_LEVEL_ERROR))

    @cached_property
    def _centres(self) -> Floats:
        return BASE_VOLTS * self._by_series(self.baseline.centre, 0)[: self.channels]

    def _by_series(self, values: Floats, blank: int) -> Floats:
        return widened(values, len(self.neighbours.predictions.error), blank)
