"""Moves the history of meters from one area's monitor to another's."""

import numpy as np

from topowatch_core import parcels
from topowatch_core.alerts import Alert
from topowatch_core.arrays import NEVER
from topowatch_core.monitor.pipeline import Pipeline
from topowatch_core.quality.standing import StandingFaults
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.records import AreaRecords
from topowatch_core.timeline.roster import UNKNOWN


def hand_over(area: Pipeline, successor: AreaRecords) -> list[bytes]:
    assert area.tracker
    leaving = {meter.meter_id for meter in successor.meters} & area.roster.listed.keys()
    columns = [column for column, meter_id in enumerate(area.channels.meter_ids) if meter_id in leaving]
    groups, known = list(parcels.in_groups(area.channels, columns)), area.screen.columns
    found = [
        parcels.history_parcel(area.window, area.channels, group, known.nominal[known.source[group]], told)
        for group, told in zip(groups, area.tracker.hand_over(groups, successor), strict=True)
    ]
    goes = np.isin(area.roster.meter, [area.roster.listed[meter_id] for meter_id in leaving])
    pending = area.timeline.give_up(goes)
    return [parcel.packed() for parcel in (*found, *parcels.pending_parcels(area.roster, pending))]


def take_over(area: Pipeline, packed: bytes) -> list[Alert]:
    assert area.tracker
    parcel = parcels.Parcel.unpacked(packed)
    if parcel.conclusions is None:
        area.readings += len(waiting := parcel.waiting())
        return area.take(waiting, None)
    history, unused = parcel.history(), area.unused.copy()
    # All of this has been checked and judged before, so what that finds again is not news.
    area.take(history.take(area.roster.meters_of(history) != UNKNOWN), None)
    is_repeat = 0 < len(history) == area.unused["repeat"] - unused["repeat"]
    if area.time == NEVER:
        tracker, area.tracker = area.tracker, None
        area.judge(area.timeline.until(parcel.stop * INTERVAL_SECONDS))
        area.tracker, area.reporting.standing = tracker, StandingFaults(area.records.area)
    area.unused.subtract(area.unused - unused)
    if not is_repeat:
        area.tracker.take_over(parcel.columns_in(area.channels), parcel.conclusions)
    return []
