"""The demo's grid, and what happens to it."""

from topowatch_sim import SCENARIOS, Event, Scenario
from topowatch_sim.catalogue import EVERYDAY

WARM_UP_DAYS = 10
"""Read at full speed, as a utility would first load its history."""
OPENING = (
    Event(kind="phase", day=WARM_UP_DAYS + 0.3),
    Event(kind="transfer", day=WARM_UP_DAYS + 0.7),
    Event(kind="feeder", day=WARM_UP_DAYS + 1.4),
)
"""One of each kind within the first half minute."""
RECURRING = (
    Event(kind="phase", every_days=2),
    Event(kind="feeder", every_days=5),
    Event(kind="transfer", every_days=6),
)


def demo_scenario() -> Scenario:
    return SCENARIOS["town-winter"].but(
        days=None,
        warm_up_days=WARM_UP_DAYS + 2,
        grid={"transformers": 2, "feeders": 4, "homes": 60, "ties": 2},
        records={"phase_wrong": 0.04, "feeder_wrong": 0.02},
        events=(*OPENING, *RECURRING, *EVERYDAY),
    )
