"""Weighs the examinations of one meter, or one cluster: has it moved, when, and where to?"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from topowatch_core.tracking.examination import IMPOSSIBLE, RIVAL_PLACES, Examination
from topowatch_core.tracking.maths import Floats, Ints, log_sum, softmax
from topowatch_core.tracking.phases import wirings_of
from topowatch_core.tracking.picture import Picture

CHANGE_PRIOR = -14.0
"""Log chance per row that a meter is reconnected: once in about thirty years."""
NUISANCE_PRIOR = -11.0
"""The same for anything else that spoils a prediction: a new meter, a charger, panels, a bad neighbour."""
NEARBY_ROWS = 16
LEAST_DOUBT = 1e-4
OTHER_PHASE, OTHER_FEEDER, OTHER_TRANSFORMER = -1.2, -3.0, -1.5
"""Log shares of the reconnections that go to one given phase, feeder, or feeder of another transformer."""
DESTINATION_TEMPER, LONG_LEAD = 0.8, 60.0
"""A meter never sits exactly at a known site, so differences between near misses are overstated,
and the more so the more evidence has been added up."""


@dataclass(frozen=True, slots=True)
class Destination:
    log_odds: float
    """That it is on another phase or feeder at all."""
    age: int  # rows since the change
    lead_in: int  # readings before it
    readings: int  # and since
    lead: float
    off_peak_lead: float
    transformer: str
    feeder: str
    phases: Ints  # [channels]
    sites: Ints  # [channels]; -1 where it follows no site in particular
    feeder_chance: float
    circuit_chance: float
    transformer_chance: float
    phase_chance: float
    misfit: float


def weigh(
    picture: Picture, channels: list[int], examinations: list[Examination], may_move: bool
) -> Destination:
    """`channels` holds one channel per examination. Unless it `may_move`, it keeps its feeder."""
    beliefs, sites = picture.beliefs, picture.sites
    home = beliefs.transformer[channels[0]], beliefs.feeder[channels[0]]
    held = beliefs.phase[channels]
    feeders = [home]
    for examination in examinations if may_move else ():
        feeders += zip(sites.transformer[examination.sites], sites.feeder[examination.sites], strict=True)
    feeders = list(dict.fromkeys(feeders))

    tables = [
        _table(picture, found, feeders, phase, may_move)
        for found, phase in zip(examinations, held, strict=True)
    ]
    wirings, wiring_prior = wirings_of(len(channels))
    # [feeders, wirings, rows]
    scores = reduce(np.add, (table[0][:, wirings[:, k]] for k, table in enumerate(tables)))
    rewired = (wirings != held).any(axis=1)
    elsewhere = np.array([transformer != home[0] for transformer, _ in feeders])
    named = np.array([picture.names(transformer).basis != "nothing" for transformer, _ in feeders])
    comparable = ~elsewhere | (named & named[0])
    prior = CHANGE_PRIOR + wiring_prior + OTHER_PHASE * (rewired | ~comparable[:, None])
    prior[1:] += (OTHER_FEEDER + OTHER_TRANSFORMER * elsewhere)[1:, None] - 2.0 * (
        rewired & comparable[1:, None]
    )
    totals = log_sum(scores, axis=2) + prior
    totals[0, ~rewired] = -np.inf

    feeder, wiring = np.unravel_index(totals.argmax(), totals.shape)
    onset = int(np.searchsorted(np.cumsum(softmax(scores[feeder, wiring])), 0.5))
    # A nuisance long before is no rival: it would have to be explained either way.
    nearby = slice(max(0, onset - max(NEARBY_ROWS, scores.shape[2] - onset)), None)
    stayed = [table[1][nearby] for table in tables]
    alone = sum(float(np.logaddexp(0, NUISANCE_PRIOR + log_sum(score))) for score in stayed)
    unmoved = np.logaddexp(alone, NUISANCE_PRIOR + log_sum(np.sum(stayed, axis=0)))
    # Or our answer was wrong, and it has been over there for as long as these rows go back.
    first = max(int(np.argmax(examination.stayed > IMPOSSIBLE / 2)) for examination in examinations)
    all_along = np.where(np.isfinite(totals), scores[:, :, first] + prior - CHANGE_PRIOR, -np.inf)
    doubt = 1 - min(beliefs.phase_confidence[channels].min(), beliefs.feeder_confidence[channels[0]] or 1)
    unmoved = np.logaddexp(unmoved, np.log(max(doubt, LEAST_DOUBT)) + log_sum(all_along))
    clearest = max(examinations, key=lambda examination: examination.went.max())
    chance = softmax(totals * DESTINATION_TEMPER / (1 + max(clearest.lead, 0) / LONG_LEAD), axis=None)
    circuits = np.array([picture.circuit(name) for _, name in feeders])
    # Feeders that have always been one cable were never told apart by voltage, only by the records.
    cables = np.array([picture.always_joined.get(name, name) for _, name in feeders])
    rivals = [table[2][feeder, phase] for table, phase in zip(tables, wirings[wiring], strict=True)]
    found = list(zip(examinations, rivals, strict=True))
    return Destination(
        float(log_sum(totals) - unmoved),
        scores.shape[2] - onset,
        int(clearest.readings[0] - clearest.readings[onset]),
        int(clearest.readings[onset]),
        clearest.lead,
        clearest.off_peak_lead,
        *feeders[feeder],
        wirings[wiring],
        np.array([examination.sites[rival] if rival >= 0 else -1 for examination, rival in found]),
        float(chance[cables == cables[feeder]].sum()),
        float(chance[circuits == circuits[feeder]].sum()),
        float(chance[[name == feeders[feeder][0] for name, _ in feeders]].sum()),
        float(chance[:, wiring].sum()),
        max((float(examination.misfit[rival]) for examination, rival in found if rival >= 0), default=np.inf),
    )


def _table(
    picture: Picture, examination: Examination, feeders: list[tuple[str, str]], held: int, may_move: bool
) -> tuple[Floats, Floats, Ints]:
    """Scores [feeders, phases, rows], those of staying [rows], and the rival behind each score."""
    sites, went = picture.sites, examination.went
    transformer, feeder = feeders[0]
    strength = went.max(axis=1)
    # Places that were not shortlisted fit worse than any that was.
    floor = (
        went[np.argsort(-strength)[RIVAL_PLACES - 2]] - 2
        if len(went) >= RIVAL_PLACES
        else np.full(went.shape[1], IMPOSSIBLE)
    )
    table = np.tile(floor.astype(np.float32), (len(feeders), 3, 1))
    own_sites = np.bincount(sites.phase[sites.feeder == feeder] + 1, minlength=4)[1:]
    rivals = np.full((len(feeders), 3), -1)
    index = {place: number for number, place in enumerate(feeders)}
    for rival in np.argsort(strength):  # the strongest is written last
        site = examination.sites[rival]
        place, phase = (sites.transformer[site], sites.feeder[site]), sites.phase[site]
        if phase < 0:
            continue
        if place in index:
            table[index[place], phase], rivals[index[place], phase] = went[rival], rival
        # On a phase that its own feeder has hardly a meter on, the nearest site may be on any other.
        cable = picture.always_joined if phase == held else picture.circuits
        joined = cable.get(place[1], place[1]) == cable.get(feeder, feeder) or (
            phase == held and not may_move
        )
        anywhere = phase != held and (sites.beside_busbar[site] or own_sites[phase] < 2)
        stands_in = place != feeders[0] and (joined or (anywhere and place[0] == transformer))
        if stands_in and strength[rival] - 1 > table[0, phase].max():
            table[0, phase], rivals[0, phase] = went[rival] - 1, rival
    # A feeder with no site on some phase is as likely as one that a closed switch joins to it.
    circuits = [picture.circuit(name) for _, name in feeders]
    for number, circuit in enumerate(circuits):
        if number and circuits.count(circuit) > 1:
            joined_rivals = rivals[[other == circuit for other in circuits]]
            for phase in np.flatnonzero((rivals[number] < 0) & (joined_rivals.max(axis=0) >= 0)):
                beside = joined_rivals[joined_rivals[:, phase] >= 0, phase]
                table[number, phase] = went[beside[strength[beside].argmax()]] - 2
    stayed = np.logaddexp(examination.stayed, table[0, held])
    table[0, held] = np.where(stayed > IMPOSSIBLE / 2, np.logaddexp(0, stayed + NUISANCE_PRIOR / 2), stayed)
    return table, stayed, rivals
