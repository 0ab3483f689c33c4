"""The views of the review page. Each takes a typed request, like an endpoint of the API, and gives HTML."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from topowatch.review.api import Nothing
from topowatch.review.corrections import outstanding_corrections
from topowatch.review.decisions import in_force, possible_values
from topowatch.review.diagram import diagram
from topowatch.review.plot import plot
from topowatch.review.queries import AlertQuery, AreaQuery, FleetQuery
from topowatch.review.rendering import address, render
from topowatch.review.standing import WAITING, Standing
from topowatch.review.store import ReviewStore


@dataclass(frozen=True, slots=True)
class Visit:
    """What a page knows of its reader."""

    name: str = ""
    done: str = ""
    """The id of an alert that they have just decided on."""
    problem: str = ""
    note: str = ""
    """Why their decision was refused, and the note that they had typed."""


class AlertPageQuery(AlertQuery, kw_only=True):
    """An alert, and the queue through which the reader came to it."""

    alert_id: str

    def queue(self) -> AlertQuery:
        return AlertQuery(q=self.q, status=self.status, kind=self.kind, area=self.area, group=self.group)


def queue_page(store: ReviewStore, query: AlertQuery, visit: Visit) -> str:
    matching = query.of_any_status(store.queue())
    standings = query.with_status(matching)
    counts: Counter[str] = Counter(standing.status for standing in matching)
    counts["all"] = len(matching)
    return render(
        "queue.html",
        query=query,
        total=len(standings),
        standings=query.page_of(standings),
        counts=counts,
        group_sizes=Counter(standing.alert.group for standing in store.queue()),
        visit=visit,
        done=_just_decided(store, visit),
    )


def alert_page(store: ReviewStore, query: AlertPageQuery, visit: Visit) -> str:
    standing = store.standing(query.alert_id)
    alert, evidence = standing.alert, store.evidence(standing.id)
    snapshot = store.snapshot(alert.area)
    choices = possible_values(alert)
    previous, following = neighbours(store, query.queue(), standing.id)
    return render(
        "alert.html",
        standing=standing,
        evidence=evidence,
        plot=plot(standing, evidence.trace),
        choices=choices or (snapshot.names(alert.field) if snapshot and alert.kind != "data_quality" else ()),
        has_area=snapshot is not None,
        event=AlertQuery(group=standing.group).of_any_status(store.queue()),
        can_undo=in_force(standing.history) is not None,
        query=query.queue(),
        previous=previous,
        following=following,
        visit=visit,
        done=_just_decided(store, visit),
    )


def fleet_page(store: ReviewStore, query: FleetQuery, visit: Visit) -> str:
    summaries = query.select(store)
    rows = [(summary, sum(store.open_alerts(summary.area).values())) for summary in query.page_of(summaries)]
    return render("fleet.html", query=query, total=len(summaries), rows=rows)


def area_page(store: ReviewStore, query: AreaQuery, visit: Visit) -> str:
    snapshot = query.snapshot(store)
    meters = query.select(snapshot)
    latest = {s.alert.subject: s for s in reversed(AlertQuery(area=query.area).of_any_status(store.queue()))}

    def link(subject: str) -> str:
        if subject in latest:
            return address(f"/alerts/{latest[subject].id}", area=query.area)
        return address("/area", area=query.area, q=subject) + "#meters"

    return render(
        "area.html",
        query=query,
        snapshot=snapshot,
        summary=snapshot.summary(),
        open_alerts=sum(store.open_alerts(query.area).values()),
        diagram=diagram(snapshot, link),
        total=len(meters),
        meters=query.page_of(meters),
        latest=latest,
    )


def export_page(store: ReviewStore, query: Nothing, visit: Visit) -> str:
    queue = store.queue()
    return render(
        "export.html",
        corrections=outstanding_corrections(queue),
        waiting=sum(standing.status in WAITING for standing in queue),
        files=store.record_files,
    )


def neighbours(store: ReviewStore, query: AlertQuery, alert_id: str) -> tuple[str | None, str | None]:
    """The ids before and after an alert in a queue, even if a decision has just taken it out of that."""
    matching = query.of_any_status(store.queue())
    ids = [s.id for s in matching if s.id == alert_id or query.status in ("all", s.status)]
    if alert_id not in ids:
        return None, None
    place = ids.index(alert_id)
    return ids[place - 1] if place else None, ids[place + 1] if place + 1 < len(ids) else None


def _just_decided(store: ReviewStore, visit: Visit) -> list[Standing]:
    """The alerts that were decided together with `visit.done`, so that one button can undo them all."""
    decided = [standing for standing in store.queue() if standing.history] if visit.done else []
    last = next((standing.history[-1] for standing in decided if standing.id == visit.done), None)
    return [s for s in decided if last and s.history[-1].decided_at == last.decided_at]


PAGES: dict[str, Callable[[ReviewStore, Any, Visit], str]] = {
    "/": queue_page,
    "/alerts/{alert_id}": alert_page,
    "/areas": fleet_page,
    "/area": area_page,
    "/export": export_page,
}
