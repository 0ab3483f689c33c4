"""The page and the report in headless Chromium."""

from dataclasses import replace
from urllib.parse import quote

import pytest
from aiohttp import web
from playwright.sync_api import expect

from tests.review.examples import (
    GEOGRAPHY,
    RECORDS,
    change,
    decide,
    fault,
    mismatch,
    snapshot,
    statuses,
    store_with,
    voltages,
    write_replay,
)
from topowatch.files.form import ReadingFormat
from topowatch.gis.geography import Geography
from topowatch.review.folder import FolderStore
from topowatch_core.alerts import Evidence
from topowatch_core.records import AreaRecords, MeterRecord, SwitchRecord

expect.set_options(timeout=30_000)

SWITCH = change("S3", "open", "closed", day=6)
PHASE, SECOND = change(group="lateral"), change("m2", "B", "C", group="lateral")
WRONG, STUCK = mismatch("m5", "A", "C"), fault()
ALERTS = (SWITCH, PHASE, SECOND, WRONG, STUCK)
AREA = snapshot(RECORDS, m1="B", m2="C", m5="C", S3="closed").with_voltages(voltages())
TOKEN = "a-token-for-these-tests"


@pytest.fixture
def store(tmp_path):
    store = store_with(*ALERTS, area=AREA, folder=tmp_path)
    store.set_geography({"north": GEOGRAPHY})
    return store


@pytest.fixture
def troubles(page):
    """Errors in the console, which include breaches of the content policy, and requests for other places."""
    found = []
    page.on("console", lambda message: message.type == "error" and found.append(message.text))
    page.on("pageerror", lambda error: found.append(error))
    page.on(
        "request", lambda r: r.url.startswith(("http://127.0.0.1:", "file:", "data:")) or found.append(r.url)
    )
    return found


def arrive(page, heading):
    expect(page.get_by_role("heading", level=1)).to_contain_text(heading)
    page.wait_for_load_state()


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


def test_an_open_page_tells_of_new_alerts(page, serve, store, troubles):
    page.clock.install()
    page.goto(serve(store))
    store.add_alerts([change("m6", "B", "A", day=20)])
    page.clock.run_for(10_000)
    expect(page.get_by_text("1 new alert has come.")).to_be_visible()
    page.get_by_role("link", name="Show", exact=True).click()
    expect(page.locator("tbody th a").first).to_contain_text("m6")
    assert troubles == []


def test_a_reader_can_have_times_in_the_browsers_zone(browser, serve, store):
    with browser.new_context(timezone_id="Australia/Adelaide") as context:
        page = context.new_page()
        page.goto(f"{serve(store)}/alerts/{PHASE.id}")
        page.get_by_role("button", name="Show Australia/Adelaide").click()
        expect(page.locator(".sentence")).to_contain_text("Around 2026-01-06 10:30 ACDT")
        page.get_by_role("button", name="Show UTC").click()
        expect(page.locator(".sentence")).to_contain_text("Around 2026-01-06 00:00 UTC")


def test_on_a_phone_no_view_is_wider_than_the_screen_or_has_tiny_text(page, serve, store, tmp_path):
    url, report = serve(store), write_replay(tmp_path, *ALERTS, area=AREA, geography={"north": GEOGRAPHY})
    paths = ("", f"alerts/{PHASE.id}", "areas", "area?area=north", "meter?id=m1", "switch?id=S3")
    paths += ("transformer?id=T1", "search?q=m", "visits", "export")
    page.set_viewport_size({"width": 390, "height": 800})
    least_height = """() => Math.min(99, ...[...document.querySelectorAll("svg text, .cells b")]
        .map((text) => text.getBoundingClientRect().height || 99))"""
    for address in [*(f"{url}/{path}" for path in paths), (report / "report.html").as_uri()]:
        assert page.goto(address).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, address
        assert page.evaluate(least_height) >= 11, address


def test_the_printed_report_has_every_plot_its_map_and_its_zone(page, tmp_path):
    others = {"form": ReadingFormat("Europe/Berlin"), "geography": {"north": GEOGRAPHY}}
    page.goto((write_replay(tmp_path, *ALERTS, area=AREA, **others) / "report.html").as_uri())
    page.emulate_media(media="print")
    assert page.locator(".chart").evaluate_all("all => all.map((one) => one.checkVisibility())") == [True] * 4
    expect(page.get_by_role("group", name="Map of area north")).to_be_visible()
    expect(page.get_by_text("Times are Europe/Berlin")).to_be_visible()
    expect(page.get_by_text("closed around 2026-01-07 01:00 CET")).to_be_visible()


