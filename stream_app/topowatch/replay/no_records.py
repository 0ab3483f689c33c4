"""Without any records, the meters in the readings are taken for one transformer's."""

from pathlib import Path

import msgspec
import numpy as np

from topowatch.files.spool import spool
from topowatch.replay.sorting import SortedReadings
from topowatch.replay.state import State
from topowatch_core import AreaRecords, MeterRecord

AREA, TRANSFORMER = "area", "T"
NOTE = "No records were given, so all meters are taken for one transformer's. If they are not, give --meters."
_STATE_NAME = "\0meters"
"""Where the state keeps them, under a name that no area can have."""


def as_one_area(
    readings: SortedReadings, scratch: Path, state: State | None
) -> tuple[SortedReadings, dict[str, AreaRecords]]:
    """A meter that earlier replays have seen stays, even if it is silent today."""
    earlier = state.pieces(_STATE_NAME) if state else {}
    meter_ids = sorted({*readings.unknown_ids, *(msgspec.json.decode(earlier["ids"]) if earlier else ())})
    if state:
        state.keep(_STATE_NAME, {"ids": msgspec.json.encode(meter_ids)})
    places = {meter_id: place for place, meter_id in enumerate(meter_ids)}
    place = np.array([places[meter_id] for meter_id in readings.unknown_ids], np.int32)

    def renumbered(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows["meter"] = place.take(rows["meter"])
        return np.zeros(len(rows), np.int32), rows

    runs = spool(map(renumbered, readings.unknown.read()), scratch / "one-area")
    records = AreaRecords(AREA, tuple(MeterRecord(meter_id, TRANSFORMER) for meter_id in meter_ids))
    return SortedReadings({AREA: runs.of(0)}, runs.of(1), []), {AREA: records}
