"""A progress bar on a terminal, and nothing in a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], object]


def no_progress(readings: int) -> None:
    pass


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Advance]:
    if not sys.stderr.isatty():
        yield no_progress
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, unit=" readings", unit_scale=True, leave=False) as bar:
        yield bar.update
