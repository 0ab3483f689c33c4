"""What moves the voltages, or spoils the readings, and yet changes no topology."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from topowatch_sim.events.stage import Action, Effect, Stage
from topowatch_sim.scenario import Event

TAP_STEP = 0.025
"""Per unit: one position of a distribution transformer's tap changer."""
OUTAGE_HOURS, FUSE_HOURS, GAP_HOURS, FAULT_HOURS = 2, 3, 12, 72
SENTINEL_VOLTS = 65_535.0
WRONG_CLOCK_SECONDS = -9497 * 86_400
"""26 years: a clock that has fallen back to about 2000."""


def _pick_sources(stage: Stage, event: Event) -> tuple[str, NDArray[np.bool_]]:
    """A transformer, and the sources that feed it."""
    grid = stage.wiring.grid
    name = stage.pick([t for t in grid.transformers if t not in grid.outside], event, "a transformer")
    # In a grid file, several transformers can share a source, and then they step together.
    at_source = np.isin(
        grid.network["source"]["node"], grid.network["node"]["id"][np.array(grid.sections) == name]
    )
    return name, at_source if at_source.any() else ~at_source


def switch_medium_voltage(stage: Stage, event: Event) -> Effect:
    """A transformer goes over to the other substation."""
    name, sources = _pick_sources(stage, event)

    def go_over() -> None:
        stage.substations.feeding[sources] ^= 1

    go_over()
    return Effect(name, go_over)


def change_tap(stage: Stage, event: Event) -> Effect:
    """One position up or down, or back if it has been moved."""
    (name, sources), set_points = _pick_sources(stage, event), stage.flow.set_points
    normal, before = stage.wiring.grid.network["source"]["u_ref"], set_points.copy()
    moved = normal + stage.rng.choice([-TAP_STEP, TAP_STEP])
    np.copyto(set_points, np.where(before == normal, moved, normal), where=sources)
    return Effect(name, lambda: np.copyto(set_points, before, where=sources))


def darken(stage: Stage, sections: Sequence[str]) -> Callable[[], None]:
    """Start an outage, and return what ends it."""
    stage.wiring.outages.update(sections)
    return lambda: stage.wiring.outages.subtract(sections)


def disconnect(stage: Stage, homes: Sequence[int]) -> Callable[[], None]:
    """Take homes off the grid, and return what puts them back."""
    stage.wiring.disconnected.update(homes)
    return lambda: stage.wiring.disconnected.subtract(homes)


def outage(stage: Stage, event: Event) -> Effect:
    grid = stage.wiring.grid
    name = stage.pick(grid.feeders + (grid.transformers if event.subject else []), event, "a feeder")
    return Effect(name, darken(stage, [name]), hours=OUTAGE_HOURS)


def blow_fuse(stage: Stage, event: Event) -> Effect:
    wiring = stage.wiring
    name = stage.pick(wiring.grid.feeders, event, "a feeder")
    used = [c for k, home in enumerate(wiring.homes) if wiring.section(k) == name for c in home.conductors]
    fuses = [(name, stage.draw(used, "a feeder with homes"))]
    wiring.blown_fuses.update(fuses)
    return Effect(name, lambda: wiring.blown_fuses.subtract(fuses), hours=FUSE_HOURS)


def _set(stage: Stage, home: int, array: NDArray, value: float, hours: float | None = None) -> Effect:
    before, array[home] = array[home], value
    undo = partial(array.put, home, before)
    return Effect(stage.wiring.homes[home].meter_id, undo, [stage.wiring.section(home)], hours)


def install(stage: Stage, event: Event) -> Effect:
    owns = stage.households.owns[event.kind]
    return _set(stage, stage.pick_home(event, "a home without one", lambda k: not owns[k]), owns, True)


def replace_meter(stage: Stage, event: Event) -> Effect:
    return _set(stage, stage.pick_home(event, "a meter"), stage.meters.gain, stage.meters.draw_gains(1)[0])


def leave(stage: Stage, event: Event) -> Effect:
    return _set(stage, stage.pick_home(event, "a meter"), stage.meters.installed, False)


def join(stage: Stage, event: Event) -> Effect:
    installed = stage.meters.installed
    waiting = {stage.wiring.homes[k].meter_id: int(k) for k in np.flatnonzero(~installed)}
    return _set(stage, waiting[stage.pick(waiting, event, "a meter not yet installed")], installed, True)


def _fault(array: str, value: float, hours: float, stage: Stage, event: Event) -> Effect:
    """Set one of the meters' arrays. Faults do not overlap, or undoing one would bring back another."""
    meters = stage.meters
    faulty = meters.silent | (meters.scale != 1) | (meters.clock_error != 0) | ~np.isnan(meters.stuck_at)
    home = stage.pick_home(event, "a meter without a fault", lambda k: not faulty[k])
    if event.kind == "stuck":
        value *= stage.wiring.homes[home].volts
    return _set(stage, home, getattr(meters, array), value, hours)


DISTURBANCES: dict[str, Action] = {
    "tap": change_tap,
    "medium_switch": switch_medium_voltage,
    "outage": outage,
    "blown_fuse": blow_fuse,
    "pv": install,
    "charger": install,
    "heat_pump": install,
    "replace": replace_meter,
    "join": join,
    "leave": leave,
    "gap": partial(_fault, "silent", True, GAP_HOURS),
    "wrong_scale": partial(_fault, "scale", 10, FAULT_HOURS),
    "stuck": partial(_fault, "stuck_at", 1, FAULT_HOURS),
    "sentinel": partial(_fault, "stuck_at", SENTINEL_VOLTS, FAULT_HOURS),
    "clock_offset": partial(_fault, "clock_error", -3600, FAULT_HOURS),
    "wrong_clock": partial(_fault, "clock_error", WRONG_CLOCK_SECONDS, FAULT_HOURS),
}
