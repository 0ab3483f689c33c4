"""Lets history follow the meters when new records rename, merge or split areas."""

import time
from collections.abc import Mapping
from hashlib import sha256

from topowatch.errors import Failure
from topowatch.live.batches import RETENTION_SECONDS, Handover, partition_of
from topowatch.live.formats import pack, unpack
from topowatch.live.hosted_area import HostedArea
from topowatch.live.hosting import Hosting
from topowatch.live.packed_records import PackedRecords
from topowatch_core import StateError
from topowatch_core.regrouping import listed_meters, regroup
from topowatch_core.state.pieces import RELEASED

HANDOVERS = "\0handovers"
"""In a checkpoint, stands for an area."""


def hand_over(area: HostedArea, fleet: PackedRecords, hosting: Hosting, partitions: int) -> None:
    """Send other areas the history of the meters that `fleet` puts there. It precedes `set_records`."""
    try:
        if area.records and area.is_running:
            area_of = fleet.areas_of([meter.meter_id for meter in area.records.meters])
            parcels = {name: area.hand_over(fleet[name]) for name in {*area_of.values()} - {area.name}}
        elif area.pieces and RELEASED not in area.pieces.values():
            area_of = fleet.areas_of(list(listed_meters(area.pieces)))
            rest, parcels = regroup(area.pieces, area_of, fleet)
            if parcels:
                area.replace_pieces(rest)
        else:
            return
    except StateError as error:
        raise Failure(f"the stored state cannot be used: {error}") from None
    one_meter = {name: meter_id for meter_id, name in area_of.items()}
    for name, packed in parcels.items():
        for parcel in packed:
            message = pack(Handover(name, one_meter[name], parcel, time.time()))
            topic = hosting.settings.topic("batches")
            hosting.outlets.sender.send(topic, message, None, partition_of(name, partitions))
    if parcels:
        area.note.regrouped_at = time.time()
        if area.name not in fleet:
            area.set_records(None)
            area.replace_pieces({})


class WaitingHandovers:
    """Workers see new records some seconds apart, so a parcel can come before the records that explain it."""

    def __init__(self, pieces: Mapping[str, bytes]) -> None:
        self._waiting = {name: unpack(piece, Handover, "the state") for name, piece in pieces.items()}

    def add(self, handover: Handover) -> None:
        self._waiting[sha256(handover.parcel).hexdigest()[:20]] = handover

    def give_to(self, areas: Mapping[str, HostedArea]) -> None:
        for name, handover in list(self._waiting.items()):
            area = areas.get(handover.area)
            is_taken = area is not None and area.take_over(handover.meter_id, handover.parcel)
            if is_taken or time.time() - handover.at > RETENTION_SECONDS:
                del self._waiting[name]

    def pieces(self) -> dict[str, bytes]:
        return {name: pack(handover) for name, handover in self._waiting.items()}
