"""Rates pooled over several simulated areas. A single run may be unlucky, so none is asked to be perfect."""

from dataclasses import replace
from functools import cache
from itertools import islice
from statistics import median

import numpy as np

from tests.tracking.towns import town, watch
from topowatch_core import AreaMonitor
from topowatch_core.estimate.findings import Connection, Reconnection, Support

MOVES = {"kind": "phase", "count": 8}, {"kind": "feeder", "count": 3}
EVERYDAY = ("tap", "outage", "pv", "charger", "heat_pump", "replace", "gap", "leave", "blown_fuse")


@cache
def fine_towns():
    return [
        watch(town(*MOVES, kind=kind, days=18, seed=seed))
        for seed, kind in enumerate(["town-winter", "town-summer"] * 2)
    ]


def detections(outcomes):
    return [found for outcome in outcomes for found in outcome.score.detections]


def delays(outcomes):
    return [found.delay_hours for found in detections(outcomes) if found.alert]


def assert_rates(outcomes, found, hours):
    """At least this share is found, within these hours as a rule, and nineteen alerts in twenty are true."""
    assert len(delays(outcomes)) >= found * len(detections(outcomes)) > 0
    assert median(delays(outcomes)) <= hours
    assert sum(len(outcome.score.false_changes) for outcome in outcomes) <= max(1, len(delays(outcomes)) / 19)


def test_fine_meters_show_changes_within_hours_and_date_them():
    assert_rates(fine_towns(), found=0.9, hours=4)
    assert median(found.dating_error_hours for found in detections(fine_towns()) if found.alert) <= 0.5


def test_an_alert_s_confidence_rises_with_its_evidence():
    alerts = [found.alert for found in detections(fine_towns()) if found.alert]
    odds, confidence = np.array([(a.evidence.scores.get("log_odds", 50), a.confidence) for a in alerts]).T
    assert 0.9 < confidence[odds < np.median(odds)].mean() < confidence[odds > np.median(odds)].mean() - 0.002


def test_meters_as_they_deliver_in_the_field_show_changes_within_a_working_day():
    kinds = "field-british", "field-snapshots", "field-mixed-makes"
    assert_rates([watch(town(*MOVES, kind=kind, days=18)) for kind in kinds], found=0.85, hours=8)


def test_coarse_meters_and_service_transformers_show_most_changes_within_days():
    coarse = [town({"kind": "phase", "count": 10}, kind="town-coarse", days=24, seed=seed) for seed in (1, 2)]
    north_american = town({"kind": "service_transformer", "count": 8}, kind="us-feeder", days=28)
    assert_rates([watch(area) for area in (*coarse, north_american)], found=0.75, hours=30)


def test_changes_that_are_undone_or_come_together_or_in_an_outage_are_found():
    events = (
        {"kind": "phase", "undo_after_hours": 24},
        {"kind": "phase", "at_once": 2},
        {"kind": "phase", "outage_hours": 3},
        {"kind": "rewire", "count": 2},
    )
    assert_rates([watch(town(*events, days=18, seed=seed)) for seed in range(3)], found=0.9, hours=5)


def test_a_lateral_s_meters_are_found_within_days_as_one_event():
    outcomes = [watch(town({"kind": "lateral", "day": 10.4}, days=16, seed=seed)) for seed in range(3)]
    assert_rates(outcomes, found=0.8, hours=72)
    groups = {found.alert.to_dict()["group"] for found in detections(outcomes) if found.alert}
    assert len(groups) <= len(delays(outcomes)) / 2


def test_everyday_disturbances_and_meters_that_round_alike_are_hardly_ever_changes():
    events, exact = [{"kind": name, "count": 4} for name in EVERYDAY], {"noise_percent": 0.01, "metered": 1}
    areas = [town(*events, kind=kind, days=24) for kind in ("town-winter", "town-summer", "field-british")]
    outcomes = [watch(area) for area in (*areas, town(kind="town-coarse", days=21, meters=exact))]
    assert sum(len(outcome.happenings) for outcome in outcomes) > 100
    assert sum(len(outcome.score.false_changes) for outcome in outcomes) <= 1


def test_many_new_meters_do_not_delay_the_changes_that_follow():
    replaced = [{"kind": "replace", "day": 8 + number / 50} for number in range(40)]
    towns = [town(*replaced, {"kind": "feeder", "count": 8}, days=16, seed=seed) for seed in range(2)]
    assert_rates([watch(area) for area in towns], found=0.85, hours=4)


def test_changes_that_never_happened_are_mostly_taken_back_within_days():
    area = town(days=14, seed=0)
    monitor, days, alerts = AreaMonitor(area.records), area.days(), []
    for day in islice(days, 10):
        monitor.update(day.readings)
    knowledge, now = monitor._area.tracker._knowledge, int(day.readings.time.max())
    beliefs, register = knowledge.estimate.beliefs, knowledge.estimate.register
    chosen = np.flatnonzero(~register.polyphase & (register.phase == beliefs.phase))[::20].tolist()
    for channel in chosen:
        true = Connection(
            beliefs.transformer[channel], beliefs.feeder[channel], (int(beliefs.phase[channel]),)
        )
        wrong = replace(true, phases=((true.phases[0] + 1) % 3,))
        support = Support({}, np.zeros(0, int), np.zeros(0, int), np.zeros(0, int), {})
        claim = Reconnection([channel], true, wrong, now // 900 - 20, 0.999, "event", support, True)
        alerts += knowledge.accept([claim], now)
    later = [alert for day in days for alert in monitor.update(day.readings)]
    assert len(alerts) == len(chosen) > 4
    withdrawn = {alert.withdraws for alert in later if alert.kind == "withdrawal"}
    assert sum(alert.id in withdrawn for alert in alerts) >= len(alerts) / 2
    assert not [alert for alert in later if alert.kind == "phase_change"]


def test_a_shed_cache_changes_no_alert():
    area = town(*MOVES, days=18, seed=0)
    monitor, alerts = AreaMonitor(area.records), []
    for day in area.days():
        alerts += monitor.update(day.readings)
        monitor.shed()
    assert alerts + monitor.flush() == fine_towns()[0].alerts
