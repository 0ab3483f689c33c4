"""The visit plan, and the accuracy that the crews' answers give."""

import csv
import doctest
import io
import json

import pytest
from scipy.stats import binomtest

from topowatch.cli import main
from topowatch.review.snapshot import Snapshot
from topowatch.review.visit_plan import AUDIT, plan_csv, plan_visits
from topowatch_core import Alert, AreaRecords, MeterRecord, SwitchRecord, Topology
from topowatch_core.scoring import intervals
from topowatch_core.scoring.intervals import Share
from topowatch_core.topology import ChannelAnswer, SwitchAnswer


def snapshot(phases, names="nothing", doubtful=()):
    """Meter M0 has the first of the phases, and so on."""
    meters = tuple(MeterRecord(f"M{k}", "T1") for k in range(len(phases)))
    answers = tuple(
        ChannelAnswer(f"M{k}", f"L{t + 1}", "T1", "made-up", p, 1, 1, 0.6 if k in doubtful else 1, names)
        for k, letters in enumerate(phases)
        for t, p in enumerate(letters)
    )
    topology = Topology("north", answers, (SwitchAnswer("S1", "open", 1),), {"T1": names}, {})
    return Snapshot.of(AreaRecords("north", meters, (SwitchRecord("S1", "T1", "F1"),)), topology, 0)


def alert(subject, confidence, field="phase", **more):
    return Alert("record_mismatch", "north", subject, field, "A", "B", 0, 0, confidence, **more)


def scored(tmp_path, capsys, area, alerts, seen, *options):
    rows = list(csv.DictReader(io.StringIO(plan_csv(plan_visits([area], alerts), lambda _: area).decode())))
    with (tmp_path / "visits.csv").open("w", newline="") as file:
        sheet = csv.DictWriter(file, list(rows[0]))
        sheet.writeheader()
        sheet.writerows(row | seen.get(row["meter_id"] or row["switch_id"], {}) for row in rows)
    status = main(["score", "--visits", str(tmp_path / "visits.csv"), *options])
    return status, "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("area", "meters"),
    [
        (snapshot(["A", "B", "BCA", "C"]), ["M2"]),
        (snapshot(["A", "B", "BCA", "C"], doubtful=[2]), ["M0", "M1"]),
        (snapshot("AABC", doubtful=[0]), ["M1", "M2"]),
        (snapshot("AAB"), ["M0", "M2"]),
        (snapshot("BB"), ["M0"]),
        (snapshot("ABC", names="field"), []),
    ],
)
def test_the_fewest_sure_meters_name_a_transformer_s_phases(area, meters):
    assert [visit.subject for visit in plan_visits([area], [], audit=0)] == meters


def test_switches_come_first_then_doubts_and_one_event_takes_one_visit():
    alerts = [
        alert("M0", 0.999),
        alert("M1", 0.95, group="g"),
        alert("M2", 0.96, group="g"),
        alert("S1", 1, "state"),
    ]
    visits = plan_visits([snapshot("ABCA", "field")], [*alerts, alert("M3", 0.99)], findings=3, audit=0)
    assert [visit.subject for visit in visits] == ["S1", "M1", "M3"]


def test_the_sample_does_not_depend_on_what_the_monitor_says():
    def sample(area, alerts):
        return [visit.subject for visit in plan_visits([area], alerts) if visit.purpose == "audit"]

    drawn = sample(snapshot("ABC" * 100), [])
    assert len(set(drawn)) == AUDIT
    assert drawn == sample(snapshot("A" * 300, doubtful=range(99)), [alert(drawn[0], 0.9)])
    assert Share(AUDIT, AUDIT).interval[0] >= 0.95 > Share(AUDIT - 1, AUDIT - 1).interval[0]


def test_unnamed_groups_take_the_names_of_the_naming_visits_which_are_not_counted(tmp_path, capsys):
    seen = {f"M{k}": {"phase": phase, "feeder": "F1"} for k, phase in enumerate("BCABCAA")}
    _, text = scored(tmp_path, capsys, snapshot("ABCABCA"), [], seen, "--as-json")
    figures = json.loads(text)
    assert [figures["phase"][name] for name in ("right", "judged", "unjudged")] == [4, 5, 2]
    assert (figures["feeder"]["judged"], figures["feeder"]["unjudged"]) == (0, 7)


def test_wrong_names_are_wrong_answers_and_findings_are_counted_apart(tmp_path, capsys):
    seen = {f"M{k}": {"phase": phase} for k, phase in enumerate("ACB")} | {"S1": {"state": "Open"}}
    alerts = [alert("S1", 1, "state"), alert("M1", 1)]
    status, text = scored(tmp_path, capsys, snapshot("ABCA", "majority"), alerts, seen, "--details")
    assert status == 0
    for line in (
        "3 of 4 meters visited",
        "phase right: 1 of 3, 33% (1% to 91%)",
        "Findings confirmed: 1 of 2",
        "at T1 otherwise: B is C, C is B",
        "wrong phase of M2: C, truly B",
    ):
        assert line in text


@pytest.mark.parametrize(
    ("seen", "message"),
    [
        ({}, "holds no answer yet"),
        ({"M0": {"phase": "X"}}, "'X' is not a phase"),
        ({"M1": {"phase": "A"}}, "the meter has 3 terminals"),
        ({"M1": {"meter_id": "M0", "phase": "ABC"}}, "repeats"),
    ],
)
def test_a_bad_sheet_is_bad_input(tmp_path, capsys, seen, message):
    status, text = scored(tmp_path, capsys, snapshot(["A", "ABC"]), [], seen)
    assert status == 2
    assert message in text


@pytest.mark.parametrize(("hits", "of"), [(0, 5), (3, 20), (72, 72)])
def test_the_interval_is_the_exact_one(hits, of):
    assert Share(hits, of).interval == pytest.approx(tuple(binomtest(hits, of).proportion_ci()), abs=1e-4)


def test_the_examples_of_the_intervals_hold():
    assert doctest.testmod(intervals) == (0, 2)
