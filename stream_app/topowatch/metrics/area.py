"""Turns what one area's monitor knows into samples."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import get_args

from topowatch.metrics import catalogue
from topowatch.metrics.catalogue import Samples
from topowatch_core import AreaMonitor, Status
from topowatch_core.alerts import Alert, Kind
from topowatch_core.records import CLOSED, OPEN, PHASES, AreaRecords
from topowatch_core.topology import ChannelAnswer, Topology

KINDS: tuple[str, ...] = get_args(Kind)
STATE_VALUES = {CLOSED: 1, OPEN: 0, "": -1}
DAY_SECONDS = 86_400
RECOUNT_SECONDS, URGENT_RECOUNT_SECONDS = 60, 3
"""Counting meters costs as much as hours of their readings, so a fast stream is recounted only this
often by the wall clock; the second holds after an alert or a new day."""


class AreaSampler:
    """Its owner's thread calls `observe`. Any thread may read `samples`, which is replaced whole."""

    def __init__(self, monitor: AreaMonitor, now: float) -> None:
        self.status = monitor.status()
        self._alerts = Counter(dict.fromkeys(KINDS, 0))
        self._recount(monitor, now)
        self._publish()

    def observe(self, monitor: AreaMonitor, alerts: Sequence[Alert], now: float) -> None:
        self.status = monitor.status()
        self._alerts.update(alert.kind for alert in alerts)
        stream_time = self.status.stream_time or 0
        self._is_urgent |= bool(alerts) or stream_time // DAY_SECONDS != self._counted_up_to // DAY_SECONDS
        pause = URGENT_RECOUNT_SECONDS if self._is_urgent else RECOUNT_SECONDS
        if (
            monitor.records is not self._records
            or any(alert.field == "state" for alert in alerts)
            or (self._is_stale() and now - self._counted_at >= pause)
        ):
            self._recount(monitor, now)
        self._publish()

    def settle(self, monitor: AreaMonitor, now: float, topology: Topology | None = None) -> None:
        """Input has paused, so no later `observe` will bring the counts up to date."""
        if self._is_stale():
            self._recount(monitor, now, topology)
            self._publish()

    def _is_stale(self) -> bool:
        return self._is_urgent or (self.status.stream_time or 0) != self._counted_up_to

    def _recount(self, monitor: AreaMonitor, now: float, topology: Topology | None = None) -> None:
        topology = topology or monitor.topology()
        self._records, self._is_urgent = monitor.records, False
        self._counted_at, self._counted_up_to = now, self.status.stream_time or 0
        self._topology = (
            _meter_samples(topology, monitor.records.area)
            | _switch_samples(topology, monitor.records)
            | _balance_samples(monitor, topology)
        )

    def _publish(self) -> None:
        area = self._records.area
        alerts: Samples = {(catalogue.ALERTS, (area, kind)): count for kind, count in self._alerts.items()}
        self.samples = self._topology | alerts | _status_samples(area, self.status)


def _status_samples(area: str, status: Status) -> Samples:
    samples: Samples = {
        (catalogue.AREA_REJECTED, (area, reason)): count for reason, count in status.unused.items() if count
    }
    samples[catalogue.FAULTY, (area,)] = len(status.faulty)
    samples[catalogue.LATE, (area,)] = status.late_meters
    samples[catalogue.UNOBSERVED, (area,)] = len(status.unobserved)
    if status.stream_time is not None:
        samples[catalogue.STREAM_TIME, (area,)] = status.stream_time
        samples[catalogue.COVERAGE, (area,)] = status.coverage
    return samples


def _switch_samples(topology: Topology, records: AreaRecords) -> Samples:
    recorded = {switch.switch_id: switch.state for switch in records.switches}
    samples: Samples = {}
    for switch in topology.switches:
        labels = (records.area, switch.switch_id)
        samples[catalogue.SWITCH_STATE, labels] = STATE_VALUES[switch.state]
        samples[catalogue.SWITCH_CONFIDENCE, labels] = switch.confidence
        states = {switch.state, recorded.get(switch.switch_id)}
        samples[catalogue.SWITCH_DISAGREES, labels] = states == {OPEN, CLOSED}
    return samples


def _balance_samples(monitor: AreaMonitor, topology: Topology) -> Samples:
    samples: Samples = {}
    for transformer, balances in monitor.voltages(1, topology).balances.items():
        labels = (monitor.records.area, transformer)
        for balance in balances:
            samples[catalogue.OUTSIDE_BAND, labels] = balance.outside
            if balance.unbalance is not None:
                samples[catalogue.UNBALANCE, labels] = balance.unbalance
            for phase, volts in zip(PHASES, balance.volts, strict=True):
                if volts is not None:
                    samples[catalogue.PHASE_VOLTAGE, (*labels, phase)] = volts
    return samples


def _meter_samples(topology: Topology, area: str) -> Samples:
    meters: dict[str, list[ChannelAnswer]] = defaultdict(list)
    for channel in topology.channels:
        meters[channel.meter_id].append(channel)
    places = Counter((channels[0].feeder, _phase_label(channels)) for channels in meters.values())

    samples: Samples = {(catalogue.METERS, (area, *place)): count for place, count in places.items()}
    for position, field in enumerate(("feeder", "phase")):
        undecided = sum(count for place, count in places.items() if not place[position])
        samples[catalogue.UNDECIDED, (area, field)] = undecided
        decided = [getattr(one, f"{field}_confidence") for one in topology.channels if getattr(one, field)]
        if decided:
            samples[catalogue.CONFIDENCE, (area, field)] = fmean(decided)
    return samples


def _phase_label(channels: Sequence[ChannelAnswer]) -> str:
    if not all(channel.phase for channel in channels):
        return ""
    return channels[0].phase if len(channels) == 1 else PHASES
