import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import msgspec
import pytest

from tests.review.client import decision, fetch
from tests.review.examples import RECORDS, change, decide, fault, snapshot, statuses, write_replay
from topowatch.cli import main
from topowatch.errors import BadInput
from topowatch.review.exports import RecordsQuery, records_csv
from topowatch.review.folder import FolderStore

PHASE, SWITCH = change(), change("S3", "open", "closed")


@pytest.fixture
def out(tmp_path):
    return write_replay(tmp_path, PHASE, SWITCH)


@contextmanager
def serving(out):
    command = [sys.executable, "-m", "topowatch", "serve", out, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[2].rstrip("/")
        finally:
            server.terminate()
    assert server.returncode == 0


def test_serve_keeps_decisions_over_a_restart_and_needs_no_input_file(out, tmp_path):
    (tmp_path / "meters.csv").unlink()
    with serving(out) as url:
        assert url.startswith("http://127.0.0.1:")
        assert fetch(f"{url}/api/decisions", decision(PHASE.id)).status == 200
    with serving(out) as url:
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
        ("findings.msgpack", msgspec.msgpack.encode({"version": 2}), "format version 2.*upgrade"),
        ("records.json", b'{"version": 2}', "format version 2.*upgrade"),
        ("decisions.jsonl", b'{"version": 2}\n', "line 1: has format version 2.*upgrade"),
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
