"""What the API answers with. The OpenAPI description is made from these types."""

from typing import Annotated

from msgspec import Meta, Struct, structs

from topowatch.review.decisions import Decision
from topowatch.review.directory import Asset
from topowatch.review.queries import QueuedKind
from topowatch.review.snapshot import AreaSummary
from topowatch.review.standing import Standing, Status
from topowatch.review.states import MeterState, SwitchState
from topowatch.review.wording import sentence
from topowatch_core.alerts import Evidence
from topowatch_core.topology import NameBasis
from topowatch_core.voltages import Balance

Time = Annotated[str, Meta(extra_json_schema={"format": "date-time"})]


class AlertView(Struct):
    """An alert as in alerts.jsonl, and where its review stands. Unnamed phases are given as groups."""

    id: str
    kind: QueuedKind
    area: str
    subject: str
    field: str
    before: str
    after: str
    changed_at: Time
    detected_at: Time
    confidence: float
    group: str
    summary: str
    status: Status
    reason: Annotated[str, Meta(description="Why it closed itself, reopened or took another's decision")]
    revision: Annotated[
        int, Meta(description="The number of decisions so far about this field of the record")
    ]
    seen: Annotated[str, Meta(description="What a crew saw, which may differ from `after`")]
    changed_from: Annotated[Time | None, Meta(description="For a change inside a gap: the gap's start")] = (
        None
    )
    changed_until: Time | None = None
    expected: Annotated[bool, Meta(description="The records had just been brought to the new value")] = False

    @classmethod
    def of(cls, standing: Standing) -> "AlertView":
        stated = standing.alert.to_dict()
        stated.update(area=standing.area, before=standing.before, after=standing.after)
        return cls(
            **{name: value for name, value in stated.items() if name in cls.__struct_fields__},
            summary=sentence(standing),
            status=standing.status,
            reason=standing.reason,
            revision=standing.revision,
            seen=standing.seen,
        )


class AlertList(Struct):
    total: int
    alerts: list[AlertView]


class AlertUpdates(Struct):
    alerts: list[AlertView]
    cursor: Annotated[str, Meta(description="The next request's `since`")]
    more: Annotated[bool, Meta(description="The limit has cut the list short, so ask again at once")]


class AlertDetail(Struct):
    alert: AlertView
    evidence: Evidence
    decisions: list[Decision]


class AreaView(Struct):
    summary: AreaSummary
    open_alerts: Annotated[dict[str, int], Meta(description="By kind; those out for a field check count too")]
    attention: Annotated[list[str], Meta(description="What needs it, the most urgent first")]


class AreaList(Struct):
    total: int
    areas: list[AreaView]


class AreaDetail(Struct):
    area: str
    as_of: Time
    phase_names: Annotated[dict[str, NameBasis], Meta(description="What they rest on, by transformer")]
    supply: Annotated[dict[str, str], Meta(description="The transformer that supplies each feeder now")]
    switches: list[SwitchState]
    total: Annotated[int, Meta(description="Meters that match the query")]
    meters: list[MeterState]
    voltages: Annotated[
        dict[str, list[Balance]], Meta(description="By transformer, a day each, oldest first")
    ]


class MeterDetail(Struct):
    area: str
    address: str
    meter: MeterState
    alerts: list[AlertView]
    decisions: list[Decision]


class Found(Struct):
    asset: Asset
    id: str
    area: str
    address: str


class Problem(Struct):
    error: str


def with_groups(meter: MeterState) -> MeterState:
    return structs.replace(meter, observed=structs.replace(meter.observed, phase=meter.shown("phase")))
