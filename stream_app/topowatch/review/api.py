"""The JSON API. An endpoint is a plain function; its annotations and docstring are its description."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from topowatch.review.decisions import Decision, DecisionRequest
from topowatch.review.exports import RecordsQuery, corrections_csv, records_csv
from topowatch.review.queries import AlertQuery, AreaQuery, FleetQuery
from topowatch.review.store import ReviewStore
from topowatch.review.views import (
    AlertDetail,
    AlertList,
    AlertView,
    AreaDetail,
    AreaList,
    AreaView,
    with_groups,
)
from topowatch_core.alerts import iso_time


class AlertId(Struct):
    alert_id: str


class Nothing(Struct):
    pass


def list_alerts(store: ReviewStore, query: AlertQuery) -> AlertList:
    """The queue of alerts, newest first."""
    standings = query.select(store)
    return AlertList(len(standings), [AlertView.of(standing) for standing in query.page_of(standings)])


def get_alert(store: ReviewStore, query: AlertId) -> AlertDetail:
    """One alert with its evidence and its decisions."""
    standing = store.standing(query.alert_id)
    return AlertDetail(AlertView.of(standing), store.evidence(standing.id), standing.history)


def decide(store: ReviewStore, query: DecisionRequest) -> list[Decision]:
    """Accept, reject, send for a field check, confirm from the field, or undo the last of these."""
    return store.decide(query)


def list_areas(store: ReviewStore, query: FleetQuery) -> AreaList:
    """The fleet; areas with the most open alerts come first."""
    summaries = query.select(store)
    return AreaList(
        len(summaries), [AreaView(s, store.open_alerts(s.area)) for s in query.page_of(summaries)]
    )


def get_area(store: ReviewStore, query: AreaQuery) -> AreaDetail:
    """An area's switches and meters, as recorded and as observed."""
    snapshot = query.snapshot(store)
    meters = query.select(snapshot)
    return AreaDetail(
        area=snapshot.area,
        as_of=iso_time(snapshot.as_of),
        phase_names=snapshot.phase_names,
        supply=snapshot.supply,
        switches=snapshot.switches,
        total=len(meters),
        meters=[with_groups(meter) for meter in query.page_of(meters)],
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


ENDPOINTS: dict[tuple[str, str], Callable[[ReviewStore, Any], Any]] = {
    ("GET", "/api/alerts"): list_alerts,
    ("GET", "/api/alerts/{alert_id}"): get_alert,
    ("POST", "/api/decisions"): decide,
    ("GET", "/api/areas"): list_areas,
    ("GET", "/api/area"): get_area,
    ("GET", "/api/export/corrections.csv"): export_corrections,
    ("GET", "/api/export/meters.csv"): export_meters,
    ("GET", "/api/export/switches.csv"): export_switches,
}
