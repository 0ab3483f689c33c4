"""The views of the grid: the fleet, an area, and one transformer, meter or switch."""

from topowatch.review.crews import measured, planned
from topowatch.review.diagram import Diagram, moved_subjects
from topowatch.review.maps import area_map
from topowatch.review.plot import balance_plot, meter_plot, plot
from topowatch.review.queries import (
    AreaQuery,
    AssetQuery,
    FleetQuery,
    PlanQuery,
    Search,
    TransformerQuery,
    history_of,
    known_snapshot,
    meter_in,
    newest_first,
    snapshot_with,
    switch_in,
)
from topowatch.review.queue_pages import Reader, show
from topowatch.review.snapshot import Snapshot
from topowatch.review.store import ReviewStore
from topowatch.review.values import METER_FIELDS, natural, possible_values


def fleet_page(store: ReviewStore, query: FleetQuery, reader: Reader) -> str:
    rows = query.select(store)
    query = query.within(len(rows))
    return show("fleet.html", store, reader, query=query, total=len(rows), rows=query.page_of(rows))


def area_page(store: ReviewStore, query: AreaQuery, reader: Reader) -> str:
    snapshot = known_snapshot(store, query.area)
    meters, standings = query.select(store, snapshot), store.standings(query.area)
    query, moved = query.within(len(meters)), moved_subjects(standings)
    switches = sorted(snapshot.switches, key=lambda switch: (not switch.differs, natural(switch.switch_id)))
    return show(
        "area.html",
        store,
        reader,
        query=query,
        snapshot=snapshot,
        summary=snapshot.summary(),
        attention=next(
            (row for row in FleetQuery(q=query.area).select(store) if row.summary.area == query.area), None
        ),
        diagram=Diagram(snapshot, moved),
        map=area_map(store, snapshot),
        switches=switches,
        total=len(meters),
        meters=query.page_of(meters),
        latest={s.alert.subject: s for s in reversed(newest_first(standings)) if not s.is_visit},
    )


def transformer_page(store: ReviewStore, query: TransformerQuery, reader: Reader) -> str:
    snapshot = snapshot_with(store, "transformer", query.id, query.area)
    balances = snapshot.balances.get(query.id, [])
    is_named = snapshot.phase_names.get(query.id, "nothing") != "nothing"
    return show(
        "transformer.html",
        store,
        reader,
        name=query.id,
        snapshot=snapshot,
        balances=balances,
        is_named=is_named,
        plot=balance_plot(balances, is_named),
        meters=sum(meter.observed.transformer == query.id for meter in snapshot.meters),
    )


def meter_page(store: ReviewStore, query: AssetQuery, reader: Reader) -> str:
    snapshot = snapshot_with(store, "meter", query.id)
    meter = meter_in(snapshot, query.id)
    fields = [f for f in METER_FIELDS if f != "service_transformer" or snapshot.names(f)]
    return _subject_page(
        store,
        reader,
        snapshot,
        query.id,
        asset="meter",
        state=meter,
        choices={
            f: possible_values(f, meter.terminals) or sorted(snapshot.names(f), key=natural) for f in fields
        },
        confidences={field: getattr(meter.confidence, field) for field in fields},
        plot=meter_plot(snapshot, meter, store.recent(snapshot.area)),
    )


def switch_page(store: ReviewStore, query: AssetQuery, reader: Reader) -> str:
    snapshot = snapshot_with(store, "switch", query.id)
    switch = switch_in(snapshot, query.id)
    alerts, _ = history_of(store, snapshot.area, "switch", query.id)
    plots = (plot(standing, store.evidence(standing.id).trace) for standing in alerts)
    return _subject_page(
        store,
        reader,
        snapshot,
        query.id,
        asset="switch",
        state=switch,
        choices={"state": possible_values("state", 0)},
        confidences={"state": switch.confidence},
        plot=next(filter(None, plots), None),
    )


def search_page(store: ReviewStore, query: Search, reader: Reader) -> str:
    areas = FleetQuery(q=query.q).select(store)[: query.limit] if query.words() else []
    return show("search.html", store, reader, query=query, listings=query.listings(store), areas=areas)


def visits_page(store: ReviewStore, query: PlanQuery, reader: Reader) -> str:
    confirmed = [c for c in store.corrections() if c.is_confirmed and query.area in (None, c.standing.area)]
    confirmed.sort(key=lambda correction: correction.decision.decided_at, reverse=True)
    areas = [summary.area for summary in store.summaries()]
    area = areas[0] if len(areas) == 1 and query.area is None else query.area
    snapshot = None if area is None else known_snapshot(store, area)
    plan = planned(store, [snapshot.area]) if snapshot else []
    visited, right = measured(store)
    return show(
        "visits.html",
        store,
        reader,
        confirmed=confirmed,
        area=area,
        areas=sorted(areas, key=natural),
        plan=plan,
        map=area_map(store, snapshot, visits=[visit.subject for visit in plan]) if snapshot else None,
        visited=visited,
        right=right,
    )


def _subject_page(
    store: ReviewStore, reader: Reader, snapshot: Snapshot, name: str, asset: str, **values: object
) -> str:
    standings, decisions = history_of(store, snapshot.area, asset, name)
    ids = {standing.id for standing in standings}
    return show(
        "subject.html",
        store,
        reader,
        name=name,
        asset=asset,
        map=area_map(store, snapshot, around=name),
        snapshot=snapshot,
        alerts=[standing for standing in standings if not standing.is_visit],
        revisions={standing.alert.field: standing.revision for standing in standings},
        corrections={c.field: c for c in store.corrections() if c.standing.id in ids},
        decisions=decisions,
        **values,
    )
