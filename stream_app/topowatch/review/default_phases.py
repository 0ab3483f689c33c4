"""One alert stands for all of a transformer's phase records that were filled in by default.

Accepting it accepts a wrong record for each of those meters, which is then judged like any other.
"""

from collections.abc import Iterable

from topowatch.review.snapshot import Snapshot
from topowatch.review.standing import Standing
from topowatch.review.values import is_decided
from topowatch_core.alerts import Alert
from topowatch_core.scoring.calibration import SURE


def is_default_phase(standing: Standing) -> bool:
    return standing.alert.field == "default_phase"


def wrong_defaults(summary: Standing, snapshot: Snapshot | None, others: Iterable[Standing]) -> list[Alert]:
    """Those that are surely wrong now, and that have no alert or decision of their own among `others`."""
    if not (snapshot and is_default_phase(summary)):
        return []
    alert = summary.alert
    taken = {s.alert.subject for s in others if s.alert.field == "phase" and s.status != "closed"}
    return [
        Alert(
            "record_mismatch",
            snapshot.area,
            meter.meter_id,
            "phase",
            *meter.compared("phase"),
            changed_at=alert.changed_at,
            detected_at=snapshot.as_of,
            confidence=meter.confidence.phase,
            group=summary.id,
        )
        for meter in snapshot.meters
        if (meter.observed.transformer or alert.area) == alert.subject and meter.meter_id not in taken
        if "phase" in meter.differs and meter.confidence.phase >= SURE and is_decided(meter.observed.phase)
    ]
