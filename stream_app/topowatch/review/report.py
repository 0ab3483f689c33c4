"""A replay's report: one HTML file that needs nothing else, and whose size is bounded."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from markupsafe import Markup
from msgspec import structs

from topowatch.review.diagram import diagram
from topowatch.review.plot import plot
from topowatch.review.rendering import render
from topowatch.review.snapshot import UNDECIDED, AreaSummary, Snapshot
from topowatch.review.standing import WAITING, Standing
from topowatch.review.wording import KINDS
from topowatch_core.alerts import CHANGE_KINDS

# Nobody reads past these, and the review page has the rest.
MAX_FINDINGS = 300
MAX_PLOTS = 100
MAX_FAULTS = 200
MAX_DIAGRAMS = 20
MAX_DIAGRAM_METERS = 10_000


def report(
    snapshots: Sequence[Snapshot],
    standings: Sequence[Standing],
    readings_used: int,
    rejected: Mapping[str, int],
) -> str:
    """The standings' alerts carry their evidence."""
    ranked = sorted(standings, key=_rank)
    findings = [standing for standing in ranked if standing.alert.kind != "data_quality"]
    faults = [standing for standing in ranked if standing.alert.kind == "data_quality"]
    summaries = [snapshot.summary() for snapshot in snapshots]
    phases = _phase_table(snapshots)
    return render(
        "report.html",
        fleet=_total(summaries),
        changes=sum(standing.alert.kind in CHANGE_KINDS for standing in findings),
        findings=[
            (standing, plot(standing, standing.alert.evidence.trace) if place < MAX_PLOTS else None)
            for place, standing in enumerate(findings[:MAX_FINDINGS])
        ],
        finding_count=len(findings),
        max_plots=MAX_PLOTS,
        phases=phases,
        has_groups=any(observed == "group" for _, observed in phases),
        areas=list(_diagrams(snapshots, summaries)),
        area_count=len(snapshots),
        faults=faults[:MAX_FAULTS],
        fault_count=len(faults),
        readings_used=readings_used,
        rejected=[(reason, count) for reason, count in Counter(rejected).most_common() if count],
    )


def _rank(standing: Standing) -> tuple:
    alert = standing.alert
    urgency = list(KINDS).index(alert.kind), alert.field not in ("supply_fault", "outage", "state")
    return standing.status not in WAITING, urgency, -alert.detected_at, alert.area, alert.subject, standing.id


def _total(summaries: Sequence[AreaSummary]) -> AreaSummary:
    counts = zip(*(structs.astuple(summary)[2:] for summary in summaries), [0] * 6, strict=True)
    return AreaSummary("", max((summary.as_of for summary in summaries), default=0), *map(sum, counts))


def _phase_table(snapshots: Sequence[Snapshot]) -> Counter[tuple[str, str]]:
    """Channels by recorded and observed phase."""
    meters = Counter(
        (meter.recorded.phase, meter.observed.phase or UNDECIDED * meter.channels, meter.phase_names)
        for snapshot in snapshots
        for meter in snapshot.meters
    )
    table: Counter[tuple[str, str]] = Counter()
    for (recorded, observed, basis), count in meters.items():
        for terminal, letter in enumerate(observed):
            column = "group" if basis == "nothing" and letter != UNDECIDED else letter
            table[recorded[terminal : terminal + 1], column] += count
    return table


def _diagrams(
    snapshots: Sequence[Snapshot], summaries: Sequence[AreaSummary]
) -> Iterator[tuple[AreaSummary, Markup]]:
    """The areas whose records differ most."""
    ranked = sorted(
        zip(summaries, snapshots, strict=True),
        key=lambda pair: (-pair[0].differing_switches, -pair[0].differing_meters, pair[0].area),
    )
    drawn = 0
    for summary, snapshot in ranked[:MAX_DIAGRAMS]:
        if drawn < MAX_DIAGRAM_METERS:
            yield summary, diagram(snapshot)
            drawn += summary.meters
