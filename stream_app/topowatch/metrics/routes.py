"""The routes that Prometheus and an orchestrator call."""

import asyncio
from collections.abc import Callable

from aiohttp import web

from topowatch.metrics.collector import Metrics

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def add_routes(app: web.Application, metrics: Metrics, is_ready: Callable[[], bool]) -> None:
    async def scrape(_: web.Request) -> web.Response:
        body = await asyncio.to_thread(metrics.text, is_ready())
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE})

    async def healthy(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        return web.Response(text="ready\n") if is_ready() else web.Response(status=503, text="not ready\n")

    app.add_routes([web.get("/metrics", scrape), web.get("/healthz", healthy), web.get("/readyz", ready)])
