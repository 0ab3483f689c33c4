"""What the page's forms ask for. Each gives the address to go on to, or raises a refusal."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
from aiohttp import web
from multidict import MultiDictProxy

from topowatch.review import clock
from topowatch.review.decisions import DecisionRequest, Refused, SightingsRequest
from topowatch.review.queries import AssetQuery, PlanQuery
from topowatch.review.queue_pages import AlertPageQuery, QueueQuery, neighbours
from topowatch.review.rendering import address
from topowatch.review.sheet import read_sheet
from topowatch.review.store import ReviewStore
from topowatch.review.values import METER_FIELDS

Form = MultiDictProxy[Any]


def ticked(form: Form) -> dict[str, str]:
    """Alert id -> its revision as the reader saw it. A box holds one or more of ID:REVISION."""
    return dict(word.partition(":")[::2] for word in " ".join(map(str, form.getall("alerts", []))).split())


def decide_in_queue(store: ReviewStore, query: QueueQuery, form: Form) -> str:
    return address("/", query, done=_decide(store, form)[1])


def decide_on_alert(store: ReviewStore, query: AlertPageQuery, form: Form) -> str:
    """Leads on to the next alert of the queue."""
    request, done = _decide(store, form)
    queue, previous, following = neighbours(store, query.queue(), query.alert_id)
    onward = request.alerts[0] if request.action == "undo" else following or previous
    return address(f"/alerts/{onward}" if onward else "/", queue, done=done)


def confirm_meter(store: ReviewStore, query: AssetQuery, form: Form) -> str:
    return address("/meter", id=query.id, done=_confirm(store, query.id, METER_FIELDS, form))


def confirm_switch(store: ReviewStore, query: AssetQuery, form: Form) -> str:
    return address("/switch", id=query.id, done=_confirm(store, query.id, ("state",), form))


def upload_sheet(store: ReviewStore, query: PlanQuery, form: Form) -> str:
    if "alerts" in form:
        return address("/visits", query, done=_decide(store, form)[1])
    sheet = form.get("sheet")
    if not isinstance(sheet, web.FileField):
        raise Refused("Choose the crew's sheet first.")
    with sheet.file:
        sightings = read_sheet(sheet.file.read(), store.record_files.form, clock.zone())
    request = msgspec.convert({"sightings": sightings, "name": form.get("name", "")}, SightingsRequest)
    return address("/visits", query, done=max(store.confirm(request), key=lambda one: one.decided_at).id)


def _decide(store: ReviewStore, form: Form) -> tuple[DecisionRequest, str]:
    alerts = ticked(form)
    if not alerts:
        raise Refused("Tick the alerts to decide on first.")
    revisions = {alert_id: revision for alert_id, revision in alerts.items() if revision}
    fields = {**form, "alerts": list(alerts), "revisions": revisions, "seen_at": _seen_at(form)}
    request = msgspec.convert(fields, DecisionRequest, strict=False)
    if request.value and request.action not in ("confirm", "undo"):
        raise Refused(
            f'You chose that the crew saw {request.value}. Press "Confirm from the field", or clear it.'
        )
    return request, store.decide(request)[0].id


def _confirm(store: ReviewStore, subject: str, fields: tuple[str, ...], form: Form) -> str:
    if "alerts" in form:  # the button that undoes a confirmation
        return _decide(store, form)[1]
    common = {"subject": subject, "note": form.get("note", ""), "seen_at": _seen_at(form)}
    sightings = [
        common | {"field": field, "value": form[field], "revision": form.get(f"{field}_revision")}
        for field in fields
        if form.get(field)
    ]
    if not sightings:
        raise Refused("Choose what the crew saw first.")
    request = msgspec.convert(
        {"sightings": sightings, "name": form.get("name", "")}, SightingsRequest, strict=False
    )
    return store.confirm(request)[0].id


def _seen_at(form: Form) -> datetime | None:
    """Browsers send a local time, which is in the zone that the page shows."""
    if not form.get("seen_at"):
        return None
    given = msgspec.convert(f"{form['seen_at']}:00"[:19], datetime)
    return given.replace(tzinfo=ZoneInfo(clock.zone()))
