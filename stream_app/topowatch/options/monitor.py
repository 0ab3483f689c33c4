"""How the monitors are set up."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from pydantic import Field

from topowatch.methods import MethodSettings, method_factory
from topowatch.options.readings import FormatSettings

if TYPE_CHECKING:
    from topowatch.monitor_factory import MonitorFactory
    from topowatch_core.records import AreaRecords


class MonitorOptions(MethodSettings, FormatSettings):
    lateness_minutes: int = Field(
        60,
        ge=0,
        le=7 * 24 * 60,
        description="how long an interval waits for its last readings before it is judged",
    )
    voltage_band: float = Field(
        0.1, gt=0, lt=1, description="how far from nominal a voltage may lie, per unit, in the voltage report"
    )
    nominal_volts: float | None = Field(
        None, ge=200, le=260, description="of 208 to 240 V services, in the voltage report; else worked out"
    )

    def monitor_factory(self, areas: "Collection[AreaRecords] | None" = None) -> "MonitorFactory":
        """Given the `areas`, it refuses a switch model or a power series that is for another grid."""
        from topowatch.files.switching_log import read_work
        from topowatch.monitor_factory import MonitorFactory
        from topowatch_core import MonitorSettings

        methods = method_factory(self, self.reading_format())
        if areas is not None:
            methods.check(areas)
        work = read_work(self.switching_log, self.reading_format()) if self.switching_log else []
        settings = MonitorSettings(self.lateness_minutes * 60, self.voltage_band, self.nominal_volts)
        return MonitorFactory(settings, methods, tuple(work))
