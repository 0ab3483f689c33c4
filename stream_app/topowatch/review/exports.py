"""The files that go back to the GIS. They are made on request; the user's own are only read."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct

from topowatch.files.corrections import corrected_meters, corrected_switches
from topowatch.files.outputs import csv_bytes
from topowatch.review.corrections import latest_corrections, outstanding_corrections
from topowatch.review.decisions import Refused
from topowatch.review.snapshot import PLACE_FIELDS, Snapshot, is_decided
from topowatch.review.standing import CORRECTING, Standing, is_group, observed_phase
from topowatch.review.store import ReviewStore
from topowatch_core.alerts import CHANGE_KINDS, iso_time

FILL_CONFIDENCE = 0.99
"""Nobody reviews a filled-in blank, so at most one in a hundred may be wrong."""
CORRECTION_COLUMNS = (
    *("area", "subject", "field", "recorded", "corrected", "transformer", "status"),
    *("changed_at", "confidence", "decided_by", "decided_at", "note", "alert_id"),
)

Changes = dict[str, dict[str, str]]  # meter or switch id -> field -> text


class RecordsQuery(Struct):
    blanks: Annotated[
        Literal["keep", "observed"], Meta(description="observed fills blank cells with confident answers")
    ] = "keep"


def corrections_csv(store: ReviewStore) -> bytes:
    return csv_bytes(CORRECTION_COLUMNS, map(_correction_row, outstanding_corrections(store.queue())))


def _correction_row(standing: Standing) -> tuple:
    alert, decision = standing.alert, standing.decision
    assert decision is not None
    changed_at = iso_time(alert.changed_at) if alert.kind in CHANGE_KINDS else ""
    what = alert.area, alert.subject, alert.field, standing.recorded, standing.value, standing.transformer
    who = decision.name, iso_time(decision.time), decision.note
    return *what, standing.status, changed_at, alert.confidence, *who, standing.id


def records_csv(store: ReviewStore, table: Literal["meters", "switches"], query: RecordsQuery) -> bytes:
    path = getattr(store.record_files, table)
    if path is None:
        raise Refused(f"No file of {table} was given, so there are no columns to export them in.", 404)
    queue = store.queue()
    changes: Changes = defaultdict(dict)
    if query.blanks == "observed":
        # What waits for a decision, or was rejected, must not come in by the back door.
        doubted = {(s.alert.subject, s.alert.field) for s in queue if s.status != "closed"}
        for summary in store.summaries():
            for subject, field, cells in _filled_blanks(store.snapshot(summary.area), table):
                if (subject, field) not in doubted:
                    changes[subject] |= cells
    for standing in latest_corrections(queue, CORRECTING):
        if (standing.alert.field == "state") == (table == "switches"):
            changes[standing.alert.subject] |= _corrected_cells(standing)
    correct = corrected_meters if table == "meters" else corrected_switches
    return correct(path, changes, form=store.record_files.form)


def _corrected_cells(standing: Standing) -> dict[str, str]:
    """An earlier confirmation in the file was of the old value, so it goes with it."""
    field, value = standing.alert.field, standing.value
    seen = standing.decision if standing.status == "confirmed" else None
    if field == "state":
        return {"state": value, "confirmed_at": iso_time(seen.time) if seen else ""}
    if field == "phase":
        return _phase_cells(value, standing.transformer) | {"phase_confirmed": "true" if seen else ""}
    if field == "feeder" and standing.transformer:
        return {"feeder": value, "transformer": standing.transformer}
    return {field: value}


def _phase_cells(phase: str, transformer: str) -> dict[str, str]:
    if is_group(phase):
        return {"phase": "", "phase_group": f"{transformer} {phase}".strip()}
    return {"phase": phase if is_decided(phase) else "", "phase_group": ""}


def _filled_blanks(snapshot: Snapshot | None, table: str) -> Iterator[tuple[str, str, dict[str, str]]]:
    for switch in snapshot.switches if snapshot and table == "switches" else ():
        if not switch.recorded and switch.observed and switch.confidence >= FILL_CONFIDENCE:
            yield switch.switch_id, "state", {"state": switch.observed}
    for meter in snapshot.meters if snapshot and table == "meters" else ():
        for field in PLACE_FIELDS:
            observed = getattr(meter.observed, field)
            if not observed or getattr(meter.confidence, field) < FILL_CONFIDENCE:
                continue
            # A letter that rests on nothing is never written, but its group stands beside any record.
            if field == "phase" and meter.phase_names == "nothing":
                cells = _phase_cells(observed_phase(meter), meter.observed.transformer)
                yield meter.meter_id, field, {"phase_group": cells["phase_group"]}
            elif not getattr(meter.recorded, field):
                cells = _phase_cells(observed, "") if field == "phase" else {field: observed}
                yield meter.meter_id, field, cells
