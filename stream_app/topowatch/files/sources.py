"""A file to read, which may be compressed, or lie in a zip archive."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, Any

from topowatch.errors import BadInput
from topowatch.files.limits import MAX_PACKING_RATIO, MAX_WHOLE_FILE_BYTES

_UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_NOT_DATA = (".", "~$", "_", "readme", "licen")
"""Hidden files, Excel's locks, the markers of Spark and macOS, and notes such as README.txt."""


@dataclass(frozen=True, slots=True)
class Source:
    path: Path
    archive: zipfile.ZipFile | None = None
    member: zipfile.ZipInfo | None = None

    def __str__(self) -> str:
        return str(self.whole_path)

    @property
    def whole_path(self) -> PurePath:
        return PurePath(f"{self.path}/{self.member.filename}") if self.member else self.path

    @property
    def name(self) -> PurePath:
        """Without the suffix of its compression."""
        name = PurePath(self.whole_path.name)
        return PurePath(name.stem) if name.suffix.lower() in _UNPACKERS else name

    @property
    def format(self) -> str:
        return self.name.suffix.lower()

    @property
    def is_plain_file(self) -> bool:
        return not self.member and self.name.name == self.path.name

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            packed = self.archive.open(self.member) if self.archive and self.member else self.path.open("rb")
            file = stack.enter_context(packed)
            unpacker = _UNPACKERS.get(self.whole_path.suffix.lower())
            yield stack.enter_context(unpacker(file)) if unpacker else file

    def read_whole(self) -> bytes:
        self.check_size(self.member.file_size if self.member else self.path.stat().st_size)
        with self.open() as file:
            content = file.read(MAX_WHOLE_FILE_BYTES + 1)
        self.check_size(len(content))
        return content

    def check_size(self, size: int) -> None:
        if size > MAX_WHOLE_FILE_BYTES:
            raise BadInput(
                f"{self}: unpacks to over {MAX_WHOLE_FILE_BYTES >> 20} MiB; "
                "export it as CSV, or as Parquet that is not packed"
            )

    @contextmanager
    def contents(self) -> Iterator[list["Source"]]:
        """The files of an archive, which stays open for the block; or else this file."""
        if self.format != ".zip" or self.member:
            yield [self]
            return
        with zipfile.ZipFile(self.path) as archive:
            members = sorted(archive.infolist(), key=lambda member: member.filename)
            size = sum(member.file_size for member in members)
            if size > max(MAX_WHOLE_FILE_BYTES, MAX_PACKING_RATIO * self.path.stat().st_size):
                raise BadInput(
                    f"{self}: unpacks to {size >> 20:,} MiB, which is no export of its size; check it"
                )
            if any(member.flag_bits & 1 for member in members):
                raise BadInput(f"{self}: needs a password; unpack it first")
            yield [
                Source(self.path, archive, member)
                for member in members
                if not member.is_dir() and all(map(may_hold_data, PurePath(member.filename).parts))
            ]


def may_hold_data(name: str) -> bool:
    return name == ".." or not name.lower().startswith(_NOT_DATA)
