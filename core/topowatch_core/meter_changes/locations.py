"""Lays one channel's rival places out by location and phase, so that a meter's channels can be added up."""

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.meter_changes.change_point import IMPOSSIBLE, Likelihoods
from topowatch_core.meter_changes.parameters import CHANGES
from topowatch_core.numerics import Floats, Ints
from topowatch_core.prediction.model import Model

Location = tuple[str, str]
"""A transformer and a cable."""


def locations_of(model: Model, test: Likelihoods, home: Location) -> list[Location]:
    """[rivals]. On a ring between two transformers, the cable at home has both."""
    places = model.place[test.sites]
    found = zip(model.places.transformer[places], model.places.feeder[places], strict=True)
    return [home if cable and cable == home[1] else (transformer, cable) for transformer, cable in found]


def place_table(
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
