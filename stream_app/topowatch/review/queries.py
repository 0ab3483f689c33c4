"""Filters, search and paging, shared by the page and the API."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, TypeVar

from msgspec import Meta, Struct

from topowatch.review.decisions import MAX_ALERTS_PER_REQUEST, Refused
from topowatch.review.snapshot import AreaSummary, MeterState, Snapshot, is_decided
from topowatch.review.standing import Standing, Status
from topowatch.review.store import ReviewStore
from topowatch_core.alerts import Kind

T = TypeVar("T")


class Paging(Struct, kw_only=True, omit_defaults=True):
    q: Annotated[str, Meta(max_length=500, description="Words that must all occur, in any letter case")] = ""
    offset: Annotated[int, Meta(ge=0)] = 0
    limit: Annotated[int, Meta(ge=1, le=MAX_ALERTS_PER_REQUEST)] = 50

    def page_of(self, rows: Sequence[T]) -> Sequence[T]:
        return rows[self.offset : self.offset + self.limit]

    def words(self) -> list[str]:
        return list(dict.fromkeys(self.q.casefold().split()))


class AlertQuery(Paging, kw_only=True):
    status: Status | Literal["all"] = "open"
    kind: Kind | None = None
    area: str | None = None
    group: Annotated[str | None, Meta(description="Only the alerts of this event")] = None

    def of_any_status(self, queue: list[Standing]) -> list[Standing]:
        if self.area is not None:
            queue = [standing for standing in queue if standing.alert.area == self.area]
        if self.kind:
            queue = [standing for standing in queue if standing.alert.kind == self.kind]
        if self.group:
            queue = [standing for standing in queue if standing.group == self.group]
        for word in self.words():
            queue = [standing for standing in queue if word in standing.search_text]
        return queue

    def with_status(self, standings: Iterable[Standing]) -> list[Standing]:
        return [standing for standing in standings if self.status in ("all", standing.status)]

    def select(self, store: ReviewStore) -> list[Standing]:
        return self.with_status(self.of_any_status(store.queue()))


class FleetQuery(Paging, kw_only=True):
    def select(self, store: ReviewStore) -> list[AreaSummary]:
        """The areas with the most open alerts come first."""
        summaries = store.summaries()
        for word in self.words():
            summaries = [summary for summary in summaries if word in summary.area.casefold()]
        return sorted(summaries, key=lambda summary: -sum(store.open_alerts(summary.area).values()))


class AreaQuery(Paging, kw_only=True):
    area: str
    show: Literal["all", "differing", "undecided", "unobserved"] = "all"

    def snapshot(self, store: ReviewStore) -> Snapshot:
        snapshot = store.snapshot(self.area)
        if snapshot is None:
            raise Refused(f"Nothing is known about an area {self.area} yet.", 404)
        return snapshot

    def select(self, snapshot: Snapshot) -> list[MeterState]:
        """Meters whose record differs come first."""
        meters = [meter for meter in snapshot.meters if self._shows(meter)]
        for word in self.words():
            meters = [meter for meter in meters if word in _search_text(meter)]
        return sorted(meters, key=lambda meter: not meter.differs)

    def _shows(self, meter: MeterState) -> bool:
        match self.show:
            case "differing":
                return bool(meter.differs)
            case "undecided":
                return meter.channels > 0 and not is_decided(meter.observed.phase)
            case "unobserved":
                return not meter.channels
        return True


def _search_text(meter: MeterState) -> str:
    recorded, observed = meter.recorded, meter.observed
    names = (meter.meter_id, recorded.feeder, observed.feeder, recorded.transformer, observed.transformer)
    return "\n".join(names).casefold()
