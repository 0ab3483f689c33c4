"""Keeps the readings of meters without a record in the state for a week, in case their record comes."""

from collections import Counter
from collections.abc import Iterator

import msgspec
import numpy as np

from topowatch.files.names import IdMatcher
from topowatch.files.spool import ROW, Batch, pack, sorted_batches, unpack
from topowatch.replay.sorting import SortedReadings
from topowatch.replay.state import State
from topowatch_core import UnlistedReadings
from topowatch_core.timeline.unlisted import KEPT_SECONDS

_STATE_NAME = "\0unlisted"
"""No area can have this name."""
_STORED_ROW = ROW.newbyteorder("<")


def kept_readings(state: State | None, ids: IdMatcher) -> Iterator[Batch]:
    """They are sorted with the new readings and counted anew, so the ledger lets go of them."""
    if state and (pieces := state.pieces(_STATE_NAME)):
        meter_ids = [ids.match(one) or one for one in msgspec.json.decode(pieces["ids"])]
        readings, snapshot = unpack(np.frombuffer(pieces["rows"], _STORED_ROW), meter_ids)
        state.ledger.skipped["unknown_meter"] -= len(readings)
        yield readings, snapshot


def keep_readings(state: State, readings: SortedReadings, now: int) -> None:
    unlisted = UnlistedReadings()
    for batch in sorted_batches(readings.unknown, readings.unknown_ids, Counter()):
        unlisted.keep(batch.take(batch.time >= now - KEPT_SECONDS))
    unlisted.expire(now)
    kept = unlisted.readings()
    rows = pack(kept, kept.meter, np.zeros(len(kept), bool)).astype(_STORED_ROW)
    pieces = {"ids": msgspec.json.encode(kept.meter_ids), "rows": rows.tobytes()}
    state.keep(_STATE_NAME, pieces if len(kept) else {})
