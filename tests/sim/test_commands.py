"""`topowatch simulate`, `topowatch score` and the accuracy benchmark, as users run them."""

import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import polars as pl
import pytest

from tests.live.worker import read_topic
from topowatch.cases.writing import write_case
from topowatch.cli import main
from topowatch.commands import simulate
from topowatch.files.records import load_records
from topowatch.options.records import RecordsSettings
from topowatch_core import Alert
from topowatch_core.scoring import Findings, score
from topowatch_sim import Event, Fleet, catalogue, load_scenario

SCENARIO = """
base = "small"
days = 2
areas = 2
records = { phase_wrong = 0.1, phase_confirmed = 0.1, features = true, service_transformers = true }
events = [{ kind = "phase", day = 1 }, { kind = "transfer", day = 1.5 }]
"""


def topowatch(*arguments):
    return main(list(map(str, arguments)))


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def case(tmp_path, capsys):
    (tmp_path / "scenario.toml").write_text(SCENARIO)
    assert topowatch("simulate", "--scenario", tmp_path / "scenario.toml", "--out", tmp_path / "case") == 0
    assert "120 meters, with 6 changes" in capsys.readouterr().out
    return tmp_path / "case"


@pytest.fixture
def perfect(case):
    """What a replay that knew the truth, and reported each change two hours late, would write."""
    out = shutil.copytree(case / "truth", case.parent / "out")
    changed = pl.col("changed_at").str.to_datetime(time_zone="UTC")
    late = (changed + timedelta(hours=2)).dt.strftime("%FT%TZ")
    pl.read_csv(out / "events.csv").with_columns(detected_at=late, confidence=1.0).write_ndjson(
        out / "alerts.jsonl"
    )
    return out


def test_a_case_folder_holds_the_simulated_readings_and_records(case):
    fleet = Fleet(load_scenario(case.parent / "scenario.toml"))
    loaded = load_records(case / "meters.csv", case / "switches.csv")
    assert [area.meters for area in loaded.values()] == [area.meters for area in fleet.records]
    assert [set(area.switches) for area in loaded.values()] == [set(area.switches) for area in fleet.records]
    rows = [
        (datetime.fromtimestamp(time, UTC), r.meter_ids[meter], f"L{terminal + 1}", round(float(volts), 1))
        for r in (day.readings for day in fleet.days())
        for time, meter, terminal, volts in zip(r.time, r.meter, r.terminal, r.voltage, strict=True)
    ]
    assert pl.read_parquet(case / "readings.parquet").rows() == rows
    assert pl.read_csv(case / "power.csv").shape == (2 * 2 * 96, 4)
    last_logged = dict(pl.read_csv(case / "switching-log.csv").select("switch_id", "state").rows())
    assert last_logged == dict(pl.read_csv(case / "truth/switches.csv").select("switch_id", "state").rows())


def test_the_same_seed_writes_the_same_files(case):
    before = contents(case)
    assert topowatch("simulate", "--scenario", case.parent / "scenario.toml", "--out", case) == 0
    assert contents(case) == before


def test_a_failed_run_leaves_the_last_case_whole(case, capsys):
    before, broken = contents(case), case.parent / "broken.toml"
    broken.write_text('base = "small"\nevents = [{ kind = "bar", day = 1 }]')
    assert topowatch("simulate", "--scenario", broken, "--out", case) == 2
    assert "event bar at 2026-01-13T00:00:00Z" in capsys.readouterr().err
    assert contents(case) == before


def test_a_new_case_leaves_no_file_of_the_old_one(case):
    assert topowatch("simulate", "--scenario", "us-feeder", "--days", 1, "--out", case) == 0
    assert not [name for name in contents(case) if "switch" in name]


@pytest.mark.parametrize("option", ["--out", "--records-out"])
def test_a_users_own_records_are_never_overwritten(tmp_path, capsys, option):
    (tmp_path / "meters.csv").write_text("mine")
    assert topowatch("simulate", "--scenario", "small", option, tmp_path) == 2
    assert "no simulation wrote" in capsys.readouterr().err
    assert contents(tmp_path) == {"meters.csv": b"mine"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("days = ", "cannot be read as TOML"),
        ('base = "village"', "one of town-winter"),
        ("grid.home = 3", "grid.home: Extra inputs"),
        ("meters.lost = 30", "meters.lost: Input should be less than or equal to 1"),
        ('events = [{ kind = "phase", day = 1, count = 2 }]', "events[1]: "),
        ('grid = { kind = "SN", bars = [3] }', "only a generated town"),
        ("grid.ties = 30", "too few feeders"),
        ("grid = { transformers = 200, homes = 20000 }", "more than 20000 homes"),
        ('grid.file = "none.json"', "none.json"),
        ('days = "endless"', "give --days"),
    ],
)
def test_a_bad_scenario_is_bad_input(tmp_path, capsys, text, message):
    (tmp_path / "bad.toml").write_text(text)
    assert topowatch("simulate", "--scenario", tmp_path / "bad.toml", "--out", tmp_path / "case") == 2
    assert message in capsys.readouterr().err


