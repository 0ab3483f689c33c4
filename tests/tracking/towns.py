"""Runs the monitor on a simulated area and keeps what tests ask about."""

from dataclasses import dataclass

from topowatch_core import Alert, AreaMonitor
from topowatch_core.scoring import Findings, Score, score
from topowatch_core.topology import Topology
from topowatch_sim import SCENARIOS, Event, simulate_area


@dataclass
class Outcome:
    area: object
    happenings: list
    alerts: list[Alert]
    topology: Topology
    score: Score

    @property
    def figures(self) -> dict:
        return self.score.figures()

    def found(self) -> list[Alert]:
        """The alert for each true change, which must all have one."""
        assert self.score.detections
        assert [found.change for found in self.score.detections if not found.alert] == []
        return [found.alert for found in self.score.detections]

    def of_kind(self, kind: str) -> list[Alert]:
        return [alert for alert in self.alerts if alert.kind == kind]


def town(*events: dict, kind: str = "town-winter", days: int = 14, seed: int = 7, **changes):
    scenario = SCENARIOS[kind].but(days=days, events=[Event(**event) for event in events], **changes)
    return simulate_area(scenario, seed)


def watch(area) -> Outcome:
    monitor, happenings, alerts = AreaMonitor(area.records), [], []
    for day in area.days():
        happenings += day.happenings
        alerts += monitor.update(day.readings)
    alerts += monitor.flush()
    topology = monitor.topology()
    judged = score(area.records, area.truth(), Findings.of([topology], alerts))
    return Outcome(area, happenings, alerts, topology, judged)
