"""Whether readings are good enough for each task. Rules of thumb: the monitor's confidence decides."""

from collections.abc import Iterator
from dataclasses import dataclass

LONGEST_INTERVAL_MINUTES = 60
COARSEST_VOLTS = 1.0
"""Neighbours differ by tenths of a volt. Rounding to more than this leaves too little of it."""
FINE_VOLTS = 0.5
FINE_INTERVAL_MINUTES = 15
FINE_COVERAGE, LEAST_COVERAGE = 0.85, 0.3
IN_STEP_SHARE = 0.8
LEAST_CHANNELS = 9
"""Three on each phase: a channel is placed by its neighbours."""
DAYS_NEEDED = {"Phases": (2, 4), "Feeders": (7, 14), "Switch states": (3, 7), "Changes": (7, 14)}
"""With fine readings, and with coarse ones."""


@dataclass(frozen=True, slots=True)
class Qualities:
    channels: int
    days: float
    interval: int | None  # minutes
    resolution: float | None  # volts
    coverage: float
    in_step_share: float
    has_switches: bool


def verdicts(data: Qualities) -> Iterator[str]:
    interval, resolution = data.interval or 0, data.resolution or 0
    obstacles = {
        "no channel has two readings": data.interval is None,
        f"there are fewer than {LEAST_CHANNELS} usable channels": data.channels < LEAST_CHANNELS,
        f"readings are over {LONGEST_INTERVAL_MINUTES} minutes apart": interval > LONGEST_INTERVAL_MINUTES,
        f"voltages are rounded to more than {COARSEST_VOLTS:g} V": resolution > 1.1 * COARSEST_VOLTS,
        f"under {LEAST_COVERAGE:.0%} of the readings are there": interval and data.coverage < LEAST_COVERAGE,
    }
    handicaps = {
        "coarse resolution": resolution >= FINE_VOLTS,
        "a long interval": interval > FINE_INTERVAL_MINUTES,
        "many lost readings": data.coverage < FINE_COVERAGE,
        "meters read at different moments": data.in_step_share < IN_STEP_SHARE,
    }
    obstacle, handicap = (" and ".join(filter(table.get, table)) for table in (obstacles, handicaps))
    for task, days in DAYS_NEEDED.items():
        if obstacle:
            verdict = f"no: {obstacle}"
        elif task == "Switch states" and not data.has_switches:
            verdict = "not without a table of switches: give --switches or --grid"
        elif round(data.days, 1) < days[bool(handicap)]:
            verdict = f"not yet: give about {days[bool(handicap)]} days"
        elif task == "Changes":
            verdict = (
                f"yes, within a day or more, given {handicap}"
                if handicap
                else "yes, within hours, or a day or two behind service transformers"
            )
        else:
            verdict = f"yes, with more left undecided, given {handicap}" if handicap else "yes"
        yield f"{task + ':':<15}{verdict}"
