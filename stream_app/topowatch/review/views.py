"""What the API answers with. The OpenAPI description is made from these types."""

from typing import Annotated

from msgspec import Meta, Struct, structs

from topowatch.review.decisions import Decision
from topowatch.review.snapshot import AreaSummary, MeterState, SwitchState
from topowatch.review.standing import Standing, Status, observed_phase
from topowatch.review.wording import sentence
from topowatch_core.alerts import Evidence, Kind
from topowatch_core.topology import NameBasis

Time = Annotated[str, Meta(extra_json_schema={"format": "date-time"})]


class AlertView(Struct):
    """An alert as in alerts.jsonl, and where its review stands. Unnamed phases are given as groups."""

    id: str
    kind: Kind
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
    revision: Annotated[int, Meta(description="The number of decisions on it so far")]

    @classmethod
    def of(cls, standing: Standing) -> "AlertView":
        stated = standing.alert.to_dict()
        stated.update(before=standing.before, after=standing.after)
        del stated["evidence"]
        return cls(
            **stated,
            summary=sentence(standing),
            status=standing.status,
            reason=standing.reason,
            revision=len(standing.history),
        )


class AlertList(Struct):
    total: int
    alerts: list[AlertView]


class AlertDetail(Struct):
    alert: AlertView
    evidence: Evidence
    decisions: list[Decision]


class AreaView(Struct):
    summary: AreaSummary
    open_alerts: Annotated[dict[str, int], Meta(description="By kind; those out for a field check count too")]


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


class Problem(Struct):
    error: str


def with_groups(meter: MeterState) -> MeterState:
    return structs.replace(meter, observed=structs.replace(meter.observed, phase=observed_phase(meter)))