def test_readings_go_to_kafka_after_their_records(tmp_path, broker, prefix):
    options = ["--scenario", "small", "--days", 1, "--areas", 2, "--history-days", 3, "--speed", 1]
    assert (
        topowatch("simulate", *options, "--broker", broker, "--prefix", prefix, "--records-out", tmp_path)
        == 0
    )
    readings = [reading for message in read_topic(broker, f"{prefix}.readings") for reading in message]
    assert {r["meter_id"] for r in readings} == set(pl.read_csv(tmp_path / "meters.csv")["meter_id"])
    assert len(readings) == 96 * len({(r["meter_id"], r["channel"]) for r in readings})
    first = datetime.fromisoformat(min(r["timestamp"] for r in readings))
    assert (datetime.now(UTC) - first).days in (3, 4)


def test_a_stream_sends_the_past_at_once_and_then_keeps_its_speed_despite_a_wrong_clock(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(simulate, "monotonic", lambda: clock[0])
    monkeypatch.setattr(simulate, "sleep", lambda seconds: clock.append(clock.pop() + seconds))
    scenario = catalogue.SCENARIOS["small"].but(days=2, events=[Event(kind="wrong_clock", day=0)])
    origin = scenario.start_time + 36 * 3600
    sent = [(clock[0], readings.time.max()) for readings in simulate._stream(Fleet(scenario), origin, 900)]
    assert sent[1:] == [(quarter, origin + 900 * quarter) for quarter in range(48)]


def test_a_restarted_stream_goes_on_where_it_stopped(tmp_path, monkeypatch):
    def publish(stream, *_):
        runs.append(list(islice(stream, 4)))
        return 0

    runs = []
    monkeypatch.setattr("topowatch.live.publisher.publish", publish)
    options = ["--scenario", "small", "--broker", "localhost:9092", "--progress", tmp_path / "progress"]
    assert topowatch("simulate", *options, "--history-days", 0) == 0
    assert topowatch("simulate", *options, "--history-days", 30) == 0
    first, second = ([(day.time[0], day.voltage.tobytes()) for day in run] for run in runs)
    assert second[:3] == first[1:]
    assert second[3][0] == first[3][0] + 86_400

    (tmp_path / "progress").write_text("mine")
    assert topowatch("simulate", *options) == 2
    assert (tmp_path / "progress").read_text() == "mine"


@pytest.mark.parametrize(
    "changes",
    [
        {"areas": 2, "grid": {"feeders": 5, "bars": [3], "strays": 1}},
        {"grid": {"ties": 0, "small_transformers": [1, 3]}},
    ],
)
def test_the_layers_trace_to_the_records_with_their_errors(tmp_path, changes):
    errors = {"feeder_wrong": 0.1, "phase_wrong": 0.1, "switches_wrong": 2 * ("areas" in changes)}
    scenario = catalogue.SCENARIOS["small"].but(days=1, records=errors, **changes)
    fleet, _ = write_case(tmp_path, scenario, gis=True)
    traced = RecordsSettings(grid=tmp_path / "gis").read_records()
    ours, theirs = (
        sorted((m for area in areas for m in area.meters), key=lambda meter: meter.meter_id)
        for areas in (fleet.records, traced.areas.values())
    )
    assert [(m.meter_id, m.transformer, m.phase) for m in ours] == [
        (m.meter_id, m.transformer, m.phase) for m in theirs
    ]
    feeders = {(one.feeder, other.feeder) for one, other in zip(ours, theirs, strict=True)}
    assert len(feeders) == len(dict(feeders)) == len(set(dict(feeders).values()))
    assert {(s.switch_id, s.state) for area in traced.areas.values() for s in area.switches} == {
        (s.switch_id, s.state) for area in fleet.records for s in area.switches
    }
    assert RecordsSettings(meters=tmp_path / "meters.csv").read_records().positions() == traced.positions()

    # The traced feeders have other names, and yet the same records are wrong.
    nothing = Findings((), (), ())
    scores = [score(list(areas), fleet.truth(), nothing) for areas in (fleet.records, traced.areas.values())]
    assert set(scores[0].wrong_records) == set(scores[1].wrong_records) != set()

    write_case(tmp_path, scenario)
    assert not (tmp_path / "gis").exists()


def test_the_truth_itself_scores_full_marks(case, perfect, capsys):
    assert topowatch("score", case, perfect, "--as-json") == 0
    figures = json.loads(capsys.readouterr().out)
    assert [figures[name] for name in ("phase", "feeder", "transformer", "changes_found")] == [100] * 4
    assert [figures[name] for name in ("switches_wrong", "false_changes", "calibration_error")] == [0] * 3
    assert (figures["switch_change_median_hours"], figures["wrong_records"]) == (2, 10)


def test_a_field_audit_from_a_spreadsheet_is_scored(case, perfect, capsys):
    true = (
        pl.read_csv(case / "truth/meters.csv").group_by("meter_id", maintain_order=True).agg("phase").rows()
    )
    three = next(meter for meter, phases in true if phases == ["A", "B", "C"])
    one = next(meter for meter, phases in true if phases == ["B"])
    shutil.rmtree(case / "truth")
    (case / "truth").mkdir()
    (case / "truth/meters.csv").write_text(f"\ufeffMeter ID;Phase\r\n{three};RST\r\n{one};T\r\n")
    assert topowatch("score", case, perfect, "--details") == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[1].split()[:3] == ["phase", "4", "75.0%"]
    assert f"wrong phase of {one} L1: B at 1.00, truly C" in lines
    assert "False changes: 0" in lines


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("case/truth/meters.csv", "meter_id,phase\nM1,X\n", "line 2: 'X' is not a phase"),
        ("case/truth/meters.csv", "meter_id,phase\nM1,A\nM1,B\n", "line 3: 'M1' differs from"),
        ("case/truth/meters.csv", "meter_id,phase\nM1,A\n", "lists no meter of the records"),
        ("case/truth/events.csv", "subject\nM1\n", "changed_at"),
        ("out/alerts.jsonl", "{}\n", "alerts.jsonl, line 1: is not an alert"),
    ],
)
def test_a_bad_truth_or_result_is_bad_input(case, perfect, capsys, name, text, message):
    (case.parent / name).write_text(text)
    assert topowatch("score", case, perfect) == 2
    assert message in capsys.readouterr().err


