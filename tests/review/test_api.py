import jsonschema
import pytest
from openapi_spec_validator import validate

from tests.review.client import decision, fetch, good_request
from tests.review.examples import DAY, HOUR, change, fault, mismatch, snapshot, store_with, withdrawal

PHASE, SWITCH = change(group="event"), change("S3", "open", "closed", day=6, group="event")
WRONG, STUCK = mismatch("m2", "B", "C"), fault()


@pytest.fixture
def url(serve, tmp_path):
    return serve(store_with(PHASE, SWITCH, WRONG, STUCK, area=snapshot(m1="B", m2="C"), folder=tmp_path))


@pytest.mark.parametrize(
    ("query", "subjects"),
    [
        ("", ["S3", "m1", "m3"]),
        ("status=all", ["S3", "m1", "m2", "m3"]),
        ("status=rejected", ["m2"]),
        ("kind=switch_change", ["S3"]),
        ("area=south", []),
        ("group=event", ["S3", "m1"]),
        ("q=M1+phase", ["m1"]),
        ("q=stuck+value", ["m3"]),
        ("q=ladder&status=all", ["m2"]),
        ("q=.*", []),
        ("q=wrong+record+recorded+observed&status=all", ["m2"]),
        ("q=Switch+change+%E2%86%92+to+review", ["S3"]),
        ("q=2026-01-06+03:00", ["m1"]),
        ("area=NORTH", ["S3", "m1", "m3"]),
        ("offset=1&limit=1", ["m1"]),
    ],
)
def test_the_queue_is_filtered_searched_and_paged(url, query, subjects):
    assert fetch(f"{url}/api/decisions", decision(WRONG.id, "reject", note="Needs a ladder")).status == 200
    assert [alert["subject"] for alert in fetch(f"{url}/api/alerts?{query}").json()["alerts"]] == subjects


def test_every_answer_fits_the_openapi_description(url):
    description = fetch(f"{url}/api/openapi.json").json()
    validate(description)
    for path, operations in reversed(description["paths"].items()):  # the decision before the alert
        if path == "/api/export/network":  # not JSON, and the example has none
            continue
        ((method, operation),) = operations.items()
        answer = good_request(url, method.upper(), path, PHASE.id)
        assert answer.status == 200
        content = operation["responses"]["200"]["content"][answer.headers.get_content_type()]
        if answer.headers.get_content_type() == "application/json":
            jsonschema.validate(answer.json(), content["schema"] | {"components": description["components"]})


def test_an_alert_comes_with_its_sentence_and_evidence(url):
    detail = fetch(f"{url}/api/alerts/{PHASE.id}").json()
    assert detail["alert"]["summary"] == (
        "Around 2026-01-06 00:00 UTC the voltage of meter m1 stopped following the meters on phase A"
        " and began to follow those on phase B."
    )
    assert detail["evidence"]["trace"]["series"] == PHASE.evidence.trace.series


def test_an_area_says_where_the_records_differ(url):
    area = fetch(f"{url}/api/area?area=north&show=differing").json()
    assert [(m["meter_id"], m["recorded"]["phase"], m["observed"]["phase"]) for m in area["meters"]] == [
        ("m1", "A", "B"),
        ("m2", "B", "C"),
    ]


def test_phase_names_that_rest_on_nothing_are_given_as_groups(serve):
    url = serve(store_with(PHASE, area=snapshot(names="nothing", m1="B")))
    (alert,) = fetch(f"{url}/api/alerts").json()["alerts"]
    assert (alert["before"], alert["after"]) == ("group 1", "group 2")
    assert fetch(f"{url}/api/area?area=north").json()["meters"][0]["observed"]["phase"] == "group 2"
    for path in ("/", f"/alerts/{PHASE.id}", "/area?area=north"):
        text = fetch(url + path).text
        assert "group 2" in text
        assert "phase B" not in text


