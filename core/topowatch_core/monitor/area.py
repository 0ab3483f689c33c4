"""What a program can ask of one area's monitor."""

from collections.abc import Iterable, Mapping

from topowatch_core.alerts import Alert
from topowatch_core.arrays import NEVER
from topowatch_core.channels import Channels
from topowatch_core.methods.interface import Methods
from topowatch_core.monitor import moving, saving
from topowatch_core.monitor.counting import status_of
from topowatch_core.monitor.pipeline import Pipeline
from topowatch_core.readings import Readings
from topowatch_core.records import AreaRecords, Work
from topowatch_core.services import declared_nominal
from topowatch_core.settings import MonitorSettings
from topowatch_core.status import Status
from topowatch_core.topology import Topology
from topowatch_core.voltages import BALANCE_DAYS, Voltages
from topowatch_core.window import Window

DEFAULT_SETTINGS, OWN_METHODS = MonitorSettings(), Methods()


class AreaMonitor:
    """Watches one area. Repeats, batching, and any order within the allowed lateness change no result."""

    def __init__(
        self,
        records: AreaRecords,
        settings: MonitorSettings = DEFAULT_SETTINGS,
        methods: Methods = OWN_METHODS,
    ) -> None:
        self.records, self.settings, self.methods = records, settings, methods
        self._area = Pipeline(records, settings, methods)

    @property
    def window(self) -> Window:
        return self._area.window

    @property
    def channels(self) -> Channels:
        return self._area.channels

    @classmethod
    def checks_only(cls, records: AreaRecords, settings: MonitorSettings = DEFAULT_SETTINGS) -> "AreaMonitor":
        """A monitor that checks time and quality, and works out no topology. It cannot be saved."""
        monitor = cls(records, settings)
        monitor._area.tracker = None
        return monitor

    def update(
        self,
        readings: Readings,
        watermark: int | None = None,
        received_at: int | None = None,
        *,
        whole_days: bool = False,
    ) -> list[Alert]:
        """Take readings in, and judge the intervals that are due.

        `watermark` (epoch seconds) says that readings after it may still be on their way, for instance
        in a slower partition. It can only hold time back. `received_at` is the wall clock when they came:
        stamps that agree with it end a long gap at once. With `whole_days`, a day is judged only once all
        of it is due, which is quicker when more readings follow at once.
        """
        area = self._area
        alerts = area.use_kept() + area.take(readings, received_at)
        area.readings += len(readings)
        return alerts + area.judge(area.timeline.due(watermark, whole_days))

    def advance(self, time: int) -> list[Alert]:
        """Input has gone idle: judge the pending intervals that end by `time`, complete or not."""
        area = self._area
        return area.use_kept() + area.judge(area.timeline.until(time))

    def flush(self) -> list[Alert]:
        """Input has ended: judge every interval that the area's time has reached."""
        area = self._area
        alerts = area.use_kept() + area.judge(area.timeline.rest())
        if area.time > NEVER:
            alerts += area.reporting.deferred(area.time, final=True)
            alerts += area.tracker.finish(area.time) if area.tracker else []
        return alerts

    def take_undated_confirmations(self) -> list[Alert]:
        """A live monitor has read all history: confirmations without a date now overrule other records."""
        area = self._area
        return area.tracker.take_undated_confirmations(area.time) if area.tracker else []

    def topology(self) -> Topology:
        return self._area.topology()

    def voltages(self, days: int = BALANCE_DAYS, topology: Topology | None = None) -> Voltages:
        """Recent voltages by transformer, phase and channel, for people to look at.

        A caller that has just asked for the `topology` can save the time of working it out again.
        """
        columns, band = self._area.screen.columns, self.settings.voltage_band
        nominal = columns.nominal[columns.source]
        since = self._area.tracker.placed_since() if self._area.tracker else None
        has_service_transformers = any(meter.service_transformer for meter in self.records.meters)
        declared = declared_nominal(nominal, has_service_transformers, self.settings.nominal_volts)
        return Voltages.of(
            self.window, self.channels, nominal, topology or self.topology(), band, days, since, declared
        )

    def shed(self) -> None:
        """Free the memory that only saves time. No result changes."""
        if self._area.tracker:
            self._area.tracker.shed()

    def set_records(self, records: AreaRecords) -> None:
        """Go on under new records of the same area, with all history."""
        if records.area != self.records.area:
            raise ValueError(f"these are the records of area {records.area}, not of {self.records.area}")
        self._area.list_meters(records)
        self.records = records
        if self._area.tracker:
            self._area.tracker.set_records(records)

    def announce(self, work: Iterable[Work]) -> None:
        """The switching log as it stands now, for any areas. It is not part of the state."""
        self._area.work = tuple(work)

    def hand_over(self, successor: AreaRecords) -> list[bytes]:
        """The history of the meters that another area now lists, for its `take_over`.

        Call it before `set_records`. Each parcel is under 500 kB.
        """
        return moving.hand_over(self._area, successor)

    def take_over(self, packed: bytes) -> list[Alert]:
        """Take in a parcel from another area's `hand_over`, once this area's records list its meters."""
        return moving.take_over(self._area, packed)

    def status(self) -> Status:
        return status_of(self._area)

    def export(self) -> dict[str, bytes]:
        """The whole state. A piece that has not changed since the last call is the same object."""
        return saving.export(self._area)

    def release_saved(self) -> dict[str, bytes]:
        """The last export is safely stored: drop the copy of the state that it holds.

        Returns that export with its pieces empty, as later ones will have them until they change.
        """
        return self._area.archive.release_saved()

    @classmethod
    def restore(
        cls,
        pieces: Mapping[str, bytes],
        records: AreaRecords,
        settings: MonitorSettings = DEFAULT_SETTINGS,
        methods: Methods = OWN_METHODS,
    ) -> "AreaMonitor":
        """Go on from `export`. The records, settings and methods may have changed in between."""
        monitor = cls(records, settings, methods)
        saving.restore(monitor._area, pieces)
        return monitor
