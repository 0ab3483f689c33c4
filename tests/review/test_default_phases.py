"""The one alert for a transformer whose phase records were filled in by default."""

from dataclasses import replace

import pytest

from tests.review.client import fetch
from tests.review.examples import RECORDS, decide, fault, rows, see, snapshot, store_with
from topowatch.cases.writing import write_case
from topowatch.cli import main
from topowatch.review.decisions import DecisionRequest
from topowatch.review.exports import RecordsQuery, records_csv
from topowatch.review.folder import FolderStore
from topowatch_sim import SCENARIOS

ALL_ON_A = replace(RECORDS, meters=tuple(replace(meter, phase="A") for meter in RECORDS.meters))
DEFAULT = fault("T1", "default_phase")


@pytest.fixture
def store():
    return store_with(DEFAULT, area=snapshot(ALL_ON_A, m2="B", m3="C", m6="B"))


def corrected(store):
    return {correction.subject: correction.value for correction in store.corrections()}


def test_accepting_it_corrects_its_transformers_wrong_records_once(store, serve):
    assert "corrects the phase of 2 meters" in fetch(f"{serve(store)}/alerts/{DEFAULT.id}").text
    for _ in range(2):
        decide(store, DEFAULT, "accept")
    assert corrected(store) == {"m2": "B", "m3": "C"}
    assert [len(correction.standing.history) for correction in store.corrections()] == [1, 1]


@pytest.mark.parametrize("action", ["undo", "reject", "field_check"])
def test_the_corrections_go_with_the_acceptance_and_leave_nothing_in_the_queue(store, action):
    decide(store, DEFAULT, "accept")
    decide(store, DEFAULT, action)
    assert corrected(store) == {}
    assert [s.alert.subject for s in store.queue() if s.status != "closed"] == ["T1"]
    decide(store, DEFAULT, "accept" if action == "undo" else "undo")
    assert corrected(store) == {"m2": "B", "m3": "C"}


def test_undoing_all_that_was_decided_together_takes_each_back_once(store):
    made = store.decide(DecisionRequest([DEFAULT.id], "accept", "Desk"))
    undone = store.decide(DecisionRequest([decision.alert_id for decision in made], "undo", "Desk"))
    assert (len(undone), corrected(store)) == (3, {})


def test_what_a_crew_saw_stays(store):
    see(store, "m2", "phase", "A")
    decide(store, DEFAULT, "accept")
    assert corrected(store) == {"m2": "A", "m3": "C"}


def test_a_replays_default_records_come_back_right(tmp_path):
    records = {"all_phase_a": True, "phase_confirmed": 0.15}
    write_case(tmp_path, SCENARIOS["small"].but(days=5, events=[], grid={"homes": 80}, records=records))
    files = [f"--{name}={tmp_path / name}.csv" for name in ("meters", "switches")]
    assert main(["replay", str(tmp_path / "readings.parquet"), *files, f"--out={tmp_path / 'out'}"]) == 0
    store = FolderStore(tmp_path / "out")
    defaults = [standing.id for standing in store.queue() if standing.alert.field == "default_phase"]
    store.decide(DecisionRequest(defaults, "accept", "Desk"))
    true = {}
    for row in rows((tmp_path / "truth/meters.csv").read_bytes()):
        true[row["meter_id"]] = true.get(row["meter_id"], "") + row["phase"]
    exported = {row["meter_id"]: row["phase"] for row in rows(records_csv(store, "meters", RecordsQuery()))}
    assert len(corrected(store)) > len(true) / 4
    assert all(exported[meter_id] == true[meter_id] for meter_id in corrected(store))
