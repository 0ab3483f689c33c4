"""The review of a live fleet, on a real broker."""

import json
import random
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import pytest

from tests.live.broker import wait_until
from tests.live.case import QUICK, Case, HeadEnd
from tests.live.worker import Worker, read_messages, read_topic
from tests.review.client import decision, fetch
from tests.review.examples import DAY, HOUR, RECORDS, change, decide, see, snapshot, statuses, withdrawal
from topowatch.broker.sender import Sender
from topowatch.broker.settings import KafkaSettings
from topowatch.review.deciding import Decider
from topowatch.review.decisions import DecisionRequest
from topowatch.review.kafka import KafkaStore
from topowatch_core.records import AreaRecords, MeterRecord
from topowatch_sim import SCENARIOS, Event

PHASE, SWITCH = change(), change("S3", "open", "closed")


@pytest.fixture
def settings(broker, prefix):
    return KafkaSettings(broker=broker, prefix=prefix)


@contextmanager
def running(settings):
    store = KafkaStore(settings)
    store.start()
    try:
        wait_until(lambda: store.ready, "the store to read its topics")
        yield store
    finally:
        store.stop()


def test_stores_share_alerts_and_decisions_and_a_new_one_finds_them_all(settings):
    with running(settings) as first, running(settings) as second:
        first.add_snapshot(snapshot(m1="B"))
        first.add_alerts([PHASE, SWITCH])
        wait_until(lambda: len(second.queue()) == 2, "the other store to see the alerts")
        decide(second, PHASE, "confirm", "B", note="Seen at the cabinet")
        decide(second, SWITCH, "accept")
        decide(second, SWITCH, "undo")
        assert statuses(second, PHASE, SWITCH) == ["confirmed", "open"]
        wait_until(lambda: first.confirmed(RECORDS).meters[0].phase_confirmed, "the confirmation to arrive")
        first.add_alerts([PHASE])  # as after a crash
        first.flush()
    with running(settings) as restarted:
        assert statuses(restarted, PHASE, SWITCH) == ["confirmed", "open"]
        assert restarted.evidence(PHASE.id).trace == PHASE.evidence.trace
    published = read_topic(settings.broker, settings.topic("decisions"))
    assert [(one["alert"]["subject"], one["action"], one["note"]) for one in published] == [
        ("m1", "confirm", "Seen at the cabinet"),
        ("S3", "accept", ""),
        ("S3", "undo", ""),
    ]


def test_what_two_workers_decide_in_the_same_moment_ends_the_same_on_both(settings):
    def at_once(*requests):
        """Each worker checks its request before it can have read the other's decision."""
        with first._lock, second._lock:
            made = [
                Decider(store._findings).decisions(request, [store.standing(request.alerts[0])])
                for store, request in zip((first, second), requests, strict=True)
            ]
        first._keep_decisions(made[0])
        second._keep_decisions(made[1])

    def has_all(store):
        return len(store.corrections()) == 2 and statuses(store, SWITCH) == ["closed"]

    with running(settings) as first, running(settings) as second:
        first.add_snapshot(snapshot(m1="B"))
        first.add_alerts([PHASE, SWITCH])
        wait_until(lambda: len(first.queue()) == len(second.queue()) == 2, "both to see the alerts")
        at_once(
            DecisionRequest([PHASE.id], "confirm", "Crew", value="C", revision=0),
            DecisionRequest([PHASE.id], "accept", "Desk", revision=0),
        )
        at_once(*[DecisionRequest([SWITCH.id], "accept", "Desk", revision=0)] * 2)  # a double click
        second.add_alerts([withdrawal(SWITCH, day=9)])
        see(first, "m6", "phase", "A")
        wait_until(lambda: all(map(has_all, (first, second))), "both to have read everything")
        for store in (first, second):
            assert [(c.subject, c.value) for c in store.corrections()] == [("m1", "C"), ("m6", "A")]
            assert [store.standing(alert.id).revision for alert in (PHASE, SWITCH)] == [2, 1]


def test_a_snapshot_larger_than_a_message_arrives_whole_and_a_smaller_one_replaces_it(settings):
    noise = random.Random(0)
    meters = tuple(MeterRecord(noise.randbytes(50).hex(), "T1", "F1", "A") for _ in range(20_000))
    large = snapshot(AreaRecords("north", meters))
    with running(settings) as store:
        store.add_snapshot(large)
        assert wait_until(lambda: store.snapshot("north"), "the snapshot") == large
        store.add_snapshot(snapshot())
        store.flush()
    assert sum(len(message) for message in read_messages(settings.broker, settings.topic("review"))) > 2**20
    with running(settings) as store:
        assert store.snapshot("north") == snapshot()


