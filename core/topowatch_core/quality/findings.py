"""Faults as they are found, and the data_quality alerts that they become."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from topowatch_core.alerts import Alert, Evidence

CONFIDENCE = 0.99
"""Faults are found by fixed margins that healthy meters do not reach, not by a fitted model."""
MASS_FAULT_METERS = 10
"""This many meters with one fault at one moment share a cause, such as the head-end, and get one alert."""
LISTED_METERS = 50
"""An alert names this many of the meters that it covers, and counts the rest."""


@dataclass(frozen=True, slots=True)
class Finding:
    interval: int
    since: int  # the interval in which the fault began
    cause: str
    source: int
    detail: str


def quality_alert(
    area: str, subject: str, cause: str, detail: str, since: int, now: int, meter_ids: Sequence[str] = ()
) -> Alert:
    evidence = Evidence(
        tuple(meter_ids[:LISTED_METERS]), (), {"meters": float(len(meter_ids))} if meter_ids else {}
    )
    return Alert(
        "data_quality", area, subject, cause, "", detail, min(since, now), now, CONFIDENCE, "", evidence
    )


def meter_alerts(area: str, faults: Iterable[tuple[str, str, str, int]], now: int) -> list[Alert]:
    """The alerts for faults (cause, meter id, detail, since) that were found at one moment."""
    by_cause: dict[str, dict[str, tuple[str, int]]] = defaultdict(dict)
    for cause, meter_id, detail, since in sorted(faults):
        by_cause[cause].setdefault(meter_id, (detail, since))
    alerts = []
    for cause, meters in by_cause.items():
        if len(meters) < MASS_FAULT_METERS:
            alerts += [quality_alert(area, meter, cause, *fault, now) for meter, fault in meters.items()]
        else:
            since = min(since for _, since in meters.values())
            alerts.append(quality_alert(area, area, cause, f"{len(meters)} meters", since, now, list(meters)))
    return alerts
