"""One series under suspicion, and the errors that it would have at other places."""

from functools import cached_property

import numpy as np

from topowatch_core.meter_changes.parameters import CHANGES
from topowatch_core.numerics import Flags, Floats, Ints, masked_mean, slope_of, trailing_mean
from topowatch_core.prediction.recent import Recent
from topowatch_core.quick_numpy import means_along, steps_of


class Suspect:
    """Over the rows from `start` to `end`. Errors are given for its readings only, and not for its gaps."""

    def __init__(self, recent: Recent, series: int, start: int, end: int, siblings: list[int]) -> None:
        """`siblings` are the series of its meter."""
        self.recent, self.model, self.series, self.start, self.end = recent, recent.model, series, start, end
        neighbours = self.model.neighbours
        self.members = neighbours.channels_of(series)
        self._siblings = [other for other in siblings if other != series and neighbours.is_site[other]]
        self._is_other = np.ones(neighbours.channels, bool)
        self._is_other[self.members + self._siblings] = False
        self._voltages, self._predicted = recent.voltage(start, end), recent.predicted(start, end)
        self.seen = np.flatnonzero(~np.isnan(self._voltages[series]))
        self.noise, self._width = self.model.noise(series), int(self.model.width[series])
        self._voltage = self._voltages[series, self.seen]
        self.missed = self._voltage - self._predicted[series, self.seen]
        self.home = int(self.model.place[series])
        self.other_phases = self.model.other_phases[self.home][self.model.other_phases[self.home] >= 0]
        # Sites that lean on the suspect would follow it anywhere, so its error is taken out of them.
        self._leaning = neighbours.leaning_on(self.members) * neighbours.is_site[self.members[0]]

    def readings_in(self, span: int) -> int:
        """In its last `span` rows."""
        return len(self.seen) - int(self.seen.searchsorted(self.end - self.start - span))

    def missed_at(
        self, sites: Ints, readings: slice = slice(None), reading_share: float = CHANGES.site_reading_share
    ) -> Floats:
        """[sites, readings]: its error if it were at each."""
        seen = self.seen[readings]
        first = max(seen[0] - self._width, 0)
        there, share = self._predicted[sites, first:], np.zeros((len(sites), 1), np.float32)
        if reading_share:
            # A site's own reading knows most about its place, but has its own noise.
            share[self._is_other[sites]] = reading_share
            there += share * (self.recent.filled(self.start + first, self.end)[sites] - there)
        errors = self._as_read(there, seen - first)
        np.subtract(self._voltage[readings], errors, out=errors)
        if len(leaning := self._leaning[sites].nonzero()[0]):
            errors[leaning] += (
                (1 - share[leaning]) * self._leaning[sites[leaning], None] * self.missed[readings]
            )
        return errors

    def missed_off_the_clock(self, slips: tuple[int, ...]) -> Floats:
        """[1 + slips, readings]: its error if it followed nothing, or its home so many intervals late."""
        baseline, rows = self.model.baseline, np.arange(self.end - self.start)
        level = baseline.level_of(self.recent.window, self.start + rows, self.model.sites, self._voltages)
        level = trailing_mean(level, self._width)
        late = [slip // baseline.stride for slip in slips if slip % baseline.stride == 0]
        home = (self._predicted[self.series] + level).take(self.seen - np.c_[late], mode="clip")
        return self._voltage + level[self.seen] - np.vstack([np.zeros(len(self.seen)), home])

    def missed_by_donors(self, count: int) -> Floats:
        """[count, readings]: its error if each of its donors alone predicted it. The two main ones
        come first."""
        predictions = self.model.neighbours.predictions
        weights = predictions.weights[self.series]
        rank = (np.abs(weights) < 1e-3).astype(int)
        rank[np.argsort(-weights)[:2]] = -2, -1
        donors = predictions.donors[self.series, np.argsort(rank, kind="stable")[:count]]
        return self._voltage - self._as_read(self.recent.filled(self.start, self.end)[donors], self.seen)

    def steps_to(self, places: Ints) -> Floats:
        """[places, readings]: from the mean at home to that of each, less the suspect's share in them."""
        means, leaning = self.recent.place_means(self.start, self.end), self.model.place_means @ self._leaning
        steps = self._as_read(means[places] - means[self.home], self.seen)
        return steps + (leaning[self.home] - leaning[places])[:, None] * self.missed

    @cached_property
    def phase_steps(self) -> Floats:
        """To the other phases of its cable."""
        return self.steps_to(self.other_phases)

    def phase_contrast(self) -> float:
        """How far its place's phases differ, over the mean of its cable: little by the source, much
        far out."""
        if not len(self.other_phases):
            return 1.0
        means = self.recent.place_means(self.start, self.end)
        middle = (means[self.home] + means[self.other_phases].sum(axis=0)) / (1 + len(self.other_phases))
        slope, _ = slope_of(
            steps_of(self._predicted[self.series] - middle), steps_of(means[self.home] - middle)
        )
        return self.model.step_share * min(max(slope, CHANGES.phase_contrast[0]), CHANGES.phase_contrast[1])

    def out_of_line(self, sites: Ints, readings: slice) -> tuple[Floats, Flags]:
        """The errors of these sites' own channels, less the suspect's doing, and which have failed."""
        neighbours, seen = self.model.neighbours, self.seen[readings]
        slips = (self._voltages[sites] - self._predicted[sites]).take(seen, axis=1)
        slips += self._leaning[sites, None] * self.missed[readings]
        for other in self._siblings:
            # The other channels of a rewired meter are out of line by the same deed.
            error = self._voltages[other, seen] - self._predicted[other, seen]
            slips += neighbours.leaning_on([other])[sites, None] * error
        steps, error = steps_of(self.missed[readings]), neighbours.predictions.error[sites]
        usual = np.maximum(2 * CHANGES.failed_variance * error**2, 0.1 * (steps @ steps) / len(steps))
        others = self._is_other[sites]
        return slips * others[:, None], (masked_mean(steps_of(slips) ** 2, axis=1) > usual) & others

    def rough_variance(self, errors: Floats) -> Floats:
        """[candidates], from [candidates, readings]: of what its memory does not explain."""
        whitened = errors[:, :-1] * np.float32(-self.noise.memory)
        whitened += errors[:, 1:]
        whitened -= means_along(whitened)
        return np.vecdot(whitened, whitened) / whitened.shape[1]

    def _as_read(self, rows: Floats, seen: Ints) -> Floats:
        return trailing_mean(rows, self._width).take(seen, axis=1)
