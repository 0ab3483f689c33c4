"""Replays one area. This is what runs in the other processes of `--jobs`, so it needs no table library."""

import gc
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from topowatch.errors import BadInput
from topowatch.files.spool import Runs, sorted_batches
from topowatch.metrics.backfill import History, SeriesHistory
from topowatch.replay.progress import Advance, no_progress
from topowatch.replay.traces import Traces, without_traces
from topowatch_core import Alert, AreaMonitor, AreaRecords, LimitError, StateError, Status, Topology
from topowatch_core.transformer_links.excerpt import Excerpt
from topowatch_core.voltages import Voltages

WHOLE_DAY_METERS = 4_000
"""Up to here an area is judged a day at a time, which is quicker. It takes 5 kB more for each meter."""


@dataclass(frozen=True, slots=True)
class AreaJob:
    records: AreaRecords
    readings: Runs
    factory: Callable[[AreaRecords, dict[str, bytes] | None], AreaMonitor]
    state: dict[str, bytes] | None = None
    """None if no state is kept; empty if there is none yet."""
    samples_metrics: bool = False
    has_neighbours: bool = False
    parcels: Sequence[bytes] = ()
    """The history of meters that were in other areas."""


@dataclass(frozen=True, slots=True)
class AreaResult:
    records: AreaRecords
    topology: Topology
    status: Status
    voltages: Voltages
    alerts: list[Alert]
    closing_alerts: list[Alert]
    """From the last intervals, judged only because the input ended. The state is from before that."""
    traces: Traces
    """Of both, which come without."""
    skipped: Counter[str]
    series: SeriesHistory
    state: dict[str, bytes]
    excerpt: Excerpt | None = None


def replay_area(job: AreaJob, advance: Advance = no_progress) -> AreaResult:
    skipped: Counter[str] = Counter()
    alerts: list[Alert] = []
    meter_ids = [meter.meter_id for meter in job.records.meters]
    try:
        monitor = job.factory(job.records, job.state)
        for parcel in job.parcels:
            alerts += monitor.take_over(parcel)
        history = History(monitor) if job.samples_metrics else None
        batches = sorted_batches(job.readings, meter_ids, skipped)
        has_room = len(meter_ids) <= WHOLE_DAY_METERS
        # The last day can wait for `flush`, unless the state or the border check needs its alerts before.
        ends_at_once = job.state is None and not job.has_neighbours
        for readings, following in pairwise(chain(batches, [None])):
            assert readings is not None
            if history:
                alerts += history.update(readings)
            else:
                whole_days = has_room and (ends_at_once or following is not None)
                alerts += monitor.update(readings, whole_days=whole_days)
            gc.collect(0)  # the collector counts objects, and a few in a cycle can hold megabytes
            advance(len(readings))
        state = {} if job.state is None else monitor.export()
        closing_alerts = (history or monitor).flush()
    except LimitError as error:
        raise BadInput(str(error)) from None
    except StateError as error:
        raise BadInput(f"--state: {error}") from None
    series, topology = history.series if history else {}, monitor.topology()
    traces: Traces = {}
    return AreaResult(
        job.records,
        topology,
        monitor.status(),
        monitor.voltages(topology=topology),
        without_traces(alerts, traces),
        without_traces(closing_alerts, traces),
        traces,
        skipped,
        series,
        state,
        Excerpt.of(monitor.window, monitor.channels, topology) if job.has_neighbours else None,
    )
