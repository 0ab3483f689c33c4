"""`topowatch trial`, from the splice of two meters to the command."""

import csv
import json
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from statistics import median

import numpy as np
import polars as pl
import pytest

from topowatch.cases.writing import write_case
from topowatch.cli import main
from topowatch.trial.judging import agreement, judge
from topowatch.trial.planting import FIELDS, Planter, Planting, Splice
from topowatch.trial.reference import Place, Reference
from topowatch.trial.splicing import spliced
from topowatch.trial.survey import survey
from topowatch_core import Alert, AreaMonitor, AreaRecords, MeterRecord, Readings, Topology
from topowatch_core.scoring import Findings, score
from topowatch_core.scoring.intervals import Share
from topowatch_core.topology import ChannelAnswer
from topowatch_sim import SCENARIOS, Event, Make, simulate_area, small_area

TOWN = SCENARIOS["town-winter"].but(days=21, events=(), grid={"three_phase": 0.2})


def trial(case, out, *options):
    files = [case / "readings.parquet", "--meters", case / "meters.csv", "--switches", case / "switches.csv"]
    return main(["trial", *map(str, [*files, "--out", out, *options])])


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    folder = tmp_path_factory.mktemp("town")
    write_case(folder, TOWN, seed=1)
    meters = pl.read_csv(folder / "meters.csv")
    meters.with_columns(address="=Plot " + pl.col("meter_id")).write_csv(folder / "meters.csv")
    assert trial(folder, folder / "out") == 0
    return folder


def test_twenty_changes_of_each_kind_are_found_about_as_soon_as_true_ones(town):
    area = simulate_area(TOWN.but(events=[Event(kind="phase", count=15), Event(kind="feeder", count=15)]), 1)
    monitor = AreaMonitor(area.records)
    alerts = [alert for day in area.days() for alert in monitor.update(day.readings)] + monitor.flush()
    true = score(area.records, area.truth(), Findings.of([monitor.topology()], alerts)).detections

    results = json.loads((town / "out/trial.json").read_text())
    for field in FIELDS:
        figures = results[f"{field}_change"]
        assert figures["planted"] == 20
        assert figures["interval"][0] < figures["found"] / 20 >= 0.7
        kind = "phase_change" if field == "phase" else "feeder_change"
        true_hours = median(found.delay_hours for found in true if found.alert and found.change.kind == kind)
        assert 1 / 2.5 < figures["median_hours"] / true_hours < 2.5
    assert results["agreement"]["phase"]["agree"] > 0.95 * results["agreement"]["phase"]["compared"] > 200
    assert (
        results["spoilt_records"]["phase"]["reported"]
        >= 0.8 * results["spoilt_records"]["phase"]["spoilt"]
        > 8
    )
    assert f"{results['phase_change']['found']} of 20" in (town / "out/trial.html").read_text()


def test_crews_who_write_down_the_truth_measure_the_accuracy(town, tmp_path, capsys):
    true = {}
    for row in csv.DictReader((town / "truth/meters.csv").open()):
        true[row["meter_id"]] = true.get(row["meter_id"], "") + row["phase"]
    rows = list(csv.DictReader((town / "out/visits.csv").open()))
    assert all(row["address"] == f"'=Plot {row['meter_id']}" for row in rows if row["meter_id"])
    with (tmp_path / "visits.csv").open("w", encoding="utf-8-sig", newline="") as file:
        sheet = csv.DictWriter(file, list(rows[0]), delimiter=";")
        sheet.writeheader()
        sheet.writerows(row | {"phase": true.get(row["meter_id"], "").lower()} for row in rows)
    assert main(["score", "--visits", str(tmp_path / "visits.csv"), "--as-json"]) == 0
    phase = json.loads(capsys.readouterr().out)["phase"]
    assert phase["judged"] + phase["unjudged"] == 72
    assert phase["right"] >= 70

    answers = (tmp_path / "visits.csv").read_bytes()
    assert trial(town, tmp_path) == 2
    assert "has been written in" in capsys.readouterr().err
    assert (tmp_path / "visits.csv").read_bytes() == answers


