"""Runs the monitor on one simulated area, and keeps what the tables need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from topowatch.cases.summary import describe, describe_change, details
from topowatch_core import AreaMonitor
from topowatch_core.alerts import Alert, iso_time
from topowatch_core.scoring import Findings, Score, score
from topowatch_core.scoring.placement import Placement
from topowatch_sim import Scenario, simulate_area
from topowatch_sim.events.schedule import Happening

SLOW_HOURS = 12
"""A change that took longer than this is listed among the misses."""
NEARBY_SECONDS = 2 * 86_400
"""What happened this shortly before a false alert is listed beside it."""


@dataclass(frozen=True)
class Trial:
    name: str
    scenario: Scenario
    seed: int
    look_hours: int | None = None
    """How often to note which meters have been placed."""
    score_days: tuple[int, ...] = ()
    """Days after which to score too, beside the last."""


@dataclass
class Run:
    trial: Trial
    score: Score = field(init=False)
    early_scores: dict[int, Score] = field(default_factory=dict)
    alerts: list[Alert] = field(default_factory=list)
    happenings: list[Happening] = field(default_factory=list)
    phased_at: dict[str, int] = field(default_factory=dict)
    """Meter -> when it first had a phase."""
    placed_at: dict[str, int] = field(default_factory=dict)
    """Meter -> when it first had both its true phase and a feeder."""
    suspects: set[str] = field(default_factory=set)
    """The meters of another area, and those recorded on the wrong transformer with no feeder."""
    phase_names: set[str] = field(default_factory=set)
    meters: int = 0
    readings: int = 0

    def notes(self) -> Iterable[str]:
        yield from details(self.score)
        for found in self.score.detections:
            if (found.delay_hours or 0) > SLOW_HOURS:
                yield f"slow {describe_change(found.change)}: {found.delay_hours} h"
        yield from map(describe, self.score.quality_alerts)
        for h in self.happenings:
            if any(0 <= alert.detected_at - h.time < NEARBY_SECONDS for alert in self.score.false_changes):
                yield f"before a false change: {h.kind} of {h.subject} at {iso_time(h.time)}"


def run_trial(trial: Trial) -> Run:
    area, run = simulate_area(trial.scenario, trial.seed), Run(trial)
    monitor = AreaMonitor(area.records)
    run.meters = len(area.records.meters)
    true = {channel.meter_id: channel.transformer for channel in area.truth().channels}
    run.suspects = {
        h.meter_id for h in area.grid.homes if area.grid.sections[h.node] in area.grid.outside
    } - {""}
    run.suspects |= {
        m.meter_id
        for m in area.records.meters
        if not m.feeder and true[m.meter_id] not in ("", m.transformer)
    }

    def score_now() -> Score:
        return score(area.records, area.truth(), Findings.of([monitor.topology()], run.alerts))

    for number, day in enumerate(area.days(), 1):
        run.happenings += day.happenings
        run.readings += len(day.readings)
        edges = day.times[0] + 3600 * np.arange(0, 25, trial.look_hours or 24)
        for (start, stop), now in zip(
            pairwise(np.searchsorted(day.taken_at, edges)), edges[1:].tolist(), strict=True
        ):
            run.alerts += monitor.update(day.readings.take(slice(start, stop)))
            if trial.look_hours:
                phases = {(c.meter_id, c.channel): c.phase for c in area.truth().channels}
                for answer in monitor.topology().channels:
                    if answer.phase:
                        run.phased_at.setdefault(answer.meter_id, now)
                    if (
                        answer.feeder
                        and answer.phase
                        and answer.phase == phases[answer.meter_id, answer.channel]
                    ):
                        run.placed_at.setdefault(answer.meter_id, now)
        if number in trial.score_days:
            run.early_scores[number] = score_now()
    run.alerts += monitor.flush()
    run.score, run.phase_names = score_now(), set(monitor.topology().phase_names.values())
    return run


def pooled(scores: Sequence[Score]) -> Score:
    """Several runs as one."""

    def joined(parts: Sequence, names: Iterable[str]) -> dict:
        values = {name: [getattr(part, name) for part in parts] for name in names}
        return {name: sum(each[1:], each[0]) for name, each in values.items()}

    placements = {
        name: Placement(**joined([score.placements[name] for score in scores], Placement.__slots__))
        for name in scores[0].placements
    }
    return replace(scores[0], placements=placements, **joined(scores, set(Score.__slots__) - {"placements"}))
