"""How findings and decisions are stored. A replay's folder and the Kafka topics hold the same forms."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, structs

from topowatch.errors import BadInput
from topowatch.review.snapshot import AreaSummary, Recent, Snapshot
from topowatch_core.alerts import Alert, Evidence

FORMAT_VERSION = 2
"""2 added withdrawals, confirmations without an alert, dates and voltages. 1 is read as it is."""
T = TypeVar("T")

_encode = msgspec.msgpack.Encoder(enc_hook=lambda numpy_value: numpy_value.tolist()).encode


class AlertEntry(Struct, frozen=True, tag="alert"):
    """The evidence is most of an alert's size, so it stays packed until someone looks at it."""

    alert: Alert
    evidence: bytes

    @classmethod
    def of(cls, alert: Alert, packed_evidence: bytes = b"") -> "AlertEntry":
        return cls(replace(alert, evidence=Evidence()), packed_evidence or _squeeze(alert.evidence))


class AreaEntry(Struct, frozen=True, tag="area"):
    summary: AreaSummary
    snapshot: bytes
    recent: bytes = b""
    """Most of a snapshot's size, and only a meter's page needs it."""

    @classmethod
    def of(cls, snapshot: Snapshot) -> "AreaEntry":
        recent = _squeeze(snapshot.recent) if snapshot.recent else b""
        return cls(snapshot.summary(), _squeeze(structs.replace(snapshot, recent=None)), recent)


Entry = AlertEntry | AreaEntry


class Versioned(Struct):
    version: int


class _Findings(Versioned):
    entries: list[Entry]


def pack_entries(entries: list[Entry]) -> bytes:
    return _encode(_Findings(FORMAT_VERSION, entries))


def unpack_entries(packed: bytes, source: str) -> list[Entry]:
    return decode_versioned(msgspec.msgpack.decode, packed, _Findings, source).entries


def decode_versioned(decode: Callable[..., Any], stored: bytes, form: type[T], source: str) -> T:
    try:
        version = decode(stored, type=Versioned).version
        if version > FORMAT_VERSION:
            raise BadInput(
                f"{source}: has format version {version}, and this topowatch reads up to {FORMAT_VERSION};"
                " upgrade topowatch"
            )
        return decode(stored, type=form)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadInput(f"{source}: is damaged ({error}); restore or remove it") from None


def expand(squeezed: bytes, form: type[T]) -> T:
    return msgspec.msgpack.decode(zlib.decompress(squeezed), type=form)


def _squeeze(content: Evidence | Snapshot | Recent) -> bytes:
    return zlib.compress(_encode(content), level=1)
