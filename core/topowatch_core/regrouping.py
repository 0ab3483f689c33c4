"""Lets history follow the meters when records rename, merge or split areas, from their saved state."""

from collections.abc import Mapping

from topowatch_core.monitor import AreaMonitor
from topowatch_core.records import AreaRecords
from topowatch_core.state.archive import listed_meters
from topowatch_core.state.pieces import area_of

__all__ = ["listed_meters", "regroup"]

Pieces = Mapping[str, bytes]


def regroup(
    pieces: Pieces, area_of_meter: Mapping[str, str], records: Mapping[str, AreaRecords]
) -> tuple[Pieces, dict[str, list[bytes]]]:
    """An area's state without the meters that other areas list now, and the parcels for those areas."""
    area, had = area_of(pieces), set(listed_meters(pieces))
    successors = sorted({area_of_meter.get(meter_id, area) for meter_id in had} - {area})
    if not successors:
        return pieces, {}
    # Opened under all that the records now say of its meters, so that nothing about them is dropped.
    sources = [records[name] for name in (area, *successors) if name in records]
    meters = tuple(meter for source in sources for meter in source.meters if meter.meter_id in had)
    switches = {switch.switch_id: switch for source in sources for switch in source.switches}
    monitor = AreaMonitor.restore(pieces, AreaRecords(area, meters, tuple(switches.values())))
    parcels = {name: monitor.hand_over(records[name]) for name in successors}
    monitor.set_records(records.get(area) or AreaRecords(area, ()))
    return monitor.export(), parcels
