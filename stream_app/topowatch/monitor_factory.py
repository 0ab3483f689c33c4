"""Makes each area's monitor as the settings ask."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from topowatch_core import AreaMonitor, MonitorSettings
from topowatch_core.methods.interface import Methods
from topowatch_core.records import AreaRecords, Work


@dataclass(frozen=True, slots=True)
class MonitorFactory:
    """Can be sent to another process."""

    settings: MonitorSettings
    methods: Callable[[AreaRecords], Methods]
    work: tuple[Work, ...] = ()

    def __call__(self, records: AreaRecords, state: Mapping[str, bytes] | None = None) -> AreaMonitor:
        """`state` is what an earlier monitor exported."""
        if state:
            monitor = AreaMonitor.restore(state, records, self.settings, self.methods(records))
        else:
            monitor = AreaMonitor(records, self.settings, self.methods(records))
        monitor.announce(self.work)
        return monitor
