"""The posterior over places for one meter, or one cluster: has it moved, when, and where to?"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Connection
from topowatch_core.meter_changes.change_point import IMPOSSIBLE, Likelihoods
from topowatch_core.meter_changes.parameters import CHANGES
from topowatch_core.network.wiring import wirings_of
from topowatch_core.numerics import Floats, Ints, change_point, log_sum, softmax
from topowatch_core.prediction.model import Model

NEARBY_ROWS = 16
Location = tuple[str, str]
"""A transformer and a cable. Feeders that have always been one cable are told apart only by the records."""


@dataclass(frozen=True, slots=True)
class Destination:
    log_odds: float
    """That it has gone to another phase or feeder at all."""
    log_odds_all_along: float
    """That it has been there in all these rows, against its being where it was believed to be."""
    age: int  # rows since the change
    readings_before: int
    readings: int
    clearest: int  # the channel that shows it best, as an index
    origin: Connection
    target: Connection
    sites: Ints  # [channels]; -1 where it follows no site in particular
    feeder_chance: float
    transformer_chance: float
    phase_chance: float
    misfit: float


def weigh(
    estimate: Estimate, model: Model, channels: list[int], tests: list[Likelihoods], may_move: bool
) -> Destination:
    """`channels` holds one channel per test. Unless it `may_move`, it keeps its feeder."""
    beliefs, places, cable = estimate.beliefs, model.places, estimate.arrangement.cable
    held = beliefs.phase[channels]
    origin = Connection(beliefs.transformer[channels[0]], beliefs.feeder[channels[0]], tuple(held.tolist()))
    home = origin.transformer, cable(origin.feeder)
    located = [
        [(places.transformer[p], cable(places.feeder[p])) for p in model.place[test.sites]] for test in tests
    ]
    # On a ring between two transformers, one cable has both.
    located = [[home if at[1] and at[1] == home[1] else at for at in found] for found in located]
    locations = list(dict.fromkeys([home, *(at for found in located for at in found if may_move)]))
    tables, stayed, rivals = zip(
        *(_table(estimate, model, *each, locations) for each in zip(channels, tests, located, strict=True)),
        strict=True,
    )
    wirings, wiring_prior = wirings_of(len(channels))
    scores = reduce(
        np.add, (table[:, wirings[:, k]] for k, table in enumerate(tables))
    )  # [locations, wirings, rows]
    rewired = (wirings != held).any(axis=1)
    prior = _prior(estimate, locations, rewired) + wiring_prior
    totals = log_sum(scores, axis=2) + prior + CHANGES.change
    location, wiring = np.unravel_index(totals.argmax(), totals.shape)
    onset = change_point(scores[location, wiring])

    # A nuisance long before is no rival: it would have to be explained either way.
    nearby = np.array(stayed)[:, max(0, onset - max(NEARBY_ROWS, scores.shape[2] - onset)) :]
    alone = np.logaddexp(0, CHANGES.nuisance + log_sum(nearby, axis=1)).sum()
    unmoved = np.logaddexp(alone, CHANGES.nuisance + log_sum(nearby.sum(axis=0)))
    # Or our answer was wrong, and it has been over there for as long as these rows go back.
    first = max(int(np.argmax(test.stayed > IMPOSSIBLE / 2)) for test in tests)
    doubt = 1 - min(beliefs.phase_confidence[channels].min(), beliefs.feeder_confidence[channels[0]] or 1)
    all_along = np.log(max(doubt, CHANGES.least_doubt)) + log_sum(scores[:, :, first] + prior)

    clearest = int(np.argmax([test.went.max() for test in tests]))
    test, lead = tests[clearest], max(float(tests[clearest].leads.sum()), 0)
    chance = softmax(totals * CHANGES.destination_temper / (1 + lead / CHANGES.long_lead_nats), axis=None)
    chosen = [
        (test, rival[location, phase])
        for test, rival, phase in zip(tests, rivals, wirings[wiring], strict=True)
    ]
    sites = np.array([test.sites[rival] if rival >= 0 else -1 for test, rival in chosen])
    site = sites[clearest] if sites[clearest] >= 0 else sites.max()
    feeder = places.feeder[model.place[site]] if site >= 0 else locations[location][1]
    return Destination(
        float(log_sum(totals) - np.logaddexp(unmoved, all_along)),
        float(all_along - unmoved),
        scores.shape[2] - onset,
        int(test.readings[0] - test.readings[onset]),
        int(test.readings[onset]),
        clearest,
        origin,
        Connection(
            locations[location][0], feeder if location else origin.feeder, tuple(wirings[wiring].tolist())
        ),
        sites,
        float(chance[location].sum()),
        float(chance[[at[0] == locations[location][0] for at in locations]].sum()),
        float(chance[:, wiring].sum()),
        max((float(test.misfit[rival]) for test, rival in chosen if rival >= 0), default=np.inf),
    )


def _prior(estimate: Estimate, locations: list[Location], rewired: np.ndarray) -> Floats:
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


def _table(
    estimate: Estimate,
    model: Model,
    channel: int,
    test: Likelihoods,
    located: list[Location],
    locations: list[Location],
) -> tuple[Floats, Floats, Ints]:
    """Scores [locations, phases, rows], those of staying [rows], and the rival behind each score."""
    went, held, home = test.went, estimate.beliefs.phase[channel], locations[0]
    strength, phases = went.max(axis=1), model.places.phase[model.place[test.sites]].tolist()
    order = np.argsort(strength).tolist()
    # Places that were not shortlisted fit worse than any that was.
    floor = went[order[1 - CHANGES.rival_places]] - 2 if len(went) >= CHANGES.rival_places else IMPOSSIBLE
    table, rivals = (
        np.full((len(locations), 3, went.shape[1]), floor, np.float32),
        np.full((len(locations), 3), -1),
    )
    index = {at: number for number, at in enumerate(locations)}
    for rival in order:  # the strongest is written last
        if located[rival] in index:
            cell = index[located[rival]], phases[rival]
            table[cell], rivals[cell] = went[rival], rival

    others = model.other_phases[model.place[channel]]
    crowded = model.places.phase[others[(others >= 0) & (model.place_sizes[others] >= 2)]]
    for rival in order:
        # By the busbar, or on a phase that its own feeder has hardly a meter on, the nearest site may be on
        # any feeder. And what cannot change feeder is at home wherever its own phase fits.
        at, phase = located[rival], phases[rival]
        if phase == held:
            stands_in = at not in index
        else:
            stands_in = at[0] == home[0] and (
                phase not in crowded or estimate.beliefs.beside_busbar[test.sites[rival]]
            )
        if stands_in and strength[rival] - 1 > table[0, phase].max():
            table[0, phase], rivals[0, phase] = went[rival] - 1, rival
    stayed = np.logaddexp(test.stayed, table[0, held])
    table[0, held] = np.where(stayed > IMPOSSIBLE / 2, np.logaddexp(0, stayed + CHANGES.nuisance / 2), stayed)
    return table, stayed, rivals
