"""In headless Chromium: users' text stays text, and only who has the token gets in."""

from dataclasses import replace
from urllib.parse import quote

import pytest
from aiohttp import web
from playwright.sync_api import expect

from tests.review.browsing import PHASE, arrive
from tests.review.examples import (
    change,
    fault,
    snapshot,
    statuses,
    write_replay,
)
from topowatch.gis.geography import Geography
from topowatch.review.folder import FolderStore
from topowatch_core.alerts import Evidence
from topowatch_core.records import AreaRecords, MeterRecord, SwitchRecord

TOKEN = "a-token-for-these-tests"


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
