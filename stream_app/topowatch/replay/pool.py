"""Runs the areas' jobs, in this process or in several."""

import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import active_children, parent_process
from threading import Thread
from typing import Any

from topowatch.errors import Failure
from topowatch.replay.area import replay_area
from topowatch.replay.progress import Advance

Runner = Callable[[Iterable[Any], Advance], Iterator[Any]]
JOBS_AHEAD = 4
"""Per process. Each job holds its area's state, so they are not all made at once."""


@contextmanager
def area_runner(processes: int, work: Callable[..., Any] = replay_area) -> Iterator[Runner]:
    """Results come in the order of the jobs. Enter this before polars starts threads, which do not fork.

    `work` takes a job, which has `readings`, and optionally what advances the progress bar.
    """
    if processes == 1:
        yield lambda jobs, advance: (work(job, advance) for job in jobs)
        return
    others = set(active_children())
    with ProcessPoolExecutor(processes, initializer=_follow_parent) as pool:
        try:
            pool.submit(int)  # starts the processes
            yield partial(_run_in, pool, work, processes * JOBS_AHEAD)
        except BrokenExecutor:
            raise Failure("a process was killed, perhaps for lack of memory; give fewer --jobs") from None
        except BaseException:
            for process in set(active_children()) - others:
                process.kill()
            raise


def _follow_parent() -> None:
    """The parent alone answers Ctrl-C, and nothing outlives it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def end_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    Thread(target=end_with_parent, daemon=True).start()


def _run_in(pool: Executor, work: Callable, ahead: int, jobs: Iterable, advance: Advance) -> Iterator:
    running: deque[tuple[int, Future]] = deque()

    def oldest() -> Any:
        readings, future = running.popleft()
        result = future.result()
        advance(readings)
        return result

    for job in jobs:
        running.append((len(job.readings), pool.submit(work, job)))
        if len(running) > ahead:
            yield oldest()
    while running:
        yield oldest()
