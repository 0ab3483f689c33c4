"""Holds readings that are stamped at the end of their interval until each meter's steps can be seen."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from topowatch.files.interval_ends import interval_lengths
from topowatch.files.scratch import scratch_folder
from topowatch.files.spool import BATCH_ROWS, ROW, Batch, Numbering, pack, spool, unpack
from topowatch_core.readings import Readings

METERS_AT_A_TIME = 32


class HeldEnds(ExitStack):
    """They wait on disk, since the rows may come in any order and any number."""

    def __init__(self) -> None:
        super().__init__()
        self._numbering = Numbering()

    def hold(self, readings: Readings, snapshot: NDArray[np.bool_]) -> None:
        with self._path.open("ab") as file:
            pack(readings, self._numbering.of(readings), snapshot).tofile(file)

    def as_starts(self) -> Iterator[Batch]:
        if not (meter_ids := list(self._numbering.numbers)):
            return
        by_meter = spool(
            ((rows["meter"] // METERS_AT_A_TIME, rows) for rows in self._held()),
            self._path.with_name("sorted"),
        )
        self._path.unlink()
        for rows in by_meter.read(whole_keys=True):
            first, last = rows["meter"].min(), rows["meter"].max()
            rows["meter"] -= first
            readings, snapshot = unpack(rows, meter_ids[first : last + 1])
            yield (
                replace(readings, time=readings.time - interval_lengths(readings.meter, readings.time)),
                snapshot,
            )

    def _held(self) -> Iterator[NDArray]:
        with self._path.open("rb") as file:
            while len(rows := np.fromfile(file, ROW, BATCH_ROWS)):
                yield rows

    @cached_property
    def _path(self) -> Path:
        return self.enter_context(scratch_folder()) / "ends"
