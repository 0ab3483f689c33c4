"""The meters' records, laid out by channel."""

import numpy as np

from topowatch_core.channels import Channels
from topowatch_core.network.layout import Layout
from topowatch_core.numerics import codes_of
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.records import MeterRecord

UNDATED = -1


class Register:
    """Every array and list is [channels]."""

    def __init__(self, layout: Layout, channels: Channels) -> None:
        self.meter_ids, self.terminals = list(channels.meter_ids), list(channels.terminals)
        self.records = [layout.meters.get(meter_id) or MeterRecord(meter_id) for meter_id in self.meter_ids]
        self.meter = codes_of(self.meter_ids)[1]
        self.polyphase = np.bincount(self.meter)[self.meter] > 1
        # A head-end may call a single-phase meter's one voltage Vb or Vc.
        is_single = ~self.polyphase & np.array([len(record.phase) == 1 for record in self.records], bool)
        terminals = np.where(is_single, 0, self.terminals).astype(int).tolist()
        self.phase = np.array(list(map(MeterRecord.phase_of, self.records, terminals)), int)
        self.confirmed = np.array([record.phase_confirmed for record in self.records], bool)
        self.feeder = np.array([record.feeder for record in self.records], object)
        self.transformer = np.array([record.transformer for record in self.records], object)
        dates = (record.valid_from for record in self.records)
        self.valid_from = np.array([UNDATED if at is None else at // INTERVAL_SECONDS for at in dates], int)
        self.channels: dict[str, list[int]] = {}
        """Meter id -> its channels, in the order of their terminals."""
        for channel in np.argsort(self.terminals, kind="stable").tolist():
            self.channels.setdefault(self.meter_ids[channel], []).append(channel)

    def __len__(self) -> int:
        return len(self.meter_ids)

    def siblings(self, channel: int) -> list[int]:
        """All channels of this channel's meter."""
        return self.channels[self.meter_ids[channel]]
