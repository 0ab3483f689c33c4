"""Runs the areas' jobs, in this process or in several."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from topowatch.errors import Failure
from topowatch.replay.progress import Advance

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from topowatch.replay.area import AreaJob, AreaResult

Runner = Callable[[Iterable["AreaJob"], Advance], Iterator["AreaResult"]]
JOBS_AHEAD = 4
"""Per process. Each job holds its area's state, so they are not all made at once."""


@contextmanager
def area_runner(processes: int) -> Iterator[Runner]:
    """Results come in the order of the jobs. Enter this early: the processes load while files are read."""
    if processes == 1:
        yield _run_here
        return
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
    from multiprocessing import active_children, get_context

    others = set(active_children())
    with ProcessPoolExecutor(processes, get_context("spawn"), initializer=_prepare) as pool:
        try:
            for _ in range(processes):
                pool.submit(int)
            yield partial(_run_in, pool, processes * JOBS_AHEAD)
        except BrokenExecutor:
            raise Failure("a process was killed, perhaps for lack of memory; give fewer --jobs") from None
        except BaseException:
            for process in set(active_children()) - others:
                process.terminate()
            raise


def _prepare() -> None:
    import signal

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends them, without a traceback each
    import_module("topowatch.replay.area")


def _run_here(jobs: Iterable["AreaJob"], advance: Advance) -> Iterator["AreaResult"]:
    from topowatch.replay.area import replay_area

    return (replay_area(job, advance) for job in jobs)


def _run_in(
    pool: "Executor", ahead: int, jobs: Iterable["AreaJob"], advance: Advance
) -> Iterator["AreaResult"]:
    from topowatch.replay.area import replay_area

    running: deque = deque()

    def oldest() -> "AreaResult":
        readings, future = running.popleft()
        result = future.result()
        advance(readings)
        return result

    for job in jobs:
        running.append((len(job.readings), pool.submit(replay_area, job)))
        if len(running) > ahead:
            yield oldest()
    while running:
        yield oldest()
