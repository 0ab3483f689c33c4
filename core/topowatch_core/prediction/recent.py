"""The last few days of every series' voltage and prediction: a cache of the window under one model."""

import numpy as np

from topowatch_core.numerics import Floats, Ints, trailing_mean
from topowatch_core.prediction.filling import MOST_CELLS
from topowatch_core.prediction.model import Model
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.quick_numpy import count_along
from topowatch_core.readings import INTERVALS_PER_DAY
from topowatch_core.window import Window

LONGEST_MEAN = 4
"""Rows that one reading may be the mean of."""


class Recent:
    _means: Floats | None

    def __init__(self, window: Window, model: Model) -> None:
        self.window, self.model = window, model
        self.shed()

    def set_model(self, model: Model) -> None:
        old, new = self.model.neighbours, model.neighbours
        same_sites = model.baseline is self.model.baseline and new.is_site is old.is_site
        self.model, self._means = model, None
        if not same_sites:
            self.shed()
        elif new is not old and self._stop > self._start:
            refitted = (new.predictions.weights != old.predictions.weights).any(axis=1)
            self._predict(self._start, self._stop, np.flatnonzero(refitted))

    def shed(self) -> None:
        self._voltage = self._filled = self._predicted = np.empty((0, 0), np.float32)
        self._origin = self._start = self._stop = self._revision = -1
        self._means = None

    def cover(self, start: int, stop: int) -> None:
        """Make the rows from `start` to `stop` available."""
        start -= LONGEST_MEAN
        if stop - start > self._voltage.shape[1]:
            shape = 3, len(self.model.place), max(stop - start, self.model.look_back) + 2 * INTERVALS_PER_DAY
            (self._voltage, self._filled, self._predicted), self._revision = np.empty(shape, np.float32), -1
        if not self._start <= start <= self._stop or self._revision != self.window.revision:
            self._origin = self._start = self._stop = start
            self._revision = self.window.revision
        if stop - self._origin > self._voltage.shape[1]:
            for array in (self._voltage, self._filled, self._predicted):
                array[:, : self._stop - start] = array[:, start - self._origin : self._stop - self._origin]
            self._origin, self._start, self._means = start, start, None
        if stop > self._stop:
            for first in range(self._stop, stop, step := max(MOST_CELLS // self.model.channels, 1)):
                self._compute(first, min(first + step, stop))
            self._stop, self._means = stop, None

    def voltage(self, start: int, stop: int) -> Floats:
        """[series, rows]; NaN is missing."""
        return self._voltage[:, start - self._origin : stop - self._origin]

    def filled(self, start: int, stop: int) -> Floats:
        """[channels, rows]: the sites' voltages without gaps."""
        return self._filled[: self.model.channels, start - self._origin : stop - self._origin]

    def predicted(self, start: int, stop: int) -> Floats:
        """[series, rows]"""
        return self._predicted[:, start - self._origin : stop - self._origin]

    def place_means(self, start: int, stop: int) -> Floats:
        """[places, rows]: the mean prediction over each place's sites."""
        if self._means is None:
            self._means = (
                self.model.place_means @ self.predicted(self._start, self._stop)[: self.model.channels]
            )
        return self._means[:, start - self._start : stop - self._start]

    def _compute(self, start: int, stop: int) -> None:
        model, neighbours = self.model, self.model.neighbours
        rows = model.baseline.rows(self.window, start, stop)[: model.channels]
        self.filled(start, stop)[:] = filled = neighbours.fill(rows)
        seen = rows == rows
        # With most sites silent, a prediction is a guess and its error no evidence.
        silent = len(model.sites) - count_along(seen[model.sites], 0)
        if len(guessed := np.flatnonzero(silent > PREDICTION.most_silent * len(model.sites))):
            rows[:, guessed], seen[:, guessed] = np.nan, False
        self.voltage(start, stop)[: model.channels] = rows
        self.voltage(start, stop)[model.channels :] = neighbours.cluster_voltage(filled, seen)
        self._predict(start, stop)

    def _predict(self, start: int, stop: int, series: Ints | None = None) -> None:
        """These series, or all."""
        first, chosen = max(start - LONGEST_MEAN, self._start), slice(None) if series is None else series
        neighbours, filled, width = self.model.neighbours, self.filled(first, stop), self.model.width[chosen]
        predicted = (
            neighbours.predict(filled) if series is None else neighbours.predictions[series].of(filled)
        )
        for rows in set(width[width > 1].tolist()):
            predicted[width == rows] = trailing_mean(predicted[width == rows], rows)
        self.predicted(start, stop)[chosen] = predicted[:, start - first :]
