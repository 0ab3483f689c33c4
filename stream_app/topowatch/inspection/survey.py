"""Passes all readings through the monitor's checks, and those of a few areas through the whole monitor."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from topowatch.files.form import ReadingFormat
from topowatch.files.scratch import scratch_folder
from topowatch.files.spool import Batch, Runs, sorted_batches, spool
from topowatch.files.tally import Tally
from topowatch.inspection.rhythm import Rhythm, RhythmCounter
from topowatch.replay.absurd import refuse_if_absurd
from topowatch.replay.area import AreaJob, AreaResult, replay_area
from topowatch.replay.findings import Findings
from topowatch.replay.no_records import TRANSFORMER
from topowatch.replay.progress import progress
from topowatch.replay.sorting import SortedReadings, refuse_strangers, sort_by_area
from topowatch_core import AreaMonitor, AreaRecords, MeterRecord

GROUP_METERS = 2_000
"""Without records there are no areas, and meters are checked against groups of this many."""
TRIED_METERS = 1_000
"""About so many are tried, in whole areas that are spread evenly over the sizes."""


class ReadingSource(Protocol):
    """Files, or a sample of a topic."""

    form: ReadingFormat
    tally: Tally

    def read(self) -> Iterator[Batch]: ...

    def extent(self) -> str: ...


@dataclass(frozen=True, slots=True)
class Survey:
    findings: Findings
    rhythm: Rhythm
    without_records: list[str]
    tried: list[AreaResult]
    """The areas whose topology was worked out, as `replay` would."""


def survey(source: ReadingSource, records: Mapping[str, AreaRecords], tries: bool) -> Survey:
    rhythm, areas, tried = Rhythm(), [], []
    with scratch_folder() as scratch:
        readings = sort_by_area(source.read(), records, scratch)
        if records:
            refuse_strangers(readings, records, "the table of meters")
        listed = [(records[area], runs) for area, runs in readings.by_area.items()]
        groups = list(_groups(readings, scratch))
        chosen = _to_try(listed or groups) if tries else set()
        with progress("checking", source.tally.usable) as advance:
            for area, runs in [*listed, *groups]:
                counter = RhythmCounter(len(area.meters))
                for batch in sorted_batches(runs, (), Counter()):
                    counter.add(batch)
                counter.add_to(rhythm)
                factory = _whole_monitor if area.area in chosen else _checking_monitor
                areas.append(replay_area(AreaJob(area, runs, factory), advance))
                tried += areas[-1:] * (area.area in chosen)
    alerts = [alert for area in areas for alert in (*area.alerts, *area.closing_alerts)]
    findings = Findings(areas, alerts, sum((area.skipped for area in areas), source.tally.skipped))
    refuse_if_absurd(findings, source.tally.name)
    return Survey(findings, rhythm, sorted(readings.unknown_ids), tried)


def _to_try(areas: list[tuple[AreaRecords, Runs]]) -> set[str]:
    by_size = sorted((len(area.meters), area.area) for area, runs in areas if len(runs))
    step = max(1, sum(size for size, _ in by_size) // TRIED_METERS)
    return {name for _, name in by_size[min(step, len(by_size)) // 2 :: step]}


def _groups(readings: SortedReadings, scratch: Path) -> Iterator[tuple[AreaRecords, Runs]]:
    """The meters without records, as if they had some."""

    def keyed_rows() -> Iterator[tuple]:
        for rows in readings.unknown.read():
            group, rows["meter"] = divmod(rows["meter"], GROUP_METERS)
            yield group, rows

    runs = spool(keyed_rows(), scratch / "groups")
    for group, start in enumerate(range(0, len(readings.unknown_ids), GROUP_METERS)):
        meter_ids = readings.unknown_ids[start : start + GROUP_METERS]
        name = "the meters without records" + (f", from {start + 1:,} on" if group else "")
        yield AreaRecords(name, tuple(MeterRecord(one, TRANSFORMER) for one in meter_ids)), runs.of(group)


def _whole_monitor(records: AreaRecords, state: object) -> AreaMonitor:
    return AreaMonitor(records)


def _checking_monitor(records: AreaRecords, state: object) -> AreaMonitor:
    return AreaMonitor.checks_only(records)
