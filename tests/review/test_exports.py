from dataclasses import replace

import pytest

from tests.review.examples import (
    DAY,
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
)
from topowatch.files.corrections import corrected_meters
from topowatch.files.records import load_records
from topowatch.review.exports import RecordsQuery, corrections_csv, records_csv
from topowatch.review.snapshot import Snapshot
from topowatch.review.wording import finding


def test_corrections_are_the_accepted_and_the_confirmed_only():
    alerts = [
        change(),
        change("S3", "open", "closed"),
        mismatch("m2", "B", "C"),
        mismatch("m3", "C", "A"),
        fault(),
    ]
    store = store_with(*alerts, mismatch("m5", "A", "C"))
    for alert, action in zip(alerts, ("accept", "confirm", "reject", "field_check", "accept"), strict=True):
        decide(store, alert, action, "closed" * (action == "confirm"), note="=1+1")
    columns = ("subject", "field", "recorded", "corrected", "status", "decided_by", "note")
    assert [[row[column] for column in columns] for row in rows(corrections_csv(store))] == [
        ["S3", "state", "open", "closed", "confirmed", "Tester", "'=1+1"],
        ["m1", "phase", "A", "B", "accepted", "Tester", "'=1+1"],
    ]


def test_a_correction_that_the_grid_has_undone_is_not_exported():
    alert = change()
    store = store_with(alert)
    decide(store, alert, "accept")
    store.add_alerts([change(before="B", after="A", day=40)])
    assert rows(corrections_csv(store)) == []


def test_a_correction_leaves_the_list_once_the_records_have_it():
    alert = change()
    store = store_with(alert)
    decide(store, alert, "accept")
    store.add_snapshot(snapshot(with_phase("m1", "B")))
    assert (statuses(store, alert), rows(corrections_csv(store))) == (["accepted"], [])


def test_full_records_keep_the_inputs_columns_and_the_input_is_left_alone(tmp_path):
    alert = change()
    store = store_with(alert, folder=tmp_path)
    original = (tmp_path / "meters.csv").read_bytes()
    decide(store, alert, "accept")
    expected = [row | {"valid_from": ""} for row in rows(original)]
    expected[0] |= {"Phase": "B", "valid_from": "2026-01-06T00:00:00Z"}
    assert rows(records_csv(store, "meters", RecordsQuery())) == expected
    assert (tmp_path / "meters.csv").read_bytes() == original


def test_exported_records_carry_confirmations_to_the_next_run(tmp_path):
    phase, switch = change(), change("S3", "open", "closed")
    store = store_with(phase, switch, folder=tmp_path)
    decide(store, phase, "confirm", "B")
    decide(store, switch, "confirm", "closed")
    for table in ("meters", "switches"):
        (tmp_path / f"new-{table}.csv").write_bytes(records_csv(store, table, RecordsQuery()))
    records = load_records(tmp_path / "new-meters.csv", tmp_path / "new-switches.csv")["north"]
    assert records == store.confirmed(RECORDS) != RECORDS


def test_phase_names_that_rest_on_nothing_are_exported_as_groups(tmp_path):
    alert = change()
    store = store_with(alert, area=snapshot(names="nothing", m1="B"), folder=tmp_path)
    decide(store, alert, "accept")
    (correction,) = rows(corrections_csv(store))
    assert (correction["corrected"], correction["transformer"]) == ("group 2", "T1")
    exported = rows(records_csv(store, "meters", RecordsQuery("observed")))
    assert [(row["Phase"], row["phase_group"]) for row in exported] == [
        ("", "T1 group 2"),
        ("B", "T1 group 2"),
        ("C", "T1 group 3"),
        ("ABC", "T1 groups 1/2/3"),
        ("A", "T2 group 1"),
        ("", "T2 group 2"),
    ]


def test_made_up_names_do_not_come_back_as_records(tmp_path):
    seen = topology(names="nothing")
    seen = replace(seen, channels=tuple(replace(channel, feeder="T1 group 1") for channel in seen.channels))
    alert = replace(change(before="F1", after="F2"), after="T1 group 1")
    store = store_with(alert, area=Snapshot.of(RECORDS, seen, START), folder=tmp_path)
    decide(store, alert, "accept")
    exported = records_csv(store, "meters", RecordsQuery("observed"))
    assert rows(exported)[0]["feeder_group"] == "T1 group 1"
    assert finding(store.standing(alert.id)) == "Feeder: F1 → T1 unnamed 1"
    (tmp_path / "new.csv").write_bytes(exported)
    meters = load_records(tmp_path / "new.csv")["north"].meters
    assert meters == (replace(RECORDS.meters[0], feeder="", valid_from=alert.changed_at), *RECORDS.meters[1:])


def test_blanks_are_filled_only_on_request_when_confident_and_not_in_doubt(tmp_path):
    def exported_phase(store, blanks):
        return rows(records_csv(store, "meters", RecordsQuery(blanks)))[5]["Phase"]

    store = store_with(folder=tmp_path)
    assert (exported_phase(store, "keep"), exported_phase(store, "observed")) == ("", "B")
    store.add_alerts([change("m6")])
    assert exported_phase(store, "observed") == ""

    seen = topology()
    seen = replace(seen, channels=tuple(replace(channel, phase_confidence=0.9) for channel in seen.channels))
    unsure = store_with(area=Snapshot.of(RECORDS, seen, START), folder=tmp_path)
    assert exported_phase(unsure, "observed") == ""


@pytest.mark.parametrize(
    ("header", "cells"), [("PHASEDESIGNATION", "421"), ("Phase", "RYB"), ("Phase", "13" * 20)]
)
def test_a_corrected_phase_reads_back_whatever_the_column_holds_and_changes_no_other(tmp_path, header, cells):
    path = tmp_path / "meters.csv"
    path.write_text(
        f"meter_id,transformer,{header}\n" + "".join(f"m{n:02},T1,{c}\n" for n, c in enumerate(cells))
    )
    before = [meter.phase for meter in load_records(path)["T1"].meters]
    path.write_bytes(corrected_meters(path, {"m00": {"phase": "B"}, "m01": {"phase": "A"}}))
    assert [meter.phase for meter in load_records(path)["T1"].meters] == ["B", "A", *before[2:]]


def test_a_visit_that_bears_the_voltages_out_leaves_the_records_date():
    store = store_with()
    see(store, "m2", "phase", "B", day=29)
    see(store, "m3", "phase", "A", day=29)
    assert {c.subject: c.valid_from for c in store.corrections()} == {"m2": None, "m3": START + 29 * DAY}
