"""Sets up the interpreter and its libraries for work on many small arrays."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

COLLECT_AFTER_OBJECTS = 50_000
"""Python's 700 has the collector walk the imported modules again and again."""
KEPT_BYTES = 128 * 2**20
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def tune() -> None:
    """Call this before numpy, polars and pydantic are imported."""
    # The matrices are small: more threads cost CPU and make rounding depend on the machine.
    for pool in ("OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"):
        os.environ.setdefault(pool, "1")
    if sys.platform == "linux":
        # Otherwise the allocator in polars keeps what reading has freed until polars is called again.
        os.environ.setdefault("_RJEM_MALLOC_CONF", "background_thread:true")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # the search for them opens every package
    gc.set_threshold(COLLECT_AFTER_OBJECTS)
    atexit.register(gc.freeze)  # spares a last walk over everything that is about to go


@contextmanager
def lasting_objects() -> Iterator[None]:
    """For large imports: the collector never walks what is made here, which would free nothing."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def interrupted_by_sigterm(handler: Callable[..., Any] = signal.default_int_handler) -> Iterator[None]:
    """A scheduler's stop then clears the scratch files away, as Ctrl-C does."""
    usual_handler = signal.signal(signal.SIGTERM, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual_handler)


def run_until_stopped(work: Callable[[], Awaitable[None]]) -> None:
    """SIGTERM cancels it, as Ctrl-C does. An exception would be lost if it struck in a finalizer."""
    import asyncio

    async def stoppable() -> None:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(work())
        with interrupted_by_sigterm(lambda *_: loop.call_soon_threadsafe(task.cancel)):
            await task

    with suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(stoppable())


def keep_freed_memory() -> None:
    """glibc hands each large array back to the system, and the next one then faults in page by page."""
    import ctypes

    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_MAX, 0)  # one heap, so that large arrays reuse what small ones have left
        mallopt(_M_TRIM_THRESHOLD, KEPT_BYTES)


def return_freed_memory() -> None:
    """glibc keeps what one thread has freed from the others, and from the system."""
    import ctypes

    if sys.platform == "linux" and (malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        malloc_trim(0)
