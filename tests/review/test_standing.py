"""What holds for a record, when several people, runs and alerts have spoken about it."""

from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.review.examples import (
    DAY,
    HOUR,
    RECORDS,
    START,
    change,
    decide,
    fault,
    mismatch,
    rows,
    see,
    snapshot,
    statuses,
    store_with,
    topology,
    with_phase,
    withdrawal,
)
from topowatch.files.corrections import corrected_meters
from topowatch.files.form import ReadingFormat
from topowatch.files.records import load_records
from topowatch.review import wording
from topowatch.review.decisions import DecisionRequest, Refused
from topowatch.review.exports import RecordsQuery, corrections_csv, records_csv
from topowatch.review.snapshot import Snapshot
from topowatch_core.alerts import iso_time
from topowatch_core.records import AreaRecords, MeterRecord

ALERT, OTHER = change(), change("m2", "B", "C")
REPEAT = replace(ALERT, changed_at=ALERT.changed_at + HOUR)
BACK = change(before="B", after="A", day=6)


def corrected(store):
    return [(row["subject"], row["corrected"]) for row in rows(corrections_csv(store))]


def exported(store, row=0):
    return rows(records_csv(store, "meters", RecordsQuery()))[row]


def test_every_alerts_revision_is_checked_and_nothing_is_stored_on_a_refusal():
    store = store_with(ALERT, OTHER)
    decide(store, OTHER, "confirm", "A")
    for action in ("accept", "undo"):
        request = DecisionRequest([ALERT.id, OTHER.id], action, "Late", revisions={ALERT.id: 0, OTHER.id: 0})
        with pytest.raises(Refused, match=r"m2 \(confirmed from the field A, by Tester\)"):
            store.decide(request)
    assert statuses(store, ALERT, OTHER) == ["open", "confirmed"]


def test_a_decision_on_another_alert_about_the_same_record_moves_the_revision():
    store = store_with(ALERT)
    see(store, "m1", "phase", "C")
    with pytest.raises(Refused, match="meanwhile"):
        store.decide(DecisionRequest([ALERT.id], "confirm", "Late", value="B", revision=0))


@pytest.mark.parametrize("action", ["accept", "confirm", "undo"])
def test_a_double_click_is_one_decision(action):
    store = store_with(ALERT)
    decide(store, ALERT, "field_check")
    request = DecisionRequest([ALERT.id], action, "Tester", value="B", revisions={ALERT.id: 1})
    assert store.decide(request) == store.decide(request)
    assert len(store.standing(ALERT.id).history) == 2


def test_accepting_with_another_value_is_refused():
    with pytest.raises(Refused, match="To record C, confirm it"):
        decide(store_with(ALERT), ALERT, "accept", "C")


def test_the_last_decision_on_any_run_of_a_finding_holds_for_all_of_them():
    store = store_with(ALERT, REPEAT)
    decide(store, ALERT, "accept")
    decide(store, REPEAT, "reject")
    assert (statuses(store, ALERT, REPEAT), corrected(store)) == (["rejected"] * 2, [])
    decide(store, ALERT, "undo")
    assert (statuses(store, ALERT, REPEAT), corrected(store)) == (["accepted"] * 2, [("m1", "B")])


def test_accepting_an_alert_that_the_grid_has_undone_exports_nothing():
    store = store_with(ALERT, BACK, area=snapshot())
    decide(store, ALERT, "accept")
    assert corrected(store) == []