def test_the_accuracy_benchmark_prints_a_row_a_case():
    script = Path(__file__).parents[2] / "benchmarks/accuracy.py"
    command = [
        sys.executable,
        script,
        "static",
        "records",
        "--only",
        "no-records",
        "5% of",
        "--seeds",
        "1",
        "-v",
    ]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    first_cells = [line.split("|")[1].strip() for line in lines if line.startswith("| ")]
    assert first_cells == ["Case", "town-no-records", "Case", "5% of phases"]


def test_service_transformers_are_scored_where_the_truth_names_them(tmp_path, capsys):
    (tmp_path / "truth").mkdir()
    (tmp_path / "out").mkdir()
    (tmp_path / "meters.csv").write_text(
        "meter_id,transformer,service_transformer\nM1,S,X1\nM2,S,X1\nM3,S,X1\n"
    )
    (tmp_path / "truth/meters.csv").write_text("meter_id,service_transformer\nM1,X1\nM2,X2\nM3,X2\n")
    (tmp_path / "out/meters.csv").write_text(
        "meter_id,channel,transformer,feeder,phase,service_transformer\nM1,L1,S,,,X1\nM2,L1,S,,,X2\nM3,L1,S,,,X1\n"
    )
    alert = Alert("record_mismatch", "S", "M2", "service_transformer", "X1", "X2", 0, 0, 1)
    (tmp_path / "out/alerts.jsonl").write_text(json.dumps(alert.to_dict()))
    assert topowatch("score", tmp_path, tmp_path / "out", "--as-json") == 0
    figures = json.loads(capsys.readouterr().out)
    assert [figures[name] for name in ("service_transformer", "wrong_records", "records_found")] == [
        66.67,
        2,
        50,
    ]
