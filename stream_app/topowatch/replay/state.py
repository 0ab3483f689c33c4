"""The file from which a replay goes on with the next day's readings: a zip archive of plain data."""

import glob
import json
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from topowatch.errors import BadInput
from topowatch.files.outputs import whole_file
from topowatch_core import Alert
from topowatch_core.alerts import stable_id

FORMAT, VERSION = "topowatch-replay-state", 2
"""In version 1 the alerts hold their traces, which are packed when it is read."""
_HEADER, _LEDGER = "format.json", "ledger.msgpack"


class Ledger(msgspec.Struct):
    """What the replays so far have found outside the monitors."""

    alerts: list[Alert] = []
    closing_ids: list[str] = []
    """Alerts that the last replay gave from its final intervals. The next one judges those again."""
    skipped: dict[str, int] = {}
    grouping: str = ""
    """A digest of which area each meter was in."""
    traced: dict[str, bytes] = {}
    """The packed evidence of the alerts that have a trace, by id."""


class State:
    """Reads the old file while it writes the new one."""

    def __init__(self, path: Path, old: zipfile.ZipFile | None, new: zipfile.ZipFile) -> None:
        self._path, self._old, self._new = path, old, new
        self._unwritten = set(old.namelist()) - {_HEADER, _LEDGER} if old else set()
        if old:
            self._check_format(old)
        self.ledger: Ledger = self._read(_LEDGER, Ledger) if old else Ledger()

    def pieces(self, area: str) -> dict[str, bytes]:
        return self._read(_member(area), dict[str, bytes]) if _member(area) in self._unwritten else {}

    def all_pieces(self) -> Iterator[dict[str, bytes]]:
        return (self._read(member, dict[str, bytes]) for member in sorted(self._unwritten))

    def drop(self, area: str) -> None:
        self._unwritten.discard(_member(area))

    def keep(self, area: str, pieces: dict[str, bytes]) -> None:
        self._write(_member(area), pieces)
        self._unwritten.discard(_member(area))

    def finish(self) -> None:
        # An area that today's records lack keeps its history: the records may be the wrong file.
        for member in sorted(self._unwritten):
            self._write(member, self._read(member, dict[str, bytes]))
        self._write(_LEDGER, self.ledger)
        self._new.writestr(zipfile.ZipInfo(_HEADER), json.dumps({"format": FORMAT, "version": VERSION}))

    def _check_format(self, old: zipfile.ZipFile) -> None:
        with _reading(self._path):
            header = json.loads(old.read(_HEADER))
            if header["format"] != FORMAT:
                raise ValueError(f"its format is {header['format']}")
            if header["version"] > VERSION:
                raise BadInput(
                    f"{self._path}: has format version {header['version']}, and this topowatch reads up to "
                    f"{VERSION}; upgrade topowatch"
                )

    def _read(self, member: str, kind: Any) -> Any:
        assert self._old
        with _reading(self._path):
            return msgspec.msgpack.decode(self._old.read(member), type=kind)

    def _write(self, member: str, value: object) -> None:
        content = msgspec.msgpack.encode(value, enc_hook=lambda numpy_scalar: numpy_scalar.item())
        self._new.writestr(zipfile.ZipInfo(member), content)


@contextmanager
def carried_state(path: Path) -> Iterator[State]:
    """The file is replaced only when the block succeeds. If there is none yet, the state is empty."""
    path = path.resolve() if path.is_symlink() else path
    path.parent.mkdir(parents=True, exist_ok=True)
    with _sole_use(path), whole_file(path) as draft, ExitStack() as archives:
        with _reading(path):
            old = archives.enter_context(zipfile.ZipFile(path)) if path.exists() else None
        state = State(path, old, archives.enter_context(zipfile.ZipFile(draft, "w")))
        yield state
        state.finish()


@contextmanager
def _sole_use(path: Path) -> Iterator[None]:
    """Two runs from one state would each save a day that the other lacks."""
    from filelock import FileLock, Timeout

    lock = FileLock(path.with_name(f".{path.name}.lock"))
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        print(f"topowatch: waiting for the other replay that uses {path}", file=sys.stderr, flush=True)
        held = lock.acquire()
    with held:
        for draft in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.part"):
            draft.unlink()  # of a run that was killed
        yield


def _member(area: str) -> str:
    return f"areas/{stable_id(area)}.msgpack"


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        KeyError,
        TypeError,
        ValueError,
        zlib.error,
        zipfile.BadZipFile,
        msgspec.DecodeError,
    ) as error:
        raise BadInput(
            f"{path}: is not a whole state file ({error}); restore it, or give --state a new file name"
        ) from None
