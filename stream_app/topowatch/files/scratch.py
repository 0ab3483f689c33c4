"""Scratch folders that a killed run leaves only until the next one."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

_PREFIX, _MARK = "_topowatch-scratch-", "locked"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """In `parent`, or else in the system's scratch folder. It is locked while the process lives."""
    for other in (parent or Path(gettempdir())).glob(f"{_PREFIX}*/{_MARK}"):
        with suppress(OSError), _locked(other.parent):
            shutil.rmtree(other.parent)
    with TemporaryDirectory(prefix=_PREFIX, dir=parent) as name, ExitStack() as lock:
        with suppress(OSError):  # without locks it stays unmarked, and no other run touches it
            lock.enter_context(_locked(Path(name)))
            Path(name, _MARK).touch()
        yield Path(name)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    if sys.platform == "win32":
        raise OSError("folders cannot be locked")
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
