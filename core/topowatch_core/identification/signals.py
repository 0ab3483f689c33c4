"""The quick movements of one transformer's sites, from which its phases and feeders are worked out."""

from functools import cached_property

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.methods.interface import ChannelMethod, Sample, Verdict
from topowatch_core.numerics import Flags, Floats, Ints, codes_of, less_trend, smallest, softmax
from topowatch_core.prediction.filling import covariance_of
from topowatch_core.prediction.history import History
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
        self.signal = _even_out(self._quick(history.filled[sites]))
        self.rows = self.signal.shape[1]
        self.landmarks = np.flatnonzero(self.meter % -(-len(sites) // IDENTIFICATION.most_landmarks) == 0)
        seen = history.seen[sites[self.landmarks]][:, usable][
            :, IDENTIFICATION.trend_rows : -IDENTIFICATION.trend_rows
        ]
        self.covariance = covariance_of(self.signal[self.landmarks], seen)

    @property
    def days(self) -> float:
        return self.rows * self.history.baseline.stride / INTERVALS_PER_DAY

    @cached_property
    def has_reference(self) -> bool:
        """Whether the area has enough other transformers' channels to give an outside level."""
        return len(self.history.outside(self.channels)) >= 3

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

    def _quick(self, rows: Floats) -> Floats:
        return less_trend(rows if self.usable.all() else rows[:, self.usable], IDENTIFICATION.trend_rows)


def _even_out(signal: Floats) -> Floats:
    """Removes the transformer's own level, and keeps a few wild rows from outweighing the rest."""
    signal -= signal.mean(axis=0)
    power = np.einsum("ij,ij->j", signal, signal)
    power /= np.median(power) + 1e-12
    signal *= 1 / np.sqrt((power + 0.2) * (1 + power / 2))
    return signal
