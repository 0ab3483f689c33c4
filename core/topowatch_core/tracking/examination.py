"""The full test of one suspect: for every moment and every place, how well "it went there then" fits.

The rows before a supposed change are scored forwards in time and those after it backwards, each by how
well the rows already passed predict the next error. So one pass covers every moment.
"""

from dataclasses import dataclass

import numpy as np

from topowatch_core.readings import INTERVALS_PER_DAY
from topowatch_core.tracking.maths import Flags, Floats, Ints, log_sum, masked_mean, sum_to_end
from topowatch_core.tracking.recent import Recent
from topowatch_core.tracking.surprise import level_agreement, log_densities

RIVAL_PLACES = 7
SITES_PER_PLACE = 3
"""Only the best few sites of the best few places are worth the exact calculation."""
RANKING_READINGS = 128
RESTLESS = 6.0
"""What a new charger or new panels may multiply the variance by."""
DRIFT_NATS = 0.02
"""Per reading. No prediction is perfect, so a slight lead that merely goes on for days proves nothing."""
CROWDED = 4.0
"""A neighbour is out of line once its own error variance has grown so many times."""
MISLED_NATS = 200.0
BUSY_HOURS = 11
"""Panels, a charger or a heat pump work for at most this long in a day."""
FEWEST_READINGS = 5
IMPOSSIBLE = -1e4


@dataclass(frozen=True, slots=True)
class Examination:
    """Log likelihood ratios against "nothing happened", for a change at the start of each row."""

    stayed: Floats  # [rows]: it is where it was, but it or a neighbour reads differently
    went: Floats  # [rivals, rows]
    sites: Ints  # [rivals], the best site of each rival place
    misfit: Floats  # [rivals], that site's error variance over what a meter there should have
    readings: Ints  # [rows], how many there are from each row on
    lead: float
    off_peak_lead: float
    """The best rival's lead since its onset, in nats: in all, and outside the hours where most of it lies."""


