import asyncio
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack
from typing import Any

import pytest
from aiohttp import web
from playwright.sync_api import Browser, Page, sync_playwright

from tests.review.browsing import ALERTS, AREA
from tests.review.examples import GEOGRAPHY, store_with
from topowatch.review.settings import WebSettings
from topowatch.review.store import ReviewStore
from topowatch.review.web import add_review, listening

Serve = Callable[..., str]


@pytest.fixture
def serve() -> Iterator[Serve]:
    """Serves a store, or another application, and gives its address.

    It always listens on loopback; `host` is only what the guards are told.
    """
    loop, servers = asyncio.new_event_loop(), AsyncExitStack()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def start(content: ReviewStore | web.Application, **settings: Any) -> str:
        app = content
        if isinstance(content, ReviewStore):
            app = web.Application()
            add_review(app, content, WebSettings(**settings))
        server = servers.enter_async_context(listening(app, WebSettings(port=0)))
        return asyncio.run_coroutine_threadsafe(server, loop).result()

    yield start
    asyncio.run_coroutine_threadsafe(servers.aclose(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    """Playwright keeps an event loop running in this thread, so it must not outlive its module."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert program, "these tests need Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    with browser.new_context() as context:
        yield context.new_page()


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
