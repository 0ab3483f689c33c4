"""The queue, one alert and the export. Each view takes a typed request, like an endpoint, and gives HTML."""

from collections import Counter
from dataclasses import dataclass, field

from msgspec import structs

from topowatch.review.decisions import not_undone
from topowatch.review.default_phases import wrong_defaults
from topowatch.review.maps import area_map
from topowatch.review.plot import plot
from topowatch.review.queries import AlertQuery, Nothing, Order
from topowatch.review.rendering import render
from topowatch.review.standing import WAITING, Standing
from topowatch.review.store import ReviewStore
from topowatch.review.values import possible_values


@dataclass(frozen=True, slots=True)
class Reader:
    """What a page knows of its reader."""

    name: str = ""
    done: str = ""
    """The id of a decision that they have just taken."""
    problem: str = ""
    """Why their form was refused. The rest is what it held."""
    fields: dict[str, str] = field(default_factory=dict)
    ticked: tuple[str, ...] = ()
    is_signed_in: bool = False
    records_zone: str | None = None


class QueueQuery(AlertQuery, kw_only=True):
    order: Order = "attention"


class AlertPageQuery(QueueQuery, kw_only=True):
    """An alert, and the queue through which the reader came to it."""

    alert_id: str

    def queue(self) -> QueueQuery:
        return QueueQuery(**{name: getattr(self, name) for name in QueueQuery.__struct_fields__})


def queue_page(store: ReviewStore, query: QueueQuery, reader: Reader) -> str:
    matching = query.of_any_status(store)
    standings = query.with_status(matching)
    query = query.within(len(standings))
    counts: Counter[str] = Counter(standing.status for standing in matching)
    counts["all"] = len(matching)
    return show(
        "queue.html",
        store,
        reader,
        query=query,
        total=len(standings),
        standings=query.page_of(standings),
        counts=counts,
        group_sizes=Counter(standing.alert.group for standing in store.queue()),
    )


def alert_page(store: ReviewStore, query: AlertPageQuery, reader: Reader) -> str:
    standing = store.standing(query.alert_id)
    alert, evidence = standing.alert, store.evidence(standing.id)
    snapshot = store.snapshot(standing.area)
    choices = possible_values(alert.field, len(alert.after))
    if snapshot and not choices and alert.kind != "data_quality":
        # The alert may name a transformer of another area.
        elsewhere = [alert.after] if store.area_of(alert.field, alert.after) is not None else []
        choices = list(dict.fromkeys([*snapshot.names(alert.field), *elsewhere]))
    queue, previous, following = neighbours(store, query.queue(), standing.id)
    corrections = [c for c in store.corrections() if (c.subject, c.field) == (alert.subject, alert.field)]
    return show(
        "alert.html",
        store,
        reader,
        standing=standing,
        evidence=evidence,
        plot=plot(standing, evidence.trace),
        map=area_map(store, snapshot, around=alert.subject) if snapshot else None,
        choices=choices,
        has_area=snapshot is not None,
        correction=corrections[0] if corrections else None,
        defaults=len(wrong_defaults(standing, snapshot, store.standings(standing.area))),
        event=AlertQuery(group=standing.group).of_any_status(store),
        can_undo=bool(not_undone(standing.history)),
        query=queue,
        previous=previous,
        following=following,
    )


def export_page(store: ReviewStore, query: Nothing, reader: Reader) -> str:
    return show(
        "export.html",
        store,
        reader,
        corrections=[correction for correction in store.corrections() if correction.is_outstanding],
        waiting=sum(standing.status in WAITING for standing in store.queue()),
        files=store.record_files,
    )


def neighbours(
    store: ReviewStore, query: QueueQuery, alert_id: str
) -> tuple[QueueQuery, str | None, str | None]:
    """An alert's page of a queue and the ids around it, even if a decision has just taken it out."""
    ids = [s.id for s in query.of_any_status(store) if s.id == alert_id or query.status in ("all", s.status)]
    if alert_id not in ids:
        return structs.replace(query, offset=0), None, None
    place = ids.index(alert_id)
    return (
        query.at(place),
        ids[place - 1] if place else None,
        ids[place + 1] if place + 1 < len(ids) else None,
    )


def show(template: str, store: ReviewStore, reader: Reader, **values: object) -> str:
    return render(template, store=store, reader=reader, done=_just_decided(store, reader), **values)


def _just_decided(store: ReviewStore, reader: Reader) -> list[Standing]:
    """What was decided together with `reader.done` and by nobody since. One button undoes it all."""
    decided = store.decided() if reader.done else []
    lasts = [(s, s.history[-1]) for s in decided if s.history[-1].alert_id == s.id]
    mine = next((d for standing in decided for d in standing.history if d.id == reader.done), None)
    return [s for s, last in lasts if mine and (last.decided_at, last.name) == (mine.decided_at, mine.name)]
