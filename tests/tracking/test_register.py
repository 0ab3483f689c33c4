from topowatch_core.channels import Channels
from topowatch_core.network.layout import Layout
from topowatch_core.network.register import Register
from topowatch_core.records import AreaRecords, MeterRecord


def test_one_recorded_letter_is_that_of_a_meters_only_channel_whatever_its_terminal():
    phases = {"single": "C", "three": "BCA", "two": "B"}
    records = AreaRecords("area", tuple(MeterRecord(name, phase=phase) for name, phase in phases.items()), ())
    channels = Channels()
    channels.meter_ids, channels.terminals = ["single", "three", "two", "two"], [1, 1, 0, 1]
    assert Register(Layout(records), channels).phase.tolist() == [2, 2, 1, -1]
