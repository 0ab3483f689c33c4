"""Sorts readings by area into a scratch file, so that one area at a time is in memory."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from topowatch.errors import BadInput
from topowatch.files.spool import Numbering, Runs, pack, spool
from topowatch.replay.progress import progress
from topowatch_core import AreaRecords, Readings


@dataclass(frozen=True, slots=True)
class SortedReadings:
    by_area: dict[str, Runs]
    """A row's meter is its place in the area's records."""
    unknown: Runs
    unknown_ids: list[str]
    """The meters that no record lists."""


def sort_by_area(
    batches: Iterable[tuple[Readings, NDArray[np.bool_]]], records: Mapping[str, AreaRecords], scratch: Path
) -> SortedReadings:
    meter_ids = [meter.meter_id for area in records.values() for meter in area.meters]
    numbering = Numbering(meter_ids)
    sizes = [len(area.meters) for area in records.values()]
    # One more area, after the last, takes every meter that the records do not list.
    area_of = np.repeat(np.arange(len(sizes) + 1, dtype=np.int32), [*sizes, 1])
    first_of = np.cumsum([0, *sizes], dtype=np.int32)

    def keyed_rows() -> Iterator[tuple[NDArray, NDArray]]:
        with progress("reading") as advance:
            for readings, snapshot in batches:
                meter = numbering.of(readings)
                area = area_of.take(meter, mode="clip")
                yield area, pack(readings, meter - first_of.take(area), snapshot)
                advance(len(readings))

    runs = spool(keyed_rows(), scratch / "areas", len(sizes))
    by_area = {area: runs.of(key) for key, area in enumerate(records)}
    return SortedReadings(by_area, runs.of(len(sizes)), list(numbering.numbers)[len(meter_ids) :])


def refuse_strangers(
    readings: SortedReadings, records: Mapping[str, AreaRecords], source: Path | str
) -> None:
    if not any(readings.by_area.values()):
        listed = next(iter(records.values())).meters[0].meter_id
        raise BadInput(
            f"{source}: lists none of the meters in the readings (it has ids like {listed!r}, "
            f"they have ids like {readings.unknown_ids[0]!r}), even with other leading zeros or case; "
            "name the column that both share with --columns HEADER=meter_id"
        )
