import json
import resource
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest
from msgspec import structs

from tests.review.client import decision, fetch, good_request
from tests.review.examples import (
    DAY,
    RECORDS,
    START,
    change,
    decide,
    fault,
    snapshot,
    statuses,
    withdrawal,
    write_replay,
)
from topowatch.cli import main
from topowatch.errors import BadInput
from topowatch.review.decisions import DecisionRequest, Refused
from topowatch.review.exports import RecordsQuery, records_csv
from topowatch.review.folder import FolderStore, write_review
from topowatch.review.pages import PAGES
from topowatch.review.snapshot import Snapshot
from topowatch_core.alerts import Evidence
from topowatch_core.records import AreaRecords, MeterRecord
from topowatch_core.status import Gap
from topowatch_core.topology import Topology

PHASE, SWITCH = change(), change("S3", "open", "closed")


@pytest.fixture
def out(tmp_path):
    return write_replay(tmp_path, PHASE, SWITCH)


@contextmanager
def serving(out):
    command = [sys.executable, "-m", "topowatch", "serve", out, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[2].rstrip("/"), server
        finally:
            server.terminate()
    assert server.returncode == 0


def test_serve_keeps_decisions_over_a_restart_and_needs_no_input_file(out, tmp_path):
    (tmp_path / "meters.csv").unlink()
    with serving(out) as (url, _):
        assert url.startswith("http://127.0.0.1:")
        assert fetch(f"{url}/api/decisions", decision(PHASE.id)).status == 200
    with serving(out) as (url, _):
        assert "m1,north,T1,F1,B,Mill Lane" in fetch(f"{url}/api/export/meters.csv").text


def test_serve_says_what_is_wrong(out, tmp_path, serve, capsys):
    taken = serve(FolderStore(out)).rpartition(":")[2]
    for arguments, status, words in [
        ([tmp_path], 2, "holds no replay"),
        ([out, "--host", "0.0.0.0"], 2, "set TOPOWATCH_TOKEN"),
        ([out, "--port", taken], 1, "choose another --port"),
    ]:
        assert main(["serve", *map(str, arguments)]) == status
        assert words in capsys.readouterr().err


def test_a_new_replay_loses_no_decision_even_if_its_alert_is_gone(out, tmp_path):
    running = FolderStore(out)
    decide(running, PHASE, "confirm", "B")
    write_replay(tmp_path, fault())
    running.refresh()
    for store in (running, FolderStore(out)):
        assert [(s.id, s.status) for s in store.queue()] == [(PHASE.id, "confirmed"), (fault().id, "open")]
        assert store.confirmed(RECORDS).meters[0].phase_confirmed


def test_two_servers_on_one_folder_see_each_others_decisions(out):
    first, second = FolderStore(out), FolderStore(out)
    decide(first, PHASE, "accept")
    decide(second, SWITCH, "reject")
    first.refresh()
    assert statuses(first, PHASE, SWITCH) == statuses(second, PHASE, SWITCH) == ["accepted", "rejected"]


def test_a_line_that_a_crash_cut_off_anywhere_harms_no_other_decision(out):
    log = out / "review/decisions.jsonl"
    decide(FolderStore(out), PHASE, "accept", note='Süd "3"\n')
    line = log.read_bytes()
    for length in range(1, len(line) - 1, 3):
        log.write_bytes(line + line[:length])
        assert statuses(FolderStore(out), PHASE) == ["accepted"]
    decide(FolderStore(out), SWITCH, "reject")
    assert statuses(FolderStore(out), PHASE, SWITCH) == ["accepted", "rejected"]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("findings.msgpack", msgspec.msgpack.encode({"version": 3}), "format version 3.*upgrade"),
        ("records.json", b'{"version": 3}', "format version 3.*upgrade"),
        ("decisions.jsonl", b'{"version": 3}\n', "line 1: has format version 3.*upgrade"),
        ("findings.msgpack", b"nonsense", "damaged"),
        ("decisions.jsonl", b"\nnonsense\n", "line 2: is damaged"),
    ],
)
def test_a_newer_or_damaged_file_is_refused_by_name(out, name, content, words):
    (out / "review" / name).write_bytes(content)
    with pytest.raises(BadInput, match=f"{name}.*{words}"):
        FolderStore(out)


def test_a_folder_of_format_version_1_is_read(tmp_path):
    shutil.copytree(Path(__file__).with_name("version-1"), tmp_path / "review")
    store = FolderStore(tmp_path)
    assert statuses(store, PHASE, SWITCH) == ["confirmed", "open"]
    assert store.evidence(PHASE.id) == PHASE.evidence
    assert store.snapshot("north") == snapshot(m1="B")
    assert b"m1,north,T1,F1,B,Mill Lane,true" in records_csv(store, "meters", RecordsQuery())


