"""Follows one area's topology through time."""

import numpy as np
from numpy.typing import NDArray

from topowatch_core.alerts import Alert
from topowatch_core.channels import Channels
from topowatch_core.methods.interface import Methods
from topowatch_core.readings import TERMINALS
from topowatch_core.records import AreaRecords
from topowatch_core.topology import ChannelAnswer, SwitchAnswer, Topology
from topowatch_core.window import Window

HISTORY_DAYS = 27
"""How far the tracker looks back. The window needs one day more, for the intervals being judged."""


class Tracker:
    def __init__(self, records: AreaRecords, window: Window, channels: Channels, methods: Methods) -> None:
        self.records, self.window, self.channels, self.methods = records, window, channels, methods

    def judge(self, start: int, stamps: NDArray[np.int64]) -> list[Alert]:
        """Judge the window's intervals from `start` on, all within one UTC day and each only once.

        `stamps` [intervals] is the time of the newest reading up to and including each interval.
        """
        return []

    def set_records(self, records: AreaRecords) -> None:
        self.records = records

    def topology(self) -> Topology:
        channels = tuple(
            ChannelAnswer(meter_id, TERMINALS[terminal], "", "", "", 0.0, 0.0, 0.0, "nothing")
            for meter_id, terminal in zip(self.channels.meter_ids, self.channels.terminals, strict=True)
        )
        switches = tuple(SwitchAnswer(switch.switch_id, "", 0.0) for switch in self.records.switches)
        return Topology(self.records.area, channels, switches, {}, {})

    def export(self) -> dict[str, NDArray]:
        """Plain arrays of numbers or text. Most of them change once a day at most."""
        return {}

    def restore(self, arrays: dict[str, NDArray]) -> None:
        """Go on from `export`. The records may have changed in between."""
