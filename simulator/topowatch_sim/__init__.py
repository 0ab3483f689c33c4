"""Grids, loads, events and meter faults on power-grid-model."""

from topowatch_sim.area import Day, SimulatedArea, simulate_area
from topowatch_sim.catalogue import SCENARIOS, load_scenario, small_area
from topowatch_sim.fleet import Fleet
from topowatch_sim.scenario import Event, Make, Scenario, ScenarioError

__all__ = [
    "SCENARIOS",
    "Day",
    "Event",
    "Fleet",
    "Make",
    "Scenario",
    "ScenarioError",
    "SimulatedArea",
    "load_scenario",
    "simulate_area",
    "small_area",
]
