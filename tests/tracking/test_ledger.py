"""The estimate, and what is said about it, on four meters.

T1 ─S1─ F1 ─tie (open)─ F2 ─S2─ T2
"""

from dataclasses import replace

import numpy as np
import pytest

from topowatch_core import Alert, AreaRecords, MeterRecord, SwitchRecord, Work
from topowatch_core.alerting.coverage import default_phase_alerts, unexplained
from topowatch_core.alerting.evidence import gap_around
from topowatch_core.alerting.ledger import NEW_RECORD_WAIT, Ledger
from topowatch_core.alerting.work import unseen_work_alerts
from topowatch_core.channels import Channels
from topowatch_core.estimate.answers import topology
from topowatch_core.estimate.beliefs import PhaseNames, SwitchBelief
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Connection, Placement, Reconnection, Support, SwitchStates
from topowatch_core.estimate.holds import Hold, Holds
from topowatch_core.tracker.knowledge import Knowledge
from topowatch_core.window import Window

NOW = 1000  # an interval
RECORDS = AreaRecords(
    "area",
    tuple(MeterRecord(m, f"T{n}", f"F{n}", p) for m, n, p in zip("abcd", "1122", "ABAB", strict=True)),
    (
        SwitchRecord("S1", "T1", "F1", "closed"),
        SwitchRecord("tie", "F1", "F2", "open"),
        SwitchRecord("S2", "T2", "F2", "closed"),
    ),
)
CHANNELS = Channels(list("abcd"), [0] * 4, [0] * 4)


@pytest.fixture
def known():
    """All as recorded, and sure."""
    estimate, window = Estimate(RECORDS, CHANNELS), Window(NOW)
    window.append(0, np.zeros((NOW, 4), np.float32))
    values = {name: getattr(estimate.register, name) for name in ("transformer", "feeder", "phase")}
    values |= {f"{name}_confidence": 1 for name in values} | {"steady": True}
    estimate.apply(Placement(np.arange(4), values, dict.fromkeys(("T1", "T2"), PhaseNames("majority"))))
    switch(estimate, S1=True, tie=False, S2=True)
    knowledge = Knowledge(window, estimate)
    knowledge.ledger.note_records(RECORDS, 0, {})
    return knowledge


def switch(estimate, **closed):
    estimate.apply(
        SwitchStates({name: SwitchBelief(is_closed, 1, True) for name, is_closed in closed.items()})
    )


def place(known, **values):
    known.estimate.apply(Placement(np.array([0]), values))


def move(known, phase):
    before = Connection("T1", "F1", (int(known.estimate.beliefs.phase[0]),))
    change = Reconnection([0], before, replace(before, phases=(phase,)), NOW - 10, 1.0, "event", Support())
    return known.accept([change], NOW * 900)


def edit(known, at=NOW, **values):
    records = replace(RECORDS, meters=(replace(RECORDS.meters[0], **values), *RECORDS.meters[1:]))
    known.estimate.set_records(records, CHANNELS)
    known.ledger.note_records(records, at, {})


def mismatch(known, field="phase", before="A", after="C"):
    alert = Alert("record_mismatch", "area", "a", field, before, after, 0, 900, 0.999)
    return next(known.ledger.enter(alert, before))


def withdrawn(known):
    return [alert.withdraws for alert in known.ledger.withdrawals(known.estimate, NOW * 900)]


def first_answer(known):
    return topology(known.estimate, unexplained(known.estimate, known.ledger, NOW)).channels[0]


def test_beliefs_are_replaced_and_never_changed(known):
    before = known.estimate.beliefs
    move(known, 2)
    assert (before.phase[0], known.estimate.beliefs.phase[0]) == (0, 2)
    assert known.estimate.beliefs.since.tolist() == [NOW - 10, 0, 0, 0]
    with pytest.raises(ValueError, match="read-only"):
        before.phase[0] = 1