def test_two_people_cannot_overwrite_each_other_unawares(url):
    answers = [fetch(f"{url}/api/decisions", decision(PHASE.id, a, revision=0)) for a in ("accept", "reject")]
    assert [answer.status for answer in answers] == [200, 409]
    assert fetch(f"{url}/api/alerts/{PHASE.id}").json()["alert"]["status"] == "accepted"


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("alerts?limit=0", None, 400, "limit"),
        ("alerts?staus=all", None, 400, "no parameter `staus`"),
        ("alerts?kind=phase_change&kind=data_quality", None, 400, "once"),
        ("export/corrections.csv?area=north", None, 400, "It takes: none"),
        ("decisions?dry_run=1", decision(PHASE.id), 400, "dry_run"),
        ("decisions", None, 405, "no GET"),
        ("updates?since=yesterday", None, 400, "cursor"),
        ("meter?id=m99", None, 404, "no meter m99"),
        ("nothing", None, 404, "nothing at this address"),
        ("alerts?kind=other", None, 400, "kind"),
        ("alerts/nonsense", None, 404, "no alert nonsense"),
        ("area", None, 400, "area"),
        ("area?area=south", None, 404, "south"),
        ("decisions", b"{", 400, "truncated"),
        ("decisions", b'{"name": "\xff"}', 400, "cannot be used"),
        ("decisions", decision(PHASE.id, name=" "), 400, "your name"),
        ("decisions", decision(PHASE.id, note="x" * 2001), 400, "note"),
        ("decisions", decision(PHASE.id, "approve"), 400, "action"),
        ("decisions", decision(PHASE.id, notes="typo"), 400, "notes"),
    ],
)
def test_a_bad_request_is_told_what_is_wrong(url, path, body, status, words):
    answer = fetch(f"{url}/api/{path}", body)
    assert answer.status == status
    assert words in answer.json()["error"]


def test_polling_gives_each_new_alert_and_each_change_of_status_once(serve):
    store = store_with(PHASE, SWITCH)
    url, cursor = serve(store), ""

    def poll(limit=10):
        nonlocal cursor
        answer = fetch(f"{url}/api/updates?since={cursor}&limit={limit}").json()
        cursor = answer["cursor"]
        return [(alert["subject"], alert["status"]) for alert in answer["alerts"]], answer["more"]

    assert [poll(1), poll(1), poll()] == [([("m1", "open")], True), ([("S3", "open")], False), ([], False)]
    store.add_snapshot(snapshot(m1="B", day=31))
    store.add_alerts([PHASE, STUCK])  # a repeat, and an alert that is older than all others
    assert poll() == ([("m3", "open")], False)
    fetch(f"{url}/api/decisions", decision(PHASE.id))
    store.add_alerts([withdrawal(SWITCH, day=8)])
    assert poll() == ([("m1", "accepted"), ("S3", "closed")], False)
    url = serve(store_with(PHASE, STUCK))  # a restart, or another worker
    assert len(poll()[0]) == 2


def test_a_change_inside_a_gap_is_dated_between_its_ends(serve):
    alert = change(changed_from=PHASE.changed_at - DAY, changed_until=PHASE.changed_at + HOUR)
    url = serve(store_with(alert))
    (view,) = fetch(f"{url}/api/alerts").json()["alerts"]
    assert (view["changed_from"], view["changed_until"]) == ("2026-01-05T00:00:00Z", "2026-01-06T01:00:00Z")
    told = "Between 2026-01-05 00:00 and 2026-01-06 01:00 UTC the voltage of meter m1"
    assert told in view["summary"]
    assert told in fetch(f"{url}/alerts/{alert.id}").text


def test_a_change_that_the_records_announced_is_given_as_expected(serve):
    url = serve(store_with(change(expected=True)))
    assert fetch(f"{url}/api/alerts").json()["alerts"][0]["expected"] is True
    assert "Phase: A → B, as expected" in fetch(url).text
