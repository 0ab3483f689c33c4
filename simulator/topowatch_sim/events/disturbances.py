"""What moves the voltages, or spoils the readings, and yet changes no topology."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from topowatch_sim.events.area_state import Action, AreaState, Effect
from topowatch_sim.scenario import Event

TAP_STEP = 0.025
"""Per unit: one position of a distribution transformer's tap changer."""
OUTAGE_HOURS, FUSE_HOURS, GAP_HOURS, FAULT_HOURS = 2, 3, 12, 72
SENTINEL_VOLTS = 65_535.0
WRONG_CLOCK_SECONDS = -9497 * 86_400
"""26 years: a clock that has fallen back to about 2000."""


def _pick_sources(area: AreaState, event: Event) -> tuple[str, NDArray[np.bool_]]:
    """A transformer, and the sources that feed it."""
    grid = area.wiring.grid
    name = area.pick([t for t in grid.transformers if t not in grid.outside], event, "a transformer")
    # In a grid file, several transformers can share a source, and then they step together.
    at_source = np.isin(
        grid.network["source"]["node"], grid.network["node"]["id"][np.array(grid.sections) == name]
    )
    return name, at_source if at_source.any() else ~at_source


def switch_medium_voltage(area: AreaState, event: Event) -> Effect:
    """A transformer goes over to the other substation."""
    name, sources = _pick_sources(area, event)

    def go_over() -> None:
        area.substations.feeding[sources] ^= 1

    go_over()
    return Effect(name, go_over)


def change_tap(area: AreaState, event: Event) -> Effect:
    """One position up or down, or back if it has been moved."""
    (name, sources), set_points = _pick_sources(area, event), area.flow.set_points
    normal, before = area.wiring.grid.network["source"]["u_ref"], set_points.copy()
    moved = normal + area.rng.choice([-TAP_STEP, TAP_STEP])
    np.copyto(set_points, np.where(before == normal, moved, normal), where=sources)
    return Effect(name, lambda: np.copyto(set_points, before, where=sources))


def darken(area: AreaState, sections: Sequence[str]) -> Callable[[], None]:
    """Start an outage, and return what ends it."""
    area.wiring.outages.update(sections)
    return lambda: area.wiring.outages.subtract(sections)


def disconnect(area: AreaState, homes: Sequence[int]) -> Callable[[], None]:
    """Take homes off the grid, and return what puts them back."""
    area.wiring.disconnected.update(homes)
    return lambda: area.wiring.disconnected.subtract(homes)


def outage(area: AreaState, event: Event) -> Effect:
    grid = area.wiring.grid
    name = area.pick(grid.feeders + (grid.transformers if event.subject else []), event, "a feeder")
    return Effect(name, darken(area, [name]), hours=OUTAGE_HOURS)


def blow_fuse(area: AreaState, event: Event) -> Effect:
    wiring = area.wiring
    name = area.pick(wiring.grid.feeders, event, "a feeder")
    used = [c for k, home in enumerate(wiring.homes) if wiring.section(k) == name for c in home.conductors]
    fuses = [(name, area.draw(used, "a feeder with homes"))]
    wiring.blown_fuses.update(fuses)
    return Effect(name, lambda: wiring.blown_fuses.subtract(fuses), hours=FUSE_HOURS)


def _set(area: AreaState, home: int, array: NDArray, value: float, hours: float | None = None) -> Effect:
    before, array[home] = array[home], value
    undo = partial(array.put, home, before)
    return Effect(area.wiring.homes[home].meter_id, undo, [area.wiring.section(home)], hours)


def install(area: AreaState, event: Event) -> Effect:
    owns = area.households.owns[event.kind]
    return _set(area, area.pick_home(event, "a home without one", lambda k: not owns[k]), owns, True)


def replace_meter(area: AreaState, event: Event) -> Effect:
    return _set(area, area.pick_home(event, "a meter"), area.meters.gain, area.meters.draw_gains(1)[0])


def leave(area: AreaState, event: Event) -> Effect:
    return _set(area, area.pick_home(event, "a meter"), area.meters.installed, False)


def join(area: AreaState, event: Event) -> Effect:
    installed = area.meters.installed
    waiting = {area.wiring.homes[k].meter_id: int(k) for k in np.flatnonzero(~installed)}
    return _set(area, waiting[area.pick(waiting, event, "a meter not yet installed")], installed, True)


def _fault(array: str, value: float, hours: float, area: AreaState, event: Event) -> Effect:
    """Set one of the meters' arrays. Faults do not overlap, or undoing one would bring back another."""
    meters = area.meters
    faulty = meters.silent | (meters.scale != 1) | (meters.clock_error != 0) | ~np.isnan(meters.stuck_at)
    home = area.pick_home(event, "a meter without a fault", lambda k: not faulty[k])
    if event.kind == "stuck":
        value *= area.wiring.homes[home].volts
    return _set(area, home, getattr(meters, array), value, hours)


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
