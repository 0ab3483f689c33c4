"""decisions.jsonl: a decision a line, which several servers may read and append to."""

import logging
import os
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from topowatch.errors import Failure
from topowatch.review.decisions import Decision

TURN_SECONDS = 15
"""How long a person waits for another server to finish its write."""


class DecisionLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamp: tuple[int, int] | None = None
        self._size = self._digest = self._lines = 0  # of what has been read

    def whole(self) -> list[Decision]:
        self._stamp, self._size, self._digest, self._lines = None, 0, hash(b""), 0
        return self.appended() or []

    def appended(self) -> list[Decision] | None:
        """What has come since the last call. None if what was read then has changed or gone."""
        stamp = written(self._path) if self._path.exists() else None
        if stamp == self._stamp:
            return []
        content = self._path.read_bytes() if stamp else b""
        if hash(content[: self._size]) != self._digest:
            return None
        decisions = decisions_in(content[self._size :], self._path, self._lines)
        # The last line may still be growing.
        ended = content[: content.rfind(b"\n") + 1]
        self._stamp, self._size, self._digest, self._lines = (
            stamp,
            len(ended),
            hash(ended),
            ended.count(b"\n"),
        )
        return decisions

    @contextmanager
    def turn(self) -> Iterator[None]:
        """No other thread or server decides between the check of a request and its write."""
        from filelock import FileLock, Timeout

        try:
            with FileLock(self._path.with_suffix(".lock"), TURN_SECONDS):
                yield
        except Timeout:
            raise Failure(f"{self._path}: another server is writing it; try again") from None
        except OSError as error:
            raise Failure(f"{self._path}: cannot be written ({error.strerror})") from None

    def append(self, decisions: list[Decision]) -> None:
        """All of them or, if the disk fills on the way, none. Call it within `turn`."""
        with self._path.open("a+b", buffering=0) as log:
            size = log.seek(0, os.SEEK_END)
            log.seek(max(size - 1, 0))
            line_end = b"" if log.read(1) in (b"", b"\n") else b"\n"
            rest = line_end + b"".join(decision.to_json() + b"\n" for decision in decisions)
            try:
                while rest:
                    rest = rest[log.write(rest) :]
                os.fsync(log.fileno())
            except OSError:
                log.truncate(size)
                raise


def decisions_in(content: bytes, path: Path, lines_before: int = 0) -> list[Decision]:
    lines = enumerate(content.removeprefix(BOM_UTF8).splitlines(), lines_before + 1)
    decisions = (_decision(line, f"{path}, line {number}") for number, line in lines if line.strip())
    return [decision for decision in decisions if decision]


def written(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _decision(line: bytes, source: str) -> Decision | None:
    """None for a line that a crash cut off, which was before anyone was told that it was saved."""
    try:
        msgspec.json.decode(line, type=msgspec.Raw)
    except msgspec.DecodeError:
        if line.startswith(b"{"):
            logging.getLogger(__name__).warning("%s: is not whole, and is left out", source)
            return None
    return Decision.from_json(line, source)
