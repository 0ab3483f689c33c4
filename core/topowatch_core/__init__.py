"""The science of topowatch: arrays in, findings out. No I/O, no clock, no Kafka."""

from topowatch_core.alerts import Alert
from topowatch_core.errors import LimitError, StateError
from topowatch_core.methods.interface import Methods
from topowatch_core.monitor import AreaMonitor
from topowatch_core.quality.unknown import UnknownMeters
from topowatch_core.readings import Readings
from topowatch_core.records import AreaRecords, MeterRecord, SwitchRecord, Work
from topowatch_core.settings import MonitorSettings
from topowatch_core.status import Gap, Status
from topowatch_core.timeline.unlisted import UnlistedReadings
from topowatch_core.topology import Topology

__all__ = [
    "Alert",
    "AreaMonitor",
    "AreaRecords",
    "Gap",
    "LimitError",
    "MeterRecord",
    "Methods",
    "MonitorSettings",
    "Readings",
    "StateError",
    "Status",
    "SwitchRecord",
    "Topology",
    "UnknownMeters",
    "UnlistedReadings",
    "Work",
]
