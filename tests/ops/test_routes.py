import asyncio

from aiohttp import ClientSession, web

from topowatch.metrics.collector import Metrics
from topowatch.metrics.news import News
from topowatch.metrics.routes import add_routes
from topowatch.review.settings import WebSettings
from topowatch.review.web import listening


def get(path, *, ready=True, headers=None, **settings):
    """Always on loopback, whatever `settings` tell the routes."""

    async def call():
        app = web.Application()
        add_routes(app, Metrics(900, News(3600)), lambda: ready, WebSettings(**settings))
        async with listening(app, WebSettings(port=0)) as url, ClientSession(url) as session:
            response = await session.get(path, headers=headers)
            return response.status, await response.text()

    return asyncio.run(call())


def test_a_process_that_is_not_ready_is_still_alive_and_says_so_in_its_metrics():
    assert [get(path, ready=False)[0] for path in ("/healthz", "/readyz")] == [200, 503]
    assert "\ntopowatch_ready 0.0\n" in get("/metrics", ready=False)[1]
    assert get("/readyz")[0] == 200


def test_metrics_on_loopback_answer_only_to_a_loopback_name():
    assert get("/metrics", headers={"Host": "localhost:8000"})[0] == 200
    assert get("/metrics", headers={"Host": "other.example"})[0] == 403


def test_prometheus_needs_no_token_on_a_public_address():
    assert get("/metrics", headers={"Host": "worker:8000"}, host="0.0.0.0", token="t" * 20)[0] == 200
