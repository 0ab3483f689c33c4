"""A section that is switched to another transformer takes that one's phase names."""

import numpy as np

from topowatch_core.tracking.links import Links
from topowatch_core.tracking.phases import RENAMINGS
from topowatch_core.tracking.recent import LOOK_BACK, Recent


def rename_transferred(links: Links, recent: Recent, end: int) -> None:
    """From the rows before `end`. Not at the switching, whose few rows cannot show which phases meet."""
    picture, watched, gaps = links.picture, links.watched, links.gaps
    now_fed_by = [picture.conclusions.supply.get(feeder, "") for feeder in watched.metered]
    transferred = {
        str(feeder)
        for feeder, before, now in zip(watched.metered, watched.fed_by, now_fed_by, strict=True)
        if before != now
    }
    watched.fed_by = now_fed_by
    if not transferred:
        return
    recent.cover(end - LOOK_BACK, end)
    zone_voltage = gaps.zone_voltage(recent.voltage(end - LOOK_BACK, end), links.usable())
    since = (
        np.arange(end - LOOK_BACK, end - gaps.lag) * recent.baseline.stride >= watched.since[gaps.link, None]
    )
    steps = gaps.steps(zone_voltage, lambda values: (values * since).sum(axis=1, keepdims=True))
    renamings = RENAMINGS[gaps.renaming_odds(steps).argmax(axis=1)]
    for link in np.flatnonzero(links.joined()):
        (a, b), renaming = links.ends[link], renamings[link]
        if (a in transferred) == (b in transferred) or (renaming == np.arange(3)).all():
            continue
        renaming = renaming if a in transferred else np.argsort(renaming)
        section = [feeder for feeder in transferred if picture.circuit(feeder) == picture.circuit(a)]
        for beliefs in (picture.beliefs, picture.sites):
            mine = np.isin(beliefs.feeder, section) & (beliefs.phase >= 0)
            beliefs.phase[mine], beliefs.rephased[mine] = renaming[beliefs.phase[mine]], True
