"""The score of small runs, worked out by hand."""

import pytest

from topowatch_core.alerts import Alert
from topowatch_core.records import AreaRecords, MeterRecord, SwitchRecord
from topowatch_core.scoring import Change, Findings, TrueChannel, Truth, calibrate, score
from topowatch_core.topology import ChannelAnswer, SwitchAnswer

HOUR = 3600


def figures(true, found, recorded, alerts=(), changes=(), switches=(), states=()):
    """Each of the first three has a phase letter a meter, or "-" for blank. Meter k is on feeder F(k % 2)."""

    def meters(letters):
        return [(f"m{k}", f"F{k % 2}", letter.strip("-")) for k, letter in enumerate(letters)]

    records = AreaRecords("a", tuple(MeterRecord(m, "T", f, p) for m, f, p in meters(recorded)), switches)
    truth = Truth(tuple(TrueChannel(m, "L1", "T", f, p) for m, f, p in meters(true)), switches, changes)
    answers = [ChannelAnswer(m, "L1", "T", f, p, 1, 1, 1, "majority") for m, f, p in meters(found)]
    return score(records, truth, Findings(answers, states, alerts)).figures()


def alert(kind, subject, before, after, hour=0, changed_hour=0, field="phase"):
    return Alert(kind, "a", subject, field, before, after, changed_hour * HOUR, hour * HOUR, 0.99)


def test_names_must_match_where_records_give_any():
    result = figures("AABC", "BBAC", "A---")
    assert (result["phase"], result["phase_grouping"]) == (25, 100)


@pytest.mark.parametrize("recorded", ["-" * 12, "A" * 12])
def test_only_groups_must_match_without_records_or_with_a_for_everyone(recorded):
    assert figures("ABC" * 4, "BCA" * 4, recorded)["phase"] == 100


def test_a_blank_is_wrong_and_a_split_class_is_pure():
    result = figures("AAAB", "AAC-", "AAAB")
    assert (result["phase"], result["phase_purity"], result["phase_undecided"]) == (50, 75, 25)


def test_a_change_takes_its_first_alert_and_the_others_are_false():
    changes = (Change(10 * HOUR, "phase_change", "m0", "A", "B"), Change(0, "phase_change", "m1", "C", "B"))
    alerts = [alert("phase_change", "m0", "A", "B", hour, changed_hour=11) for hour in (9, 13, 20)]
    result = figures("BB", "BB", "AC", alerts, changes)
    assert (result["changes_found"], result["false_changes"], result["wrong_records"]) == (50, 2, 0)
    assert (result["phase_change_median_hours"], result["dating_error_hours"]) == (3, 1)


def test_a_mismatch_must_give_the_true_value_and_only_once():
    right = alert("record_mismatch", "m0", "B", "A")
    alerts = [
        right,
        right,
        alert("record_mismatch", "m1", "C", "A"),
        alert("record_mismatch", "m2", "C", "A"),
    ]
    result = figures("ABC", "ABC", "BCC", alerts)
    assert (result["wrong_records"], result["records_found"]) == (2, 50)
    assert (result["false_mismatches"], result["repeated_alerts"]) == (2, 1)


@pytest.mark.parametrize(("state", "false_changes"), [("closed", 0), ("open", 1)])
def test_feeders_joined_at_the_start_count_as_one(state, false_changes):
    switches, moved = (SwitchRecord("s", "F0", "F1", state),), alert("feeder_change", "m0", "F0", "F1")
    result = figures("AB", "AB", "AB", [moved], switches=switches, states=[SwitchAnswer("s", "", 0)])
    assert result["false_changes"] == false_changes
    assert (result["switches_wrong"], result["switches_undecided"]) == (1, 1)


def test_an_audit_judges_only_what_it_saw():
    alerts = [alert("phase_change", meter, "C", "A") for meter in ("m0", "m1", "m2")]
    result = figures("AB", "AAA", "CCC", alerts, changes=None)
    assert (result["phase"], result["false_changes"], result["changes_found"]) == (50, 1, None)


def test_calibration_weighs_each_bands_gap_by_its_answers():
    calibration = calibrate([(0.75, True)] * 3 + [(0.75, False)] + [(1.0, True)] * 3 + [(1.0, False)] * 3)
    assert (calibration.error, calibration.right_when_sure) == (pytest.approx(0.3), 0.5)
    assert (calibrate([]).error, calibrate([]).right_when_sure) == (None, None)
