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


@pytest.fixture(scope="module")
def second_run(case, tmp_path_factory):
    """Both replays' answers, and the review after the second, which was given the first one's exports."""
    folder = tmp_path_factory.mktemp("loop")
    first = replay(case, folder / "out", "--meters", case / "meters.csv", "--switches", case / "switches.csv")
    store = review(folder / "out")
    for table in ("meters", "switches"):
        (folder / f"{table}.csv").write_bytes(records_csv(store, table, RecordsQuery()))
    exports = "--meters", folder / "meters.csv", "--switches", folder / "switches.csv"
    return first, replay(case, folder / "out", *exports), FolderStore(folder / "out")


def test_the_exported_tables_change_no_phase_or_switch_and_hold_every_correction(second_run):
    first, second, store = second_run
    assert second == first
    assert rows(corrections_csv(store)) == []


def test_the_exported_tables_raise_no_new_alert(second_run):
    assert [standing.alert for standing in second_run[2].queue() if standing.status == "open"] == []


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
