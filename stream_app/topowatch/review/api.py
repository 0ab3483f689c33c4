"""The JSON API. An endpoint is a plain function; its annotations and docstring are its description."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct

from topowatch.review.crews import planned
from topowatch.review.decisions import (
    MAX_ALERTS_PER_REQUEST,
    Decision,
    DecisionRequest,
    Name,
    SightingsRequest,
)
from topowatch.review.exports import RecordsQuery, corrections_csv, network_file, records_csv
from topowatch.review.queries import (
    AlertQuery,
    AreaQuery,
    AssetQuery,
    FleetQuery,
    Limit,
    Nothing,
    PlanQuery,
    Search,
    history_of,
    known_snapshot,
    meter_in,
    snapshot_with,
)
from topowatch.review.sheet import read_sheet
from topowatch.review.store import ReviewStore
from topowatch.review.views import (
    AlertDetail,
    AlertList,
    AlertUpdates,
    AlertView,
    AreaDetail,
    AreaList,
    AreaView,
    Found,
    MeterDetail,
    with_groups,
)
from topowatch.review.visit_plan import plan_csv
from topowatch_core.alerts import iso_time


class AlertId(Struct):
    alert_id: str


class UpdatesQuery(Struct):
    since: Annotated[str, Meta(max_length=40, description="The last answer's `cursor`; none at first")] = ""
    limit: Limit = MAX_ALERTS_PER_REQUEST


class Sheet(Struct):
    """The parameters of a request whose body is a CSV file."""

    name: Name


class Download(NamedTuple):
    name: str
    content: bytes
    type: str = "application/octet-stream"


def list_alerts(store: ReviewStore, query: AlertQuery) -> AlertList:
    """The queue of alerts, newest first."""
    standings = query.select(store)
    return AlertList(len(standings), [AlertView.of(standing) for standing in query.page_of(standings)])


def list_updates(store: ReviewStore, query: UpdatesQuery) -> AlertUpdates:
    """The alerts that have come, or whose review has moved on, since the last request."""
    standings, cursor, has_more = store.updates(query.since, query.limit)
    return AlertUpdates([AlertView.of(standing) for standing in standings], cursor, has_more)


def get_alert(store: ReviewStore, query: AlertId) -> AlertDetail:
    """One alert with its evidence and its decisions."""
    standing = store.standing(query.alert_id)
    return AlertDetail(AlertView.of(standing), store.evidence(standing.id), standing.history)


def decide(store: ReviewStore, query: DecisionRequest) -> list[Decision]:
    """Accept, reject, send for a field check, confirm from the field, or undo the last of these."""
    return store.decide(query)


def confirm(store: ReviewStore, query: SightingsRequest) -> list[Decision]:
    """Record what crews saw at any meters and switches, with or without an alert."""
    return store.confirm(query)


def confirm_sheet(store: ReviewStore, query: Sheet, body: bytes) -> list[Decision]:
    """The same from a crew's sheet, as CSV."""
    form = store.record_files.form
    return store.confirm(SightingsRequest(read_sheet(body, form, form.timezone), query.name))


def search(store: ReviewStore, query: Search) -> list[Found]:
    """Meters, switches, feeders and transformers by a part of their id, and meters by their address."""
    return [Found(*one, store.address(one.name) * (one.asset == "meter")) for one in query.listings(store)]


def get_meter(store: ReviewStore, query: AssetQuery) -> MeterDetail:
    """One meter, as recorded and as observed, with its alerts and decisions."""
    snapshot = snapshot_with(store, "meter", query.id)
    standings, decisions = history_of(store, snapshot.area, "meter", query.id)
    alerts = [AlertView.of(standing) for standing in standings if not standing.is_visit]
    meter = with_groups(meter_in(snapshot, query.id))
    return MeterDetail(snapshot.area, store.address(query.id), meter, alerts, decisions)


def list_areas(store: ReviewStore, query: FleetQuery) -> AreaList:
    """The fleet; the areas that most need attention come first."""
    rows = query.select(store)
    views = [AreaView(r.summary, store.open_alerts(r.summary.area), r.reasons) for r in query.page_of(rows)]
    return AreaList(len(rows), views)


def get_area(store: ReviewStore, query: AreaQuery) -> AreaDetail:
    """An area's switches and meters, as recorded and as observed."""
    snapshot = known_snapshot(store, query.area)
    meters = query.select(store, snapshot)
    return AreaDetail(
        area=snapshot.area,
        as_of=iso_time(snapshot.as_of),
        phase_names=snapshot.phase_names,
        supply=snapshot.supply,
        switches=snapshot.switches,
        total=len(meters),
        meters=[with_groups(meter) for meter in query.page_of(meters)],
        voltages=snapshot.balances,
    )


def export_corrections(store: ReviewStore, query: Nothing) -> bytes:
    """The accepted and the confirmed corrections that the records do not have yet, as CSV."""
    return corrections_csv(store)


def export_meters(store: ReviewStore, query: RecordsQuery) -> bytes:
    """All meter records with the corrections made, as CSV in the input's own columns."""
    return records_csv(store, "meters", query)


def export_switches(store: ReviewStore, query: RecordsQuery) -> bytes:
    """All switch records with the corrections made, as CSV in the input's own columns."""
    return records_csv(store, "switches", query)


def export_network(store: ReviewStore, query: RecordsQuery) -> Download:
    """The layers or the model that were given as the grid, with the corrections made."""
    return Download(*network_file(store, query))


def export_visits(store: ReviewStore, query: PlanQuery) -> bytes:
    """The visit plan, as a CSV sheet for crews to fill in."""
    shown = store.summaries() if query.area is None else [known_snapshot(store, query.area)]
    visits = planned(store, [one.area for one in shown])
    return plan_csv(visits, lambda area: known_snapshot(store, area), store.locations.addresses)


ENDPOINTS: dict[tuple[str, str], Callable[..., Any]] = {
    ("GET", "/api/alerts"): list_alerts,
    ("GET", "/api/alerts/{alert_id}"): get_alert,
    ("GET", "/api/updates"): list_updates,
    ("POST", "/api/decisions"): decide,
    ("POST", "/api/confirmations"): confirm,
    ("POST", "/api/confirmations.csv"): confirm_sheet,
    ("GET", "/api/search"): search,
    ("GET", "/api/meter"): get_meter,
    ("GET", "/api/areas"): list_areas,
    ("GET", "/api/area"): get_area,
    ("GET", "/api/export/corrections.csv"): export_corrections,
    ("GET", "/api/export/meters.csv"): export_meters,
    ("GET", "/api/export/switches.csv"): export_switches,
    ("GET", "/api/export/network"): export_network,
    ("GET", "/api/export/visits.csv"): export_visits,
}