def test_jobs_change_no_result_and_what_cannot_be_planted_is_said(tmp_path, capsys):
    grid = {"transformers": 1, "ties": 0}
    write_case(tmp_path, SCENARIOS["small"].but(days=5, areas=2, grid=grid))
    meters = tmp_path / "meters.csv"
    meters.write_text(meters.read_text().replace("area-1", "<b>north"))
    assert trial(tmp_path, tmp_path / "out") == 0
    first = (tmp_path / "out/trial.json").read_text()
    assert "none planted: it needs meters on two transformers" in capsys.readouterr().out
    assert json.loads(first).keys() & {"phase_change", "transformer_change"} == {"phase_change"}
    assert "<b>north" not in (tmp_path / "out/trial.html").read_text()

    files = [tmp_path / "readings.parquet", "--meters", meters, "--switches", tmp_path / "switches.csv"]
    command = [sys.executable, "-m", "topowatch", "trial", *files, "--out", tmp_path / "out", "--jobs", "2"]
    subprocess.run(command, check=True, capture_output=True)
    assert (tmp_path / "out/trial.json").read_text() == first


@pytest.mark.parametrize(
    "rows", [["2026-01-12T00:00Z,M1,230"], ["2026-01-12T00:00Z,M1,0", "2026-03-01T00:00Z,M1,0"]]
)
def test_readings_that_tell_nothing_plant_nothing(tmp_path, capsys, rows):
    (tmp_path / "readings.csv").write_text("\n".join(["timestamp,meter_id,voltage", *rows]))
    (tmp_path / "meters.csv").write_text("meter_id,transformer\nM1,T1\n")
    assert (
        main(
            [
                "trial",
                f"{tmp_path}/readings.csv",
                "--meters",
                f"{tmp_path}/meters.csv",
                "--out",
                f"{tmp_path}/out",
            ]
        )
        == 0
    )
    assert "nothing was planted" in " ".join(capsys.readouterr().out.split())


def test_a_meter_goes_on_with_its_donor_s_terminal_and_the_donor_falls_silent():
    # The voltage is 100 times the meter, 10 times the terminal, and the time.
    meter, terminal, time = np.array(
        [(m, t, s) for s in (1, 2) for m, t in [(0, 0), (1, 0), (1, 1), (2, 0), (2, 1)]]
    ).T
    readings = Readings(
        ["moved", "donor", "rewired"], meter, terminal, time, 100 * meter + 10 * terminal + time
    )
    somewhere = Place("", "", ())
    splices = [
        Splice("phase", 0, 1, 2, (-1, 0, -1), somewhere),
        Splice("phase", 2, 2, 2, (1, 0, 2), somewhere),
    ]
    (after,) = spliced([readings], splices, 3)
    assert sorted(zip(after.time, after.meter, after.terminal, after.voltage, strict=True)) == [
        (1, 0, 0, 1), (1, 1, 0, 101), (1, 1, 1, 111), (1, 2, 0, 201), (1, 2, 1, 211),
        (2, 0, 0, 112), (2, 2, 0, 212), (2, 2, 1, 202),
    ]  # fmt: skip


def test_a_donor_samples_like_its_meter_and_only_one_thing_changes():
    makes = [Make(), Make(stamp="start"), Make(interval_minutes=60)]
    changes = {"days": 4, "grid": {"homes": 90}, "supply": {"hourly_drift": 0.004}}
    area = small_area(Event(kind="wrong_clock", day=1), meters={"makes": makes}, **changes)
    days = [day.readings for day in area.days()]
    whole = Readings(
        area.meter_ids,
        *(np.concatenate([getattr(d, c) for d in days]) for c in ("meter", "terminal", "time", "voltage")),
    )
    seen = survey(lambda: [whole.take(np.argsort(whole.time, kind="stable"))], len(area.meter_ids))
    assert (seen.end - seen.start) / 86_400 == pytest.approx(4, abs=0.05)

    meters = area.records.meters
    places = {
        k: Place(m.transformer, m.feeder, (*m.phase, "", "")[:3])
        for k, m in enumerate(meters)
        if seen.steady[k]
    }
    planting = Planter(area.records, seen, Reference(places, {}, {"T1", "T2"}, []), 0).draw(
        dict.fromkeys(FIELDS, 8)
    )
    make = [sampling.make for sampling in area.sampling().values()]
    splices = [splice for replay in planting.replays for splice in replay]
    assert len({splice.meter for splice in splices}) == len(splices) == 24
    assert np.mean([make[s.meter] == make[s.donor] for s in splices]) > 0.85
    for splice in splices:
        before, after = places[splice.meter], splice.place
        differs = (
            before.phases != after.phases,
            before.feeder != after.feeder,
            before.transformer != after.transformer,
        )
        assert differs == (splice.field == "phase", splice.field != "phase", splice.field == "transformer")
    kept = {meter.meter_id: meter for meter in planting.records.meters}
    assert all(
        getattr(kept[meters[k].meter_id], f) != getattr(meters[k], f) for k, f in planting.spoilt.items()
    )


