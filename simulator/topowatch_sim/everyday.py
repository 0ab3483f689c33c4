"""What happens in any grid."""

from topowatch_sim.scenario import Event

EVERYDAY = (
    Event(kind="tap", every_days=30),
    Event(kind="outage", every_days=25),
    Event(kind="gap", every_days=2.5),
    Event(kind="replace", every_days=7),
    Event(kind="pv", every_days=10),
    Event(kind="charger", every_days=10),
    Event(kind="heat_pump", every_days=20),
)
"""None of these is a topology change."""
