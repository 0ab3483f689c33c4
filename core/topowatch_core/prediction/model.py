"""All that the watch needs to predict and to place each series. It stands until midnight, or a switching."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from topowatch_core.arrays import widened
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.numerics import Floats, Ints, Names, codes_of
from topowatch_core.prediction.baseline import BASE_VOLTS, Baseline
from topowatch_core.prediction.neighbours import Neighbours
from topowatch_core.prediction.noise import Noise
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.prediction.spans import CLEAR_SPANS, SPANS, Spans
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
        (transformers, transformer), (cables, cable) = codes_of(beliefs.transformer), estimate.cables()
        shape, of_channel = (len(transformers), len(cables), 3), np.full(len(watched), -1)
        codes = np.ravel_multi_index((transformer[watched], cable[watched], beliefs.phase[watched]), shape)
        places, of_channel[watched] = np.unique(codes, return_inverse=True)
        transformer, cable, phase = np.unravel_index(places, shape)
        names = np.array(transformers, object)[transformer], np.array(cables, object)[cable]
        return cls(of_channel, beliefs.since, *names, phase)


@dataclass(frozen=True)
class Model:
    baseline: Baseline
    neighbours: Neighbours
    places: Places

    @cached_property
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
        places, has_site = self.places, self.place_sizes > 0
        cable = codes_of(places.transformer + "\0" + places.feeder)[1]
        number = np.full((len(cable), 3), -1)
        number[cable[has_site], places.phase[has_site]] = np.flatnonzero(has_site)
        return np.where(
            has_site[:, None], number[cable[:, None], (places.phase[:, None] + np.arange(1, 3)) % 3], -1
        )

    @cached_property
    def place_means(self) -> sparse.csr_array:
        """[places, channels]: the mean over each place's sites."""
        sizes, sites = self.place_sizes, self.sites[self.place[self.sites].argsort(kind="stable")]
        entries = 1 / sizes.repeat(sizes).astype(np.float32), sites, np.append(0, sizes.cumsum())
        return sparse.csr_array(entries, shape=(len(sizes), self.channels))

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
        predictions, sites = self.neighbours.predictions, np.flatnonzero(self.neighbours.is_site)
        columns = predictions.error[sites], predictions.memory[sites], self.baseline.resolution
        return Noise(*(float(median(column)) for column in columns))

    @property
    def is_clear(self) -> bool:
        """The usual meter is read in every interval, and closely predicted."""
        return not self.usual_noise.is_noisy and self.baseline.stride == 1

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

    def spans(self, start: int, stop: int) -> Spans:
        """Those to screen, of all that end in these rows."""
        return Spans(start, stop, CLEAR_SPANS if self.is_clear and self.period.max() == 1 else SPANS)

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