def topology(phases):
    answers = (
        ChannelAnswer(f"M{k}", "L1", "T", "F", phase.strip(), 1, 1, 1, "nothing")
        for k, phase in enumerate(phases)
    )
    return Topology("area", tuple(answers), (), {}, {})


@pytest.mark.parametrize(
    ("after", "detected_at", "withdrawn", "hours", "others"),
    [
        ("C", 9000, False, 1.5, 0),
        ("A", 9000, False, None, 1),
        ("C", 900, False, None, 1),
        ("C", 9000, True, None, 0),
        ("A", 9000, True, None, 1),
    ],
)
def test_only_a_later_alert_that_names_the_new_place_and_stands_counts(
    after, detected_at, withdrawn, hours, others
):
    # The planted replay calls B what the reference calls A, and so on.
    records = AreaRecords("area", tuple(MeterRecord(f"M{k}", "T") for k in range(4)))
    known = Reference({k: Place("T", "F", (p, "", "")) for k, p in enumerate("AABC")}, {}, set(), [])
    splices = [Splice("phase", 0, 9, 3600, (0, -1, -1), known.places[2])]
    alert = Alert("phase_change", "area", "M0", "phase", "B", after, 3600, detected_at, 0.99)
    alerts = [alert, replace(alert, kind="withdrawal", withdraws=alert.id)][: 1 + withdrawn]
    outcome = judge(
        records, known, Planting([splices], {}, [], records), splices, topology("CBCA"), alerts, []
    )
    assert (outcome.changes[0].hours, len(outcome.others)) == (hours, others)


def test_two_halves_agree_under_other_names_and_blanks_and_moved_meters_are_left_out():
    assert agreement(topology("AAABBCCAA"), topology("BBCCCAA A"), {"M8"})["phase"] == Share(6, 7)


@pytest.mark.parametrize(("after", "hours"), [("T2 group 3", 1), ("T22 group 3", None)])
def test_an_unnamed_feeder_of_the_right_transformer_tells_a_move_to_it(after, hours):
    records = AreaRecords("area", (MeterRecord("M0", "T"),))
    known = Reference({0: Place("T", "", ("A", "", ""))}, {}, set(), [])
    splice = Splice("transformer", 0, 9, 0, (0, -1, -1), Place("T2", "", ("A", "", "")))
    alert = Alert("feeder_change", "area", "M0", "feeder", "T group 1", after, 0, 3600, 0.99)
    outcome = judge(
        records, known, Planting([[splice]], {}, [], records), [splice], topology("A"), [alert], []
    )
    assert outcome.changes[0].hours == hours


def test_a_phase_s_donor_is_on_the_meter_s_own_cable_though_no_feeder_is_known():
    area = small_area(days=4, grid={"ties": 0, "three_phase": 0, "homes": 90, "feeders": 5})
    days, meters = [day.readings for day in area.days()], area.records.meters
    places = {k: Place(m.transformer, "", (m.phase, "", "")) for k, m in enumerate(meters)}
    planter = Planter(area.records, survey(lambda: days, len(meters)), Reference(places, {}, set(), []), 0)
    (splices,) = planter.draw({"phase": 20, "feeder": 0, "transformer": 0}).replays
    assert sum(meters[s.meter].feeder == meters[s.donor].feeder for s in splices) >= 14


def test_no_meter_is_parted_from_its_service_transformer_while_others_have_one_alone():
    scenario = SCENARIOS["us-feeder"].but(days=5, events=[], records={"service_transformers": True})
    area = simulate_area(scenario, 1)
    days, meters = [day.readings for day in area.days()], area.records.meters
    true = {channel.meter_id: channel for channel in area.truth().channels}
    places = {
        k: Place("T", true[m.meter_id].feeder, (true[m.meter_id].phase, "", "")) for k, m in enumerate(meters)
    }
    planter = Planter(area.records, survey(lambda: days, len(meters)), Reference(places, {}, set(), []), 0)
    (splices,) = planter.draw({"phase": 8, "feeder": 0, "transformer": 0}).replays
    homes = Counter(meter.service_transformer for meter in meters)
    assert np.mean([homes[meter.service_transformer] == 1 for meter in meters]) < 0.6
    assert (
        np.mean([homes[meters[k].service_transformer] == 1 for s in splices for k in (s.meter, s.donor)])
        > 0.8
    )
