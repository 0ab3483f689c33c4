"""What the monitor is meant to achieve on each kind of grid and meter, in a single run."""

from topowatch_core.scoring import Score

Figures = dict[str, float | None]

FLOORS = {"phase": 99.5, "feeder": 99, "transformer": 99, "changes_found": 95, "records_found": 90}
CEILINGS = {
    "switches_wrong": 0,
    "false_changes": 0,
    "false_mismatches": 1,
    "junk_alerts": 0,
    "meter_hours": 3,
    "switch_hours": 4,
    "p90_hours": 24,
    "dating_error_hours": 1,
}
_SLOW = {"p90_hours": 120, "dating_error_hours": 12}
_POLLED = {"phase": 98, "feeder": 96, "records_found": 60}
RELAXED: dict[str, dict[str, float]] = {
    "town-winter": {},
    "town-summer": {},
    "town-coarse": _SLOW
    | {"phase": 98, "feeder": 96, "transformer": 98, "changes_found": 85, "records_found": 75}
    | {"false_changes": 1, "false_mismatches": 2, "meter_hours": 18, "switch_hours": 24},
    "town-quiet": {},
    "town-no-records": {"feeder": 98},
    "town-single-phase": {"phase": 99, "feeder": 90},
    "town-polled": _POLLED,
    "town-fine-polled": _POLLED,
    "us-feeder": _SLOW | {"changes_found": 90, "meter_hours": 36},
    "whole-town": {"false_changes": 1, "false_mismatches": 4},
}
METERS_PER_QUALITY_ALERT = 6
"""Outages and gaps explain a few data_quality alerts. More than this is a flood."""


def headline(score: Score, meters: int) -> Figures:
    """The score's figures, and those that the targets need. A delay is that of the slower kind."""
    figures = score.figures()

    def worst(*names: str) -> float | None:
        return max((value for name in names if (value := figures[name]) is not None), default=None)

    flood = max(0, len(score.quality_alerts) - meters // METERS_PER_QUALITY_ALERT)
    return figures | {
        "meter_hours": worst("phase_change_median_hours", "feeder_change_median_hours"),
        "switch_hours": figures["switch_change_median_hours"],
        "p90_hours": worst(*(name for name in figures if name.endswith("p90_hours"))),
        "junk_alerts": len(score.repeats) + flood,
    }


def missed_targets(scenario: str, figures: Figures) -> list[str]:
    return [
        f"{name} {value} (target {target})"
        for name, target in (FLOORS | CEILINGS | RELAXED.get(scenario, {})).items()
        if (value := figures[name]) is not None and (value < target if name in FLOORS else value > target)
    ]
