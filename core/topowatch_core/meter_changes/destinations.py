"""The posterior over places for one meter, or one cluster: has it moved, when, and where to?"""

from dataclasses import dataclass
from functools import reduce
from math import log

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Connection
from topowatch_core.meter_changes.change_point import IMPOSSIBLE, Likelihoods, step_ratios
from topowatch_core.meter_changes.locations import Location, locations_of, place_table
from topowatch_core.meter_changes.parameters import CHANGES
from topowatch_core.meter_changes.suspect import Suspect
from topowatch_core.network.wiring import wirings_of
from topowatch_core.numerics import Flags, Floats, Ints, change_point, log_sum, softmax

NEARBY_ROWS, SWITCHING_ROWS = 16, 4
"""How far from the onset a nuisance is a rival at least, and how well a switching is dated."""


@dataclass(frozen=True, slots=True)
class Destination:
    log_odds: float
    """That it has gone to another phase or feeder at all."""
    log_odds_other_side: float
    """That it was on that side of a switch before the switch was opened."""
    log_odds_all_along: float
    """That it has been there in all these rows, against its being where it was believed to be."""
    age: int  # rows since the change
    readings_before: int
    readings: int
    clearest: int  # the channel that shows it best, as an index
    origin: Connection
    target: Connection
    sites: Ints  # [channels]; -1 where it follows no site in particular
    changes_feeder: bool
    """A new phase can be sure while the feeder is not. Then only the phase is claimed."""
    feeder_chance: float
    chance: float
    """Of what is claimed, if it has moved at all."""


def weigh(estimate: Estimate, suspects: list[Suspect], tests: list[Likelihoods]) -> Destination:
    beliefs, model, channels = (
        estimate.beliefs,
        suspects[0].model,
        [suspect.members[0] for suspect in suspects],
    )
    held = beliefs.phase[channels]
    origin = Connection(beliefs.transformer[channels[0]], beliefs.feeder[channels[0]], tuple(held.tolist()))
    home = origin.transformer, estimate.arrangement.cable(origin.feeder)
    located = [locations_of(model, test, home) for test in tests]
    # Whole sections change feeder by switching, which is not a cluster's story.
    elsewhere = [at for found in located for at in found] if suspects[0].series < model.channels else []
    locations = list(dict.fromkeys([home, *elsewhere]))
    each = zip(channels, tests, located, strict=True)
    tables, stayed, rivals = zip(
        *(place_table(estimate, model, *one, locations) for one in each), strict=True
    )

    wirings, wiring_prior = wirings_of(len(channels))
    scores = reduce(np.add, (table.take(wirings[:, k], axis=1) for k, table in enumerate(tables)))
    rows, rewired = scores.shape[2], (wirings != held).any(axis=1)  # scores are [locations, wirings, rows]
    prior = _prior(estimate, locations, rewired) + CHANGES.same_phase_twice * (wiring_prior < 0)
    totals = log_sum(scores, axis=2) + prior + CHANGES.change
    location, wiring = divmod(int(totals.argmax()), len(wirings))
    onset, moved = change_point(scores[location, wiring]), log_sum(totals)

    # The rivals: it has stayed; our answer was wrong; or a switch between the two has moved.
    unmoved = _unmoved(np.array(stayed)[:, max(0, onset - max(NEARBY_ROWS, rows - onset)) :], tests)
    first = max(int((test.stayed > IMPOSSIBLE / 2).argmax()) for test in tests)
    doubt = 1 - min(beliefs.phase_confidence[channels].min(), beliefs.feeder_confidence[channels[0]] or 1)
    was_wrong = log(max(doubt, CHANGES.least_doubt))
    all_along = was_wrong + log_sum(scores[:, :, first] + prior)
    by_switch, is_parted = -np.inf, False
    if not rewired[wiring] and (
        switching := _switching_between(estimate, suspects[0], origin, locations[location])
    ):
        row, is_parted = switching
        near = slice(max(first, row - SWITCHING_ROWS), max(first, row + SWITCHING_ROWS) + 1)
        by_switch = scores[location, wiring, near].max(initial=IMPOSSIBLE)
        by_switch += CHANGES.other_side if is_parted else CHANGES.beside_tie

    log_odds = float(moved - np.logaddexp(np.logaddexp(unmoved, all_along), by_switch))
    has_lasted = len(suspects[0].seen) >= CHANGES.step_from_readings
    if len(tests) == 1 and not location and model.usual_noise.is_noisy and has_lasted:
        by_step = step_ratios(suspects[0])[wirings[wiring, 0]] + CHANGES.other_phase
        step_odds = log_sum(by_step) + CHANGES.change - np.logaddexp(0, was_wrong + by_step[first])
        if step_odds > log_odds:
            log_odds, onset = float(step_odds), change_point(by_step)

    clearest = max(range(len(tests)), key=lambda k: tests[k].went.max())
    test, phases = tests[clearest], wirings[wiring]
    chosen = (rival[location, phase] for rival, phase in zip(rivals, phases, strict=True))
    sites = np.array(
        [one.sites[rival] if rival >= 0 else -1 for one, rival in zip(tests, chosen, strict=True)]
    )
    site = sites[clearest] if sites[clearest] >= 0 else sites.max()
    feeder = origin.feeder if not location else beliefs.feeder[site] if site >= 0 else locations[location][1]
    target = Connection(locations[location][0], feeder, tuple(phases.tolist()))

    temper = CHANGES.destination_temper / (1 + max(test.leads.sum(), 0) / CHANGES.long_lead_nats)
    posterior = softmax(totals * temper, axis=None)
    feeder_chance, phase_chance = float(posterior[location].sum()), float(posterior[:, wiring].sum())
    at_home = float(posterior[[transformer == home[0] for transformer, _ in locations]].sum())
    only_rephased = rewired[wiring] and target.transformer == origin.transformer
    is_named = (
        feeder_chance >= CHANGES.sure and site >= 0 and beliefs.feeder_confidence[site] >= CHANGES.trusted
    )
    changes_feeder = bool(origin.feeder and feeder != origin.feeder and (is_named or not only_rephased))
    return Destination(
        log_odds=log_odds,
        log_odds_other_side=float(by_switch - np.logaddexp(unmoved, moved)) if is_parted else -np.inf,
        log_odds_all_along=float(all_along - unmoved),
        age=rows - onset,
        readings_before=int(test.readings[0] - test.readings[onset]),
        readings=int(test.readings[onset]),
        clearest=clearest,
        origin=origin,
        target=target,
        sites=sites,
        changes_feeder=changes_feeder,
        feeder_chance=feeder_chance,
        chance=min(phase_chance, feeder_chance if changes_feeder else at_home * only_rephased),
    )


