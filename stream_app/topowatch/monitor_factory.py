"""Makes each area's monitor as the settings ask."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from topowatch_core import AreaMonitor, MonitorSettings
from topowatch_core.methods.interface import Methods
from topowatch_core.records import AreaRecords


@dataclass(frozen=True, slots=True)
class MonitorFactory:
    """Can be sent to another process."""

    settings: MonitorSettings
    methods: Callable[[AreaRecords], Methods]

    def __call__(self, records: AreaRecords, state: Mapping[str, bytes] | None = None) -> AreaMonitor:
        """`state` is what an earlier monitor exported."""
        if state:
            return AreaMonitor.restore(state, records, settings=self.settings, methods=self.methods(records))
        return AreaMonitor(records, self.settings, self.methods(records))
