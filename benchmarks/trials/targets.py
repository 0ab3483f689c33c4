"""What the monitor is meant to achieve on each kind of grid and meter, in a single run."""

from topowatch_core.scoring import Score, calibrate

Figures = dict[str, float | None]

FLOORS = {"phase": 99.5, "feeder": 99, "transformer": 99, "changes_found": 90, "records_found": 90}
CEILINGS = {
    "switches_wrong": 0,
    "false_changes": 1,
    "false_mismatches": 1,
    "junk_alerts": 0,
    "sure_but_wrong": 1,
    "meter_hours": 4,
    "switch_hours": 4,
    "p90_hours": 36,
    "dating_error_hours": 1,
}
_SLOW = {"changes_found": 85, "p90_hours": 120, "dating_error_hours": 12}
_ROUGH = {"phase": 98, "feeder": 96, "transformer": 98, "records_found": 70, "false_mismatches": 2}
WITH_CHANGES: dict[str, dict[str, float]] = {
    "town-winter": {},
    "town-summer": {},
    "town-coarse": _ROUGH | _SLOW | {"meter_hours": 18, "switch_hours": 24},
    "us-feeder": _SLOW | {"meter_hours": 36},
    "field-british": _ROUGH | {"phase": 99, "meter_hours": 8, "switch_hours": 18, "p90_hours": 48},
    "field-three-phase": {"meter_hours": 6},
    "field-snapshots": {"meter_hours": 8, "switch_hours": 6},
    "field-mixed-makes": _ROUGH | _SLOW | {"feeder": 95, "meter_hours": 8, "switch_hours": 8},
    "field-australian": {"phase": 99},
    "field-regulated": _SLOW | {"phase": 99, "meter_hours": 36, "records_found": 85, "false_mismatches": 4},
}
STATIC: dict[str, dict[str, float]] = {
    "town-no-records": {"feeder": 98},
    "town-single-phase": {"phase": 99, "feeder": 90},
    "town-polled": _ROUGH,
    "town-hidden-poll": _ROUGH,
    "field-hourly": _ROUGH,
    "field-rural": {"phase": 93, "transformer": 97, "records_found": 60},
    "field-weak-village": {"phase": 97, "feeder": 0},
}
RELAXED = WITH_CHANGES | STATIC
METERS_PER_QUALITY_ALERT = 6
"""Outages and gaps explain a few data_quality alerts. More than this is a flood."""


def headline(score: Score, meters: int) -> Figures:
    """The score's figures, and those that the targets need. A delay is that of the slower kind."""
    figures = score.figures()

    def worst(*names: str) -> float | None:
        return max((value for name in names if (value := figures[name]) is not None), default=None)

    sure = [calibrate(placement.confidences).right_when_sure for placement in score.placements.values()]
    flood = max(0, len(score.quality_alerts) - meters // METERS_PER_QUALITY_ALERT)
    return figures | {
        "meter_hours": worst("phase_change_median_hours", "feeder_change_median_hours"),
        "switch_hours": figures["switch_change_median_hours"],
        "p90_hours": worst(*(name for name in figures if name.endswith("p90_hours"))),
        "sure_but_wrong": max(
            (round(100 * (1 - right), 2) for right in sure if right is not None), default=None
        ),
        "junk_alerts": len(score.repeats) + flood,
    }


def missed_targets(scenario: str, figures: Figures) -> list[str]:
    return [
        f"{name} {value} (target {target})"
        for name, target in (FLOORS | CEILINGS | RELAXED.get(scenario, {})).items()
        if (value := figures[name]) is not None and (value < target if name in FLOORS else value > target)
    ]
