"""The full test of one series: for every moment and every place, how well "it went there then" fits.

The readings before a supposed change are scored forwards in time and those after it backwards, each by how
well the readings already passed predict the next error. So one pass covers every moment.
"""

from dataclasses import dataclass

import numpy as np

from topowatch_core.meter_changes.parameters import CHANGES
from topowatch_core.numerics import Flags, Floats, Ints, log_sum, masked_mean, sum_to_end, trailing_mean
from topowatch_core.prediction.likelihood import level_agreement, log_densities
from topowatch_core.prediction.recent import Recent

IMPOSSIBLE = -1e4


@dataclass(frozen=True, slots=True)
class Likelihoods:
    """Log likelihood ratios against "nothing happened", for a change at the start of each row."""

    stayed: Floats  # [rows]: it is where it was, but it or a neighbour reads differently
    went: Floats  # [rivals, rows]
    sites: Ints  # [rivals], the best site of each rival place
    misfit: Floats  # [rivals], that site's error variance over what a meter there should have
    readings: Ints  # [rows], how many there are from each row on
    leads: Floats  # [readings since the best rival's onset], its lead in each


class Suspect:
    """One series over the rows from `start` to `end`, of which the last `span` looked wrong."""

    def __init__(
        self, recent: Recent, series: int, start: int, end: int, span: int, siblings: list[int]
    ) -> None:
        """`siblings` are the series of its meter."""
        self.recent, self.model, self.series, self.start, self.end = recent, recent.model, series, start, end
        neighbours = self.model.neighbours
        self.siblings = [other for other in siblings if other != series and neighbours.is_site[other]]
        self.voltages, self.predicted = recent.voltage(start, end), recent.predicted(start, end)
        self.seen = np.flatnonzero(~np.isnan(self.voltages[series]))
        self.late = int(np.searchsorted(self.seen, end - start - span))
        self.noise, self.width = self.model.noise(series), int(self.model.width[series])
        self.voltage = self.voltages[series, self.seen]
        self.missed = self.voltage - self.predicted[series, self.seen]
        self.home = int(self.model.place[series])
        self.other_phases = self.model.other_phases[self.home][self.model.other_phases[self.home] >= 0]
        self.members = neighbours.channels_of(series)
        # Sites that lean on the suspect would follow it anywhere, so its error is taken out of them.
        self.leaning = neighbours.leaning_on(self.members) * neighbours.is_site[self.members[0]]

    def has_readings(self) -> bool:
        return min(len(self.seen) - self.late, len(self.seen) // 2) >= CHANGES.fewest_readings

    def test(self) -> Likelihoods:
        model, missed, count, error = self.model, self.missed, len(self.seen), self.noise.error
        before = self._find_break()
        cost, agreement = self._rank_sites()
        shortlist = _shortlist(cost, model.place[model.sites], [self.home, *self.other_phases.tolist()])
        sites, share = model.sites[shortlist], agreement[shortlist]
        errors, places = self.missed_at(sites), np.append(model.place[sites], self.other_phases)
        # Where households differ more than phases do, what counts is the step from one place's mean to
        # another's: it may have taken just that step, or merely resemble a household over there.
        steps, apart = model.step_share * self.steps_to(self.other_phases), self._without_main_donors()
        twin, phase = np.nonzero(places[: len(sites), None] == self.other_phases)
        excuses = np.vstack(
            [missed, missed, missed - CHANGES.part_step * steps, errors[twin] + steps[phase], apart]
        )
        candidates = np.vstack([errors, missed - steps, excuses])
        variance = np.full(len(candidates), error**2, np.float32)
        variance[: len(sites)] = (
            error**2 + np.minimum(model.neighbours.predictions.error[sites], 3 * error) ** 2
        ) / 2
        variance[len(places) + 1] *= CHANGES.new_load_variance
        usually = 0.7 * self._rough_variance(apart[:, : max(self.late, CHANGES.fewest_readings)])
        variance[-2:] = np.maximum(variance[-2:], usually)
        densities = log_densities(candidates[:, ::-1], self.noise, variance)[:, ::-1]
        gains = sum_to_end(densities.astype(float)) + before
        gains[:, 1 - CHANGES.fewest_readings :] = IMPOSSIBLE
        # Each place's chance is shared between its sites, and the plain step where there is one.
        share = share - np.log(model.place_sizes[model.place[sites]])
        gains += np.concatenate(
            [share, np.full(2 * len(steps) + 2, np.log(0.5)), share[twin], np.log([0.5, 0.5])]
        )[:, None]
        stayed = log_sum(gains[len(places) :], axis=0)

        went = gains[: len(places)] - CHANGES.drift_nats * (1 + self.noise.memory) * np.arange(count, 0, -1)
        # A site whose own meter disagrees with it is predicted from someone who has left.
        went[: len(sites)][
            self.out_of_line(sites, slice(self.late, None))[1] & (places[: len(sites)] != self.home)
        ] -= 200
        top = went.max(axis=1)
        inside = places == np.unique(places[: len(sites)])[:, None]
        by_place = np.log(inside @ np.exp(went - top.max()) + 1e-300) + top.max()
        best = np.where(inside, top, -np.inf)[:, : len(sites)].argmax(axis=1)
        onset = int(went[top.argmax()].argmax())
        misfit = np.abs(np.diff(errors[best, onset:])).mean(axis=1) ** 2 / (2 * variance[best])

        # A change just before a gap and one just after it look the same.
        following = np.searchsorted(self.seen, np.arange(self.end - self.start))
        reading = np.minimum(following, count - 1)
        reading[: self.seen[0]] = count - 1
        leads = (densities[top.argmax()] - densities[len(places)])[onset:]
        return Likelihoods(
            stayed[reading], by_place[:, reading], sites[best], misfit, count - following, leads
        )

    def missed_at(self, sites: Ints, readings: slice = slice(None)) -> Floats:
        """[sites, readings]: its error if it were at each."""
        seen = self.seen[readings]
        first = max(seen[0] - self.width, 0)
        errors = trailing_mean(self.predicted[sites, first:], self.width).take(seen - first, axis=1)
        np.subtract(self.voltage[readings], errors, out=errors)
        leaning = np.flatnonzero(self.leaning[sites])
        errors[leaning] += self.leaning[sites[leaning], None] * self.missed[readings]
        return errors

    def steps_to(self, places: Ints) -> Floats:
        """[places, readings]: from the mean at home to that of each, less the suspect's share in them."""
        means, leaning = self.recent.place_means(self.start, self.end), self.model.place_means @ self.leaning
        steps = trailing_mean(means[places] - means[self.home], self.width)[:, self.seen]
        return steps + (leaning[self.home] - leaning[places])[:, None] * self.missed

    def out_of_line(self, sites: Ints, readings: slice) -> tuple[Floats, Flags]:
        """The errors of these sites' own channels, less the suspect's doing, and which have failed."""
        neighbours, seen = self.model.neighbours, self.seen[readings]
        slips = (self.voltages[sites] - self.predicted[sites])[:, seen]
        slips += self.leaning[sites, None] * self.missed[readings]
        for other in self.siblings:
            # The other channels of a rewired meter are out of line by the same deed.
            slips += neighbours.leaning_on([other])[sites, None] * (
                self.voltages[other, seen] - self.predicted[other, seen]
            )
        steps, error = np.diff(self.missed[readings]), neighbours.predictions.error[sites]
        usual = np.maximum(2 * CHANGES.failed_variance * error**2, 0.1 * (steps @ steps) / len(steps))
        others = neighbours.is_site[sites] & (sites[:, None] != self.members + self.siblings).all(axis=1)
        return slips * others[:, None], (masked_mean(np.diff(slips) ** 2, axis=1) > usual) & others

    def _find_break(self) -> Floats:
        """[readings]: the log likelihood of all before each, less that of all. Moves `late` to
        where its error broke."""
        variance = self.noise.error**2 * np.array([1, CHANGES.new_load_variance])
        forwards, backwards = log_densities(
            np.stack([self.missed, self.missed[::-1]]), self.noise, variance
        ).astype(float)
        before = np.append(0, forwards[:-1].cumsum()) - forwards.sum()
        earliest = max(0, 2 * self.late - len(before))
        breaks = (backwards.cumsum()[::-1] + before)[earliest : 1 - CHANGES.fewest_readings]
        if breaks.max() > 0:
            self.late = earliest + int(breaks.argmax())
        return before

    def _rank_sites(self) -> tuple[Floats, Floats]:
        """[sites] twice, in nats: a rough cost of being at each since the break, and what its level says."""
        model, missed = self.model, self.missed
        lately = self.missed_at(
            model.sites, slice(max(self.late, len(missed) - CHANGES.ranking_readings), None)
        )
        # A meter takes its gain error along, so its new level says where it went.
        offset = missed[max(0, self.late - 32) : max(self.late, 1)].mean() - model.levels[self.series]
        surprise = lately[:, -16:].mean(axis=1) - offset - model.levels[model.sites]
        agreement = level_agreement(surprise, float(np.hypot(model.level_error, self.noise.error)))
        variance = self._rough_variance(lately) + 0.3 * self.noise.error**2
        cost = np.log(variance) * (lately.shape[1] - 1) / 2 - agreement
        if len(self.members) > 1:
            cost[np.searchsorted(model.sites, self.members)] = np.inf
        return cost, agreement

    def _without_main_donors(self) -> Floats:
        """[2, readings]. A neighbour that moved spoils the prediction too: the error without one, and two."""
        predictions = self.model.neighbours.predictions
        weights, donors = predictions.weights[self.series], predictions.donors[self.series]
        main = np.argsort(-weights)[:2]
        unfit = np.abs(weights) < 1e-3
        unfit[main] = True
        others = np.argsort(unfit, kind="stable")[:3]
        voltages = trailing_mean(self.voltages[donors[[main[-1], *others]]], self.width)[:, self.seen]
        voltages = np.where(np.isnan(voltages), self.voltage - self.missed, voltages)
        return self.voltage - np.stack([voltages[:3].mean(axis=0), voltages[1:].mean(axis=0)])

    def _rough_variance(self, errors: Floats) -> Floats:
        whitened = errors[:, 1:] - self.noise.memory * errors[:, :-1]
        whitened -= whitened.mean(axis=1, keepdims=True)
        return np.einsum("ij,ij->i", whitened, whitened) / whitened.shape[1]


def _shortlist(cost: Floats, place: Ints, wanted: list[int]) -> Ints:
    """The best sites of the best places, and of the `wanted` ones; the very best comes first."""
    order = cost.argsort(kind="stable")[: np.isfinite(cost).sum()]
    places = place[order]
    best = list(dict.fromkeys(places[: 40 * CHANGES.rival_places].tolist()))[: CHANGES.rival_places]
    return np.concatenate(
        [order[places == one][: CHANGES.sites_per_place] for one in dict.fromkeys(best + wanted)]
    )
