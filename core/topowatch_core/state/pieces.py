"""The state's container: groups of named arrays in MessagePack, cut into pieces that Kafka accepts.

manifest     {"version": 2, "area": ..., "groups": {group: [number of pieces, CRC-32, deflated]}}
GROUP.0 ...  {array name: [dtype, shape, bytes]}, deflated if the manifest says so
"""

import hashlib
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from topowatch_core.errors import StateError

VERSION = 2
MANIFEST = "manifest"
PIECE_BYTES = 500_000
"""Half of Kafka's default message limit."""
RELEASED = b""
"""Stands for a piece that is stored elsewhere, and has not changed since."""
_Fields = dict[str, tuple[str, tuple[int, ...], memoryview]]


@dataclass(frozen=True, slots=True)
class Group:
    pieces: tuple[bytes, ...]
    checksum: int
    deflated: bool
    digest: bytes = b""
    """Of the content, once that is released. The checksum is too short to prove that nothing has changed."""

    @classmethod
    def of(cls, arrays: Mapping[str, NDArray], deflated: bool = False) -> "Group":
        for name, array in arrays.items():
            if array.dtype.hasobject:
                raise TypeError(f"state array {name} holds Python objects")
        data = msgspec.msgpack.encode(
            {name: (a.dtype.str, a.shape, a.tobytes()) for name, a in arrays.items()}
        )
        if deflated:
            data = zlib.compress(data, 1)
        pieces = tuple(data[at : at + PIECE_BYTES] for at in range(0, len(data), PIECE_BYTES))
        return cls(pieces, zlib.crc32(data), deflated)

    def released(self) -> "Group":
        if self.digest:
            return self
        digest = hashlib.sha256(b"".join(self.pieces)).digest()
        return replace(self, pieces=(RELEASED,) * len(self.pieces), digest=digest)

    def stands_for(self, other: "Group") -> bool:
        return self.checksum == other.checksum and self == (other.released() if self.digest else other)

    def arrays(self) -> dict[str, NDArray]:
        data = b"".join(self.pieces)
        try:
            fields = msgspec.msgpack.decode(zlib.decompress(data) if self.deflated else data, type=_Fields)
            return {
                name: np.frombuffer(raw, dtype).reshape(shape).copy()
                for name, (dtype, shape, raw) in fields.items()
            }
        except (msgspec.DecodeError, zlib.error, TypeError, ValueError) as error:
            raise StateError(f"has a piece that holds no arrays: {error}") from None


class _Version(msgspec.Struct):
    version: int


class _Manifest(_Version):
    area: str
    groups: dict[str, tuple[int, int, bool]]  # pieces, checksum, deflated


def to_pieces(area: str, groups: Mapping[str, Group]) -> dict[str, bytes]:
    pieces = {f"{name}.{n}": piece for name, group in groups.items() for n, piece in enumerate(group.pieces)}
    listing = {name: (len(group.pieces), group.checksum, group.deflated) for name, group in groups.items()}
    return pieces | {MANIFEST: msgspec.json.encode(_Manifest(VERSION, area, listing))}


def version_of(pieces: Mapping[str, bytes]) -> int:
    return msgspec.json.decode(pieces[MANIFEST], type=_Version).version


def area_of(pieces: Mapping[str, bytes]) -> str:
    try:
        return msgspec.json.decode(pieces[MANIFEST], type=_Manifest).area
    except (KeyError, msgspec.DecodeError) as error:
        raise StateError(f"the state of an area has no usable manifest: {error}") from None


def from_pieces(area: str, pieces: Mapping[str, bytes]) -> dict[str, Group]:
    """Pieces that the manifest does not list are left over from earlier states, and are ignored."""
    try:
        version = version_of(pieces)
        if not 1 <= version <= VERSION:
            raise StateError(
                f"the state of area {area} has format version {version}, and this topowatch reads "
                f"versions 1 to {VERSION}: upgrade topowatch"
            )
        manifest = msgspec.json.decode(pieces[MANIFEST], type=_Manifest)
        groups = {
            name: Group(tuple(pieces[f"{name}.{n}"] for n in range(count)), checksum, deflated)
            for name, (count, checksum, deflated) in manifest.groups.items()
        }
    except KeyError as error:
        raise StateError(f"the state of area {area} lacks its piece {error}") from None
    except msgspec.DecodeError as error:
        raise StateError(f"the state of area {area} has a damaged manifest: {error}") from None
    if manifest.area != area:
        raise StateError(f"this is the state of area {manifest.area}, not of {area}")
    for name, group in groups.items():
        if zlib.crc32(b"".join(group.pieces)) != group.checksum:
            raise StateError(f"the state of area {area} is damaged or mixes two saves, in its pieces {name}")
    return groups
