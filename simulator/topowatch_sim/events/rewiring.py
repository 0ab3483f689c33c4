"""Homes that change phase or feeder."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import permutations

from topowatch_core.records import PHASES
from topowatch_sim.events.stage import Action, Effect, Stage
from topowatch_sim.scenario import Event


def change_phase(stage: Stage, event: Event) -> Effect:
    return _change_terminals(stage, event, 1, "a single-phase meter")


def rewire(stage: Stage, event: Event) -> Effect:
    return _change_terminals(stage, event, 3, "a three-phase meter")


def _pick_movable(stage: Stage, event: Event, wanted: str, fits: Callable[[int], bool]) -> int:
    """Homes are moved only where there are three phases."""
    wiring = stage.wiring
    return stage.pick_home(
        event, wanted, lambda k: wiring.section(k) not in wiring.grid.phase_counts and fits(k)
    )


def _change_terminals(stage: Stage, event: Event, terminals: int, wanted: str) -> Effect:
    wiring = stage.wiring
    home = _pick_movable(
        stage,
        event,
        wanted,
        lambda k: len(wiring.homes[k].conductors) == terminals and wiring.phases(k) != event.to,
    )
    now = wiring.phases(home)
    others = [new for new in map("".join, permutations(PHASES, terminals)) if new != now]
    new = stage.draw([new for new in others if event.to in ("", new)], f"`to` among {', '.join(others)}")
    shift = PHASES.index(now[0]) - wiring.homes[home].conductors[0]
    return _connect(stage, home, {home: tuple((PHASES.index(letter) - shift) % 3 for letter in new)})


def rephase_lateral(stage: Stage, event: Event) -> Effect:
    return _rotate(stage, event, [home.lateral for home in stage.wiring.homes], "a meter on a lateral")


def rephase_service_transformer(stage: Stage, event: Event) -> Effect:
    return _rotate(stage, event, [home.connection for home in stage.wiring.homes], "a meter")


def _rotate(stage: Stage, event: Event, groups: list[int | None], wanted: str) -> Effect:
    """Every home in the group of one meter moves on by the same number of phases."""
    wiring = stage.wiring
    home = _pick_movable(stage, event, wanted, lambda k: groups[k] is not None)
    first = PHASES.index(wiring.phases(home)[0])
    turns = [turn for turn in (1, 2) if event.to in ("", PHASES[(first + turn) % 3])]
    turn = stage.draw(turns, "`to` to be another phase")
    members = [k for k, group in enumerate(groups) if group == groups[home]]
    return _connect(
        stage, home, {k: tuple((c + turn) % 3 for c in wiring.homes[k].conductors) for k in members}
    )


def _connect(stage: Stage, subject: int, conductors: dict[int, tuple[int, ...]]) -> Effect:
    wiring = stage.wiring
    before = {home: wiring.homes[home].conductors for home in conductors}

    def apply(plan: dict[int, tuple[int, ...]]) -> None:
        for home, new in plan.items():
            wiring.rewire(home, new, stage.now)

    apply(conductors)
    return Effect(
        wiring.homes[subject].meter_id,
        lambda: apply(before),
        [wiring.section(subject)],
        homes=list(conductors),
    )


def change_feeder(stage: Stage, event: Event) -> Effect:
    wiring, grid = stage.wiring, stage.wiring.grid
    meters_on = Counter(wiring.section(k) for k, home in enumerate(wiring.homes) if home.meter_id)
    home = stage.pick_home(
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
    neighbour = stage.draw(neighbours, f"a feeder named {event.to}" if event.to else "another feeder")
    # It gets a service cable of its own.
    wiring.move(home, replace(neighbour, connection=-1 - home), stage.now)
    return Effect(
        old.meter_id,
        lambda: wiring.move(home, old, stage.now),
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