def _unmoved(stayed: Floats, tests: list[Likelihoods]) -> float:
    """From the nuisances' scores [channels, rows] near the onset. One long before is no rival: it would have
    to be explained either way."""
    one_by_one = np.logaddexp(0, CHANGES.nuisance + log_sum(stayed, axis=1)).sum()
    together = CHANGES.nuisance + log_sum(stayed.sum(axis=0))
    poor_fit = np.logaddexp(0, CHANGES.poor_fit + np.array([test.poor_fit for test in tests])).sum()
    return float(np.logaddexp.reduce([one_by_one, together, poor_fit]))


def _switching_between(
    estimate: Estimate, suspect: Suspect, origin: Connection, other: Location
) -> tuple[int, bool] | None:
    """The suspect's row in which a switch between its feeder and the other moved, and whether it opened."""
    arrangement, baseline = estimate.arrangement, suspect.model.baseline
    since, circuit = (
        int(baseline.interval_of(suspect.end - 2 * suspect.model.look_back)),
        arrangement.circuit(other[1]),
    )
    is_parted, moments = (
        bool(arrangement.section_beside(origin.feeder, circuit, since)),
        arrangement.switchings(origin.feeder),
    )
    if moments and (is_parted or circuit == arrangement.circuit(origin.feeder)):
        return int(baseline.row_of(max(moments))) - suspect.start, is_parted
    return None


def _prior(estimate: Estimate, locations: list[Location], rewired: Flags) -> Floats:
    """[locations, wirings]: the log share of all reconnections that go there. The first location is home."""
    home = locations[0][0]
    elsewhere = np.array([[transformer != home] for transformer, _ in locations])
    comparable = np.array([[estimate.names_compare(transformer, home)] for transformer, _ in locations])
    prior = CHANGES.other_phase * (rewired | ~comparable)
    prior[1:] += (
        CHANGES.other_feeder
        + CHANGES.other_transformer * elsewhere
        + CHANGES.phase_and_feeder * (rewired & comparable)
    )[1:]
    prior[0, ~rewired] = -np.inf
    return prior
