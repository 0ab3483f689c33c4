import pytest
from pydantic import ValidationError

from tests.review.client import fetch, good_request
from tests.review.examples import change, statuses, store_with
from topowatch.review.api import ENDPOINTS
from topowatch.review.pages import FORMS, PAGES
from topowatch.review.settings import WebSettings

ALERT = change()
TOKEN = "a-token-for-these-tests"
FORM = {"alerts": ALERT.id, "action": "accept", "name": "Tester"}


def every_route(url, headers=None):
    """The statuses with which the routes that hold data answer."""
    routes = [*ENDPOINTS, *(("GET", path) for path in PAGES)]
    answers = [good_request(url, method, path, ALERT.id, headers) for method, path in routes]
    targets = (f"{path.format(alert_id=ALERT.id)}?id=m1" for path in FORMS)
    answers += [fetch(url + target, form=FORM, headers=headers) for target in targets]
    return {answer.status for answer in answers}


@pytest.mark.parametrize(
    ("settings", "headers", "status"),
    [
        ({}, {"Host": "rebound.example"}, 403),
        ({}, {"Host": "127.0.0.1.example:80"}, 403),
        ({}, {"Host": "[::"}, 403),
        ({}, {"Origin": "http://other.example"}, 403),
        ({}, {"Origin": "http://127.0.0.1:1"}, 403),
        ({}, {"Origin": "null"}, 403),
        ({}, {"Sec-Fetch-Site": "same-site"}, 403),
        ({"host": "0.0.0.0"}, {}, 403),
        ({"host": "0.0.0.0"}, {"Authorization": "Bearer "}, 403),
        ({"token": TOKEN}, {}, 401),
        ({"token": TOKEN}, {"Authorization": f"Bearer {TOKEN}é"}, 401),
        ({"token": TOKEN}, {"Cookie": "topowatch_session="}, 401),
        ({"token": TOKEN}, {"Authorization": f"Bearer {TOKEN}", "Origin": "http://other.example"}, 403),
    ],
)
def test_no_route_lets_a_stranger_read_or_decide(serve, settings, headers, status):
    store = store_with(ALERT)
    assert every_route(serve(store, **settings), headers) == {status}
    assert statuses(store, ALERT) == ["open"]


@pytest.mark.parametrize(
    ("settings", "headers"),
    [
        ({}, {}),
        ({}, {"Host": "localhost:8000", "Origin": "http://localhost:8000"}),
        ({}, {"Host": "[::1]:8000"}),
        ({"host": "0.0.0.0", "token": TOKEN}, {"Host": "review.example", "Authorization": f"Bearer {TOKEN}"}),
    ],
)
def test_every_route_answers_its_own_users(serve, tmp_path, settings, headers):
    assert every_route(serve(store_with(ALERT, folder=tmp_path), **settings), headers) == {
        200,
        303,
        404,
    }  # no network


@pytest.mark.parametrize(
    "goal", ["//other.example/", "/\\other.example", "http://other.example", "/\t/other.example"]
)
def test_signing_in_never_leads_to_another_site(serve, goal):
    answer = fetch(f"{serve(store_with(), token=TOKEN)}/sign-in", form={"token": TOKEN, "goal": goal})
    location = answer.headers["Location"]
    assert location[0] == "/"
    assert location[1] not in "/\\\t"
    assert TOKEN not in answer.headers["Set-Cookie"]


def test_a_short_token_is_refused_without_being_repeated():
    with pytest.raises(ValidationError, match="too short") as refusal:
        WebSettings(token="sesame")
    assert "sesame" not in str(refusal.value)
