"""The tracker's part of the state: read strictly, and taken over from version 1."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from tests.core.area import DAY, HOUR, Table, cut, every, feed, replay, restarted_for_each
from topowatch_core import AreaMonitor, StateError
from topowatch_core.state.pieces import Group, from_pieces, to_pieces, version_of
from topowatch_core.state.schema import TRACKER
from topowatch_core.tracker import schema
from topowatch_sim import Event, small_area

SAMPLE = Path(__file__).parent / "states" / "version-1-eventful.zip"
"""Saved by 0.1.0 from `town()`, a day after a switching and half an hour after a change. Never rewrite it."""
SAVED_AFTER = 6 * DAY + 11 * HOUR


@cache
def town():
    plan = ("phase", 3.4), ("transfer", 5.2), ("phase", 6.44), ("feeder", 8.3)
    events = (Event(kind=kind, day=day) for kind, day in plan)
    area = small_area(*events, days=10, grid={"homes": 24}, records={"phase_wrong": 0.1})
    times, voltage = zip(*((day.times, day.voltage) for day in area.days()), strict=True)
    return Table(area.records, area.channels, np.concatenate(times), np.concatenate(voltage))


def released():
    """The pieces, the alerts until then, and the readings that follow."""
    with ZipFile(SAMPLE) as archive:
        pieces = {name: archive.read(name) for name in archive.namelist()}
    readings = town().readings()
    return (
        pieces,
        json.loads(pieces.pop("alerts.json")),
        readings.take(readings.time >= readings.time[0] + SAVED_AFTER),
    )


@cache
def uninterrupted():
    return replay(town())


def test_a_state_of_version_1_goes_on_to_the_same_findings_and_repeats_none():
    pieces, told, rest = released()
    monitor = AreaMonitor.restore(pieces, town().records)
    alerts = [alert.to_dict() for alert in feed(monitor, every(DAY, rest)) + monitor.flush()]

    def claims(alerts):
        return sorted(
            (alert["kind"], alert["subject"], alert["after"]) for alert in alerts if "change" in alert["kind"]
        )

    assert not {(a["subject"], a["field"]) for a in alerts} & {(a["subject"], a["field"]) for a in told}
    assert len(claims(alerts)) == 2
    assert claims(told + alerts) == claims(alert.to_dict() for alert in uninterrupted()[1])
    assert [c.phase for c in monitor.topology().channels] == [
        c.phase for c in uninterrupted()[0].topology().channels
    ]


def test_the_alerts_of_version_1_are_withdrawn_under_their_own_ids():
    pieces, told, rest = released()
    records, right = town().records, {alert["subject"]: alert["after"] for alert in told}
    records = replace(
        records,
        meters=tuple(replace(m, phase=right.get(m.meter_id, m.phase)) for m in records.meters),
        switches=tuple(replace(s, state=right.get(s.switch_id, s.state)) for s in records.switches),
    )
    monitor = AreaMonitor.restore(AreaMonitor.restore(pieces, town().records).export(), records)
    withdrawn = {alert.withdraws for alert in monitor.update(rest)} - {""}
    # Version 1 did not keep what a meter changed from, which is part of that alert's id.
    assert withdrawn == {alert["id"] for alert in told if alert["kind"] != "phase_change"}


def test_restarts_change_no_alert_and_no_answer():
    readings = town().readings()
    monitor, alerts = restarted_for_each(town(), cut(readings, np.arange(1, 17) * len(readings) // 17))
    assert (alerts, monitor.topology()) == (uninterrupted()[1], uninterrupted()[0].topology())


def restore_edited(pieces, edit):
    """`edit` changes the tracker's arrays, in a save that is otherwise whole."""
    area = town().records.area
    groups = from_pieces(area, pieces)
    spans = {name: group for name, group in groups.items() if name.startswith("window-")}
    arrays = {key: a for name in groups.keys() - spans.keys() for key, a in groups[name].arrays().items()}
    own = {key.removeprefix(TRACKER): arrays.pop(key) for key in list(arrays) if key.startswith(TRACKER)}
    edit(own)
    arrays |= {TRACKER + key: array for key, array in own.items()}
    edited = to_pieces(area, {"small": Group.of(arrays)} | spans)
    manifest = json.loads(edited["manifest"]) | {"version": version_of(pieces)}
    return AreaMonitor.restore(edited | {"manifest": json.dumps(manifest).encode()}, town().records)


def in_json(name, old, new):
    def edit(arrays):
        assert old in arrays[name].tobytes()
        arrays[name] = np.frombuffer(arrays[name].tobytes().replace(old, new, 1), np.uint8)

    return edit


def test_no_array_may_be_missing():
    pieces = uninterrupted()[0].export()
    restore_edited(pieces, lambda arrays: None)
    for key in sorted(
        {*schema.DOCUMENTS, *schema.BELIEFS, *schema.MODEL, *schema.LINKS} - {*schema.MODEL_DEFAULTS}
    ):
        with pytest.raises(StateError, match=f"area area-1 lacks its array '{key}'"):
            restore_edited(pieces, lambda arrays, key=key: arrays.pop(key))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda a: a.update(extra=np.zeros(1)), "unknown array 'extra'"),
        (lambda a: a.update({"channel.from": a.pop("channel.since")}), "lacks its array 'channel.since'"),
        (lambda a: a.update({"channel.since": a["channel.since"][1:]}), "'channel.since' of shape"),
        (lambda a: a.update({"channel.phase": a["channel.phase"] * 1.0}), "'channel.phase' of type"),
        (lambda a: a["predictions.donors"].fill(9999), "'predictions.donors' that is out of range"),
        (in_json("progress", b'"today"', b'"day"'), "damaged 'progress'.*unknown field `day`"),
        (in_json("conclusions", b'"established":true', b'"established":1'), "damaged 'conclusions'"),
        (in_json("conclusions", b',"laterals":{}', b""), "missing required field `laterals`"),
        (in_json("ledger", b'"recorded"', b'"on_record"'), "damaged 'ledger'.*`on_record`"),
        (in_json("records", b"{", b"["), "damaged 'records'"),
    ],
)
def test_what_the_schema_does_not_describe_is_refused(edit, message):
    with pytest.raises(StateError, match=f"area area-1 .*{message}"):
        restore_edited(uninterrupted()[0].export(), edit)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda a: a.pop("beliefs.since"), "lacks"),
        (lambda a: a.update({"beliefs.since": a["beliefs.since"][1:]}), "shape"),
        (in_json("conclusions", b'"settled"', b'"told"'), "damaged 'conclusions'"),
    ],
)
def test_a_damaged_state_of_version_1_is_refused(edit, message):
    with pytest.raises(StateError, match=f"area area-1 .*{message}"):
        restore_edited(released()[0], edit)
