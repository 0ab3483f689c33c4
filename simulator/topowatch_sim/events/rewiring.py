"""Homes that change phase or feeder."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import permutations

from topowatch_core.records import PHASES
from topowatch_sim.events.area_state import Action, AreaState, Effect
from topowatch_sim.scenario import Event


def change_phase(area: AreaState, event: Event) -> Effect:
    return _change_terminals(area, event, 1, "a single-phase meter")


def rewire(area: AreaState, event: Event) -> Effect:
    return _change_terminals(area, event, 3, "a three-phase meter")


def _pick_movable(area: AreaState, event: Event, wanted: str, fits: Callable[[int], bool]) -> int:
    """Homes are moved only where there are three phases."""
    wiring = area.wiring
    return area.pick_home(
        event, wanted, lambda k: wiring.section(k) not in wiring.grid.phase_counts and fits(k)
    )


def _change_terminals(area: AreaState, event: Event, terminals: int, wanted: str) -> Effect:
    wiring = area.wiring
    home = _pick_movable(
        area,
        event,
        wanted,
        lambda k: len(wiring.homes[k].conductors) == terminals and wiring.phases(k) != event.to,
    )
    now = wiring.phases(home)
    others = [new for new in map("".join, permutations(PHASES, terminals)) if new != now]
    new = area.draw([new for new in others if event.to in ("", new)], f"`to` among {', '.join(others)}")
    shift = PHASES.index(now[0]) - wiring.homes[home].conductors[0]
    return _connect(area, home, {home: tuple((PHASES.index(letter) - shift) % 3 for letter in new)})


def rephase_lateral(area: AreaState, event: Event) -> Effect:
    return _rotate(area, event, [home.lateral for home in area.wiring.homes], "a meter on a lateral")


def rephase_service_transformer(area: AreaState, event: Event) -> Effect:
    return _rotate(area, event, [home.connection for home in area.wiring.homes], "a meter")


def _rotate(area: AreaState, event: Event, groups: list[int | None], wanted: str) -> Effect:
    """Every home in the group of one meter moves on by the same number of phases."""
    wiring = area.wiring
    home = _pick_movable(area, event, wanted, lambda k: groups[k] is not None)
    first = PHASES.index(wiring.phases(home)[0])
    turns = [turn for turn in (1, 2) if event.to in ("", PHASES[(first + turn) % 3])]
    turn = area.draw(turns, "`to` to be another phase")
    members = [k for k, group in enumerate(groups) if group == groups[home]]
    return _connect(
        area, home, {k: tuple((c + turn) % 3 for c in wiring.homes[k].conductors) for k in members}
    )


def _connect(area: AreaState, subject: int, conductors: dict[int, tuple[int, ...]]) -> Effect:
    wiring = area.wiring
    before = {home: wiring.homes[home].conductors for home in conductors}

    def apply(plan: dict[int, tuple[int, ...]]) -> None:
        for home, new in plan.items():
            wiring.rewire(home, new, area.now)

    apply(conductors)
    return Effect(
        wiring.homes[subject].meter_id,
        lambda: apply(before),
        [wiring.section(subject)],
        homes=list(conductors),
    )


def change_feeder(area: AreaState, event: Event) -> Effect:
    wiring, grid = area.wiring, area.wiring.grid
    meters_on = Counter(wiring.section(k) for k, home in enumerate(wiring.homes) if home.meter_id)
    home = area.pick_home(
        event,
        "a meter that is not the last on its feeder",
        lambda k: wiring.feeder(k) not in ("", event.to) and meters_on[wiring.section(k)] > 1,
    )
    old, old_feeder = wiring.homes[home], wiring.section(home)
    # Voltage cannot show a move across a closed switch, so only a scheduled event makes one.
    joined = {far for switch, far in grid.switches_at[old_feeder] if switch.switch_id in wiring.closed}
    feeders = set(grid.feeders) & {event.to} if event.to else set(grid.feeders) - joined - {old_feeder}
    feeders -= set(grid.phase_counts)
    neighbours = [other for other in grid.homes if grid.sections[other.node] in feeders]
    neighbour = area.draw(neighbours, f"a feeder named {event.to}" if event.to else "another feeder")
    # It gets a service cable of its own.
    wiring.move(home, replace(neighbour, connection=-1 - home), area.now)
    return Effect(
        old.meter_id,
        lambda: wiring.move(home, old, area.now),
        [old_feeder, wiring.section(home)],
        homes=[home],
    )


REWIRING: dict[str, Action] = {
    "phase": change_phase,
    "rewire": rewire,
    "lateral": rephase_lateral,
    "service_transformer": rephase_service_transformer,
    "feeder": change_feeder,
}
