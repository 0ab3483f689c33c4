"""What crews have seen, as the monitor gets it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from topowatch.review.standing import Correction
from topowatch_core.records import AreaRecords, without_export_stamps


@dataclass(frozen=True, slots=True)
class Confirmation:
    subject: str
    field: str
    value: str
    transformer: str  # that of a confirmed feeder, if known
    seen_at: int  # epoch seconds
    valid_from: int  # epoch seconds


def confirmations_of(corrections: Iterable[Correction]) -> tuple[Confirmation, ...]:
    return tuple(
        Confirmation(
            subject=c.subject,
            field=c.field,
            value=c.value,
            transformer=c.transformer if c.field == "feeder" else "",
            seen_at=c.decision.seen_at or c.decision.time,
            valid_from=c.valid_from or 0,
        )
        for c in corrections
        if c.is_confirmed
    )


def with_confirmations(records: AreaRecords, confirmations: tuple[Confirmation, ...]) -> AreaRecords:
    if not confirmations:
        return records
    records = without_export_stamps(records)
    meters = {meter.meter_id: meter for meter in records.meters}
    switches = {switch.switch_id: switch for switch in records.switches}
    for seen in confirmations:
        rows: dict[str, Any] = switches if seen.field == "state" else meters
        if record := rows.get(seen.subject):
            valid_from = max(seen.valid_from, record.valid_from or 0)
            rows[seen.subject] = replace(record, valid_from=valid_from, **_confirmed_fields(seen))
    return replace(records, meters=tuple(meters.values()), switches=tuple(switches.values()))


def _confirmed_fields(seen: Confirmation) -> dict[str, Any]:
    if seen.field == "state":
        return {"state": seen.value, "confirmed_at": seen.seen_at}
    if seen.field == "phase":
        return {"phase": seen.value, "phase_confirmed": True}
    return {seen.field: seen.value} | ({"transformer": seen.transformer} if seen.transformer else {})
