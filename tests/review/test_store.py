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
    snapshot,
    statuses,
    store_with,
    topology,
    with_phase,
    write_replay,
)
from topowatch.review import findings
from topowatch.review.decisions import DecisionRequest, Refused
from topowatch.review.folder import FolderStore
from topowatch.review.pacing import Pacing
from topowatch.review.snapshot import Snapshot
from topowatch.review.store import ReviewStore


@pytest.mark.parametrize(
    ("action", "status", "waiting"),
    [
        ("accept", "accepted", 0),
        ("reject", "rejected", 0),
        ("field_check", "field_check", 1),
        ("confirm", "confirmed", 0),
    ],
)
def test_a_decision_sets_the_status_and_undo_takes_it_back(action, status, waiting):
    alert = change()
    store = store_with(alert)
    decide(store, alert, action, "B")
    assert statuses(store, alert) == [status]
    assert sum(store.open_counts()["north"].values()) == waiting
    decide(store, alert, "undo")
    assert statuses(store, alert) == ["open"]
    assert store.open_counts() == {"north": {"phase_change": 1}}


def test_undo_steps_back_through_the_decisions_and_keeps_them_on_record():
    alert = change()
    store = store_with(alert)
    seen = []
    for action in ("field_check", "reject", "undo", "undo"):
        decide(store, alert, action)
        seen += statuses(store, alert)
    assert seen == ["field_check", "rejected", "field_check", "open"]
    assert len(store.standing(alert.id).history) == 4
    with pytest.raises(Refused, match="no decision to undo"):
        decide(store, alert, "undo")


def test_a_request_is_taken_whole_or_not_at_all():
    alert = change()
    store = store_with(alert)
    with pytest.raises(Refused, match="no alert nonsense"):
        store.decide(DecisionRequest([alert.id, "nonsense"], "accept", "Tester"))
    assert statuses(store, alert) == ["open"]


def test_a_rejected_alert_stays_quiet_when_it_is_only_said_again():
    alert = change()
    store = store_with(alert)
    decide(store, alert, "reject")
    by_another_run, as_a_mismatch = replace(alert, changed_at=alert.changed_at + HOUR), mismatch(day=9)
    store.add_alerts([alert, by_another_run, as_a_mismatch])
    assert statuses(store, alert, by_another_run, as_a_mismatch) == ["rejected"] * 3
    assert store.open_counts() == {"north": {}}


@pytest.mark.parametrize("news", [change(day=20), mismatch(after="C", day=20)])
def test_a_later_change_or_another_value_is_new_evidence(news):
    alert = change()
    store = store_with(alert)
    decide(store, alert, "reject")
    store.add_alerts([news])
    assert statuses(store, alert, news) == ["rejected", "open"]


def test_a_change_that_the_grid_undoes_closes_itself_and_so_does_its_return():
    there, back, again = change(), change(before="B", after="A", day=6), change(day=7)
    store = store_with(there, back)
    assert statuses(store, there, back) == ["closed", "closed"]
    assert store.standing(there.id).reason == "The grid has undone this."
    store.add_alerts([again])
    assert statuses(store, there, back, again) == ["closed", "closed", "open"]


def test_the_return_stays_open_if_the_way_there_may_be_in_the_gis():
    there, back = change(), change(before="B", after="A", day=40)
    accepted = store_with(there)
    decide(accepted, there, "accept")
    accepted.add_alerts([back])
    edited = store_with(there, back, area=snapshot(with_phase("m1", "B"), day=41, m1="A"))
    assert statuses(accepted, there, back) == statuses(edited, there, back) == ["closed", "open"]


def test_rejecting_the_return_brings_the_first_alert_back():
    there, back = change(), change(before="B", after="A", day=6)
    store = store_with(there, back)
    decide(store, back, "reject")
    assert statuses(store, there, back) == ["open", "rejected"]


def test_a_mismatch_closes_once_the_record_is_right_but_not_on_an_older_snapshot():
    alert = mismatch()
    store = store_with(alert, area=snapshot(day=1))
    assert statuses(store, alert) == ["open"]
    store.add_snapshot(snapshot(with_phase("m1", "B")))
    assert statuses(store, alert) == ["closed"]


def test_an_accepted_phase_is_asked_about_again_if_the_phases_are_renamed():
    alert = change()
    store = store_with(alert)
    decide(store, alert, "accept")
    store.add_snapshot(snapshot(names="field", m1="C"))
    assert statuses(store, alert) == ["open"]
    decide(store, alert, "accept")
    assert (store.standing(alert.id).status, store.standing(alert.id).value) == ("accepted", "C")


def test_only_field_confirmations_reach_the_monitor():
    phase, switch = change(), change("S3", "open", "closed")
    store = store_with(phase, switch)
    for action in ("accept", "reject", "field_check"):
        decide(store, phase, action)
        decide(store, switch, action)
        assert store.confirmed(RECORDS) is RECORDS
    decide(store, phase, "confirm", "c")  # the crew's word counts, not the alert's
    decide(store, switch, "confirm", "closed")
    records = store.confirmed(RECORDS)
    assert records.meters == (
        replace(RECORDS.meters[0], phase="C", phase_confirmed=True, valid_from=START + 30 * DAY),
        *RECORDS.meters[1:],
    )
    seen_at = store.standing(switch.id).decision.time
    assert records.switches[2] == replace(
        RECORDS.switches[2], state="closed", confirmed_at=seen_at, valid_from=switch.changed_at
    )
    decide(store, phase, "undo")
    assert store.confirmed(RECORDS).meters == RECORDS.meters


