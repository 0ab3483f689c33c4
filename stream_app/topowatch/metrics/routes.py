"""The routes that Prometheus and an orchestrator call. They need no token: they name no meter."""

import asyncio
from collections.abc import Callable

from aiohttp import web

from topowatch.metrics.collector import Metrics
from topowatch.review.access import Access
from topowatch.review.decisions import Refused
from topowatch.review.settings import WebSettings, is_loopback

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def add_routes(
    app: web.Application, metrics: Metrics, is_ready: Callable[[], bool], settings: WebSettings
) -> None:
    access = Access(settings)

    async def scrape(request: web.Request) -> web.Response:
        # What listens on loopback is private, also from a site that points its own name there.
        if is_loopback(settings.host):
            try:
                access.check_site(request)
            except Refused as refusal:
                return web.Response(status=403, text=f"{refusal}\n")
        body = await asyncio.to_thread(metrics.text, is_ready())
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE})

    async def healthy(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        return web.Response(text="ready\n") if is_ready() else web.Response(status=503, text="not ready\n")

    app.add_routes([web.get("/metrics", scrape), web.get("/healthz", healthy), web.get("/readyz", ready)])