def test_the_diagram_marks_differences_by_shape_and_leads_to_their_alerts(page, serve, store, troubles):
    page.goto(f"{serve(store)}/areas")
    page.get_by_role("link", name="north").click()
    marks = page.locator(".cells a")
    expect(marks).to_have_text(["▲", "▲", "◆"])
    expect(marks.first).to_have_attribute("title", "m1: has moved, recorded on phase A")
    marks.first.click()
    page.get_by_role("link", name="Phase: A → B").click()
    arrive(page, "m1 Phase")
    assert troubles == []


def test_ids_names_and_notes_stay_text_in_every_view_and_in_the_report(page, serve, tmp_path, troubles):
    odd = "\"'><i>{{7*7}}&lt;/../?#"
    records = AreaRecords(
        odd, (MeterRecord(odd, f"T{odd}", odd, "A"),), (SwitchRecord(odd, f"T{odd}", odd, "open"),)
    )
    evidence = Evidence((odd,), (odd,), {odd: 1.0}, PHASE.evidence.trace)
    alert = change(odd, odd, f"F{odd}", area=odd, group=odd, evidence=evidence)
    out = write_replay(
        tmp_path,
        alert,
        replace(fault(odd, odd), area=odd),
        area=snapshot(records, **{odd: "B"}),
        geography={odd: Geography({odd: (8, 48)}, {}, {odd: (8, 48)}, [], {odd: odd})},
    )
    url = serve(FolderStore(out))

    def shows_it_as_text():
        expect(page.locator("main")).to_contain_text(odd)
        assert page.locator("i:not(.switch)").count() == 0

    page.goto(f"{url}/alerts/{alert.id}")
    page.get_by_label("Your name").fill(odd)
    page.get_by_label("Note").fill(odd)
    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_label("Your name")).to_have_value(odd)
    for address in (
        f"{url}/alerts/{alert.id}",
        url,
        f"{url}/export",
        *(
            f"{url}/{view}{quote(odd, '')}"
            for view in ("meter?id=", "switch?id=", "transformer?id=T", "search?q=")
        ),
        (out / "report.html").as_uri(),
        f"{url}/areas",
    ):
        page.goto(address)
        shows_it_as_text()
    page.locator("[data-row]").click()
    arrive(page, f"Area {odd}")
    shows_it_as_text()
    assert troubles == []


def test_the_token_is_asked_for_once_and_the_link_is_then_followed(page, serve, store):
    page.goto(f"{serve(store, token=TOKEN)}/area?area=north")
    for token, heading in (("wrong", "Sign in"), (TOKEN, "Area north")):
        assert "m1" not in page.inner_text("main")
        with page.expect_navigation():
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
        arrive(page, heading)
    page.get_by_role("button", name="Sign out").click()
    arrive(page, "Sign in")
    assert page.goto(page.url.replace("sign-in", "areas")).status == 401


@pytest.mark.parametrize("token", [None, TOKEN])
def test_another_sites_page_can_link_to_the_review_but_neither_read_nor_change_it(page, serve, store, token):
    url = serve(store, token=token)
    page.request.post(f"{url}/sign-in", form={"token": TOKEN})

    async def other_page(request):
        fields = {"alerts": PHASE.id, "action": "accept", "name": "x"}
        inputs = "".join(f"<input name={name} value={value}>" for name, value in fields.items())
        html = f"<a href={url}>link</a><iframe src={url}></iframe>"
        html += f"<form method=post action={url}>{inputs}<button>"
        return web.Response(text=html, content_type="text/html")

    other = web.Application()
    other.router.add_get("/", other_page)
    other_url = serve(other)  # another port of the same host, to which the browser does send the cookie
    page.goto(other_url)
    read = "url => fetch(url, {credentials: 'include'}).then(answer => answer.text(), () => 'refused')"
    assert page.evaluate(read, f"{url}/api/alerts") == "refused"
    assert "m1" not in page.frames[1].inner_text("body")
    page.get_by_role("button").click()
    expect(page.get_by_role("alert")).to_contain_text("another site")
    assert statuses(store, PHASE) == ["open"]
    page.goto(other_url)
    page.get_by_role("link").click()
    arrive(page, "Alerts")


def test_the_report_stands_alone_and_opens_by_keyboard(page, tmp_path, troubles):
    report = (write_replay(tmp_path, *ALERTS, area=AREA) / "report.html").rename(tmp_path / "alone.html")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    expect(page.get_by_role("img", name="Switch S3 closed")).to_be_visible()
    expect(page.get_by_role("img", name="meter m1 stopped")).to_be_hidden()
    page.locator("summary", has_text="m1").press("Enter")
    expect(page.get_by_role("img", name="meter m1 stopped")).to_be_visible()
    expect(page.get_by_role("row", name="A 1").get_by_role("cell")).to_have_text(
        ["1", "◆ 1", "◆ 1", "0", "0"]
    )
    expect(page.get_by_text("Meter m3 keeps reporting the same value")).to_be_visible()
    assert (requests, troubles) == ([report.as_uri()], [])