def test_a_confirmed_feeder_brings_its_transformer():
    alert = change(before="F1", after="F2")
    store = store_with(alert)
    decide(store, alert, "confirm", "F2")
    assert store.confirmed(RECORDS).meters[0] == replace(
        RECORDS.meters[0], feeder="F2", transformer="T2", valid_from=alert.changed_at
    )


def test_a_confirmation_ends_with_a_later_change_or_a_later_edit_but_not_with_a_mismatch():
    alert = change()
    changed, edited = store_with(alert), store_with(alert)
    for store in (changed, edited):
        decide(store, alert, "confirm", "B")
        store.add_alerts([mismatch(before="B", after="C", day=35)])
        assert len(store.confirmations("north")) == 1
    changed.add_alerts([change(before="B", after="C", day=40)])
    edited.add_snapshot(snapshot(with_phase("m1", "C")))
    assert changed.confirmations("north") == edited.confirmations("north") == ()


@pytest.mark.parametrize(
    ("alert", "value"),
    [
        (change(), ""),
        (change(), "AA"),
        (change("m4", "ABC", "BCA"), "B"),
        (change("S3", "open", "closed"), "ajar"),
        (change(before="F1", after="F2"), "F9"),
    ],
)
def test_a_confirmation_needs_a_value_that_can_exist(alert, value):
    with pytest.raises(Refused):
        decide(store_with(alert), alert, "confirm", value)


HISTORY = [
    change(),
    change(before="B", after="A", day=6),
    change(after="C", day=8),
    mismatch("m2", "B", "C"),
    fault(),
]


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.permutations([*HISTORY, *HISTORY[:2], snapshot(m1="C", m2="C")]))
def test_order_of_arrival_and_repeats_change_nothing(arrivals):
    store = ReviewStore()
    for item in arrivals:
        store.add_snapshot(item) if isinstance(item, Snapshot) else store.add_alerts([item])
    assert statuses(store, *HISTORY) == ["closed", "closed", "open", "open", "open"]
    assert len(store.queue()) == len(HISTORY)


def test_a_full_queue_drops_old_faults_and_keeps_changes_and_decided_alerts(monkeypatch):
    monkeypatch.setattr(findings, "MAX_ALERTS", 20)
    moved, decided = change(day=0), fault("decided", day=0)
    store = store_with(moved, decided)
    decide(store, decided, "accept")
    for day in range(1, 100):
        store.add_alerts([fault(f"m{day}", day=day)])
        assert len(store.queue()) <= 20
    assert statuses(store, moved, decided, fault("m99", day=99)) == ["open", "accepted", "open"]


def test_no_change_that_waits_leaves_a_full_queue_and_nothing_leaves_a_replays(monkeypatch, tmp_path):
    monkeypatch.setattr(findings, "MAX_ALERTS", 20)
    changes, faults = ([make(f"x{n}", day=n) for n in range(50)] for make in (change, fault))
    store = store_with(*changes, *faults)
    assert statuses(store, *changes, faults[-1]) == ["open"] * 51
    assert len(store.queue()) < 60
    assert len(FolderStore(write_replay(tmp_path, *changes, *faults)).queue()) == 100


def test_a_transferred_section_marks_its_switches_and_not_each_meter():
    seen = topology(S2="open", S3="closed")
    seen = replace(seen, channels=tuple(replace(channel, transformer="T1") for channel in seen.channels))
    summary = Snapshot.of(RECORDS, seen, START).summary()
    assert (summary.differing_switches, summary.differing_meters) == (2, 0)


@pytest.mark.parametrize(("days_a_snapshot", "snapshots"), [(0, range(12, 20)), (1, range(1800, 1801))])
def test_snapshots_are_rare_unless_the_stream_is_catching_up(days_a_snapshot, snapshots):
    now, made = 0, 0
    pacing = Pacing(lambda: now)
    for now in range(3600):  # noqa: B007
        if pacing.is_due("north"):
            pacing.note_snapshot(snapshot(day=made * days_a_snapshot))
            made += 1
    assert made in snapshots
    pacing.note_snapshot(snapshot(day=0))
    pacing.note_alert("north")
    now += 2
    assert pacing.is_due("north")


def test_a_fault_closes_once_the_meter_has_recovered():
    first, second, outage, of_many = fault(day=1), fault(day=5), fault("F1", "outage"), fault("north")

    def when(day, **faulty):
        area = Snapshot.of(RECORDS, topology(), START + day * 24 * HOUR, faulty)
        return statuses(store_with(first, second, outage, of_many, area=area), first, second, outage, of_many)

    assert when(0) == ["open", "open", "open", "open"]
    assert when(6, m3="stuck_value") == ["closed", "open", "open", "open"]
    assert when(6) == ["closed", "closed", "open", "closed"]


def test_a_meter_that_fitted_nowhere_leaves_the_queue_once_its_transformer_is_found():
    alert, seen = fault("m1", "fits_nowhere"), topology()
    store = store_with(alert)
    assert statuses(store, alert) == ["open"]
    found = replace(seen.channels[0], transformer="T9", feeder="")
    store.add_snapshot(Snapshot.of(RECORDS, replace(seen, channels=(found, *seen.channels[1:])), START))
    assert statuses(store, alert) == ["closed"]
