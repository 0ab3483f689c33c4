"""The trial of one area: three and a half replays."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from topowatch.errors import BadInput
from topowatch.files.spool import Runs, sorted_batches
from topowatch.monitor_factory import MonitorFactory
from topowatch.replay.progress import Advance, no_progress
from topowatch.review.snapshot import Snapshot
from topowatch.trial.judging import Outcome, agreement, judge
from topowatch.trial.planting import FIELDS, Planter
from topowatch.trial.reference import reference, standing
from topowatch.trial.splicing import spliced
from topowatch.trial.survey import DAY, survey
from topowatch_core import Alert, AreaMonitor, AreaRecords, LimitError, Readings, Topology
from topowatch_core.alerts import CHANGE_KINDS
from topowatch_core.scoring.intervals import Share

PLANTED_REPLAYS = 2
"""In one, so many meters would be hidden or moving that the area would be another."""


@dataclass(frozen=True, slots=True)
class TrialJob:
    records: AreaRecords
    readings: Runs
    factory: MonitorFactory
    changes: int
    """To plant, of each field."""
    seed: int

    def batches(self) -> Iterator[Readings]:
        return sorted_batches(self.readings, [meter.meter_id for meter in self.records.meters], Counter())


@dataclass(frozen=True, slots=True)
class AreaTrial:
    snapshot: Snapshot
    alerts: list[Alert]
    """Both are of the untouched readings."""
    days: float
    sure_meters: int
    outcomes: list[Outcome]
    agreement: dict[str, Share]


def try_area(job: TrialJob, advance: Advance = no_progress) -> AreaTrial:
    try:
        return _try_area(job)
    except LimitError as error:
        raise BadInput(str(error)) from None
    finally:
        advance(len(job.readings))


def _try_area(job: TrialJob) -> AreaTrial:
    records, meters = job.records, len(job.records.meters)
    seen = survey(job.batches, meters)
    middle = (seen.start + seen.end) // 2

    # The second half has no phase records, or the two halves would agree by repeating them.
    unphased = tuple(replace(meter, phase="", phase_confirmed=False) for meter in records.meters)
    whole, second = job.factory(records), job.factory(replace(records, meters=unphased))
    alerts, halfway = [], None
    for readings in job.batches():
        early = readings.time < middle
        if early.any():
            alerts += whole.update(readings.take(early))
        if not early.all():
            halfway, late = halfway or whole.topology(), readings.take(~early)
            alerts += whole.update(late)
            second.update(late)
    raised_anyway = alerts + whole.flush()
    alerts = standing(raised_anyway)
    second.flush()
    final = whole.topology()
    halfway = halfway or final
    changed = {alert.subject for alert in alerts if alert.kind in CHANGE_KINDS}
    halves = agreement(halfway, second.topology(), changed, _switched(records, halfway, final, changed))
    snapshot = Snapshot.of(records, final, seen.end)
    del whole, second

    known = reference(records, seen, halfway, final, alerts)
    planter, left, outcomes = (
        Planter(records, seen, known, job.seed),
        Counter(dict.fromkeys(FIELDS, job.changes)),
        [],
    )
    for replays_left in range(PLANTED_REPLAYS * bool(known.places), 0, -1):
        planting = planter.draw({field: -(-left[field] // replays_left) for field in FIELDS})
        left.subtract(splice.field for splice in planting.splices)
        raised = _replay(job.factory(planting.records), spliced(job.batches(), planting.splices, meters))
        outcomes.append(judge(records, known, planting, *raised, raised_anyway))
    return AreaTrial(snapshot, alerts, (seen.end - seen.start) / DAY, len(known.places), outcomes, halves)


def _replay(monitor: AreaMonitor, batches: Iterable[Readings]) -> tuple[Topology, list[Alert]]:
    alerts = [alert for readings in batches for alert in monitor.update(readings)] + monitor.flush()
    return monitor.topology(), alerts


def _switched(records: AreaRecords, halfway: Topology, final: Topology, changed: set[str]) -> set[str]:
    """The feeders beside a switch that moved, and those that another transformer took over."""
    beside = {end for s in records.switches if s.switch_id in changed for end in (s.from_node, s.to_node)}
    return beside | {
        name for name, source in final.supply.items() if halfway.supply.get(name, source) != source
    }
