"""The quick movements of one transformer's sites, from which its phases and feeders are worked out."""

from functools import cached_property

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.identification.busbar import depths_of
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.identification.timing import beyond_timing
from topowatch_core.methods.interface import ChannelMethod, Sample, Verdict
from topowatch_core.numerics import Flags, Floats, Ints, codes_of, less_trend, smallest, softmax
from topowatch_core.prediction.filling import covariance_of
from topowatch_core.prediction.history import History
from topowatch_core.quick_numpy import median
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY


class Signals:
    def __init__(
        self, estimate: Estimate, history: History, transformer: str, sites: Ints, usable: Flags
    ) -> None:
        """`sites` index the history's, and `usable` says which of its rows may be used."""
        self.estimate, self.history, self.transformer, self.sites, self.usable = (
            estimate,
            history,
            transformer,
            sites,
            usable,
        )
        self.channels = history.sites[sites]
        self.meter = np.unique(estimate.register.meter[self.channels], return_inverse=True)[1]
        self.landmarks = np.flatnonzero(self.meter % -(-len(sites) // IDENTIFICATION.most_landmarks) == 0)
        self.moment = history.baseline.sampling.moment[self.channels[self.landmarks]]
        quick, self.level = self._quick(history.filled[sites]), self._quick(self._shared_level()[None])[0]
        depth, power = depths_of(quick, self.level), np.einsum("ij,ij->j", *[quick[self.landmarks]] * 2)
        self.signal, self.rows = _even_out(quick), quick.shape[1]
        if history.baseline.sampling.is_polled:
            self.covariance = self._polled_covariance()
        else:
            reach, seen = IDENTIFICATION.trend_rows, history.seen[sites[self.landmarks]][:, usable]
            self.covariance = covariance_of(self.signal[self.landmarks], seen[:, reach:-reach])
        self.depth = depth[self.landmarks] * self.covariance.trace() / (median(power) + 1e-12)
        """[landmarks], in the covariance's units."""

    @property
    def days(self) -> float:
        return self.rows * self.history.baseline.stride / INTERVALS_PER_DAY

    @cached_property
    def has_reference(self) -> bool:
        """Whether the area has enough other transformers' channels to give an outside level."""
        return len(self.history.outside(self.channels)) >= 3

    def beyond_timing(self, groups: Ints) -> float:
        """The chance that these groups of [landmarks] are more than meters that sample alike."""
        delay = self.history.baseline.sampling.delay[self.channels[self.landmarks]]
        if not (np.ptp(self.moment) or np.ptp(delay)):
            return 1.0
        meters = np.unique(self.meter[self.landmarks], return_index=True)[1]
        return beyond_timing(groups[meters], self.moment[meters], delay[meters])

    def correlation_from_outside(self) -> Floats:
        """[landmarks, landmarks]: against other transformers' level if there is one, else as read."""
        rows = self.history.filled[self.sites[self.landmarks]] - self.history.outside_level(self.channels)
        steps = np.diff(rows[:, self.usable])
        limit = 4 * np.abs(steps).mean(axis=1, keepdims=True)  # for tap changes
        steps = np.minimum(np.maximum(steps, -limit), limit)
        steps /= np.linalg.norm(steps, axis=1, keepdims=True) + 1e-9
        return steps @ steps.T

    def carried(self, confidence: Floats) -> Floats:
        """[channels]: the nats that earlier answers keep, for the rows that this pass cannot use."""
        sure = confidence[self.channels].clip(0.5, 1 - np.exp(-IDENTIFICATION.changed_nats))
        return np.log(sure / (1 - sure)) * (1 - self.usable.mean())

    def spread(self, scores: Floats) -> Floats:
        """Log odds for every channel, from those of the landmarks."""
        if len(self.landmarks) == len(self.channels):
            return scores
        spread = 2 * np.log(softmax(scores)[self._nearest_landmarks].mean(axis=1) + 0.02)
        spread[self.landmarks] = scores
        return spread

    def ask(self, method: ChannelMethod, labels: Ints, classes: int) -> Verdict | None:
        """Another method's verdict, on the voltages as they were read."""
        estimate, history, channels = self.estimate, self.history, self.channels
        intervals = np.arange(
            max(estimate.last_rearranged(self.transformer), history.intervals[0]), history.stop
        )
        voltage = 1 + history.window.read(intervals[0], history.stop, channels)
        voltage[intervals[:, None] < estimate.beliefs.since[channels]] = np.nan
        names, feeders = codes_of(list(map(estimate.arrangement.circuit, estimate.beliefs.feeder[channels])))
        meters, times = (
            [estimate.register.records[channel] for channel in channels],
            intervals * INTERVAL_SECONDS,
        )
        return method.classify(
            Sample(estimate.records.area, times, voltage, meters, labels, classes, feeders - (names[0] == ""))
        )

    @cached_property
    def _nearest_landmarks(self) -> Ints:
        unit = self.signal[self.landmarks] / (
            np.linalg.norm(self.signal[self.landmarks], axis=1, keepdims=True) + 1e-9
        )
        chunks = np.array_split(self.signal, 1 + len(self.signal) // 1024)
        return np.concatenate([smallest(chunk @ -unit.T, 5) for chunk in chunks])

    def _polled_covariance(self) -> Floats:
        """Polled meters share few quick movements, and those only if read within minutes of each other.
        So each two are compared in the rows that are nearest in time, and slow movements count too.
        """
        slow = _even_out(self.history.filled[self.sites][:, self.usable])
        quick, slow = (_nearest_in_time(x[self.landmarks], self.moment) for x in (self.signal, slow))
        slow *= quick.trace() / (slow.trace() + 1e-12)
        # Pieced together from different rows, it has negative variances, which would wreck its inverse.
        strength, patterns = np.linalg.eigh(quick + IDENTIFICATION.slow_share * (slow - quick))
        return (patterns * np.abs(strength)) @ patterns.T

    def _shared_level(self) -> Floats:
        """[rows]: what the history's rows lack."""
        history, baseline = self.history, self.history.baseline
        return baseline.level_of(
            history.window, baseline.row_of(history.intervals), self.channels, history.rows
        )

    def _quick(self, rows: Floats) -> Floats:
        return less_trend(rows if self.usable.all() else rows[:, self.usable], IDENTIFICATION.trend_rows)


def _nearest_in_time(signal: Floats, moment: Floats) -> Floats:
    """The covariance, with a reading late in one row set against those early in the next."""
    same, following = signal @ signal.T, signal[:, :-1] @ signal[:, 1:].T
    later = moment[:, None] - moment > 0.5
    return np.where(later, following, np.where(later.T, following.T, same)).astype(float) / signal.shape[1]


def _even_out(signal: Floats) -> Floats:
    """Removes the transformer's own level, and keeps a few wild rows from outweighing the rest."""
    signal -= signal.mean(axis=0)
    power = np.einsum("ij,ij->j", signal, signal)
    power /= median(power) + 1e-12
    signal *= 1 / np.sqrt((power + 0.2) * (1 + power / 2))
    return signal