def test_meters_follow_their_feeder_to_another_transformer_but_not_round_a_ring(known):
    switch(known.estimate, tie=True)
    assert known.estimate.beliefs.transformer.tolist() == ["T1", "T1", "T2", "T2"]
    switch(known.estimate, S1=False)
    assert set(known.estimate.beliefs.transformer) == {"T2"}


def test_a_hold_applies_to_its_own_scope_until_it_ends():
    holds = Holds((Hold("rearranged", "T1", 10), Hold("nothing found", "T1", 5)))
    asked = ("T1", 9), ("T1", 10), ("T2", 9)
    assert [bool(holds.in_force("rearranged", scope, now)) for scope, now in asked] == [True, False, False]
    assert holds.take_ended("rearranged", 9) == []
    assert [hold.scope for hold in holds.take_ended("rearranged", 10)] == ["T1"]
    assert [hold.reason for hold in holds.all()] == ["nothing found"]


def test_an_answer_against_its_record_is_sure_only_once_an_alert_says_so(known):
    place(known, phase=2)
    assert list(known.ledger.unreported(known.estimate, NOW)) == [("a", "phase")]
    assert first_answer(known).phase_confidence == 0.98
    mismatch(known)
    assert (known.ledger.unreported(known.estimate, NOW), first_answer(known).phase_confidence) == ({}, 0.999)


def test_a_feeder_that_a_closed_switch_joins_to_the_recorded_one_is_neither_reported_nor_sure(known):
    switch(known.estimate, tie=True)
    place(known, feeder="F2")
    assert ("a", "feeder") not in known.ledger.unreported(known.estimate, NOW)
    assert first_answer(known).feeder_confidence == 0.98


def test_a_transferred_meter_s_transformer_is_sure_once_an_alert_names_a_switch(known):
    switch(known.estimate, tie=True, S1=False)
    assert (first_answer(known).transformer, first_answer(known).transformer_confidence) == ("T2", 0.98)
    next(
        known.ledger.enter(Alert("switch_change", "area", "tie", "state", "open", "closed", 0, 0, 1), "open")
    )
    assert first_answer(known).transformer_confidence == 0.999


def test_a_default_phase_is_one_alert_for_its_transformer(known):
    known.estimate.apply(Placement(np.array([0]), {"phase": 2}, {"T1": PhaseNames("field", 1, ("A",))}))
    assert (known.ledger.unreported(known.estimate, NOW), first_answer(known).phase_confidence) == ({}, 0.98)
    (alert,) = default_phase_alerts(known.estimate, known.ledger, 0, 900)
    assert (alert.subject, alert.evidence.followed, first_answer(known).phase_confidence) == (
        "T1",
        ("a",),
        0.999,
    )
    known.estimate.apply(Placement(np.array([0]), {}, {"T1": PhaseNames("field")}))
    assert [a.withdraws for a in default_phase_alerts(known.estimate, known.ledger, 0, 900)] == [alert.id]


@pytest.mark.parametrize(
    "ending",
    [lambda k: edit(k, phase="C"), lambda k: edit(k, meter_id="z"), lambda k: place(k, phase=0)],
    ids=["record corrected", "meter removed", "better answer"],
)
def test_a_mismatch_that_is_void_is_withdrawn_once(known, ending):
    place(known, phase=2)
    alert = mismatch(known)
    assert withdrawn(known) == []
    ending(known)
    assert (withdrawn(known), withdrawn(known)) == ([alert.id], [])


def test_a_mismatch_that_comes_back_has_a_new_id(known):
    first = mismatch(known)
    assert withdrawn(known) == [first.id]
    assert mismatch(known).id != first.id


def test_a_move_to_the_recorded_transformer_ends_that_mismatch(known):
    alert = mismatch(known, "transformer", "T1", "T2")
    place(known, since=NOW - 10, moved=True)
    assert withdrawn(known) == [alert.id]


