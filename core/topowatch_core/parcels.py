"""The history of some meters, on its way from the monitor of one area to that of another."""

import zlib
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from topowatch_core.channels import Channels
from topowatch_core.errors import StateError
from topowatch_core.readings import INTERVAL_SECONDS, Readings
from topowatch_core.timeline.roster import Roster
from topowatch_core.timeline.rows import Rows
from topowatch_core.tracker.handover import Conclusions
from topowatch_core.window import MISSING, STEP_PER_UNIT, Window

PARCEL_CHANNELS = 64
"""A full window of so many is 350 kB."""
PENDING_ROWS = 8192
"""Readings of 16 bytes that were not judged yet. A parcel takes no more, so that it fits a Kafka message."""


class Parcel(msgspec.Struct, forbid_unknown_fields=True):
    """Every list is [channels]."""

    meter_ids: list[str]
    terminals: list[int]
    offsets: list[int]
    nominal: list[float]
    stop: int
    steps: bytes
    """[intervals, channels] before the interval `stop`, as in the window."""
    pending: bytes
    conclusions: Conclusions | None

    def packed(self) -> bytes:
        return zlib.compress(msgspec.msgpack.encode(self), 1)

    @classmethod
    def unpacked(cls, data: bytes) -> "Parcel":
        try:
            return msgspec.msgpack.decode(zlib.decompress(data), type=cls)
        except (zlib.error, msgspec.DecodeError) as error:
            raise StateError(f"the history from another area is damaged: {error}") from None

    def history(self) -> Readings:
        """One reading for each interval and channel that had usable ones."""
        steps = np.frombuffer(self.steps, "<i2").reshape(-1, len(self.meter_ids))
        row, channel = np.nonzero(steps != MISSING)
        time = (self.stop - len(steps) + row) * INTERVAL_SECONDS + np.array(self.offsets)[channel]
        volts = np.array(self.nominal)[channel] * (1 + STEP_PER_UNIT * steps[row, channel])
        return self._readings(channel, time, volts)

    def waiting(self) -> Readings:
        rows = np.frombuffer(self.pending, _ROW)
        return self._readings(rows["channel"], rows["time"], rows["voltage"])

    def columns_in(self, channels: Channels) -> NDArray[np.intp]:
        """[channels]; -1 for one that is not among them."""
        column = {key: n for n, key in enumerate(zip(channels.meter_ids, channels.terminals, strict=True))}
        return np.array([column.get(key, -1) for key in zip(self.meter_ids, self.terminals, strict=True)])

    def _readings(self, channel: NDArray, time: NDArray, volts: NDArray) -> Readings:
        terminal = np.array(self.terminals, np.int8)[channel]
        return Readings(
            self.meter_ids,
            channel.astype(np.int32),
            terminal,
            time.astype(np.int64),
            volts.astype(np.float32),
        )


_ROW = np.dtype([("channel", "<i4"), ("time", "<i8"), ("voltage", "<f4")])


def in_groups(channels: Channels, columns: Sequence[int]) -> Iterator[NDArray[np.intp]]:
    """The columns for each parcel. A meter's stay together."""
    group: list[int] = []
    for column in sorted(columns, key=channels.meter_ids.__getitem__):
        if len(group) >= PARCEL_CHANNELS and channels.meter_ids[column] != channels.meter_ids[group[-1]]:
            yield np.array(group)
            group = []
        group.append(column)
    if group:
        yield np.array(group)


def history_parcel(
    window: Window, channels: Channels, columns: NDArray[np.intp], nominal: NDArray, told: Conclusions
) -> Parcel:
    start = max(window.first, window.stop - window.length + 1)
    return Parcel(
        [channels.meter_ids[column] for column in columns],
        [channels.terminals[column] for column in columns],
        [channels.offsets[column] for column in columns],
        nominal.tolist(),
        window.stop,
        window.steps(start, window.stop, columns).astype("<i2").tobytes(),
        b"",
        told,
    )


def pending_parcels(roster: Roster, rows: Rows) -> Iterator[Parcel]:
    for start in range(0, len(rows), PENDING_ROWS):
        part = rows.take(slice(start, start + PENDING_ROWS))
        sources, channel = np.unique(part.source, return_inverse=True)
        table = np.rec.fromarrays([channel, part.time, part.voltage], dtype=_ROW)
        meter_ids, terminals = list(map(roster.meter_id, sources.tolist())), roster.terminal[sources].tolist()
        yield Parcel(meter_ids, terminals, [], [], 0, b"", table.tobytes(), None)
