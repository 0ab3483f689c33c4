"""Filters, search and paging, shared by the page and the API."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, Self, TypeVar

from msgspec import Meta, Struct, structs

from topowatch.review.attention import Attention, ranked
from topowatch.review.clock import moment
from topowatch.review.decisions import MAX_ALERTS_PER_REQUEST, Decision, Refused
from topowatch.review.directory import Listing
from topowatch.review.snapshot import Snapshot
from topowatch.review.standing import Standing, Status
from topowatch.review.states import MeterState, SwitchState
from topowatch.review.store import ReviewStore
from topowatch.review.values import is_decided, natural
from topowatch.review.wording import plain

T = TypeVar("T")
QueuedKind = Literal["phase_change", "feeder_change", "switch_change", "record_mismatch", "data_quality"]
Order = Literal["newest", "attention"]
Words = Annotated[str, Meta(max_length=500, description="Words that must all occur, in any letter case")]
Limit = Annotated[int, Meta(ge=1, le=MAX_ALERTS_PER_REQUEST)]


class Nothing(Struct):
    pass


class AssetQuery(Struct):
    id: str


class TransformerQuery(AssetQuery):
    area: str | None = None


class PlanQuery(Struct):
    area: Annotated[str | None, Meta(description="Only this area; by default the whole fleet")] = None


class Search(Struct, kw_only=True, omit_defaults=True):
    q: Words = ""
    limit: Limit = 50

    def words(self) -> list[str]:
        return list(dict.fromkeys(self.q.casefold().split()))

    def listings(self, store: ReviewStore) -> list[Listing]:
        return store.search(self.words(), self.limit) if self.words() else []


class Paging(Search, kw_only=True):
    offset: Annotated[int, Meta(ge=0)] = 0

    def page_of(self, rows: Sequence[T]) -> Sequence[T]:
        return rows[self.offset : self.offset + self.limit]

    def at(self, row: int) -> Self:
        """The page that holds this row."""
        return structs.replace(self, offset=max(row, 0) // self.limit * self.limit)

    def within(self, total: int) -> Self:
        """The last page, if this one has become empty."""
        return self if self.offset < total else self.at(total - 1)


class AlertQuery(Paging, kw_only=True):
    status: Status | Literal["all"] = "open"
    kind: QueuedKind | None = None
    area: str | None = None
    group: Annotated[str | None, Meta(description="Only the alerts of this event")] = None
    order: Annotated[Order, Meta(description="attention puts changes of the grid before wrong records")] = (
        "newest"
    )

    def of_any_status(self, store: ReviewStore) -> list[Standing]:
        queue = store.queue()
        if self.area is not None:
            # A link from before a renaming still finds its alerts. Exact letter case goes first.
            exact = [s for s in queue if self.area in (s.area, s.alert.area)]
            is_known = exact or any(summary.area == self.area for summary in store.summaries())
            folded = self.area.strip().casefold()
            queue = exact if is_known else [s for s in queue if s.area.casefold() == folded]
        if self.kind:
            queue = [standing for standing in queue if standing.alert.kind == self.kind]
        if self.group:
            queue = [standing for standing in queue if standing.group == self.group]
        for word in self.words():
            may_be_time = re.fullmatch(r"\d*[-:][-:\d]*", word)
            queue = [
                s
                for s in queue
                if word in s.search_text
                or word in store.address(s.alert.subject).casefold()
                or (may_be_time and word in moment(s.alert.detected_at))
            ]
        return sorted(queue, key=lambda standing: standing.urgency) if self.order == "attention" else queue

    def with_status(self, standings: Iterable[Standing]) -> list[Standing]:
        return [standing for standing in standings if self.status in ("all", standing.status)]

    def select(self, store: ReviewStore) -> list[Standing]:
        return self.with_status(self.of_any_status(store))


class FleetQuery(Paging, kw_only=True):
    def select(self, store: ReviewStore) -> list[Attention]:
        """The areas that most need attention come first."""
        summaries = store.summaries()
        fleet_time = max((summary.as_of for summary in summaries), default=0)
        for word in self.words():
            summaries = [summary for summary in summaries if word in summary.area.casefold()]
        return ranked([Attention.of(one, store.standings(one.area), fleet_time) for one in summaries])


class AreaQuery(Paging, kw_only=True):
    area: str
    show: Literal["all", "differing", "undecided", "unobserved", "silent"] = "all"

    def select(self, store: ReviewStore, snapshot: Snapshot) -> list[MeterState]:
        """Meters whose record differs come first."""
        meters = [meter for meter in snapshot.meters if self._shows(meter)]
        for word in self.words():
            meters = [meter for meter in meters if word in _search_text(meter, store.address(meter.meter_id))]
        return sorted(meters, key=lambda meter: (not meter.differs, natural(meter.meter_id)))

    def _shows(self, meter: MeterState) -> bool:
        match self.show:
            case "differing":
                return bool(meter.differs)
            case "undecided":
                return meter.channels > 0 and not is_decided(meter.observed.phase)
            case "unobserved":
                return not meter.channels
            case "silent":
                return meter.silent
        return True


def known_snapshot(store: ReviewStore, area: str) -> Snapshot:
    snapshot = store.snapshot(area)
    if snapshot is None:
        raise Refused(f"Nothing is known about an area {area} yet.", 404)
    return snapshot


def snapshot_with(store: ReviewStore, asset: str, name: str, near: str | None = None) -> Snapshot:
    area = store.area_of(asset, name, near)
    if area is None:
        raise Refused(f"The records list no {asset} {name}.", 404)
    return known_snapshot(store, area)


def meter_in(snapshot: Snapshot, meter_id: str) -> MeterState:
    return _first((meter for meter in snapshot.meters if meter.meter_id == meter_id), meter_id)


def switch_in(snapshot: Snapshot, switch_id: str) -> SwitchState:
    return _first((switch for switch in snapshot.switches if switch.switch_id == switch_id), switch_id)


def history_of(store: ReviewStore, area: str, asset: str, name: str) -> tuple[list[Standing], list[Decision]]:
    """A meter's or a switch's standings, newest first, and its decisions, oldest first."""
    standings = [
        standing
        for standing in newest_first(store.standings(area))
        if standing.alert.subject == name and (standing.alert.field == "state") == (asset == "switch")
    ]
    decisions = {decision.id: decision for standing in standings for decision in standing.history}
    return standings, sorted(decisions.values(), key=lambda decision: decision.decided_at)


def newest_first(standings: Iterable[Standing]) -> list[Standing]:
    return sorted(standings, key=lambda standing: (standing.alert.detected_at, standing.id), reverse=True)


def _first(states: Iterable[T], name: str) -> T:
    """New records may have come since the directory was asked."""
    for state in states:
        return state
    raise Refused(f"The records no longer list {name}.", 404)


def _search_text(meter: MeterState, address: str) -> str:
    recorded, observed = meter.recorded, meter.observed
    names = (meter.meter_id, recorded.feeder, observed.feeder, recorded.transformer, observed.transformer)
    return "\n".join([*names, plain(observed.feeder), recorded.service_transformer, address]).casefold()
