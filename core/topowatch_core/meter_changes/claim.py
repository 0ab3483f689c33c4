"""What the checks ask about a suspected reconnection."""

from functools import cached_property

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.meter_changes.examination import Examination
from topowatch_core.meter_changes.laterals import along_phase_steps
from topowatch_core.meter_changes.parameters import CHANGES
from topowatch_core.meter_changes.suspect import Suspect
from topowatch_core.numerics import slope_of
from topowatch_core.quick_numpy import count_along, median, nan_as_zero, steps_of
from topowatch_core.readings import INTERVALS_PER_DAY


class Claim:
    """Many fail their first check, so each dear measure is taken only when it is asked for."""

    def __init__(self, estimate: Estimate, found: Examination, destination_chance: float) -> None:
        arrangement, where = estimate.arrangement, found.where
        self._beliefs, self._found, self._suspect = estimate.beliefs, found, found.clearest
        pairs = zip(found.suspects, where.sites.tolist(), strict=True)
        self._with_sites = [(suspect, site) for suspect, site in pairs if site >= 0]
        # The readings since the change, but enough to measure anything on.
        self._lately = slice(-max(where.readings, CHANGES.fewest_readings), None)
        self.log_odds, self.changes_feeder = where.log_odds, where.changes_feeder
        self.destination_chance, self.own_load = destination_chance, found.clearest.noise.is_own_load

        feeders = {where.origin.feeder, (where.target if where.changes_feeder else where.origin).feeder}
        switchings = [found.onset - at for feeder in feeders for at in arrangement.switchings(feeder)]
        self.since_switching = min(switchings, key=abs, default=np.inf)
        """Intervals between its onset and the nearest switching on its old or new feeder."""
        cables = {*map(arrangement.cable, feeders)}
        self.crosses_switch = any(
            {*map(arrangement.cable, ends)} == cables
            for ends, closed in zip(estimate.layout.ends, arrangement.closed, strict=True)
            if not closed
        )
        """One switch lies between its old and its new feeder."""

    @cached_property
    def destination_confidence(self) -> float:
        """Of the answers for the sites that it now follows; 0 if their place is silent, since its gaps may
        be filled from the suspect itself."""
        where, suspect, model = self._found.where, self._suspect, self._suspect.model
        has_left = self.changes_feeder | np.not_equal(where.origin.phases, where.target.phases)
        sites = where.sites[(where.sites >= 0) & has_left]
        is_read = np.isfinite(suspect.recent.voltage(suspect.end - where.age, suspect.end)[: model.channels])
        heard = model.place_means @ (count_along(is_read, 1) / where.age)
        if not len(sites) or (heard[model.place[sites]] < CHANGES.heard_share).any():
            return 0.0
        if self.changes_feeder:
            return float(self._beliefs.feeder_confidence[sites].max())
        return float(self._beliefs.phase_confidence[sites].min())

    @cached_property
    def error_left(self) -> float:
        """The share of a gross error's variance that its channels would still have at their new sites."""
        variances, usual = np.zeros(2), 0.0
        for suspect, site in self._with_sites:
            errors = suspect.missed[None, self._lately], suspect.missed_at(np.array([site]), self._lately)
            variances += suspect.rough_variance(np.concatenate(errors))
            usual += suspect.noise.error**2
        here, there = variances.tolist()
        return there / max(here, usual) if there > CHANGES.gross_variance * usual else 0.0

    @cached_property
    def unexplained(self) -> float:
        """The variance of its error at its destination, over that if it were made up or its clock had
        slipped."""
        suspect, site, lately = self._suspect, self._found.rival, self._lately
        there = suspect.missed_at(np.array([site]), lately)[0] if site >= 0 else suspect.missed[lately]
        steps = steps_of(np.vstack([there, suspect.missed_off_the_clock(CHANGES.clock_slips)[:, lately]]))
        apart = steps_of(suspect.seen[lately])
        steps = steps[:, apart <= 2 * median(apart)]  # across a long gap, any meter follows the level
        # Also in the first half, since such a fault may have ended.
        half = max(self._found.where.readings // 2, CHANGES.sudden_rows)
        variances = [steps[:, :count].var(axis=1) for count in (None, half)]
        return max(float(variance[0] / (variance[1:].min() + 1e-9)) for variance in variances)

    @cached_property
    def turn_sigmas(self) -> float:
        """By how much it leans further towards its destination than it did before."""
        return max((_turn(*pair, self._found.where.readings) for pair in self._with_sites), default=0)

    @cached_property
    def off_peak_nats(self) -> float:
        """Where own loads drive the area's errors: its lead outside the hours that hold most of it."""
        suspect, leads = self._suspect, self._found.tests[self._found.where.clearest].leads
        if not suspect.model.usual_noise.is_own_load:
            return np.inf
        rows = suspect.start + suspect.seen[: 1 - CHANGES.fewest_readings][-len(leads) :]
        by_hour = np.bincount(rows * suspect.model.baseline.stride % INTERVALS_PER_DAY // 4, leads, 24)
        busiest = np.convolve(np.tile(by_hour, 2), np.ones(CHANGES.busy_hours), "valid").max()
        return float(leads.sum() - busiest)

    @cached_property
    def neighbours_alike(self) -> int:
        """How many of its neighbours have lately been out of line as it has, and not on its account."""
        suspect, model, lately = self._suspect, self._suspect.model, self._lately
        cable = np.append(suspect.home, suspect.other_phases)
        sites = model.sites[(model.place[model.sites] == cable[:, None]).any(axis=0)]
        slips, failed = suspect.out_of_line(sites, lately)
        if not failed.any():
            return 0
        theirs, own = nan_as_zero(steps_of(slips[failed])), steps_of(suspect.missed[lately])
        along, power, own_power = theirs @ own, (theirs * theirs).sum(axis=1), own @ own
        alike = (along**2 > CHANGES.alike_share * own_power * power) & (
            np.abs(along) > CHANGES.alike_slope * own_power
        )
        if len(own) >= CHANGES.sudden_rows:
            steps = suspect.phase_steps[:, lately]
            alike |= along_phase_steps(slips[failed], steps) & (power > CHANGES.alike_share * own_power)
        return int(alike.sum())


def _turn(suspect: Suspect, site: int, readings: int) -> float:
    """Standard errors by which it has leant further towards that site in its last readings than before."""
    by_site = suspect.missed - suspect.missed_at(np.array([site]))[0]
    onset, sigmas = min(max(len(by_site) - readings, CHANGES.fewest_readings), len(by_site) - 2), []
    for towards in (by_site, suspect.steps_to(suspect.model.place[[site]])[0]):
        (before, doubt_before), (after, doubt_after) = (
            slope_of(suspect.missed[part], towards[part]) for part in (slice(onset), slice(onset, None))
        )
        sigmas.append(float((after - before) / np.hypot(doubt_before, doubt_after)))
    return max(sigmas)
