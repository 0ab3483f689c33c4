"""Finding things in a fleet, and seeing what needs attention."""

from dataclasses import replace

import pytest

from tests.review.client import fetch
from tests.review.examples import (
    GEOGRAPHY,
    RECORDS,
    START,
    change,
    mismatch,
    snapshot,
    store_with,
    topology,
    voltages,
)
from topowatch.gis.geography import Geography
from topowatch.review.locations import Locations
from topowatch.review.snapshot import Snapshot
from topowatch_core.records import AreaRecords, MeterRecord


def small_area(name, day=30):
    return snapshot(AreaRecords(name, (MeterRecord(f"{name}-m", f"{name}-T", f"{name}-F", "A"),)), day=day)


def test_a_silent_area_and_a_moved_switch_come_before_newer_and_more_wrong_records(serve):
    store = store_with(change("S3", "open", "closed"))
    for name, day in (("a10", 30), ("a2", 30), ("wrong", 30), ("silent", 24)):
        store.add_snapshot(small_area(name, day))
    store.add_alerts(replace(mismatch(f"w{n}", day=20), area="wrong") for n in range(9))
    url = serve(store)
    assert [(a["summary"]["area"], a["attention"]) for a in fetch(f"{url}/api/areas").json()["areas"]] == [
        ("silent", ["no readings for 6 days"]),
        ("north", ["1 switch moved"]),
        ("wrong", []),
        ("a2", []),
        ("a10", []),
    ]
    assert "▲ Switch change" in fetch(f"{url}/?limit=1").text
    assert fetch(f"{url}/api/alerts").json()["alerts"][0]["subject"] == "w0"


def test_a_dark_feeder_is_marked_and_its_meters_count_as_without_voltage(serve):
    url = serve(store_with(area=snapshot().with_voltages(voltages(silent=("m5", "m6")))))
    page = fetch(f"{url}/area?area=north").text
    assert page.count("no voltage since 2026-01-28 23:45") == 1
    assert "<dt>Meters without voltage</dt><dd>2</dd>" in page
    assert fetch(f"{url}/api/areas").json()["areas"][0]["attention"] == ["1 feeder without voltage"]
    assert "2026-01-28 23:45" in fetch(f"{url}/meter?id=m5").text
    assert "Hourly mean voltage" in fetch(f"{url}/meter?id=m1").text


def test_a_house_number_is_found_before_the_ids_and_numbers_that_hold_it():
    addresses = {"m12": "2 Mill Lane", "m2": "112 Mill Lane", "m3": "Mill Lane 12, Oldham"}
    locations = Locations({"north": Geography(addresses=addresses)})
    assert locations.meters_at(["12", "mill"]) == [
        "m3",
        "m12",
        "m2",
    ]


def test_a_feeder_on_which_some_meters_are_silent_says_how_many(serve):
    url = serve(store_with(area=snapshot().with_voltages(voltages(silent=("m1", "m2")))))
    assert "2 meters without voltage" in fetch(f"{url}/area?area=north").text


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("M3", [("meter", "m3", "north")]),
        ("s3", [("switch", "S3", "north")]),
        ("south-t", [("transformer", "south-T", "south")]),
        ("lane+5", [("meter", "m5", "north")]),
        ("%25", []),
        ("", []),
    ],
)
def test_one_search_finds_anything_in_any_area(serve, words, found):
    store = store_with()
    store.add_snapshot(small_area("south"))
    store.set_geography({"north": GEOGRAPHY})
    answer = fetch(f"{serve(store)}/api/search?q={words}").json()
    assert [(one["asset"], one["id"], one["area"]) for one in answer] == found


def test_an_unsure_feeder_is_shown_as_unsure(serve):
    seen = topology()
    seen = replace(seen, channels=(replace(seen.channels[0], feeder_confidence=0.76), *seen.channels[1:]))
    url = serve(store_with(area=Snapshot.of(RECORDS, seen, START)))
    assert [fetch(url + path).text.count("76.0%") for path in ("/area?area=north", "/meter?id=m1")] == [1, 1]


def test_a_transformers_voltages_are_shown_by_phase_and_day(serve):
    found = voltages()
    url, last = serve(store_with(area=snapshot().with_voltages(found))), found.balances["T1"][-1]
    for path in ("/area?area=north", "/transformer?id=T1"):
        page = fetch(url + path).text
        assert all(f"{volts:.1f} V" in page for volts in last.volts)
        assert f"{last.unbalance:.2%}" in page
        assert "Outside ±10%" in page


def test_an_area_gives_no_voltages_for_another_areas_transformer():
    found = voltages()
    found.balances["T9"] = found.balances["T1"]
    assert list(snapshot().with_voltages(found).balances) == ["T1", "T2"]


def test_addresses_are_in_the_corrections_but_not_in_alerts(serve):
    alert = change()
    store = store_with(alert)
    store.set_geography({"north": GEOGRAPHY})
    url = serve(store)
    fetch(f"{url}/api/decisions", {"alerts": [alert.id], "action": "accept", "name": "Tester"})
    paths = ("/?status=all&q=mill", "/api/export/corrections.csv", f"/api/alerts/{alert.id}")
    assert ["1 Mill Lane" in fetch(url + path).text for path in paths] == [True, True, False]


@pytest.mark.parametrize(
    ("path", "goal"),
    [
        ("/sign-in", "/"),
        ("/areas/", "/areas"),
        ("/area", "/areas"),
        ("/area/?area=a%26b", "/area?area=a%26b"),
    ],
)
def test_an_address_that_is_nearly_right_leads_on(serve, path, goal):
    assert fetch(serve(store_with()) + path).headers["Location"] == goal


def test_areas_that_use_the_same_names_for_their_transformers_are_kept_apart(serve, tmp_path):
    alert = change(before="F1", after="F2")
    store = store_with(alert, folder=tmp_path)
    store.add_snapshot(snapshot(AreaRecords("south", (MeterRecord("s1", "T1", "F2", "A"),)), day=31))
    url = serve(store)
    assert [one["area"] for one in fetch(f"{url}/api/search?q=T1").json()] == ["north", "south"]
    assert 'href="/transformer?id=T1&amp;area=north"' in fetch(f"{url}/area?area=north").text
    assert "Area north" in fetch(f"{url}/transformer?id=T1&area=north").text
    fetch(f"{url}/api/decisions", {"alerts": [alert.id], "action": "accept", "name": "Tester"})
    assert "m1,north,T2,F2," in fetch(f"{url}/api/export/meters.csv").text
