"""A simulated area as a table that tests can spoil, and ways to feed it to a monitor."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from topowatch_core import Alert, AreaMonitor, AreaRecords, Readings
from topowatch_core.readings import TERMINALS
from topowatch_sim import Event, small_area

MINUTE, HOUR, DAY = 60, 3600, 86_400
ROWS_A_DAY = 96


@dataclass
class Table:
    records: AreaRecords
    channels: list[tuple[str, str]]
    times: NDArray[np.int64]  # [rows]
    voltage: NDArray[np.float32]  # [rows, channels]

    def readings(self) -> Readings:
        """In time order."""
        meter_ids = sorted({meter_id for meter_id, _ in self.channels})
        meter = np.array([meter_ids.index(meter_id) for meter_id, _ in self.channels], np.int32)
        terminal = np.array([TERMINALS.index(name) for _, name in self.channels], np.int8)
        rows, columns = np.nonzero(~np.isnan(self.voltage))
        return Readings(
            meter_ids, meter[columns], terminal[columns], self.times[rows], self.voltage[rows, columns]
        )

    def columns(self, *meter_ids: str) -> list[int]:
        return [n for n, (meter_id, _) in enumerate(self.channels) if meter_id in meter_ids]

    def meters(self, phases: int | None = None, feeder: str | None = None) -> list[str]:
        return [
            meter.meter_id
            for meter in self.records.meters
            if phases in (None, len(meter.phase)) and feeder in (None, meter.feeder)
        ]

    def largest_feeder(self) -> str:
        feeders = [meter.feeder for meter in self.records.meters]
        return max(sorted(set(feeders)), key=feeders.count)

    def add_channel(self, meter_id: str, name: str, voltage: NDArray | float) -> None:
        self.channels.append((meter_id, name))
        self.voltage = np.column_stack([self.voltage, np.broadcast_to(np.float32(voltage), self.times.shape)])


@cache
def _simulated(events: tuple[Event, ...], days: int, minutes: int, seed: int) -> Table:
    area = small_area(*events, days=days, seed=seed, meters={"interval_minutes": minutes})
    times, voltage = zip(*((day.times, day.voltage) for day in area.days()), strict=True)
    return Table(area.records, area.channels, np.concatenate(times), np.concatenate(voltage))


def table(*events: Event, days: int = 3, minutes: int = 15, seed: int = 0) -> Table:
    """60 faultless meters. The caller may change the copy that it gets."""
    shared = _simulated(events, days, minutes, seed)
    return replace(
        shared, channels=list(shared.channels), times=shared.times.copy(), voltage=shared.voltage.copy()
    )


def long_table(days: int) -> Table:
    """For tests of time alone: the same week over and over, but 0.1 V higher each time."""
    week, rows = table(days=7), np.arange(days * ROWS_A_DAY)
    repeat, row = np.divmod(rows, len(week.times))
    voltage = week.voltage[row] + np.float32(0.1) * repeat[:, None].astype(np.float32)
    return replace(week, times=week.times[0] + 900 * rows, voltage=voltage)


def shifted(readings: Readings, seconds: NDArray | int) -> Readings:
    return replace(readings, time=readings.time + seconds)


def in_time_order(readings: Readings) -> Readings:
    return readings.take(np.argsort(readings.time, kind="stable"))


def joined(*parts: Readings) -> Readings:
    """Of readings that share one dictionary."""
    columns = ("meter", "terminal", "time", "voltage")
    return Readings(
        parts[0].meter_ids, *(np.concatenate([getattr(p, name) for p in parts]) for name in columns)
    )


def cut(readings: Readings, cuts: Iterable[int]) -> list[Readings]:
    return [readings.take(slice(*rows)) for rows in pairwise([0, *sorted(cuts), len(readings)])]


def every(seconds: int, readings: Readings) -> list[Readings]:
    return cut(readings, np.flatnonzero(np.diff(readings.time // seconds)) + 1)


def of_meter(readings: Readings, meter_id: str) -> NDArray[np.bool_]:
    return readings.meter == readings.meter_ids.index(meter_id)


def feed(monitor: AreaMonitor, batches: Iterable[Readings]) -> list[Alert]:
    return [alert for batch in batches for alert in monitor.update(batch)]


def replay(area: Table, batches: Iterable[Readings] | None = None) -> tuple[AreaMonitor, list[Alert]]:
    monitor = AreaMonitor(area.records)
    alerts = feed(monitor, [area.readings()] if batches is None else batches)
    return monitor, alerts + monitor.flush()


def checked(area: Table, batches: Iterable[Readings] | None = None) -> tuple[AreaMonitor, list[Alert]]:
    """Like `replay`, without the tracker."""
    monitor = AreaMonitor.checks_only(area.records)
    alerts = feed(monitor, [area.readings()] if batches is None else batches)
    return monitor, alerts + monitor.flush()


def restarted_for_each(area: Table, batches: Iterable[Readings]) -> tuple[AreaMonitor, list[Alert]]:
    """Like `replay`, from saved state before each batch."""
    monitor, alerts = AreaMonitor(area.records), []
    for batch in batches:
        alerts += monitor.update(batch)
        monitor = AreaMonitor.restore(monitor.export(), area.records)
    return monitor, alerts + monitor.flush()


def causes(alerts: Iterable[Alert]) -> list[tuple[str, str]]:
    """A topology alert shows up here too, so a comparison proves that there was none."""
    return [(alert.field, alert.subject) for alert in alerts if not alert.withdraws]


def standing(alerts: list[Alert]) -> list[Alert]:
    """Those that have not been withdrawn."""
    withdrawn = {alert.withdraws for alert in alerts}
    return [alert for alert in alerts if not alert.withdraws and alert.id not in withdrawn]


def window(monitor: AreaMonitor, area: Table) -> NDArray[np.float32]:
    """[intervals, the table's channels] over the table's time, as deviations from nominal."""
    start, stop = area.times[[0, -1]] // 900
    held = monitor.window.read(start, stop + 1)
    names = [
        (m, TERMINALS[t]) for m, t in zip(monitor.channels.meter_ids, monitor.channels.terminals, strict=True)
    ]
    missing = np.full(len(held), np.nan, np.float32)
    return np.column_stack([held[:, names.index(c)] if c in names else missing for c in area.channels])


def volts(monitor: AreaMonitor, area: Table) -> NDArray[np.float32]:
    return 230 * (1 + window(monitor, area))


def assert_same_volts(found: NDArray, expected: NDArray) -> None:
    np.testing.assert_allclose(found, expected, atol=0.002)
