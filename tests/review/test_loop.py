"""From a replay through the review and its exports to the next replay."""

import pytest

from tests.review.client import fetch
from tests.review.examples import rows
from topowatch.cases.writing import write_case
from topowatch.cli import main
from topowatch.review.decisions import DecisionRequest
from topowatch.review.exports import RecordsQuery, corrections_csv, network_file, records_csv
from topowatch.review.folder import FolderStore
from topowatch_sim import SCENARIOS, Event


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("case")
    events = [
        Event(kind="phase", day=6.4),
        Event(kind="phase", day=7.3),
        Event(kind="transfer_across", day=8.5),
    ]
    write_case(folder, SCENARIOS["small"].but(days=10, events=events, records={"phase_wrong": 0.1}), gis=True)
    return folder


def replay(case, out, *records):
    """Each channel's phase, and each switch's state."""
    assert main(["replay", *map(str, [case / "readings.parquet", *records, "--out", out])]) == 0
    meters, switches = (rows((out / f"{table}.csv").read_bytes()) for table in ("meters", "switches"))
    return [row["phase"] for row in meters], [row["state"] for row in switches]


def review(out):
    """Crews confirm every change of phase, and the desk accepts the rest."""
    store = FolderStore(out)
    for standing in [standing for standing in store.queue() if standing.status == "open"]:
        action = "confirm" if standing.alert.kind == "phase_change" else "accept"
        store.decide(DecisionRequest([standing.id], action, "Tester", value=standing.proposal))
    assert {c.decision.action for c in store.corrections()} == {"accept", "confirm"}
    return store


def test_the_exported_tables_change_no_answer_and_leave_nothing_to_correct(case, tmp_path):
    first = replay(
        case, tmp_path / "out", "--meters", case / "meters.csv", "--switches", case / "switches.csv"
    )
    store = review(tmp_path / "out")
    for table in ("meters", "switches"):
        (tmp_path / f"{table}.csv").write_bytes(records_csv(store, table, RecordsQuery()))
    exports = "--meters", tmp_path / "meters.csv", "--switches", tmp_path / "switches.csv"
    assert replay(case, tmp_path / "out", *exports) == first
    store.refresh()
    assert (rows(corrections_csv(store)), any(store.open_counts().values())) == ([], False)


def test_layers_give_a_map_and_come_back_corrected(case, tmp_path, serve):
    replay(case, tmp_path / "out", "--grid", case / "gis")
    store = review(tmp_path / "out")
    url = serve(store)
    assert "Map of area" in (tmp_path / "out/report.html").read_text()
    assert "/api/export/network" in fetch(f"{url}/export").text
    name, content = network_file(store, RecordsQuery())
    (tmp_path / name).write_bytes(content)
    replay(case, tmp_path / "out", "--grid", tmp_path / name)
    store.refresh()
    assert [row for row in rows(corrections_csv(store)) if row["field"] in ("phase", "state")] == []
