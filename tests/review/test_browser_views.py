"""The views and the report in headless Chromium: wide, narrow and printed."""

from playwright.sync_api import expect

from tests.review.browsing import ALERTS, AREA, PHASE, arrive
from tests.review.examples import (
    GEOGRAPHY,
    change,
    write_replay,
)
from topowatch.files.form import ReadingFormat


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
