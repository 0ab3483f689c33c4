"""Deciding on alerts and confirming from the field, in headless Chromium."""

import pytest
from playwright.sync_api import expect

from tests.review.browsing import ALERTS, PHASE, SECOND, SWITCH, arrive
from tests.review.examples import (
    decide,
    statuses,
)


def test_an_engineer_goes_from_the_queue_to_the_export_by_keyboard(page, serve, store, troubles):
    page.goto(serve(store))
    keys = page.keyboard
    keys.press("j")
    keys.press("Enter")
    arrive(page, "S3")
    expect(page.get_by_role("img", name="Switch S3 closed around")).to_be_visible()
    for key in ("n", "Shift+Tab"):
        keys.press(key)
    keys.type("Zoë Tester")
    keys.press("Tab")
    keys.type("as planned\n")  # Enter in a field decides nothing
    for key in ("Escape", "r"):
        keys.press(key)
    assert statuses(store, SWITCH) == ["open"]
    keys.press("Enter")

    arrive(page, "m1")
    assert statuses(store, SWITCH) == ["rejected"]
    expect(page.get_by_label("Your name")).to_have_value("Zoë Tester")
    for key in ("z", "Enter"):
        keys.press(key)
    arrive(page, "S3")
    assert statuses(store, SWITCH) == ["open"]
    expect(page.get_by_text("as planned")).to_be_visible()

    for key in ("c", "c", "Tab", "Enter"):  # the crew saw "closed"
        keys.press(key)
    arrive(page, "m1")
    for key in ("n", "Tab", "Space", "Tab", "Enter"):  # accept the whole event
        keys.press(key)
    arrive(page, "m5")
    assert statuses(store, *ALERTS) == ["confirmed", "accepted", "accepted", "open", "open"]

    page.get_by_role("link", name="Export").press("Enter")
    with page.expect_download() as download:
        page.get_by_role("link", name="corrections.csv").press("Enter")
    lines = download.value.path().read_text(encoding="utf-8-sig").splitlines()
    assert [line.split(",")[1:5] for line in lines[1:]] == [
        ["S3", "state", "open", "closed"],
        ["m1", "phase", "A", "B"],
        ["m2", "phase", "B", "C"],
    ]
    assert troubles == []


def test_searched_alerts_are_decided_together_and_undone_together(page, serve, store):
    page.goto(serve(store))
    page.keyboard.press("/")
    page.keyboard.type("phase\n")
    expect(page.locator("tbody th a")).to_have_text(["m1", "m2", "m5"])
    page.wait_for_load_state()
    page.keyboard.press("t")
    page.get_by_label("Your name").fill("Tester")
    page.get_by_role("button", name="Send for a field check").click()
    expect(page.get_by_role("status")).to_contain_text("and 2 more")
    assert statuses(store, *ALERTS) == ["open", "field_check", "field_check", "field_check", "open"]
    page.get_by_role("button", name="Undo that").click()
    expect(page.locator("tbody th a")).to_have_text(["m1", "m2", "m5"])


def test_a_refused_decision_says_why_and_keeps_the_note(page, serve, store):
    page.goto(f"{serve(store)}/alerts/{PHASE.id}")
    page.get_by_label("Your name").fill("Tester")
    page.get_by_label("Note").fill("Seen on Monday")
    page.get_by_role("button", name="Confirm from the field").click()
    expect(page.get_by_role("alert")).to_contain_text("Give the phase that the crew saw")
    expect(page.get_by_label("Note")).to_have_value("Seen on Monday")
    page.get_by_label("The crew saw").select_option("C")
    page.get_by_label("Also for").check()
    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_role("alert")).to_contain_text("You chose that the crew saw C")
    expect(page.get_by_label("The crew saw")).to_have_value("C")
    expect(page.get_by_label("Also for")).to_be_checked()
    assert statuses(store, PHASE) == ["open"]


@pytest.mark.parametrize("way", ["queue", "event", "undo"])
def test_no_form_overwrites_a_colleagues_newer_confirmation(page, serve, store, way):
    url = serve(store)
    page.goto(f"{url}/alerts/{PHASE.id}" if way == "event" else f"{url}/?group=lateral")
    page.get_by_label("Also for" if way == "event" else "Tick every").check()
    page.get_by_label("Your name").fill("Desk")
    button = page.get_by_role("button", name="Accept")
    if way == "undo":
        button.click()
        button = page.get_by_role("button", name="Undo that")
        expect(button).to_be_visible()
    decide(store, SECOND, "confirm", "A")
    button.click()
    expect(page.get_by_role("alert")).to_contain_text("m2 (confirmed from the field A, by Tester)")
    assert statuses(store, PHASE, SECOND) == ["accepted" if way == "undo" else "open", "confirmed"]
    if way == "queue":
        expect(page.get_by_label("Tick m1")).to_be_checked()


def test_the_queue_keeps_its_page_and_its_event_and_never_ends_on_an_empty_page(page, serve, store):
    subjects = page.locator("tbody th a")
    page.goto(f"{serve(store)}/?group=lateral&limit=1&offset=1")
    subjects.click()
    page.get_by_role("link", name="Queue").click()
    expect(subjects).to_have_text(["m2"])
    page.get_by_label("Tick m2").check()
    page.get_by_label("Your name").fill("Tester")
    page.get_by_role("button", name="Reject").click()
    expect(subjects).to_have_text(["m1"])
    page.get_by_label("Area").fill("NORTH")
    with page.expect_navigation():
        page.get_by_role("button", name="Filter").click()
    arrive(page, "of one event")
    expect(subjects).to_have_text(["m1"])


def test_a_crew_finds_a_meter_by_its_address_confirms_it_and_hands_in_a_sheet(page, serve, store, troubles):
    page.goto(serve(store))
    page.keyboard.press("s")
    page.keyboard.type("mill 3\n")
    page.get_by_role("link", name="m3").click()
    arrive(page, "Meter m3 3 Mill Lane")
    page.get_by_role("combobox", name="Phase").select_option("A")
    page.get_by_label("Seen at").fill("2026-01-20T09:30")
    page.get_by_label("Your name").fill("Crew")
    page.get_by_role("button", name="Confirm from the field").dblclick()
    expect(page.get_by_role("row", name="Phase")).to_contain_text("A, seen by a crew")
    page.get_by_role("link", name="Visits").click()
    sheet = {"name": "a.csv", "mimeType": "text/csv", "buffer": b"meter_id,phase\nm1,B\nm6,C\n"}
    page.locator("[type=file]").set_input_files(sheet)
    page.get_by_role("button", name="Confirm from the field").click()
    expect(page.get_by_role("status")).to_contain_text("and 1 more")
    assert [(c.subject, c.value, len(c.standing.history)) for c in store.corrections()] == [
        ("m1", "B", 1),
        ("m3", "A", 1),
        ("m6", "C", 1),
    ]
    page.get_by_role("button", name="Undo that").click()
    expect(page.get_by_role("status")).to_contain_text("Undone")
    assert ([c.subject for c in store.corrections()], troubles) == (["m3"], [])
