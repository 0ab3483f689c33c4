"""Finds the meters that fit nowhere in the area: most likely they belong to another."""

import numpy as np

from topowatch_core.alerts import Alert, Evidence
from topowatch_core.tracking.history import History
from topowatch_core.tracking.picture import Picture

CAUSE = "fits_nowhere"
POOR_FIT, NO_FIT = 2.5, 8.0
"""A site's prediction error over the area's usual one: worth a look, and beyond any service cable."""
MOST_EXPLAINED = 0.35
"""The share of its movement that the neighbours of a stray may explain by chance."""
FOLLOWS = 0.6
"""Every meter moves one to one with its busbar. A stray surely moves less than this with any."""
FEWEST_ROWS, FEWEST_SITES = 180, 12


def find_strays(picture: Picture, history: History, now: int) -> list[Alert]:
    """Marks them in the beliefs, and reports each once."""
    beliefs, neighbourhood = picture.beliefs, history.neighbourhood
    columns = neighbourhood.columns
    if len(history.intervals) < FEWEST_ROWS or len(columns) < FEWEST_SITES:
        return []
    error = neighbourhood.error[: len(columns)]
    usual = max(float(np.median(error)), 0.05)
    misfit = error / usual
    stray = np.zeros(len(columns), bool)
    for site in np.flatnonzero(misfit > POOR_FIT).tolist():
        own = np.diff(history.filled[site])
        # With the nearest sites of any transformer, in case it has only been taken for another's.
        missed = own - np.diff(history.votes[site] @ history.filled[history.nearest[site]])
        if missed.var() > max((1 - MOST_EXPLAINED) * own.var(), 2 * (POOR_FIT * usual) ** 2):
            stray[site] = misfit[site] > NO_FIT or not _may_follow_a_busbar(picture, history, site, own)

    found = {picture.channels.meter_ids[column]: site for site, column in enumerate(columns) if stray[site]}
    reported = picture.conclusions.settled
    new = {meter_id: site for meter_id, site in found.items() if (meter_id, CAUSE, "") not in reported}
    reported |= {(meter_id, CAUSE, "") for meter_id in new}
    beliefs.stray[columns] = stray
    for confidence in (beliefs.transformer_confidence, beliefs.feeder_confidence, beliefs.phase_confidence):
        confidence[columns[stray]] = 0
    area = picture.records.area
    return [
        Alert("data_quality", area, meter_id, CAUSE, "", "", now, now, 0.9, "", Evidence(scores=scores))
        for meter_id, site in sorted(new.items())
        for scores in [{"error_over_usual": round(float(misfit[site]), 1)}]
    ]


def _may_follow_a_busbar(picture: Picture, history: History, site: int, own: np.ndarray) -> bool:
    sites = picture.beliefs.of(history.neighbourhood.columns)
    for phase in range(3):
        mine = (sites.transformer == sites.transformer[site]) & (sites.phase == phase)
        others = np.flatnonzero(mine & (np.arange(len(mine)) != site))
        if len(others) < 3:
            return True
        nearest = others[np.argsort(sites.depth[others], kind="stable")[: max(3, len(others) // 3)]]
        busbar = np.diff(history.filled[nearest].mean(axis=0))
        power = float(busbar @ busbar) + 1e-9
        if (own @ busbar) / power + 3 * own.std() / np.sqrt(power) > FOLLOWS:
            return True
    return False
