"""History, alerts and decisions follow the meters from one `replay --state` to the next."""

from collections import Counter
from dataclasses import replace

import pytest

from tests.core.test_regrouping import BOTH, FIRST, SECOND, part, town
from tests.review.examples import rows
from tests.review.utility import Utility
from topowatch.review.decisions import DecisionRequest
from topowatch.review.folder import FolderStore

SURE, KNOWN = 0.99, 0.9
TIED = replace(part(*BOTH), area="")
APART = [replace(part(*key), area="") for key in (FIRST, SECOND)]
REGROUPINGS = {
    "merged": ([part(*FIRST), part(*SECOND)], [part(*BOTH)]),
    "split": ([part(*BOTH)], [part("both", "T1"), part(*SECOND)]),
    "swapped": ([part(*FIRST), part(*SECOND)], [part("first", "T2"), part("second", "T1")]),
    "derived areas get an open tie": (APART, [TIED]),
    "derived areas lose it": ([TIED], APART),
}


def phases(folder, least):
    answers = rows((folder / "out/meters.csv").read_bytes())
    return {
        (a["meter_id"], a["channel"]): a["phase"] for a in answers if float(a["phase_confidence"]) >= least
    }


@pytest.mark.parametrize("name", REGROUPINGS)
def test_phases_stay_known_no_alert_is_repeated_and_decisions_hold(name, tmp_path):
    (old, new), (_, early, late, wrong) = REGROUPINGS[name], town()
    Utility(tmp_path, *old).replay(early)
    before, store = phases(tmp_path, SURE), FolderStore(tmp_path / "out")
    (mismatch,) = (standing for standing in store.queue() if standing.alert.subject == wrong)
    store.decide(DecisionRequest([mismatch.id], "accept", "Desk"))

    utility, at_first = Utility(tmp_path, *new), late.time < late.time[0] + 3600
    utility.replay(late.take(at_first))
    assert len(before) > 50
    assert phases(tmp_path, KNOWN).items() >= before.items()
    utility.replay(late.take(~at_first))
    assert Counter(alert["kind"] for alert in utility.alerts()) == {"record_mismatch": 1, "phase_change": 2}
    store = FolderStore(tmp_path / "out")
    assert [(c.subject, c.value) for c in store.corrections()] == [(wrong, "A")]
    assert store.standing(mismatch.id).area == store.area_of("meter", wrong)
    assert len(store.summaries()) == len(new)


def test_a_meter_that_goes_to_another_area_alone_is_placed_there_and_disturbs_no_other(tmp_path):
    _, early, late, _ = town()
    utility = Utility(tmp_path, part(*FIRST), part(*SECOND))
    right = next(dict(row) for row in reversed(utility.meters) if len(row["phase"]) == 1)
    meter_id = right.pop("meter_id")
    utility.edit(meter_id, area="first", transformer="T1", feeder="T1-F1")
    utility.replay(early)
    before = phases(tmp_path, SURE)

    utility.edit(meter_id, **right)
    utility.replay(late)
    unsure = {meter for meter, _ in before.keys() - phases(tmp_path, KNOWN).keys()}
    assert unsure <= {meter_id, *(alert["subject"] for alert in utility.alerts())}
    (answer,) = (
        row for row in rows((tmp_path / "out/meters.csv").read_bytes()) if row["meter_id"] == meter_id
    )
    assert (answer["transformer"], answer["phase"]) == ("T2", right["phase"])
    waiting = [s.alert for s in FolderStore(tmp_path / "out").queue() if s.status == "open"]
    assert Counter(alert.kind for alert in waiting) == {"record_mismatch": 1, "phase_change": 2}
