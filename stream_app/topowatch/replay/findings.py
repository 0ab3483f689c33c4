"""Replays every area, and gathers what was found."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from topowatch.files.spool import sorted_batches
from topowatch.monitor_factory import MonitorFactory
from topowatch.replay.area import AreaJob, AreaResult
from topowatch.replay.borders import BorderCheck
from topowatch.replay.pool import Runner
from topowatch.replay.progress import progress
from topowatch.replay.regrouping import Regrouped
from topowatch.replay.sorting import SortedReadings
from topowatch.replay.state import Ledger
from topowatch.replay.traces import by_id, without_traces
from topowatch_core import Alert, AreaRecords, UnknownMeters


@dataclass(frozen=True)
class Findings:
    areas: list[AreaResult]
    alerts: list[Alert]
    """In order of detection."""
    skipped: Counter[str]
    """Rows that reached no monitor, by reason."""
    new_alerts: list[Alert] | None = None
    """When going on from a state: those that no earlier replay has given."""
    traced: dict[str, bytes] = field(default_factory=dict)
    """The alerts come without their traces. This is the packed evidence of those that have one, by id."""

    @cached_property
    def unused(self) -> dict[str, int]:
        counts = self.skipped.copy()
        for area in self.areas:
            counts.update(area.status.unused)
        # What a few meters sent long after the rest of their area had ended is still waiting to be judged.
        counts += Counter(after_the_end=sum(area.status.pending for area in self.areas))
        return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))

    @cached_property
    def readings(self) -> int:
        return sum(area.status.readings for area in self.areas) + self.skipped.total()

    @cached_property
    def used(self) -> int:
        return self.readings - sum(self.unused.values())

    @cached_property
    def as_of(self) -> int:
        return max(area.status.stream_time or 0 for area in self.areas)


def find(
    readings: SortedReadings,
    records: Mapping[str, AreaRecords],
    skipped: Counter[str],
    factory: MonitorFactory,
    run_areas: Runner,
    carried: Regrouped | None = None,
    samples_metrics: bool = False,
    borders: BorderCheck | None = None,
) -> Findings:
    """With a state, the findings are those of all replays so far, and the state is brought up to date."""
    state = carried.state if carried else None
    largest_first = sorted(records, key=lambda area: -len(readings.by_area[area]))
    jobs = (
        AreaJob(
            records[area],
            readings.by_area[area],
            factory,
            carried.pieces(area) if carried else None,
            samples_metrics,
            bool(borders and borders.needs(area)),
            carried.parcels(area) if carried else (),
        )
        for area in largest_first
    )
    areas = []
    with progress("replaying", sum(map(len, readings.by_area.values()))) as advance:
        for result in run_areas(jobs, advance):
            if state:
                state.keep(result.records.area, result.state)
            if borders and result.excerpt:
                borders.keep(result.records.area, result.excerpt)
            # From another process, its records are a copy.
            areas.append(replace(result, records=records[result.records.area], state={}, excerpt=None))
    areas.sort(key=lambda area: area.records.area)

    earlier = state.ledger if state else Ledger()
    if borders:
        areas = list(borders.checked(areas, earlier.alerts))
    skipped = sum((area.skipped for area in areas), skipped + Counter(earlier.skipped))
    traces = {key: packed for area in areas for key, packed in area.traces.items()}
    traces |= {(a.id, a.detected_at): earlier.traced[a.id] for a in earlier.alerts if a.id in earlier.traced}
    settled = [*earlier.alerts, *_unknown_meter_alerts(readings, skipped)]
    settled += [alert for area in areas for alert in area.alerts]
    settled = _in_order_of_detection(without_traces(settled + _listed_since(earlier.alerts, areas), traces))
    closing = [alert for area in areas for alert in area.closing_alerts]
    alerts, new_alerts = _in_order_of_detection(settled + closing), None
    if carried:
        closing_ids = [alert.id for alert in closing]
        carried.state.ledger = Ledger(
            settled, closing_ids, dict(skipped), carried.grouping, by_id(settled, traces)
        )
        given = {*earlier.closing_ids, *(alert.id for alert in earlier.alerts)}
        new_alerts = [alert for alert in alerts if alert.id not in given]
    return Findings(areas, alerts, skipped, new_alerts, by_id(alerts, traces))


def _in_order_of_detection(alerts: Iterable[Alert]) -> list[Alert]:
    """Each id once. An area's alerts of one moment keep the order that its monitor gave them."""
    first: dict[str, Alert] = {}
    for alert in sorted(
        alerts, key=lambda alert: (alert.detected_at, alert.area, "" if alert.area else alert.subject)
    ):
        first.setdefault(alert.id, alert)
    return list(first.values())


def _listed_since(earlier: list[Alert], areas: list[AreaResult]) -> list[Alert]:
    """The withdrawals for meters that were unknown."""
    unknown = {
        alert.subject: alert for alert in earlier if alert.field == "unknown_meter" and not alert.withdraws
    }
    return [
        unknown[meter.meter_id].withdrawn(area.status.stream_time or 0)
        for area in areas
        for meter in area.records.meters
        if meter.meter_id in unknown
    ]


def _unknown_meter_alerts(readings: SortedReadings, skipped: Counter[str]) -> list[Alert]:
    unknown, alerts = UnknownMeters(), []
    for batch in sorted_batches(readings.unknown, readings.unknown_ids, skipped):
        alerts += unknown.report(batch)
        skipped["unknown_meter"] += len(batch)
    return alerts