def test_the_report_is_bounded_and_says_what_it_leaves_out(tmp_path):
    alerts = [*(change(f"m{n}") for n in range(1_000)), *(fault(f"m{n}") for n in range(1_000))]
    report = (write_replay(tmp_path, *alerts) / "report.html").read_text()
    assert len(report) < 2_000_000
    assert "These are 300 of 1,000" in report
    assert "These are 200 of 1,000" in report


def test_a_second_replay_keeps_the_plots_and_the_withdrawals_of_decided_alerts(out, tmp_path):
    for alert in (PHASE, SWITCH):
        decide(FolderStore(out), alert, "accept")
    write_replay(tmp_path, replace(PHASE, evidence=Evidence()), SWITCH, withdrawal(SWITCH, day=9))
    for _ in range(2):
        write_replay(tmp_path, fault())
        store = FolderStore(out)
        assert [store.evidence(a.id).trace for a in (PHASE, SWITCH)] == [
            a.evidence.trace for a in (PHASE, SWITCH)
        ]
        assert statuses(store, PHASE, SWITCH) == ["accepted", "closed"]


def test_a_disk_that_fills_in_the_middle_of_a_request_stores_none_of_it(out):
    log = out / "review/decisions.jsonl"
    decide(FolderStore(out), PHASE, "field_check")
    before, both = log.read_bytes(), decision(PHASE.id, alerts=[PHASE.id, SWITCH.id])
    with serving(out) as (url, server):
        # Room for the first decision and half of the second.
        limits = resource.prlimit(server.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (len(before) * 5 // 2, limits[1]))
        answer = fetch(f"{url}/api/decisions", both)
        assert (answer.status, "cannot be written" in answer.text, log.read_bytes()) == (503, True, before)
        page = fetch(
            url, form={"alerts": f"{PHASE.id} {SWITCH.id}", "action": "accept", "name": "A", "note": "kept"}
        )
        assert (page.status, "Not saved." in page.text, 'value="kept"' in page.text) == (503, True, True)
        assert fetch(f"{url}/api/alerts?status=accepted").json()["total"] == 0
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, limits)
        assert fetch(f"{url}/api/decisions", both).status == 200
    assert statuses(FolderStore(out), PHASE, SWITCH) == ["accepted", "accepted"]


def test_of_several_servers_that_decide_at_once_on_what_they_saw_one_wins(out):
    def try_to_decide(store):
        with suppress(Refused):
            return store.decide(DecisionRequest([PHASE.id], "accept", str(id(store)), revision=0))

    with ThreadPoolExecutor(4) as pool:
        assert sum(map(bool, pool.map(try_to_decide, [FolderStore(out) for _ in range(4)]))) == 1


def test_a_decisions_file_that_is_restored_from_a_backup_is_followed(out):
    store, log = FolderStore(out), out / "review/decisions.jsonl"
    decide(store, PHASE, "accept")
    backup = log.read_bytes()
    decide(store, SWITCH, "accept")
    log.write_bytes(backup)
    store.refresh()
    assert statuses(store, PHASE, SWITCH) == ["accepted", "open"]


def test_decisions_of_version_1_keep_their_meaning_and_new_ones_join_them(tmp_path, serve):
    shutil.copytree(Path(__file__).with_name("version-1"), tmp_path / "review")
    log = tmp_path / "review/decisions.jsonl"
    confirmation = json.loads(log.read_text())
    rejection = confirmation | {"id": "second", "revision": 2, "action": "reject", "value": ""}
    log.write_text(f"{json.dumps(confirmation)}\n{json.dumps(rejection)}\n")
    store = FolderStore(tmp_path)
    assert statuses(store, PHASE) == ["rejected"]
    decide(store, PHASE, "undo")
    assert statuses(FolderStore(tmp_path), PHASE) == ["confirmed"]
    url = serve(store)
    assert {good_request(url, "GET", path, PHASE.id).status for path in PAGES} == {200}


def test_the_report_names_gaps_and_areas_that_ended_early(tmp_path):
    north = structs.replace(snapshot(), gaps=(Gap(START + 3 * DAY, START + 6 * DAY, False),))
    south = snapshot(AreaRecords("south", (MeterRecord("s1", "T9", "F9", "A"),)), day=24)
    unheard = AreaRecords("west", (MeterRecord("w1", "T8"),))
    west = Snapshot.of(unheard, Topology("west", (), (), {}, {}), north.as_of)
    write_review(tmp_path, [north, south, west], [], meters=None, switches=None, readings_used=1, rejected={})
    report = (tmp_path / "report.html").read_text()
    assert "No readings from 2026-01-04 00:00 to 2026-01-07 00:00" in report
    assert "<b>south</b>: its readings end at 2026-01-25 00:00" in report
    assert "<b>west</b>: it has no usable readings" in report
    assert "No meter fault" not in report
