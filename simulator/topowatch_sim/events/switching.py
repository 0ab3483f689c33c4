"""Switches that move. Apart from a lone `switch`, every feeder stays supplied."""

from collections.abc import Callable
from functools import partial

from topowatch_core.records import CLOSED, OPEN
from topowatch_sim.events.area_state import Action, AreaState, Effect, Impossible
from topowatch_sim.grids.grid import Switch
from topowatch_sim.scenario import Event
from topowatch_sim.wiring import Wiring

RING_HOURS = 24
"""How long `ring_then_open` leaves the ring closed."""

Fits = Callable[[Wiring, Switch, Switch], bool]
"""Whether an event may close the first switch and open the second."""


def operate(area: AreaState, event: Event) -> Effect:
    """One switch to the state `to`, or else to the other one. It may leave feeders dark."""
    wiring = area.wiring
    if event.to not in ("", OPEN, CLOSED):
        raise Impossible(f"`to` must be {OPEN} or {CLOSED}")
    movable = {s.switch_id: s for s in wiring.grid.own_switches if wiring.state(s) != event.to}
    switch = movable[
        area.pick(movable, event, f"a switch that is not {event.to}" if event.to else "a switch")
    ]
    close = wiring.state(switch) == OPEN
    wiring.operate(switch, close, area.now)
    return Effect(switch.switch_id, lambda: wiring.operate(switch, not close, area.now), switch.ends)


def _ring_through(wiring: Wiring, tie: Switch) -> list[Switch]:
    """The closed switches on the ring that closing `tie` makes; none if a side of it is dark."""
    grid = wiring.grid
    if not all(end in wiring.supply for end in tie.ends):
        return []
    near, far = (grid.paths(wiring.supply[end], wiring.closed).get(end) for end in tie.ends)
    if near is None or far is None:
        return []
    return [switch for switch in (*near, *far) if (switch in near) != (switch in far)]


def _reroute(fits: Fits, wanted: str, ring_hours: float | None, area: AreaState, event: Event) -> Effect:
    """Close the subject, and `ring_hours` later (None: never) open another switch of that ring."""
    wiring = area.wiring
    ties = {switch.switch_id: switch for switch in wiring.grid.own_switches if wiring.state(switch) == OPEN}
    options = {
        name: [
            s for s in _ring_through(wiring, tie) if fits(wiring, tie, s) and event.to in ("", s.switch_id)
        ]
        for name, tie in ties.items()
    }
    tie = ties[area.pick((name for name in ties if options[name]), event, wanted)]
    cut = area.draw(options[tie.switch_id], wanted)
    area.last_used[cut.switch_id] = area.now

    def open_if_safe(switch: Switch) -> None:
        # Other work may have changed the ring in the meantime.
        grid, rest = wiring.grid, wiring.closed - {switch.switch_id}
        if set(switch.ends) <= grid.supply(rest, {}).keys():
            wiring.operate(switch, False, area.now)

    def undo() -> None:
        wiring.operate(cut, True, area.now)
        open_if_safe(tie)

    wiring.operate(tie, True, area.now)
    if ring_hours == 0:
        open_if_safe(cut)
    elif ring_hours:
        area.after(ring_hours, lambda: open_if_safe(cut))
    between = set(tie.ends) & set(cut.ends) - set(wiring.grid.transformers)
    return Effect(tie.switch_id, undo, sorted(between) or tie.ends)


def _between_feeders(wiring: Wiring, switch: Switch) -> bool:
    return set(switch.ends) <= set(wiring.grid.feeders)


def _at_head(wiring: Wiring, switch: Switch) -> bool:
    return not set(switch.ends).isdisjoint(wiring.grid.transformers)


def _section(wiring: Wiring, tie: Switch, cut: Switch) -> bool:
    return _between_feeders(wiring, cut) and (_between_feeders(wiring, tie) or _at_head(wiring, tie))


def _across(wiring: Wiring, tie: Switch, cut: Switch) -> bool:
    return _section(wiring, tie, cut) and wiring.supply[tie.ends[0]] != wiring.supply[tie.ends[1]]


def _head(wiring: Wiring, tie: Switch, cut: Switch) -> bool:
    return _between_feeders(wiring, tie) and _at_head(wiring, cut)


def _same_bar(wiring: Wiring, tie: Switch, cut: Switch) -> bool:
    return bool(set(tie.ends) & set(cut.ends) - {*wiring.grid.feeders, *wiring.grid.transformers})


_TIE = "an open tie (see grid.ties)"
SWITCHING: dict[str, Action] = {
    "switch": operate,
    "transfer": partial(_reroute, _section, _TIE, 0),
    "transfer_across": partial(_reroute, _across, f"{_TIE} between two transformers", 0),
    "backfeed": partial(_reroute, _head, _TIE, 0),
    "bar": partial(_reroute, _same_bar, "an open switch of a live bar (see grid.bars)", 0),
    "ring": partial(_reroute, _section, _TIE, None),
    "ring_then_open": partial(_reroute, _section, _TIE, RING_HOURS),
}
