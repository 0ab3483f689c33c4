"""Every use of a private member of Faust or aiokafka. tests/live/test_faust_internals.py holds them to it."""

import asyncio
import logging
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

import faust
from aiokafka import AIOKafkaConsumer

T = TypeVar("T")


class DisklessApp(faust.App):
    logger = logging.getLogger("faust")

    def _create_directories(self) -> None:
        """Nothing is kept on disk."""


class GroupMember:
    """The aiokafka consumer inside a started app. It lives on a thread and an event loop of its own."""

    def __init__(self, app: faust.App) -> None:
        self._app = app

    @property
    def consumer(self) -> AIOKafkaConsumer:
        """Faust's commit ends the app when it is refused, and reports success for a lost partition."""
        return self._thread._ensure_consumer()

    def submit(self, request: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(request, self._thread.thread_loop)

    async def ask(self, request: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(self.submit(request))

    def limit_fetches(self, max_bytes: int, max_wait_ms: int) -> None:
        """Faust has no settings for these."""
        fetcher = self.consumer._fetcher
        fetcher._fetch_max_bytes, fetcher._fetch_max_wait_ms = max_bytes, max_wait_ms

    def rejoin(self) -> None:
        self._thread.thread_loop.call_soon_threadsafe(self.consumer._coordinator.request_rejoin)

    @property
    def _thread(self) -> Any:
        consumer: Any = self._app.consumer
        return consumer._thread