def test_a_bad_message_is_named_and_stops_nothing(settings, caplog):
    with running(settings) as store:
        store.add_alerts([PHASE])
        wait_until(store.queue, "the alert")
        decide(store, PHASE, "confirm", "B")
        good = store.standing(PHASE.id).decision.to_json()
        sender = Sender(settings)
        for value in (b"\xff", b'{"version": 3}', good.replace(b'"value":"B"', b'"value":"X"'), None):
            sender.send(settings.topic("decisions"), value, "bad")
            sender.send(settings.topic("review"), value, "bad")
        sender.flush()
    with running(settings) as store:
        assert store.confirmed(RECORDS).meters[0].phase == "B"
    assert "has format version 3" in caplog.text


def test_a_store_that_is_still_reading_shows_nothing_rather_than_a_part(settings, serve):
    assert fetch(f"{serve(KafkaStore(settings))}/api/alerts").status == 503


def test_either_of_two_workers_shows_the_fleet_and_decisions_outlive_them(settings, tmp_path):
    def api(worker, path):
        answer = fetch(f"{worker.url}/api/{path}")
        return answer.json() if answer.status == 200 else {}

    def shows_the_fleet(worker):
        alerted = {alert["area"] for alert in api(worker, "alerts?status=all").get("alerts", [])}
        return alerted == set(case.records) and api(worker, "areas")["total"] == len(alerted)

    def own_areas(worker):
        return {one.labels["area"] for one in worker.samples("topowatch_stream_time_seconds")}

    def names_rest_on_the_field(area):
        return "field" in api(first, f"area?area={area}")["phase_names"].values()

    # Nothing is switched, since a transformer's names stand for a while after that.
    scenario = SCENARIOS["small"].but(areas=4, days=5, events=[Event(kind="wrong_scale", day=2.4)])
    case = Case.of(scenario, tmp_path / "case")
    began = int(case.readings.time.min())
    head_end = HeadEnd(settings.broker, settings.prefix)
    head_end.send(case.readings.take(case.day < 4))
    options = (settings.broker, settings.prefix, *case.record_files, QUICK)
    with Worker(*options) as first, Worker(*options) as second, running(settings) as store:
        wait_until(lambda: own_areas(first) and own_areas(second), "both workers to hold areas")
        wait_until(lambda: shows_the_fleet(first) and shows_the_fleet(second), "both to show every area")

        # In every area, whichever worker has it. One three-phase meter fixes its transformer's three names.
        for area, records in case.records.items():
            assert not names_rest_on_the_field(area)
            meter = next(meter for meter in records.meters if len(meter.phase) == 3)
            alert = change(meter.meter_id, meter.phase[::-1], meter.phase, area=area)
            alert = replace(alert, changed_at=began + DAY, detected_at=began + DAY + HOUR)
            store.add_alerts([alert])
            wait_until(partial(api, first, f"alerts/{alert.id}"), "the alert")
            confirmation = decision(alert.id, "confirm", value=meter.phase)
            assert fetch(f"{first.url}/api/decisions", confirmation).status == 200
        wait_until(
            lambda: api(second, "alerts?status=confirmed")["total"] == len(case.records),
            "the other worker to see them",
        )
        late = decision(alert.id, "reject", revisions={alert.id: 0})
        assert fetch(f"{second.url}/api/decisions", late).status == 409
        views = [
            "/areas",
            f"/alerts/{alert.id}",
            f"/search?q={meter.meter_id}",
            f"/meter?id={meter.meter_id}",
        ]
        views += [f"/area?area={area}", f"/transformer?id={meter.transformer}"]
        for view in views:
            assert all(area in fetch(worker.url + view).text for worker in (first, second)), view
        head_end.send(case.readings.take(case.day == 4))
        wait_until(lambda: all(map(names_rest_on_the_field, case.records)), "the monitors' next pass")

        first.kill()
        assert second.stop() == 0
        first.start()
        detail = wait_until(lambda: first.get(f"/api/alerts/{alert.id}"), "the restarted worker")
        assert json.loads(detail)["alert"]["status"] == "confirmed"
        assert ",true" in fetch(f"{first.url}/api/export/meters.csv").text
