import csv
import json
import shutil
import subprocess
import sys
import zipfile
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest

from topowatch.cases.writing import write_case
from topowatch.cli import main
from topowatch.errors import BadInput
from topowatch.replay.state import carried_state
from topowatch_core import Alert
from topowatch_core.alerts import Evidence, Trace
from topowatch_sim import SCENARIOS, Event

pytestmark = pytest.mark.xdist_group("replay")
RESULTS = ("meters.csv", "switches.csv", "unobserved.csv", "alerts.jsonl", "summary.json")
SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """Two areas with planted changes and a faulty meter. One meter has no record, and one no readings."""
    folder = tmp_path_factory.mktemp("case")
    events = [Event(kind="phase", day=6), Event(kind="transfer", day=7), Event(kind="wrong_scale", day=3)]
    write_case(folder, SCENARIOS["small"].but(days=9, areas=2, events=events), seed=1)
    readings = pl.read_parquet(folder / "readings.parquet").with_columns(pl.col("meter_id").cast(pl.String))
    stranger = readings.filter(meter_id=readings["meter_id"][0]).with_columns(meter_id=pl.lit("stranger"))
    pl.concat([readings, stranger]).write_parquet(folder / "readings.parquet")
    with (folder / "meters.csv").open("a") as meters:
        meters.write("=mute,area-1\n")
    assert replay(folder, folder / "readings.parquet", folder / "whole") == 0
    return folder


def arguments(case, readings, out, *options):
    records = ["--meters", case / "meters.csv", "--switches", case / "switches.csv"]
    return list(map(str, ["replay", readings, *records, "--out", out, *options]))


def replay(*given):
    return main(arguments(*given))


def results(out):
    return {name: (out / name).read_text() for name in RESULTS}


def alerts(out):
    return [json.loads(line) for line in (out / "alerts.jsonl").read_text().splitlines()]


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_planted_changes_are_reported_in_order_of_detection(case):
    found = alerts(case / "whole")
    changes = {(alert["kind"], alert["subject"]) for alert in found if alert["kind"].endswith("_change")}
    assert changes == {(event["kind"], event["subject"]) for event in rows(case / "truth" / "events.csv")}
    assert {alert["area"] for alert in found} == {"", "area-1", "area-2"}
    assert [alert["detected_at"] for alert in found] == sorted(alert["detected_at"] for alert in found)


def test_meters_csv_has_one_row_per_channel_in_the_agreed_columns(case):
    found = rows(case / "whole" / "meters.csv")
    assert ",".join(found[0]) == (
        "meter_id,channel,transformer,feeder,phase,"
        "transformer_confidence,feeder_confidence,phase_confidence,phase_names"
    )
    expected = [(row["meter_id"], row["channel"]) for row in rows(case / "truth" / "meters.csv")]
    assert sorted((row["meter_id"], row["channel"]) for row in found) == sorted(expected)


def test_a_meter_without_a_record_gets_one_alert_and_every_reading_is_accounted_for(case):
    readings = pl.read_parquet(case / "readings.parquet")
    summary = json.loads((case / "whole" / "summary.json").read_text())
    assert [a["field"] for a in alerts(case / "whole") if a["subject"] == "stranger"] == ["unknown_meter"]
    assert summary["unused"]["unknown_meter"] == readings.filter(meter_id="stranger").height
    assert summary["used"] + sum(summary["unused"].values()) == readings.height


