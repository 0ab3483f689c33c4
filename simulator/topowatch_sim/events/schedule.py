"""When events happen."""

import heapq
from dataclasses import dataclass
from functools import partial

from topowatch_core.alerts import iso_time
from topowatch_sim.events.area_state import AreaState, Impossible
from topowatch_sim.events.disturbances import DISTURBANCES, darken, disconnect
from topowatch_sim.events.rewiring import REWIRING
from topowatch_sim.events.switching import SWITCHING
from topowatch_sim.scenario import Event, Scenario, ScenarioError

ACTIONS = REWIRING | SWITCHING | DISTURBANCES
WARM_UP_SHARE, LONGEST_WARM_UP_DAYS = 3 / 7, 14
LAST_SHARE = 1 / 7
"""Of the days: drawn changes spare them, so that the monitor has time to notice."""
WORKING_DAY = (8 / 24, 16 / 24)
SPARE_METERS = 5
"""Held back for a `join` that recurs. Meters that leave refill the store."""


@dataclass(frozen=True, slots=True)
class Happening:
    """An event as it took place, whether or not it changed the topology."""

    time: int  # epoch seconds
    kind: str
    subject: str


class Schedule:
    def __init__(self, scenario: Scenario, area: AreaState) -> None:
        self._area = area
        self.happenings: list[Happening] = []
        days = scenario.days or float("inf")
        warm_up = scenario.warm_up_days
        if warm_up is None:
            warm_up = min(WARM_UP_SHARE * days, LONGEST_WARM_UP_DAYS)
        for event in scenario.events:
            any_time = event.kind in DISTURBANCES and event.kind != "join"
            first, last = (0, days) if any_time else (warm_up, max(warm_up, days * (1 - LAST_SHARE)))
            if event.every_days:
                self._recur(event, event.every_days, first, area.now + last * 86_400)
                dates = []
            elif event.day is not None:
                dates = [event.day]
            elif scenario.days:
                dates = list(area.rng.uniform(first, last, 1 if event.count is None else event.count))
                if event.working_hours:
                    dates = [day // 1 + area.rng.uniform(*WORKING_DAY) for day in dates]
            else:
                raise ScenarioError(f"event {event.kind}: in an endless scenario, give day or every_days")
            for day in dates:
                area.after(24 * day, partial(self._perform, event))
            if event.kind == "join":
                self._hold_back(event, SPARE_METERS if event.every_days else len(dates) * event.at_once)

    def next_time(self, limit: int) -> int:
        return min(self._area.agenda[0][0], limit) if self._area.agenda else limit

    def advance(self, time: int) -> None:
        """Do everything that is due."""
        area = self._area
        area.now = time
        while area.agenda and area.agenda[0][0] <= time:
            heapq.heappop(area.agenda)[-1]()

    def _recur(self, event: Event, every_days: float, wait_days: float, until: float) -> None:
        def again() -> None:
            if self._area.now < until:
                self._perform(event)
                self._recur(event, every_days, 0, until)

        self._area.after(24 * (wait_days + self._area.rng.exponential(every_days)), again)

    def _perform(self, event: Event) -> None:
        area = self._area
        for _ in range(event.at_once):
            try:
                effect = ACTIONS[event.kind](area, event)
            except Impossible as reason:
                if event.every_days and not event.subject:
                    return
                raise ScenarioError(f"event {event.kind} at {iso_time(area.now)}: {reason}") from None
            self.happenings.append(Happening(area.now, event.kind, effect.subject))
            if hours := event.undo_after_hours or effect.hours:
                area.after(hours, effect.undo)
            if event.outage_hours:
                area.after(event.outage_hours, darken(area, effect.sections))
            if event.dark_minutes:
                area.after(area.rng.uniform(0, event.dark_minutes) / 60, disconnect(area, effect.homes))

    def _hold_back(self, event: Event, meters: int) -> None:
        try:
            for _ in range(meters):
                ACTIONS["leave"](self._area, event)
        except Impossible as reason:
            raise ScenarioError(f"event join: {reason}") from None
