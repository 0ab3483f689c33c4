"""A replay's report: one HTML file that needs nothing else, and whose size is bounded."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from markupsafe import Markup
from msgspec import structs

from topowatch.review.attention import Attention
from topowatch.review.diagram import Diagram, moved_subjects
from topowatch.review.maps import area_map
from topowatch.review.plot import plot
from topowatch.review.queries import FleetQuery
from topowatch.review.rendering import render
from topowatch.review.snapshot import AreaSummary, Snapshot
from topowatch.review.standing import WAITING, Standing
from topowatch.review.store import ReviewStore
from topowatch.review.values import UNDECIDED
from topowatch_core.alerts import CHANGE_KINDS

# Nobody reads past these, and the review page has the rest.
MAX_FINDINGS = 300
MAX_PLOTS = 100
MAX_FAULTS = 200
MAX_DIAGRAMS = 20
MAX_DIAGRAM_METERS = 10_000


def report(
    store: ReviewStore,
    snapshots: Sequence[Snapshot],
    standings: Sequence[Standing],
    readings_used: int,
    rejected: Mapping[str, int],
) -> str:
    """`standings` are those of this replay's alerts."""
    ranked = sorted(standings, key=_rank)
    findings = [standing for standing in ranked if standing.alert.kind != "data_quality"]
    faults = [standing for standing in ranked if standing.alert.kind == "data_quality"]
    areas, phases = FleetQuery().select(store), _phase_table(snapshots)
    by_area = {snapshot.area: snapshot for snapshot in snapshots}
    fleet = _total([area.summary for area in areas])
    gaps = [(area.summary.area, gap) for area in areas for gap in by_area[area.summary.area].gaps]
    return render(
        "report.html",
        store=store,
        fleet=fleet,
        changes=sum(standing.alert.kind in CHANGE_KINDS for standing in findings),
        findings=[
            (standing, evidence, plot(standing, evidence.trace) if place < MAX_PLOTS else None)
            for place, standing in enumerate(findings[:MAX_FINDINGS])
            for evidence in [store.evidence(standing.id)]
        ],
        finding_count=len(findings),
        max_plots=MAX_PLOTS,
        phases=phases,
        has_groups=any(observed == "group" for _, observed in phases),
        areas=list(_drawn_areas(store, areas, by_area)),
        area_count=len(snapshots),
        ended=[area for area in areas if area.behind][:MAX_FAULTS],
        gaps=gaps[:MAX_FAULTS],
        gap_count=len(gaps),
        faults=faults[:MAX_FAULTS],
        fault_count=len(faults),
        readings_used=readings_used,
        rejected=[(reason, count) for reason, count in Counter(rejected).most_common() if count],
    )


def _rank(standing: Standing) -> tuple:
    alert = standing.alert
    newest = -alert.detected_at, alert.area, alert.subject, standing.id
    return standing.status not in WAITING, standing.urgency, *newest


def _total(summaries: Sequence[AreaSummary]) -> AreaSummary:
    nothing = AreaSummary("", 0, 0, 0, 0, 0, 0, 0)
    counts = zip(*(structs.astuple(summary)[2:] for summary in [nothing, *summaries]), strict=True)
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


def _drawn_areas(
    store: ReviewStore, areas: Sequence[Attention], snapshots: Mapping[str, Snapshot]
) -> Iterator[tuple[Attention, Snapshot, Diagram, Markup | None]]:
    """Those that most need attention."""
    drawn = 0
    for area in areas[:MAX_DIAGRAMS]:
        snapshot = snapshots[area.summary.area]
        if drawn < MAX_DIAGRAM_METERS:
            diagram = Diagram(snapshot, moved_subjects(store.standings(snapshot.area)))
            yield area, snapshot, diagram, area_map(store, snapshot, links=False)
            drawn += area.summary.meters
