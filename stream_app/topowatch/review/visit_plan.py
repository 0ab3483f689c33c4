"""Where to send crews: to name the phases, to check findings, and to measure the accuracy."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import starmap
from types import MappingProxyType
from typing import Literal, NamedTuple

from topowatch.files.safe_csv import csv_bytes
from topowatch.review.sample_rank import sample_rank
from topowatch.review.snapshot import Snapshot
from topowatch.review.states import MeterState
from topowatch.review.values import UNDECIDED
from topowatch_core.alerts import Alert, standing
from topowatch_core.records import PHASES
from topowatch_core.scoring.calibration import SURE

FINDINGS = 20
AUDIT = 72
"""The smallest sample in which no error shows, with 95% confidence, that at least 95% are right."""
FIELDS = ("phase", "feeder", "transformer", "state")
"""What a crew writes down."""
HEADER = (
    *("area", "meter_id", "switch_id", "address", "purpose", "reason"),
    *(*FIELDS, "seen_at", "name", "note"),
    *("finding", "phase_names", *(f"expected_{field}" for field in FIELDS)),
)

Purpose = Literal["naming", "finding", "audit"]


class Visit(NamedTuple):
    area: str
    subject: str
    field: str
    """For the audit, "phase": the crew notes the feeder and the transformer too, if it can."""
    purpose: Purpose
    reason: str
    expected: Mapping[str, str] | None = None
    """The sheet's cells for what the monitor says. Without them, they are looked up in the snapshot."""


def plan_visits(
    snapshots: Sequence[Snapshot],
    waiting: Iterable[Alert],
    findings: int = FINDINGS,
    audit: int = AUDIT,
    seed: int = 0,
) -> list[Visit]:
    """In order of purpose. A meter can be there for several: the audit is drawn regardless of the rest."""
    naming = [visit for snapshot in snapshots for visit in naming_visits(snapshot)]
    areas = {snapshot.area for snapshot in snapshots}
    checks = finding_visits((alert for alert in standing(waiting) if alert.area in areas), findings)
    heard = ((s.area, meter.meter_id) for s in snapshots for meter in s.meters if meter.channels)
    drawn = heapq.nsmallest(audit, heard, key=lambda meter: sample_rank(meter[1], seed))
    return [*naming, *checks, *starmap(audit_visit, drawn)]


def audit_visit(area: str, meter_id: str) -> Visit:
    return Visit(area, meter_id, "phase", "audit", "Drawn at random")


def naming_visits(snapshot: Snapshot) -> Iterator[Visit]:
    """A visit names the groups of a meter's terminals, and two names of three give the third."""
    # Only the surest meter of each wiring can be chosen.
    by_wiring: dict[tuple[str, str], MeterState] = {}
    for meter in snapshot.meters:
        other = by_wiring.setdefault(wiring := (meter.observed.transformer, meter.observed.phase), meter)
        if meter.confidence.phase > other.confidence.phase:
            by_wiring[wiring] = meter
    by_transformer = defaultdict(list)
    for meter in by_wiring.values():
        if meter.observed.transformer and _groups(meter) and meter.phase_names != "field":
            by_transformer[meter.observed.transformer].append(meter)
    for transformer, meters in sorted(by_transformer.items()):
        unnamed = set().union(*map(_groups, meters))
        spare = len(unnamed) == len(PHASES)
        surest = sorted(meters, key=lambda meter: (-meter.confidence.phase, meter.meter_id))
        while len(unnamed) > spare:
            # A meter in doubt would misname a whole phase, so it is taken only if there is no other.
            best = max(surest, key=lambda meter: _worth(meter, unnamed))
            unnamed -= _groups(best)
            reason = f"Names phases at {transformer}"
            yield Visit(snapshot.area, best.meter_id, "phase", "naming", reason, _said_of(best, snapshot))


def _groups(meter: MeterState) -> set[str]:
    return set(meter.observed.phase) - {UNDECIDED}


def _worth(meter: MeterState, unnamed: set[str]) -> tuple[bool, bool, int]:
    named = len(_groups(meter) & unnamed)
    return named > 0, meter.confidence.phase >= SURE, named


def finding_visits(waiting: Iterable[Alert], count: int = FINDINGS) -> list[Visit]:
    """Switches first, as each stands for many meters; then the least certain, where a visit tells most.

    The meters that moved in one event need one visit.
    """
    alerts = sorted(waiting, key=lambda alert: alert.detected_at)
    latest = {(a.area, a.subject, a.field): a for a in alerts if a.field in FIELDS}
    events: dict[str, Alert] = {}
    for alert in sorted(latest.values(), key=lambda a: (a.field != "state", a.confidence, a.subject)):
        if len(events) == count:
            break
        events.setdefault(alert.id if alert.field == "state" else alert.group or alert.id, alert)
    return [Visit(a.area, a.subject, a.field, "finding", _reason(a)) for a in events.values()]


def _reason(alert: Alert) -> str:
    if alert.kind == "record_mismatch":
        return f"Its {alert.field} is recorded as {alert.before}, but looks like {alert.after}"
    return f"Its {alert.field} changed from {alert.before} to {alert.after}"


def plan_csv(
    visits: Sequence[Visit],
    snapshot_of: Callable[[str], Snapshot],
    addresses: Mapping[str, str] = MappingProxyType({}),
) -> bytes:
    """The crews' sheet: a row for each meter or switch, with empty cells for what is seen."""
    together: dict[tuple[str, bool, str], list[Visit]] = defaultdict(list)
    for visit in visits:
        together[visit.area, visit.field == "state", visit.subject].append(visit)
    expected = _expected(visits, snapshot_of)
    rows = [
        {"area": area, "switch_id" if is_switch else "meter_id": subject}
        | {"purpose": " ".join(dict.fromkeys(visit.purpose for visit in group))}
        | {"finding": " ".join(visit.field for visit in group if visit.purpose == "finding")}
        | {"reason": "; ".join(visit.reason for visit in group)}
        | {"address": "" if is_switch else addresses.get(subject, "")}
        | dict(expected.get((area, is_switch, subject), {}))
        for (area, is_switch, subject), group in together.items()
    ]
    return csv_bytes(HEADER, ([row.get(name) for name in HEADER] for row in rows))


def _expected(
    visits: Sequence[Visit], snapshot_of: Callable[[str], Snapshot]
) -> dict[tuple[str, bool, str], Mapping[str, str]]:
    """Unpacking snapshots is most of a plan's cost, so only those that it needs are asked for."""
    expected = {(visit.area, False, visit.subject): visit.expected for visit in visits if visit.expected}
    lacking = [visit for visit in visits if not visit.expected]
    wanted = {visit.subject for visit in lacking}
    for snapshot in map(snapshot_of, {visit.area for visit in lacking}):
        for meter in snapshot.meters:
            if meter.meter_id in wanted:
                expected[snapshot.area, False, meter.meter_id] = _said_of(meter, snapshot)
        for switch in snapshot.switches:
            expected[snapshot.area, True, switch.switch_id] = {"expected_state": switch.observed}
    return expected


def _said_of(meter: MeterState, snapshot: Snapshot) -> dict[str, str]:
    place = meter.observed
    return {
        "phase_names": meter.phase_names,
        "expected_phase": place.phase,
        # No crew can find a feeder whose name the monitor made up.
        "expected_feeder": place.feeder if snapshot.has_feeder(place.feeder) else "",
        "expected_transformer": place.transformer,
    }
