"""Sorts more readings than fit in memory, through a scratch file. It needs no table library."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from topowatch.files.skips import Skip
from topowatch_core.readings import Readings

ROW = np.dtype([("stamp", np.int64), ("meter", np.int32), ("voltage", np.float32)])
"""A stamp is the time, then one bit for "snapshot", then two for the terminal."""
BUFFER_ROWS = 2**18
"""Sorted at a time. Larger buffers make longer runs, and so a smaller index."""
RUN_ROWS = 256
"""At least, for each key."""
BATCH_ROWS = 2**17
"""Handed on at a time, rounded up to whole hours: enough to hide the cost of a call."""
WRITE_ROWS = 2**12
"""For larger writes Linux takes huge pages, which can cost a virtual machine ten times as much."""
_SNAPSHOT, _TIME_SHIFT = 4, 3

Batch = tuple[Readings, NDArray[np.bool_]]
"""Readings, and which of them are snapshots."""


@dataclass(frozen=True, slots=True)
class Runs:
    """Where the rows of each key lie in a scratch file, in order of key."""

    path: Path
    key: NDArray[np.int64]  # [runs]
    start: NDArray[np.int64]  # [runs], in rows
    count: NDArray[np.int64]  # [runs]
    is_sorted: bool
    """The rows of every key are in time order."""

    def __len__(self) -> int:
        return int(self.count.sum())

    def of(self, key: int) -> "Runs":
        runs = slice(*np.searchsorted(self.key, [key, key + 1]))
        return Runs(self.path, self.key[runs], self.start[runs], self.count[runs], self.is_sorted)

    def read(self, whole_keys: bool = False) -> Iterator[NDArray]:
        ends = self.count.cumsum()
        first = 0
        with self.path.open("rb", buffering=0) as file:
            while first < len(ends):
                before = ends[first] - self.count[first]
                last = min(int(np.searchsorted(ends, before + BATCH_ROWS)), len(ends) - 1)
                stop = int(np.searchsorted(self.key, self.key[last], "right")) if whole_keys else last + 1
                rows = np.empty(ends[stop - 1] - before, ROW)
                space = rows.view(np.uint8).data
                sizes = (self.count[first:stop] * ROW.itemsize).tolist()
                for start, size in zip(self.start[first:stop].tolist(), sizes, strict=True):
                    file.seek(start * ROW.itemsize)
                    file.readinto(space[:size])
                    space = space[size:]
                yield rows
                first = stop


class Numbering:
    """Gives each meter a number, in the order in which they come, after those of `first`."""

    def __init__(self, first: Iterable[str] = ()) -> None:
        self.numbers = {meter_id: number for number, meter_id in enumerate(first)}
        self._ids: Sequence[str] = ()
        self._of_ids = np.empty(0, np.int32)

    def of(self, readings: Readings) -> NDArray[np.int32]:
        """Batches may share a list of ids that grows. Each of its ids is then looked up once."""
        if readings.meter_ids is not self._ids:
            self._ids, self._of_ids = readings.meter_ids, np.empty(0, np.int32)
        if new := self._ids[len(self._of_ids) :]:
            own = [self.numbers.setdefault(meter_id, len(self.numbers)) for meter_id in new]
            self._of_ids = np.append(self._of_ids, np.array(own, np.int32))
        return self._of_ids.take(readings.meter)


def unpack(rows: NDArray, meter_ids: Sequence[str]) -> Batch:
    time, flags = rows["stamp"] >> _TIME_SHIFT, rows["stamp"].astype(np.int8)
    return Readings(
        meter_ids, rows["meter"].copy(), flags & 3, time, rows["voltage"].copy()
    ), flags & _SNAPSHOT > 0


def pack(readings: Readings, meter: NDArray[np.integer], snapshot: NDArray[np.bool_]) -> NDArray:
    rows = np.empty(len(readings), ROW)
    rows["stamp"] = readings.time << _TIME_SHIFT | (snapshot * np.int8(_SNAPSHOT) | readings.terminal)
    rows["meter"], rows["voltage"] = meter, readings.voltage
    return rows


def spool(keyed_rows: Iterable[tuple[NDArray, NDArray]], path: Path, key_count: int = 0) -> Runs:
    """Writes (keys, rows) to `path`. The rows of one key keep their order.

    Where thousands of keys come mixed, `key_count` keeps the runs long, and so the index small.
    """
    index, is_sorted = [np.empty((5, 0), np.int64)], True
    with path.open("wb") as file:
        for keys, rows in _buffered(keyed_rows, max(BUFFER_ROWS, key_count * RUN_ROWS)):
            if (keys[1:] < keys[:-1]).any():
                narrow = keys - keys.min()  # numpy sorts 16 bits by radix
                order = np.argsort(narrow.astype(np.min_scalar_type(narrow.max())), kind="stable")
                keys, rows = keys.take(order), rows.take(order)
            time, is_new = rows.view(ROW)["stamp"] >> _TIME_SHIFT, keys[1:] != keys[:-1]
            is_sorted = is_sorted and bool((is_new | (time[1:] >= time[:-1])).all())
            starts = np.append(0, np.flatnonzero(is_new) + 1)
            stops, written = np.append(starts[1:], len(keys)), file.tell() // ROW.itemsize
            index.append(
                np.array([keys[starts], written + starts, stops - starts, time[starts], time[stops - 1]])
            )
            file.writelines(
                rows[at : at + WRITE_ROWS].view(np.uint8).data for at in range(0, len(rows), WRITE_ROWS)
            )
    runs = np.concatenate(index, axis=1)
    key, start, count, earliest, latest = runs[:, np.argsort(runs[0], kind="stable")]
    is_sorted = is_sorted and bool(((key[1:] != key[:-1]) | (earliest[1:] >= latest[:-1])).all())
    return Runs(path, key, start, count, is_sorted)


def by_hour(pieces: Iterable[NDArray], path: Path) -> Runs:
    return spool(((_hours(rows), rows) for rows in pieces), path)


def sorted_batches(runs: Runs, meter_ids: Sequence[str], skipped: Counter[str]) -> Iterator[Readings]:
    """The rows of `runs` in time order, if need be by way of a second scratch file beside theirs."""
    if len(runs) <= BATCH_ROWS:  # a small area is one batch, which is put in order in memory
        yield from _batches(runs.read(whole_keys=True), meter_ids, skipped)
        return
    if runs.is_sorted:
        yield from _batches(_whole_hours(runs.read()), meter_ids, skipped)
        return
    with TemporaryDirectory(dir=runs.path.parent) as scratch:
        yield from in_time_order(by_hour(runs.read(), Path(scratch, "hours")), meter_ids, skipped)


def in_time_order(hours: Runs, meter_ids: Sequence[str], skipped: Counter[str]) -> Iterator[Readings]:
    return _batches(hours.read(whole_keys=True), meter_ids, skipped)


def _hours(rows: NDArray) -> NDArray[np.int64]:
    return (rows["stamp"] >> _TIME_SHIFT) // 3600


def _whole_hours(pieces: Iterable[NDArray]) -> Iterator[NDArray]:
    """Rows in time order, cut only between hours."""
    held = np.empty(0, ROW)
    for piece in pieces:
        rows = np.concatenate([held.view("V16"), piece.view("V16")]).view(ROW) if len(held) else piece
        cut = bisect_left(rows["stamp"], _hours(rows[-1]) * 3600 << _TIME_SHIFT)
        if cut:
            yield rows[:cut]
        held = rows[cut:]
    if len(held):
        yield held


def _batches(
    pieces: Iterable[NDArray], meter_ids: Sequence[str], skipped: Counter[str]
) -> Iterator[Readings]:
    """Each piece holds whole hours."""
    for rows in pieces:
        readings, snapshot = unpack(rows, meter_ids)
        if snapshot.any() and not snapshot.all():
            # An average and a snapshot of one channel would look like two values for one reading.
            channel = (readings.meter.astype(np.int64) << 2) + readings.terminal
            channel_hour = (readings.time // 3600 << 34) + channel
            spare = snapshot & np.isin(channel_hour, channel_hour[~snapshot])
            skipped += Counter({Skip.SNAPSHOT_BESIDE_AVERAGE.reason: int(spare.sum())})
            readings = readings.take(~spare)
        if (readings.time[1:] < readings.time[:-1]).any():
            readings = readings.take(np.argsort(readings.time, kind="stable"))
        yield readings


def _buffered(keyed_rows: Iterable[tuple[NDArray, NDArray]], size: int) -> Iterator[tuple[NDArray, NDArray]]:
    keys, rows, count = [], [], 0
    for more_keys, more_rows in keyed_rows:
        keys.append(more_keys)
        rows.append(more_rows.view("V16"))  # copied as plain bytes, not field by field
        count += len(more_rows)
        if count >= size:
            yield (keys[0], rows[0]) if len(keys) == 1 else (np.concatenate(keys), np.concatenate(rows))
            keys, rows, count = [], [], 0
    if count:
        yield np.concatenate(keys), np.concatenate(rows)