def test_a_change_outdates_a_mismatch_and_stands_until_the_record_catches_up(known):
    place(known, phase=2)
    wrong = mismatch(known)
    change, withdrawal = move(known, 1)
    assert (change.expected, withdrawal.withdraws, withdrawn(known)) == (False, wrong.id, [])
    edit(known, phase="B")
    assert withdrawn(known) == [change.id]


def test_a_record_edited_ahead_of_the_work_makes_that_change_expected(known):
    edit(known, at=NOW - 20, phase="C")
    assert known.ledger.wrong_since("a", 0, NOW) is None
    assert known.ledger.wrong_since("a", 0, NOW + NEW_RECORD_WAIT) == NOW - 20
    (change,) = move(known, 2)
    assert (change.to_dict()["expected"], withdrawn(known)) == (True, [])


def test_a_record_that_does_not_hold_yet_contradicts_nothing(known):
    edit(known, phase="C", valid_from=(NOW + 1) * 900)
    assert (known.ledger.unreported(known.estimate, NOW), first_answer(known).phase_confidence) == ({}, 0.999)


def test_a_later_date_on_the_same_record_is_no_edit_unless_it_puts_the_record_off(known):
    edit(known, at=100, phase="C", valid_from=100 * 900)
    edit(known, at=NOW - 50, phase="C", valid_from=(NOW + 20) * 900)
    assert list(known.ledger.unreported(known.estimate, NOW)) == [("a", "phase")]
    assert known.ledger.wrong_since("a", 0, NOW) == 100
    edit(known, phase="C", valid_from=(NOW + 2 * NEW_RECORD_WAIT) * 900)
    assert known.ledger.unreported(known.estimate, NOW) == {}


def test_a_new_name_is_no_new_record(known):
    place(known, feeder="F2")
    mismatch(known, "feeder", "F1", "F2")
    meters = (replace(m, feeder=m.feeder.replace("F2", "South")) for m in RECORDS.meters)
    known.estimate.set_records(records := AreaRecords("area", tuple(meters)), CHANNELS)
    known.ledger.note_records(records, NOW, known.estimate.renamed)
    assert (first_answer(known).feeder, withdrawn(known)) == ("South", [])
    assert known.ledger.edited_at("c") == 0


@pytest.mark.parametrize("work", [Work("a", 600 * 900), Work("a", 600 * 900, "phase", "C")])
def test_announced_work_is_reported_after_three_days_and_withdrawn_when_it_shows(known, work):
    def alerts(stop):
        return list(
            unseen_work_alerts(known.estimate, known.ledger, known.window, [work], range(stop), stop * 900)
        )

    assert alerts(600 + NEW_RECORD_WAIT - 1) == []
    (alert,) = alerts(600 + NEW_RECORD_WAIT)
    assert (alert.subject, alert.field, alert.changed_at, alerts(NOW)) == (
        "a",
        "work_not_seen",
        work.time,
        [],
    )
    move(known, 2)
    assert [one.withdraws for one in alerts(NOW)] == [alert.id]


def test_work_on_a_silent_meter_or_undone_in_the_log_is_not_reported(known):
    known.window.cells[600:, 0] = np.iinfo(np.int16).min
    work = [
        Work("a", 600 * 900),
        Work("tie", 500 * 900, "state", "closed"),
        Work("tie", 501 * 900, "state", "open"),
    ]
    assert not list(
        unseen_work_alerts(
            known.estimate, Ledger({}, known.ledger.records), known.window, work, range(NOW), NOW * 900
        )
    )
    (alert,) = unseen_work_alerts(known.estimate, known.ledger, known.window, work[:2], range(NOW), NOW * 900)
    assert alert.subject == "tie"


def test_a_change_is_dated_between_the_readings_around_a_gap(known):
    known.window.cells[500:700, 0] = np.iinfo(np.int16).min
    assert gap_around(known.window, np.array([0]), 600, NOW - 1) == (499 * 900, 700 * 900)
    assert gap_around(known.window, np.array([0]), 800, NOW - 1) == (None, None)
