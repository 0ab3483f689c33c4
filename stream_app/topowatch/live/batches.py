"""The messages of the inner topic, which carry readings and time from the intake to the monitors."""

import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import msgspec
import numpy as np

from topowatch.live.formats import pack
from topowatch_core.readings import Readings

MAX_MESSAGE_BYTES = 900_000
"""Under the 1 MB that Kafka and its clients allow by default."""
RETENTION_SECONDS = 14 * 86_400
"""How long the readings of an area that is set aside can wait for it."""
HOLD_ALL = 0
"""The watermark while nothing is known of some partition."""


class Batch(msgspec.Struct, array_like=True, gc=False):
    """One area's readings, in little-endian columns."""

    area: str
    meter_ids: list[str]
    meter: bytes
    terminal: bytes
    time: bytes
    voltage: bytes

    @classmethod
    def of(cls, area: str, readings: Readings) -> Self:
        readings = readings.compacted()
        return cls(
            area,
            list(readings.meter_ids),
            readings.meter.astype("<i4", copy=False).tobytes(),
            readings.terminal.tobytes(),
            readings.time.astype("<i8", copy=False).tobytes(),
            readings.voltage.astype("<f4", copy=False).tobytes(),
        )

    def __len__(self) -> int:
        return len(self.terminal)


class Delivery(msgspec.Struct, tag="delivery"):
    at: float
    """When the intake read these, by the wall clock."""
    batches: list[Batch]


class Commit(NamedTuple):
    """How far a partition of the public topic has been read."""

    offset: int
    watermark: int | None


class Expiry(msgspec.Struct, tag="expiry"):
    """An intake goes on from the start of a partition, because all before that is deleted."""

    partition: int
    before: Commit | None
    """None if the intakes' group has no offset there."""
    start: int
    resumed_at: int | None
    """The stream time of the first readings that are left."""
    at: float


class Handover(msgspec.Struct, tag="handover"):
    """Part of the history of meters that new records have put into this area."""

    area: str
    meter_id: str
    """One of them."""
    parcel: bytes
    at: float


class Mark(msgspec.Struct, tag="mark"):
    """What is known of the whole public topic. All deliveries that it speaks of come before it."""

    watermark: int | None
    """The stream time of the slowest active partition, or None if none is active."""
    read_until: float
    """All that was published before this wall-clock time has been delivered."""
    idle: bool
    """Nothing has come for so long that the last intervals need not wait for more."""
    commits: dict[int, Commit] = {}


def partition_of(area: str, partitions: int) -> int:
    return zlib.crc32(area.encode()) % partitions


def pack_deliveries(areas: Sequence[tuple[str, Readings]], at: float) -> Iterator[bytes]:
    """One message, or as many as it takes to stay under the size limit."""
    packed = pack(Delivery(at, [Batch.of(area, readings) for area, readings in areas]))
    if len(packed) <= MAX_MESSAGE_BYTES:
        yield packed
        return
    if len(areas) == 1:
        area, readings = areas[0]
        half = len(readings) // 2
        areas = [(area, readings.take(rows)) for rows in (slice(half), slice(half, None))]
    yield from pack_deliveries(areas[: len(areas) // 2], at)
    yield from pack_deliveries(areas[len(areas) // 2 :], at)


def readings_of(batches: Sequence[Batch]) -> Readings:
    index: dict[str, int] = {}
    meter = [np.empty(0, np.int32)]
    for batch in batches:
        known = np.array([index.setdefault(meter_id, len(index)) for meter_id in batch.meter_ids], np.int32)
        meter.append(known[np.frombuffer(batch.meter, "<i4")])
    return Readings(
        list(index),
        np.concatenate(meter),
        np.frombuffer(bytearray().join(batch.terminal for batch in batches), np.int8),
        np.frombuffer(bytearray().join(batch.time for batch in batches), "<i8"),
        np.frombuffer(bytearray().join(batch.voltage for batch in batches), "<f4"),
    )
