"""The trial of one area: the readings as they are, their second half alone, and with planted changes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

from topowatch.errors import BadInput
from topowatch.files.spool import Runs, sorted_batches
from topowatch.monitor_factory import MonitorFactory
from topowatch.replay.progress import Advance, no_progress
from topowatch.review.snapshot import Snapshot
from topowatch.trial.judging import Outcome, agreement, judge
from topowatch.trial.planting import FIELDS, Planter, Planting, Splice
from topowatch.trial.reference import reference
from topowatch.trial.splicing import spliced
from topowatch.trial.survey import DAY, survey
from topowatch_core import Alert, AreaRecords, LimitError, Readings, Topology
from topowatch_core.alerts import CHANGE_KINDS, standing
from topowatch_core.scoring.intervals import Share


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
    records = job.records
    seen = survey(job.batches, len(records.meters))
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
    planting = Planter(records, seen, known, job.seed).draw(dict.fromkeys(FIELDS, job.changes))
    outcomes = [
        judge(records, known, planting, splices, topology, raised, raised_anyway)
        for splices, topology, raised in (_planted_replays(job, planting) if known.places else ())
    ]
    # The same records were spoilt and hidden in all replays, and count once.
    outcomes[1:] = [replace(outcome, spoilt_reported={}, hidden_recovered={}) for outcome in outcomes[1:]]
    return AreaTrial(snapshot, alerts, (seen.end - seen.start) / DAY, len(known.places), outcomes, halves)


def _planted_replays(
    job: TrialJob, planting: Planting
) -> Iterator[tuple[list[Splice], Topology, list[Alert]]]:
    """They are one replay until the first change. The first has the alerts of that time."""
    fork = min((splice.at for splices in planting.replays for splice in splices), default=0)
    monitor = job.factory(planting.records)
    before = takewhile(len, (readings.take(readings.time < fork) for readings in job.batches()))
    alerts = [alert for readings in before for alert in monitor.update(readings)]
    state = monitor.export() if len(planting.replays) > 1 else None
    for number, splices in enumerate(planting.replays):
        if number:
            monitor, alerts = job.factory(planting.records, state), []
        after = filter(len, (readings.take(readings.time >= fork) for readings in job.batches()))
        for readings in spliced(after, splices, len(job.records.meters)):
            alerts += monitor.update(readings)
        alerts += monitor.flush()
        yield splices, monitor.topology(), alerts


def _switched(records: AreaRecords, halfway: Topology, final: Topology, changed: set[str]) -> set[str]:
    """The feeders beside a switch that moved, and those that another transformer took over."""
    beside = {end for s in records.switches if s.switch_id in changed for end in (s.from_node, s.to_node)}
    return beside | {
        name for name, source in final.supply.items() if halfway.supply.get(name, source) != source
    }