def test_inspect_finds_these_readings_good_enough(case, capsys):
    assert main(["inspect", *arguments(case, case / "readings.parquet", "")[1:-2]]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "Phases: yes" in lines


def test_a_meter_without_readings_is_listed_as_unobserved_and_stays_text(case):
    assert rows(case / "whole" / "unobserved.csv") == [{"meter_id": "'=mute", "area": "area-1"}]


def test_a_shuffled_export_in_local_time_gives_the_same_files_and_a_summary(case, tmp_path, capsys):
    readings = pl.read_parquet(case / "readings.parquet").sample(fraction=1, shuffle=True, seed=0)
    local = pl.col("timestamp").dt.convert_time_zone("Europe/Berlin").dt.strftime("%d.%m.%Y %H:%M")
    readings.with_columns(local).write_csv(tmp_path / "r.csv", separator=";", decimal_comma=True)
    assert replay(case, tmp_path / "r.csv", tmp_path / "out", "--timezone", "Europe/Berlin") == 0
    assert results(tmp_path / "out") == results(case / "whole")
    printed = capsys.readouterr().out
    assert f"Replayed {readings.height:,} readings" in printed
    assert "2 meters changed phase" in printed
    typed = ("meters.parquet", "switches.parquet", "alerts.parquet")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {*RESULTS, *typed, "report.html", "review"}


def test_two_jobs_give_the_same_files_as_one(case, tmp_path):
    options = arguments(case, case / "readings.parquet", tmp_path, "--jobs", 2, "--openmetrics")
    subprocess.run([sys.executable, "-m", "topowatch", *options], check=True, capture_output=True)
    assert results(tmp_path) == results(case / "whole")
    assert (tmp_path / "report.html").read_text() == (case / "whole" / "report.html").read_text()
    assert 'area="area-2"' in (tmp_path / "metrics.om").read_text()


@pytest.mark.parametrize("shift", [timedelta(0), timedelta(hours=7, minutes=20)])
def test_day_by_day_with_a_state_gives_the_same_files_as_one_long_replay(case, tmp_path, shift):
    readings = pl.read_parquet(case / "readings.parquet")
    for _, day in readings.sort("timestamp").group_by(
        (pl.col("timestamp") + shift).dt.date(), maintain_order=True
    ):
        day.write_parquet(tmp_path / "day.parquet")
        assert replay(case, tmp_path / "day.parquet", tmp_path / "out", "--state", tmp_path / "state") == 0
    assert results(tmp_path / "out") == results(case / "whole")


def test_a_failed_run_changes_neither_the_state_nor_the_outputs(case, tmp_path, capsys):
    shutil.copytree(case / "whole", tmp_path / "out")
    shutil.copy(SAMPLES / "replay-state-1.zip", tmp_path / "state")
    (tmp_path / "days").mkdir()
    shutil.copy(case / "readings.parquet", tmp_path / "days" / "1.parquet")
    (tmp_path / "days" / "2.csv").write_text("timestamp,meter_id\n")
    (tmp_path / ".state.lock").touch()
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    assert replay(case, tmp_path / "days", tmp_path / "out", "--state", tmp_path / "state") == 2
    assert "2.csv, header: no voltage column" in capsys.readouterr().err
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


@pytest.mark.parametrize("version", [1, 2])
def test_a_state_of_each_version_is_read_and_an_area_that_left_the_records_is_kept(tmp_path, version):
    shutil.copy(SAMPLES / f"replay-state-{version}.zip", tmp_path / "state")
    with carried_state(tmp_path / "state"):
        pass
    with carried_state(tmp_path / "state") as state:
        assert state.pieces("north") == {"piece": b"bytes"}
        evidence = Evidence(("M2",), ("M3",), {"score": 20.0})
        assert state.ledger.alerts == [
            Alert("phase_change", "north", "M1", "phase", "A", "B", 900, 1800, 0.99, "", evidence)
        ]
        assert state.ledger.alerts[0].evidence.trace == Trace([900], {"meter": [None]})
        assert state.ledger.skipped == {"estimated": 3}


def test_a_newer_state_and_a_file_that_is_no_state_are_refused_and_left_alone(tmp_path):
    with zipfile.ZipFile(tmp_path / "newer", "w") as archive:
        archive.writestr("format.json", '{"format": "topowatch-replay-state", "version": 99}')
    (tmp_path / "other").write_text("notes")
    for name, words in (("newer", "upgrade topowatch"), ("other", "not a whole state file")):
        with pytest.raises(BadInput, match=words), carried_state(tmp_path / name):
            pass
    assert (tmp_path / "other").read_text() == "notes"


def test_an_input_is_never_overwritten(case, capsys):
    before = (case / "meters.csv").read_bytes()
    assert replay(case, case / "readings.parquet", case / "truth" / "..") == 2
    assert "meters.csv: is an input and would be overwritten" in capsys.readouterr().err
    assert (case / "meters.csv").read_bytes() == before


def test_the_problems_of_all_inputs_are_listed_together_with_exit_status_2(tmp_path, capsys):
    (tmp_path / "r.csv").write_text("timestamp,voltage\n")
    assert replay(tmp_path, tmp_path / "r.csv", tmp_path / "out") == 2
    lines = capsys.readouterr().err.splitlines()
    assert [
        name in line for name, line in zip(("r.csv", "meters.csv", "switches.csv"), lines, strict=True)
    ] == [True] * 3
    assert not (tmp_path / "out").exists()


def test_records_that_list_none_of_the_meters_are_refused(case, tmp_path, capsys):
    (tmp_path / "r.csv").write_text("timestamp,meter_id,voltage\n2026-01-31T10:00Z,123,230\n")
    assert replay(case, tmp_path / "r.csv", tmp_path / "out") == 2
    assert "leading zeros" in capsys.readouterr().err


def test_wrong_clocks_move_neither_time_nor_any_other_result(case, tmp_path):
    readings = pl.read_parquet(case / "readings.parquet")
    of_one = readings.filter(meter_id=readings["meter_id"][0]).head(200)
    wrong = [of_one.with_columns(pl.col("timestamp").dt.offset_by(by)) for by in ("-26y", "-3mo", "44y")]
    pl.concat([readings, *wrong]).write_parquet(tmp_path / "r.parquet")
    assert replay(case, tmp_path / "r.parquet", tmp_path) == 0
    assert json.loads((tmp_path / "summary.json").read_text())["unused"]["wrong_clock"] == 600
    assert [alert for alert in alerts(tmp_path) if alert["field"] != "wrong_clock"] == alerts(case / "whole")


def test_the_summary_names_what_was_not_used_and_the_area_that_ended_early(case, tmp_path, capsys):
    second = pl.read_csv(case / "meters.csv", truncate_ragged_lines=True).filter(area="area-2")["meter_id"]
    readings = pl.read_parquet(case / "readings.parquet")
    days = pl.when(pl.col("meter_id").is_in(second.to_list())).then(1).otherwise(2)
    (tmp_path / "in").mkdir()
    readings = readings.filter(pl.col("timestamp") < pl.col("timestamp").min() + pl.duration(days=days))
    readings.with_columns(pl.col("meter_id").str.to_lowercase()).write_parquet(tmp_path / "in" / "r.parquet")
    (tmp_path / "in" / "more.dat").write_text("?")
    (tmp_path / "in" / "energy.csv").write_text("time,meter,type,value\n2026-01-31T10:00Z,M1,kWh,5\n")
    assert replay(case, tmp_path / "in", tmp_path / "out") == 0
    printed = capsys.readouterr().out
    assert f"1 file not read: {tmp_path}/in/more.dat" in printed
    assert f"1 file without a usable reading: {tmp_path}/in/energy.csv" in printed
    assert "1 area ended early: area-2 at " in printed
    assert "Unknown meter: stranger\n" in printed


def test_without_records_the_meters_are_one_transformers_and_stay_in_the_state(case, tmp_path, capsys):
    truth = pl.read_csv(case / "truth" / "meters.csv")
    truth = truth.filter(transformer=truth["transformer"][0])
    readings = pl.read_parquet(case / "readings.parquet").filter(
        pl.col("meter_id").is_in(truth["meter_id"].to_list())
    )
    day = (pl.col("timestamp") - pl.col("timestamp").min()).dt.total_days()
    for part in (
        readings.filter(day < 4),
        readings.filter(day == 4, pl.col("meter_id") != truth["meter_id"][0]),
    ):
        part.write_parquet(tmp_path / "r.parquet")
        options = [tmp_path / "r.parquet", "--out", tmp_path / "out", "--state", tmp_path / "state"]
        assert main(["replay", *map(str, options)]) == 0
    assert "taken for one transformer's" in capsys.readouterr().out
    found = rows(tmp_path / "out" / "meters.csv")
    assert {row["meter_id"] for row in found} == set(truth["meter_id"])
    assert {row["phase"] for row in found} >= set("ABC")


@pytest.mark.parametrize("command", ["replay", "inspect"])
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (pl.col("voltage") * 10, "--scale 0.1"),
        (pl.col("voltage") * 0, "nearly all voltages are 0"),
        (pl.col("timestamp").dt.truncate("1d"), "several voltages"),
        (pl.col("meter_id") + "x", "lists none of the meters"),
    ],
    ids=["decivolts", "zeros", "no time of day", "other ids"],
)
def test_an_absurd_outcome_is_refused_with_its_likely_cause(case, tmp_path, capsys, command, change, words):
    readings = pl.read_parquet(case / "readings.parquet").sort("timestamp")
    readings.head(readings.height // 4).with_columns(change).write_parquet(tmp_path / "r.parquet")
    options = arguments(case, tmp_path / "r.parquet", tmp_path / "out")[
        1 : None if command == "replay" else -2
    ]
    assert main([command, *options]) == 2
    assert words in capsys.readouterr().err
    assert not (tmp_path / "out" / "meters.csv").exists()


def test_a_file_that_is_given_again_under_a_state_is_not_absurd(case, tmp_path):
    pl.read_parquet(case / "readings.parquet").sort("timestamp").head(5000).write_parquet(
        tmp_path / "r.parquet"
    )
    for _ in range(2):
        assert replay(case, tmp_path / "r.parquet", tmp_path / "out", "--state", tmp_path / "state") == 0
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["readings"] == 10_000


def test_a_record_that_comes_later_gets_the_readings_of_the_last_week(case, tmp_path):
    readings = pl.read_parquet(case / "readings.parquet")
    day = (pl.col("timestamp") - pl.col("timestamp").min()).dt.total_days()
    for name in ("meters.csv", "switches.csv"):
        shutil.copy(case / name, tmp_path / name)
    for part in (day < 8, day == 8):
        readings.filter(part).write_parquet(tmp_path / "r.parquet")
        assert replay(tmp_path, tmp_path / "r.parquet", tmp_path / "out", "--state", tmp_path / "state") == 0
        with (tmp_path / "meters.csv").open("a") as meters:
            meters.write("STRANGER,area-1\n")
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    first_day = readings.filter(day == 0).filter(meter_id="stranger").height
    assert summary["readings"] == readings.height
    assert 0.9 * first_day < summary["unused"]["unknown_meter"] <= first_day
    assert summary["used"] > json.loads((case / "whole" / "summary.json").read_text())["used"] + 7 * first_day
