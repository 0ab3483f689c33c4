"""History follows the meters when the records rename, merge or split areas."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests.core.area import DAY, HOUR, every, feed, table
from topowatch_core import AreaMonitor, AreaRecords, StateError
from topowatch_core.regrouping import listed_meters, regroup
from topowatch_sim import Event

CHANGES = Event(kind="phase", day=3.3), Event(kind="phase", day=6.5)
CUT = 6 * DAY + 7 * HOUR


@cache
def town():
    """The records, the readings before and after the cut, and the meter whose phase record is wrong."""
    area = table(*CHANGES, days=8)
    meters, readings = list(area.records.meters), area.readings()
    at = next(n for n, meter in enumerate(meters) if meter.phase == "A")
    meters[at] = replace(meters[at], phase="B")
    early = readings.time < area.times[0] + CUT
    records = replace(area.records, meters=tuple(meters))
    return records, readings.take(early), readings.take(~early), meters[at].meter_id


def part(name, *transformers):
    records = town()[0]
    meters = tuple(meter for meter in records.meters if meter.transformer in transformers)
    nodes = {*transformers, *(meter.feeder for meter in meters)}
    return AreaRecords(name, meters, tuple(s for s in records.switches if {s.from_node, s.to_node} <= nodes))


def renamed(records, name):
    def new(text):
        return text.replace("T1", "North")

    return AreaRecords(
        name,
        tuple(replace(m, transformer=new(m.transformer), feeder=new(m.feeder)) for m in records.meters),
        tuple(replace(s, from_node=new(s.from_node), to_node=new(s.to_node)) for s in records.switches),
    )


def own(readings, records):
    return readings.take(np.isin(readings.meter_ids, [m.meter_id for m in records.meters])[readings.meter])


@cache
def watched(*key):
    monitor = AreaMonitor(records := part(*key))
    # The watermark leaves some hours pending.
    alerts = monitor.update(own(town()[1], records), watermark=int(town()[1].time[-1]) - 3 * HOUR)
    return monitor.export(), alerts, monitor.topology()


def phases(topologies):
    return {
        (c.meter_id, c.channel): (c.phase, c.phase_confidence >= 0.99) for t in topologies for c in t.channels
    }


BOTH, FIRST, SECOND = ("both", "T1", "T2"), ("first", "T1"), ("second", "T2")
REGROUPINGS = {
    "transformer renamed": ([BOTH], lambda: [renamed(part(*BOTH), "both")]),
    "area and transformer renamed": ([BOTH], lambda: [renamed(part(*BOTH), "new")]),
    "merged under a new name": ([FIRST, SECOND], lambda: [part(*BOTH)]),
    "merged into one": ([FIRST, SECOND], lambda: [part("first", "T1", "T2")]),
    "split": ([BOTH], lambda: [part("both", "T1"), part(*SECOND)]),
    "swapped": ([FIRST, SECOND], lambda: [part("first", "T2"), part("second", "T1")]),
}


@pytest.mark.parametrize("name", REGROUPINGS)
def test_answers_stay_sure_the_next_change_is_found_and_no_alert_is_repeated(name):
    old, new = REGROUPINGS[name]
    records = {area.area: area for area in new()}
    area_of_meter = {meter.meter_id: area.area for area in records.values() for meter in area.meters}
    states = {key[0]: regroup(watched(*key)[0], area_of_meter, records) for key in old}
    earlier = [alert for key in old for alert in watched(*key)[1]]
    assert sorted(alert.kind for alert in earlier) == ["phase_change", "record_mismatch"]

    alerts, at_first, monitors = [], [], []
    for area in records.values():
        monitor = (
            AreaMonitor.restore(states[area.area][0], area) if area.area in states else AreaMonitor(area)
        )
        for parcel in 2 * [parcel for _, parcels in states.values() for parcel in parcels.get(area.area, [])]:
            assert monitor.take_over(parcel) == []
        monitor = AreaMonitor.restore(monitor.export(), area)
        first, *rest = every(4 * HOUR, own(town()[2], area))
        alerts += monitor.update(first)
        at_first.append(monitor.topology())
        alerts += feed(monitor, rest)
        monitors.append(monitor)
        assert monitor.status().gaps == ()
        assert {c.transformer for c in monitor.topology().channels} == set(area.transformers())

    before, after = phases(watched(*key)[2] for key in old), phases(at_first)
    assert {key: phase for key, (phase, _) in after.items()} == {
        key: phase for key, (phase, _) in before.items()
    }
    # The pass at midnight may move a confidence across 0.99.
    assert sum(is_sure for _, is_sure in after.values()) >= sum(is_sure for _, is_sure in before.values()) - 2
    assert [alert.kind for alert in alerts] == ["phase_change"]
    # The successor closes what its predecessor raised.
    monitor = next(m for m in monitors if m.records.area == area_of_meter[town()[3]])
    meters = (replace(m, phase="A") if m.meter_id == town()[3] else m for m in monitor.records.meters)
    monitor.set_records(replace(monitor.records, meters=tuple(meters)))
    assert [alert.withdraws for alert in monitor.flush()] == [a.id for a in earlier if a.subject == town()[3]]


def test_history_may_come_after_the_successor_s_own_readings():
    giver, new = AreaMonitor.restore(watched(*BOTH)[0], part(*BOTH)), renamed(part(*BOTH), "new")
    monitor, (first, *rest) = AreaMonitor(new), every(4 * HOUR, town()[2])
    alerts = monitor.update(first) + monitor.update(rest[0])
    for parcel in giver.hand_over(new):
        alerts += monitor.take_over(parcel)
    assert [alert.kind for alert in alerts + feed(monitor, rest[1:]) + monitor.flush()] == ["phase_change"]
    assert np.mean([sure for _, sure in phases([monitor.topology()]).values()]) > 0.9


def test_a_meter_that_moves_alone_is_placed_afresh():
    first, second = part(*FIRST), part(*SECOND)
    mover = first.meters[-1]
    second = replace(second, meters=(*second.meters, replace(mover, transformer="T2", feeder="")))
    taker = AreaMonitor.restore(watched(*SECOND)[0], second)
    for parcel in AreaMonitor.restore(watched(*FIRST)[0], first).hand_over(second):
        taker.take_over(parcel)
    assert {c.phase for c in taker.topology().channels if c.meter_id == mover.meter_id} == {""}


def test_meters_are_handed_over_once():
    records = {area.area: area for area in (part("both", "T1"), part(*SECOND))}
    area_of_meter = {meter.meter_id: area.area for area in records.values() for meter in area.meters}
    rest, parcels = regroup(watched(*BOTH)[0], area_of_meter, records)
    assert list(parcels) == ["second"]
    assert listed_meters(rest) == [meter.meter_id for meter in records["both"].meters]
    assert regroup(rest, area_of_meter, records) == (rest, {})


def test_a_damaged_parcel_is_refused():
    with pytest.raises(StateError, match="history from another area is damaged"):
        AreaMonitor(part(*BOTH)).take_over(b"nonsense")
