"""The changes to records that follow from decisions."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from topowatch.review.standing import CORRECTING, Standing
from topowatch_core.records import AreaRecords


@dataclass(frozen=True, slots=True)
class Confirmation:
    """What a crew saw."""

    subject: str
    field: str
    value: str
    transformer: str  # that of a confirmed feeder, if known
    seen_at: int  # epoch seconds


def latest_corrections(standings: Iterable[Standing], statuses: tuple[str, ...]) -> list[Standing]:
    """For each field of each record, the last decided of the alerts that have one of these statuses."""
    decided = [
        (standing.decision.decided_at, standing.alert.detected_at, standing.id, standing)
        for standing in standings
        if standing.decision and standing.status in statuses and standing.alert.kind != "data_quality"
    ]
    latest = {(s.alert.area, s.alert.subject, s.alert.field): s for *_, s in sorted(decided)}
    return [latest[key] for key in sorted(latest)]


def outstanding_corrections(standings: Iterable[Standing]) -> list[Standing]:
    """Those that have not reached the records yet."""
    return [s for s in latest_corrections(standings, CORRECTING) if s.recorded != s.value]


def confirmations_of(standings: Iterable[Standing]) -> tuple[Confirmation, ...]:
    return tuple(
        Confirmation(
            subject=s.alert.subject,
            field=s.alert.field,
            value=s.value,
            transformer=s.transformer if s.alert.field == "feeder" else "",
            seen_at=s.decision.time,
        )
        for s in latest_corrections(standings, ("confirmed",))
        if s.decision
    )


def with_confirmations(records: AreaRecords, confirmations: tuple[Confirmation, ...]) -> AreaRecords:
    if not confirmations:
        return records
    meters = {meter.meter_id: meter for meter in records.meters}
    switches = {switch.switch_id: switch for switch in records.switches}
    for seen in confirmations:
        if seen.field == "state":
            if switch := switches.get(seen.subject):
                switches[seen.subject] = replace(switch, state=seen.value, confirmed_at=seen.seen_at)
        elif meter := meters.get(seen.subject):
            if seen.field == "phase":
                meter = replace(meter, phase=seen.value, phase_confirmed=True)
            elif seen.field == "feeder":
                meter = replace(meter, feeder=seen.value, transformer=seen.transformer or meter.transformer)
            else:
                meter = replace(meter, transformer=seen.value)
            meters[seen.subject] = meter
    return replace(records, meters=tuple(meters.values()), switches=tuple(switches.values()))