class Suspect:
    """One series over the rows from `start` to `end`, of which the last `span` looked wrong."""

    def __init__(self, recent: Recent, series: int, start: int, end: int, span: int, own: list[int]) -> None:
        """`own` are the series of its meter."""
        self.others = [other for other in own if other != series and recent.seating.resident[other]]
        self.recent, self.series, self.start, self.end = recent, series, start, end
        self.voltages, self.predicted = recent.voltage(start, end), recent.predicted(start, end)
        self.seen = np.flatnonzero(~np.isnan(self.voltages[series]))
        self.late = int(np.searchsorted(self.seen, end - start - span))
        self.subject, self.memory, self.error = (
            recent.subject[series],
            float(recent.memory[series]),
            recent.error[series],
        )
        self.voltage = self.voltages[series, self.seen]
        self.missed = self.voltage - self.predicted[self.subject, self.seen]
        self.resolution = float(recent.resolution[series])
        self.home = recent.seating.site_place[recent.home[series]]
        self.siblings = recent.other_phases(recent.home[series])

    def has_readings(self) -> bool:
        return len(self.seen) - self.late >= FEWEST_READINGS and len(self.seen) >= 2 * FEWEST_READINGS

    def rank_sites(self) -> float:
        """Ranks all sites roughly, and gives the lead in nats of the best explanation elsewhere."""
        recent, missed, site_place = self.recent, self.missed, self.recent.seating.site_place
        both = log_densities(
            np.stack([missed, missed[::-1]]),
            self.memory,
            self.error**2 * np.array([1, RESTLESS]),
            self.resolution,
        )
        self.before = np.append(0, both[0, :-1].cumsum()) - both[0].sum()
        # The sites are ranked on what came after the break in its own error, if that shows one.
        earliest = max(0, 2 * self.late - len(missed))
        breaks = (both[1].cumsum()[::-1] + self.before)[earliest : 1 - FEWEST_READINGS]
        late = self.late = earliest + int(breaks.argmax()) if breaks.max() > 0 else self.late

        # Sites that lean on the suspect would follow it anywhere, so its error is taken out of them.
        is_member = self.is_member = recent.members(self.series)
        self.leaning = recent.neighbourhood.leaning_on(is_member)
        late = max(late, len(missed) - RANKING_READINGS)
        lately = self.missed_at(slice(recent.sites), slice(late, None))
        # A meter takes its gain error along, so its new level says where it went.
        offset = missed[max(0, self.late - 32) : max(self.late, 1)].mean() - recent.levels[self.subject]
        surprise = lately[:, -16:].mean(axis=1) - offset - recent.levels[: recent.sites]
        self.agreement = level_agreement(surprise, float(np.hypot(recent.level_error, self.error)))
        self.cost = self._rough_cost(lately) - self.agreement
        if is_member.sum() > 1:
            self.cost[is_member] = np.inf
        self.steps = self.steps_to(self.siblings)
        own = self._rough_cost(np.vstack([missed, missed - recent.step_share * self.steps])[:, late:])
        at_home = site_place == self.home
        elsewhere = min(self.cost.min(where=~at_home, initial=np.inf), own[1:].min(initial=np.inf))
        return float(min(own[0], self.cost.min(where=at_home, initial=np.inf) + 2) - elsewhere)

    def examine(self) -> Examination:
        """After `rank_sites`."""
        recent, missed, count = self.recent, self.missed, len(self.seen)
        site_place, site_error = recent.seating.site_place, recent.neighbourhood.error
        chosen = _shortlist(self.cost, site_place, [self.home, *self.siblings.tolist()])
        errors, places = self.missed_at(chosen, slice(None)), np.append(site_place[chosen], self.siblings)
        # Where households differ more than phases do, what counts is the step from one place's mean to
        # another's: it may have taken just that step, or merely resemble a household over there.
        steps, apart = self.steps, self._without_main_donors()
        twin, sibling = np.nonzero(places[: len(chosen), None] == self.siblings)
        excuses = np.vstack([missed, missed, errors[twin] + recent.step_share * steps[sibling], apart])
        candidates = np.vstack([errors, missed - recent.step_share * steps, excuses])
        variance = np.full(len(candidates), self.error**2, np.float32)
        variance[: len(chosen)] = (self.error**2 + np.minimum(site_error[chosen], 3 * self.error) ** 2) / 2
        variance[-len(excuses) + 1] *= RESTLESS
        usually = 0.7 * self._rough_variance(apart[:, : max(self.late, FEWEST_READINGS)])
        variance[-2:] = np.maximum(variance[-2:], usually)
        densities = log_densities(candidates[:, ::-1], self.memory, variance, self.resolution)[:, ::-1]
        gains = sum_to_end(densities) + self.before
        gains[:, 1 - FEWEST_READINGS :] = IMPOSSIBLE
        # Each place's chance is shared between its sites, and the plain step where there is one.
        share = np.full(len(candidates), np.log(0.5))
        share[: len(chosen)] = self.agreement[chosen] - np.log(recent.place_sizes[site_place[chosen]])
        share[len(places) + 2 : -2] = share[twin]
        stayed = log_sum((gains + share[:, None])[len(places) :], axis=0)

        # A site whose own meter disagrees with it is predicted from someone who has left.
        share[: len(chosen)] -= (
            MISLED_NATS
            * self.out_of_line(chosen, slice(self.late, None))[1]
            * (places[: len(chosen)] != self.home)
        )
        went = (
            gains[: len(places)]
            + share[: len(places), None]
            - DRIFT_NATS * (1 + self.memory) * np.arange(count, 0, -1)
        )
        top = went.max(axis=1)
        inside = places == np.unique(places[: len(chosen)])[:, None]
        by_place = np.log(inside @ np.exp(went - top.max()) + 1e-300) + top.max()
        best = np.where(inside, top, -np.inf)[:, : len(chosen)].argmax(axis=1)
        onset = int(went[top.argmax()].argmax())
        misfit = 0.6 * self._rough_variance(errors[best, onset:]) / variance[best]
        lead = (densities[top.argmax()] - densities[-len(excuses)])[onset:]

        # A change just before a gap and one just after it look the same.
        following = np.searchsorted(self.seen, np.arange(self.end - self.start))
        reading = np.minimum(following, count - 1)
        reading[: self.seen[0]] = count - 1
        return Examination(
            stayed[reading],
            by_place[:, reading],
            chosen[best],
            misfit,
            count - following,
            *self._leads(lead),
        )

    def missed_at(self, sites: Ints | slice, readings: slice) -> Floats:
        errors = self.predicted[sites][:, self.seen[readings]]
        np.subtract(self.voltage[readings], errors, out=errors)
        leaning = self.leaning[sites]
        errors[leaning != 0] += leaning[leaning != 0, None] * self.missed[readings]
        return errors

    def steps_to(self, places: Ints) -> Floats:
        """[places, readings]: from the mean at home to that of each, less the suspect's share in them."""
        recent = self.recent
        steps = recent.steps_to(places, recent.home[self.series], self.start, self.end)[:, self.seen]
        leaning = np.bincount(recent.seating.site_place, self.leaning) / np.maximum(recent.place_sizes, 1)
        return steps + (leaning[self.home] - leaning[places]).astype(np.float32)[:, None] * self.missed

    def _without_main_donors(self) -> Floats:
        """[2, readings]. A neighbour that moved spoils the prediction too: the error without one, and two."""
        neighbourhood = self.recent.neighbourhood
        weights, donors = neighbourhood.weights[self.subject], neighbourhood.donors[self.subject]
        main = np.argsort(-weights)[:2]
        unfit = weights == 0
        unfit[main] = True
        others = np.argsort(unfit, kind="stable")[:3]
        voltages = self.voltages[neighbourhood.columns[donors[[main[-1], *others]]]][:, self.seen]
        voltages = np.where(np.isnan(voltages), self.voltage - self.missed, voltages)
        return self.voltage - np.stack([voltages[:3].mean(axis=0), voltages[1:].mean(axis=0)])

    def out_of_line(self, sites: Ints, readings: slice) -> tuple[Floats, Flags]:
        """The errors of these sites' own channels, less the suspect's doing, and which of them are wild."""
        recent, neighbourhood, seen = self.recent, self.recent.neighbourhood, self.seen[readings]
        columns, mine = neighbourhood.columns[sites], self.is_member.copy()
        slips = (self.voltages[columns] - self.predicted[sites])[:, seen]
        slips += self.leaning[sites, None] * self.missed[readings]
        for other in self.others:
            # The other channels of a rewired meter are out of line by the same deed.
            error = self.voltages[other, seen] - self.predicted[recent.subject[other], seen]
            slips += neighbourhood.leaning_on(recent.members(other))[sites, None] * error
            mine |= recent.members(other)
        steps = np.diff(self.missed[readings])
        usual = np.maximum(2 * CROWDED * neighbourhood.error[sites] ** 2, 0.1 * (steps @ steps) / len(steps))
        wild = masked_mean(np.diff(slips) ** 2, axis=1) > usual
        others = recent.seating.resident[columns] & ~mine[sites]
        return slips * others[:, None], wild & others

    def _rough_variance(self, errors: Floats) -> Floats:
        whitened = errors[:, 1:] - self.memory * errors[:, :-1]
        whitened -= whitened.mean(axis=1, keepdims=True)
        return np.einsum("ij,ij->i", whitened, whitened) / whitened.shape[1]

    def _rough_cost(self, errors: Floats) -> Floats:
        return np.log(self._rough_variance(errors) + 0.3 * self.error**2) * (errors.shape[1] - 1) / 2

    def _leads(self, lead: Floats) -> tuple[float, float]:
        intervals = (self.start + self.seen[-len(lead) :]) * self.recent.baseline.stride
        by_hour = np.bincount(intervals % INTERVALS_PER_DAY * 24 // INTERVALS_PER_DAY, lead, 24)
        peak = np.convolve(np.tile(by_hour, 2), np.ones(BUSY_HOURS), "valid").max()
        return float(lead.sum()), float(lead.sum() - peak)


def _shortlist(cost: Floats, site_place: Ints, wanted: list[int]) -> Ints:
    """The best sites of the best places, and of the `wanted` ones; the very best comes first."""
    order = cost.argsort(kind="stable")[: np.isfinite(cost).sum()]
    places = site_place[order]
    best = list(dict.fromkeys(places[: 40 * RIVAL_PLACES].tolist()))[:RIVAL_PLACES]
    return np.concatenate(
        [order[places == place][:SITES_PER_PLACE] for place in dict.fromkeys(best + wanted)]
    )