ALERTS = [mismatch(after="B"), ALERT, REPEAT, change(before="B", after="C", day=7), mismatch(day=9)]
DESK_WORK = st.lists(
    st.tuples(st.sampled_from(ALERTS[1:]), st.sampled_from(["accept", "reject", "field_check"])), max_size=4
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(DESK_WORK, st.sampled_from([*ALERTS[1:], None]), st.sampled_from("BC"), DESK_WORK)
def test_what_a_crew_saw_outranks_all_work_at_the_desk_on_the_page_and_in_the_exports(
    before, on, seen, after
):
    store = store_with(*ALERTS, area=snapshot(m1="C"))
    for alert, action in before:
        decide(store, alert, action)
    decide(store, on, "confirm", seen) if on else see(store, "m1", "phase", seen)
    for alert, action in after:
        decide(store, alert, action)
    assert corrected(store) == [("m1", seen)]
    assert store.confirmed(RECORDS).meters[0].phase == seen
    assert {s.value for s in store.queue() if s.status not in ("closed", "rejected")} <= {seen}


def test_a_crews_differing_value_is_shown_as_such_and_has_no_confidence_or_time_of_the_alerts():
    store = store_with(ALERT)
    decide(store, ALERT, "confirm", "C")
    standing, (row,) = store.standing(ALERT.id), rows(corrections_csv(store))
    assert (wording.finding(standing), wording.status(standing)) == (
        "Phase: A → B; the crew saw C",
        "Crew saw C",
    )
    assert (row["corrected"], row["confidence"], row["changed_at"]) == ("C", "", "")


@pytest.mark.parametrize(
    ("actions", "transformer"),
    [
        ({"phase": "accept"}, "T1"),
        ({"phase": "accept", "feeder": "accept"}, "T2"),
        ({"feeder": "accept", "transformer": "confirm"}, "T1"),
        ({"feeder": "confirm", "transformer": "accept"}, "T2"),
    ],
)
def test_both_exports_name_one_transformer(tmp_path, actions, transformer):
    alerts = {
        "phase": ALERT,
        "feeder": change(before="F1", after="F2"),
        "transformer": replace(mismatch(before="T2", after="T1"), field="transformer"),
    }
    # It is supplied by T2 for now, through the tie.
    seen = topology(m1="B")
    seen = replace(seen, channels=tuple(replace(channel, transformer="T2") for channel in seen.channels))
    area = Snapshot.of(RECORDS, seen, START + 30 * DAY)
    store = store_with(*alerts.values(), area=area, folder=tmp_path)
    for field, action in actions.items():
        decide(store, alerts[field], action, alerts[field].after)
    assert {row["transformer"] for row in rows(corrections_csv(store))} == {transformer}
    assert exported(store)["Transformer"] == transformer


def test_a_meter_that_is_corrected_into_another_area_is_exported_there(tmp_path):
    alert = replace(mismatch(before="T1", after="T9"), field="transformer")
    store = store_with(alert, folder=tmp_path)
    store.add_snapshot(snapshot(AreaRecords("south", (MeterRecord("s1", "T9", "F9", "A"),))))
    decide(store, alert, "confirm", "T9")
    assert [exported(store)[column] for column in ("Area", "Transformer", "Feeder")] == ["south", "T9", ""]


IN_A_GAP = change(changed_from=START + 3 * DAY, changed_until=START + 5 * DAY + HOUR)


@pytest.mark.parametrize(
    ("alert", "action", "value", "valid_from"),
    [
        (ALERT, "accept", "", ALERT.changed_at),
        (ALERT, "confirm", "B", ALERT.changed_at),
        (ALERT, "confirm", "C", START + 30 * DAY),
        (IN_A_GAP, "accept", "", IN_A_GAP.changed_until),
        (mismatch(), "accept", "", None),
        (mismatch(), "confirm", "B", mismatch().changed_at),
    ],
)
def test_a_correction_holds_from_its_change_or_else_from_the_visit(
    tmp_path, alert, action, value, valid_from
):
    store = store_with(alert, folder=tmp_path)
    decide(store, alert, action, value)
    (tmp_path / "new.csv").write_bytes(records_csv(store, "meters", RecordsQuery()))
    assert load_records(tmp_path / "new.csv")["north"].meters[0].valid_from == valid_from
    assert rows(corrections_csv(store))[0]["valid_from"] == (iso_time(valid_from) if valid_from else "")
    assert store.confirmed(RECORDS).meters[0].valid_from == (valid_from if action == "confirm" else None)


def test_an_export_has_each_meters_latest_row_and_never_moves_its_date_back(tmp_path):
    path = tmp_path / "meters.csv"
    path.write_text(
        "meter_id,transformer,phase,valid_from\nm1,T1,A,01.02.2026\nm1,T1,C,\nm2,T1,A,13.01.2026\nm2,T1,B,02.03.2026\nm3,T1,A,\n"
    )
    changes = {name: {"phase": "C", "valid_from": "2026-02-10T00:00:00Z"} for name in ("m1", "m2")}
    assert corrected_meters(path, changes, ReadingFormat("Europe/Berlin")).decode().split()[1:] == [
        "m1,T1,C,2026-02-10T00:00:00Z",
        "m2,T1,C,2026-03-01T23:00:00Z",
        "m3,T1,A,",
    ]


@pytest.mark.parametrize("arrivals", [(0, 1), (1, 0)])
@pytest.mark.parametrize("alert", [ALERT, mismatch(), fault("F1", "outage")])
def test_a_withdrawal_closes_its_alert_and_is_not_in_the_queue(alert, arrivals):
    store = store_with()
    for at in arrivals:
        store.add_alerts([(alert, withdrawal(alert, day=9))[at]])
    assert [(s.id, s.status) for s in store.queue()] == [(alert.id, "closed")]
    assert store.open_counts() == {"north": {}}


def test_a_wrong_record_that_is_found_again_after_its_withdrawal_opens_again():
    store = store_with(mismatch(), withdrawal(mismatch(), day=9), mismatch(day=12))
    assert statuses(store, mismatch()) == ["open"]


@pytest.mark.parametrize(
    ("action", "record", "status"),
    [("accept", "A", "closed"), ("accept", "B", "accepted"), ("confirm", "A", "confirmed")],
)
def test_a_withdrawal_ends_an_acceptance_that_the_records_lack_but_no_confirmation(action, record, status):
    store = store_with(ALERT)
    decide(store, ALERT, action, "B")
    store.add_snapshot(snapshot(with_phase("m1", record), m1="B"))
    store.add_alerts([withdrawal(ALERT, day=31)])
    assert (statuses(store, ALERT), bool(corrected(store))) == ([status], action == "confirm")


def test_a_withdrawn_change_no_longer_ends_a_confirmation():
    store, false = store_with(ALERT), change(before="B", after="C", day=40)
    decide(store, ALERT, "confirm", "B")
    store.add_alerts([false])
    assert corrected(store) == []
    store.add_alerts([withdrawal(false, day=41)])
    assert corrected(store) == [("m1", "B")]


def test_a_corrected_record_and_a_newly_listed_meter_leave_the_queue():
    unknown = replace(fault("m7", "unknown_meter"), area="")
    store = store_with(ALERT, unknown)
    assert statuses(store, ALERT, unknown) == ["open", "open"]
    records = with_phase("m1", "B")
    store.add_snapshot(snapshot(replace(records, meters=(*records.meters, MeterRecord("m7", "T1", "F1")))))
    assert statuses(store, ALERT, unknown) == ["closed", "closed"]
    assert not any(store.open_counts().values())


def test_alerts_and_confirmations_follow_their_meters_into_a_renamed_area():
    store, renamed = store_with(ALERT, OTHER), replace(with_phase("m2", "C"), area="upper")
    decide(store, ALERT, "confirm", "B")
    for day in (0, 31):  # its first snapshot may come before its first readings
        store.add_snapshot(snapshot(renamed, day=day, m1="B"))
    assert [summary.area for summary in store.summaries()] == ["upper"]
    assert store.confirmed(renamed).meters[0].phase_confirmed
    assert statuses(store, ALERT, OTHER) == ["confirmed", "closed"]


def test_a_meter_or_a_switch_without_an_alert_can_be_confirmed_and_that_undone(tmp_path):
    store = store_with(folder=tmp_path)
    seen = see(store, "m6", "phase", "c")
    see(store, "S3", "state", "closed", day=20)
    assert (corrected(store), store.queue()) == ([("S3", "closed"), ("m6", "C")], [])
    assert (exported(store, 5)["Phase"], exported(store, 5)["phase_confirmed"]) == ("C", "true")
    switch = store.confirmed(RECORDS).switches[2]
    assert switch.confirmed_at == switch.valid_from == START + 20 * DAY
    store.decide(DecisionRequest([seen.alert_id], "undo", "Tester"))
    assert corrected(store) == [("S3", "closed")]


def test_a_visit_that_is_handed_in_late_yields_to_a_change_or_a_visit_since():
    moved, visited = store_with(ALERT), store_with()
    see(visited, "m1", "phase", "B", day=20)
    for store in (moved, visited):
        see(store, "m1", "phase", "A", day=3)
    assert (statuses(moved, ALERT), moved.confirmations("north")) == (["open"], ())
    assert corrected(visited) == [("m1", "B")]


NEWS = [
    *ALERTS,
    BACK,
    withdrawal(ALERT, day=8),
    withdrawal(BACK, day=8),
    change(before="C", after="A", day=35),
]
STEPS = st.one_of(
    st.sampled_from(NEWS),
    st.builds(
        lambda recorded, seen: snapshot(with_phase("m1", recorded), m1=seen), *[st.sampled_from("ABC")] * 2
    ),
    st.tuples(
        st.integers(0, 9),
        st.sampled_from(["accept", "reject", "confirm", "undo", "see"]),
        st.sampled_from("ABC"),
    ),
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(STEPS, max_size=12))
def test_after_any_history_the_queue_shows_as_decided_only_the_value_that_is_exported(steps):
    store = store_with(ALERT)
    for step in steps:
        if isinstance(step, Snapshot):
            store.add_snapshot(step)
        elif not isinstance(step, tuple):
            store.add_alerts([step])
        elif step[1] == "see":
            see(store, "m1", "phase", step[2])
        else:
            with suppress(Refused):
                decide(store, store.queue()[step[0] % len(store.queue())].alert, step[1], step[2])
    shown = {s.value for s in store.standings("north") if s.status in ("accepted", "confirmed")}
    assert shown == {c.value for c in store.corrections()} == {c.decision.value for c in store.corrections()}
