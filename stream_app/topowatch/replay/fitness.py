"""Why answers are blank: what readings lack, by rules of thumb. The monitor itself decides by confidence."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter

from topowatch.replay.area import AreaResult

LONGEST_INTERVAL_MINUTES = 60
COARSEST_VOLTS = 1.0
"""Neighbours differ by tenths of a volt. Rounding to more than this leaves too little of it."""
FINE_VOLTS = 0.5
FINE_INTERVAL_MINUTES = 15
FINE_COVERAGE, LEAST_COVERAGE = 0.85, 0.3
LEAST_CHANNELS = 9
"""Three on each phase: a channel is placed by its neighbours."""
DAYS_NEEDED = {"phase": (2, 4), "feeder": (7, 14), "state": (3, 7), "change": (7, 14)}
"""With fine readings, and with coarse ones."""


@dataclass(frozen=True, slots=True)
class Qualities:
    channels: int
    days: float
    interval: float | None  # minutes
    resolution: float | None  # volts
    coverage: float
    is_polled: bool = False

    @classmethod
    def of(cls, area: AreaResult) -> "Qualities":
        status, is_polled = area.status, any(make.is_polled for make in area.topology.makes)
        used = status.readings - status.pending - sum(status.unused.values())
        days = (
            used
            * (status.interval or 0)
            / 86_400
            / max(status.channels * max(status.coverage, LEAST_COVERAGE), 1)
        )
        minutes = status.interval and status.interval / 60
        return cls(status.channels, days, minutes, status.resolution, status.coverage, is_polled)

    def obstacle(self) -> str:
        """What more days would not mend."""
        interval, resolution = self.interval or 0, self.resolution or 0
        found = {
            "no channel has two readings": self.interval is None,
            f"there are fewer than {LEAST_CHANNELS} usable channels": self.channels < LEAST_CHANNELS,
            f"readings are over {LONGEST_INTERVAL_MINUTES} minutes apart": interval
            > LONGEST_INTERVAL_MINUTES,
            f"voltages are rounded to more than {COARSEST_VOLTS:g} V": resolution > 1.1 * COARSEST_VOLTS,
            f"under {LEAST_COVERAGE:.0%} of the readings are there": interval
            and self.coverage < LEAST_COVERAGE,
        }
        return " and ".join(filter(found.get, found))

    def handicap(self) -> str:
        found = {
            "coarse resolution": (self.resolution or 0) >= FINE_VOLTS,
            "a long interval": (self.interval or 0) > FINE_INTERVAL_MINUTES,
            "many lost readings": self.coverage < FINE_COVERAGE,
            "meters read at different moments": self.is_polled,
        }
        return " and ".join(filter(found.get, found))

    def days_lacking(self, task: str) -> int | None:
        """How many days the task needs, if there are fewer."""
        needed = DAYS_NEEDED[task][bool(self.handicap())]
        return needed if round(self.days, 1) < needed else None

    def why_blank(self, task: str) -> str:
        if obstacle := self.obstacle():
            return obstacle
        if needed := self.days_lacking(task):
            return f"it takes about {needed} days of readings"
        if self.is_polled and task != "state":
            return f"each meter is read at its own minute, so the voltages may group by that, not by {task}"
        handicap = self.handicap()
        return "the voltages are not clear enough" + f", given {handicap}" * bool(handicap)


def answers(area: AreaResult, task: str) -> list[tuple[str, float]]:
    """Each channel's phase or feeder, or each switch's state, with its confidence."""
    if task == "state":
        return [(switch.state, switch.confidence) for switch in area.topology.switches]
    return list(map(attrgetter(task, f"{task}_confidence"), area.topology.channels))


def blank_reasons(areas: Iterable[AreaResult], task: str) -> Counter[str]:
    """How many answers are blank for each reason."""
    reasons: Counter[str] = Counter()
    for area in areas:
        if blank := sum(not answer for answer, _ in answers(area, task)):
            reasons[Qualities.of(area).why_blank(task)] += blank
    return reasons
