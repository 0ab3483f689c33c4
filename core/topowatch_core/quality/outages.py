"""Says what a supply event was, and where."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from topowatch_core.alerts import Alert
from topowatch_core.quality.findings import quality_alert
from topowatch_core.quality.places import Places
from topowatch_core.quality.supply import SupplyEvent
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.timeline.roster import Roster

CLEAR_MAJORITY = 0.7
"""Of the struck channels. Records and early answers are partly wrong."""
DARK_BELOW = 0.05
"""Per unit. A dead terminal may still show a few induced volts."""


def supply_alert(
    event: SupplyEvent,
    per_unit: NDArray[np.float32],
    roster: Roster,
    area: str,
    places: Places,
    now: int,
) -> Alert:
    """`per_unit` [sources] is the event's interval."""
    _, feeders, phases = places
    struck = event.sources
    feeder = _majority(feeders[struck])
    dark = np.abs(per_unit) < DARK_BELOW
    live = (per_unit >= DARK_BELOW) & ~np.isin(np.arange(len(per_unit)), struck)
    # A blown fuse leaves the other phases live, at three-phase meters and along the feeder.
    siblings = roster.any_of_meter(np.isin(np.arange(len(per_unit)), struck))
    siblings[struck] = False
    phase = _majority(phases[struck])
    others = (feeders == feeder) & (phases != phase) & (phases != "") & bool(feeder and phase)
    partial = any((live & witnesses).sum() > (dark & witnesses).sum() for witnesses in (siblings, others))
    whole_meters_dark = len(struck) - len(set(roster.meter[struck].tolist())) > (live & siblings).sum()
    is_outage = dark[struck].sum() > CLEAR_MAJORITY * np.isfinite(per_unit[struck]).sum() and (
        whole_meters_dark or not partial
    )
    meter_ids = sorted({roster.meter_id(source) for source in struck.tolist()})
    return quality_alert(
        area,
        feeder or area,
        "outage" if is_outage else "supply_fault",
        f"{len(meter_ids)} meters",
        event.since * INTERVAL_SECONDS,
        now,
        meter_ids,
    )


def _majority(names: NDArray[np.str_]) -> str:
    known = Counter(names[names != ""].tolist())
    return next((name for name, count in known.items() if count > CLEAR_MAJORITY * known.total()), "")
