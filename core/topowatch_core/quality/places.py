"""Where each source is connected: as observed, or else as recorded."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from topowatch_core.records import PHASES, AreaRecords
from topowatch_core.timeline.roster import Roster


class Places(NamedTuple):
    """Each is [sources], blank where it is not known."""

    transformer: NDArray[np.str_]
    feeder: NDArray[np.str_]
    phase: NDArray[np.str_]


def places_of(
    roster: Roster, records: AreaRecords, sources: NDArray[np.intp], observed: Sequence[NDArray[np.object_]]
) -> Places:
    """`sources` and the `observed` transformers, feeders and phases, if there are any, are [channels]."""
    places = np.full((len(Places._fields), len(roster.meter)), "", object)
    for row, names in zip(places, observed, strict=False):
        row[sources[: len(names)]] = names
    recorded = {meter.meter_id: meter for meter in records.meters}
    for source in np.flatnonzero((places == "").any(axis=0)).tolist():
        if record := recorded.get(roster.meter_id(source)):
            phase = record.phase_of(int(roster.terminal[source]))
            on_record = record.transformer, record.feeder, PHASES[phase] if phase >= 0 else ""
            places[:, source] = [
                seen or name for seen, name in zip(places[:, source], on_record, strict=True)
            ]
    return Places(*places.astype(str))
