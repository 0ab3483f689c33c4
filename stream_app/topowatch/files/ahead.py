"""Lets a second core work on a file's next piece while the first is busy with this one."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
ITEMS_AHEAD = 4


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, none of which may be None, and the same exception, made by another thread."""
    with ThreadPoolExecutor(1) as thread:
        waiting = [thread.submit(next, items, None) for _ in range(ITEMS_AHEAD)]
        while (item := waiting.pop(0).result()) is not None:
            waiting.append(thread.submit(next, items, None))
            yield item
