"""Where each source is connected: as observed, or else as recorded."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from topowatch_core.readings import TERMINALS
from topowatch_core.records import PHASES, AreaRecords
from topowatch_core.timeline.roster import Roster
from topowatch_core.topology import Topology


class Places(NamedTuple):
    """Each is [sources], blank where it is not known."""

    transformer: NDArray[np.str_]
    feeder: NDArray[np.str_]
    phase: NDArray[np.str_]


def places_of(roster: Roster, records: AreaRecords, topology: Topology) -> Places:
    recorded = {meter.meter_id: meter for meter in records.meters}
    observed = {(answer.meter_id, answer.channel): answer for answer in topology.channels}
    transformers, feeders, phases = [], [], []
    for meter, terminal in zip(roster.meter.tolist(), roster.terminal.tolist(), strict=True):
        meter_id = roster.meter_ids[meter]
        record, answer = recorded.get(meter_id), observed.get((meter_id, TERMINALS[terminal]))
        phase = record.phase_of(terminal) if record else -1
        transformers.append((answer and answer.transformer) or (record.transformer if record else ""))
        feeders.append((answer and answer.feeder) or (record.feeder if record else ""))
        phases.append((answer and answer.phase) or (PHASES[phase] if phase >= 0 else ""))
    return Places(np.array(transformers), np.array(feeders), np.array(phases))
