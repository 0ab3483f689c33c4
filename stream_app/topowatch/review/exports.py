"""The files that go back to the GIS. They are made on request; the user's own are only read."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import Annotated, Literal

from msgspec import Meta, Struct

from topowatch.files.corrections import corrected_meters, corrected_switches
from topowatch.files.safe_csv import csv_bytes
from topowatch.review.corrections import latest_corrections, outstanding_corrections
from topowatch.review.decisions import Refused
from topowatch.review.snapshot import Snapshot, is_decided
from topowatch.review.standing import CORRECTING, Standing, is_group, observed_phase
from topowatch.review.store import ReviewStore
from topowatch_core.alerts import CHANGE_KINDS, iso_time

FILL_CONFIDENCE = 0.99
"""Nobody reviews a filled-in blank, so at most one in a hundred may be wrong."""
CORRECTION_COLUMNS = (
    *("area", "subject", "field", "recorded", "corrected", "transformer", "status"),
    *("changed_at", "confidence", "decided_by", "decided_at", "note", "alert_id"),
)

Cells = dict[str, str]  # by field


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
    changes: dict[str, Cells] = defaultdict(dict)  # by meter or switch id
    if query.blanks == "observed":
        # What waits for a decision, or was rejected, must not come in by the back door.
        doubted = {(s.alert.subject, s.alert.field) for s in queue if s.status != "closed"}
        fill = _meter_blanks if table == "meters" else _switch_blanks
        for snapshot in filter(None, (store.snapshot(summary.area) for summary in store.summaries())):
            for subject, field, cells in fill(snapshot):
                if (subject, field) not in doubted:
                    changes[subject] |= cells

    @cache
    def feeders_of(area: str) -> list[str]:
        snapshot = store.snapshot(area)
        return snapshot.names("feeder") if snapshot else []

    for standing in latest_corrections(queue, CORRECTING):
        if (standing.alert.field == "state") == (table == "switches"):
            changes[standing.alert.subject] |= _corrected_cells(standing, feeders_of)
    correct = corrected_meters if table == "meters" else corrected_switches
    return correct(path, changes, form=store.record_files.form)


def _corrected_cells(standing: Standing, feeders_of: Callable[[str], list[str]]) -> Cells:
    """An earlier confirmation in the file was of the old value, so it goes with it."""
    field, value = standing.alert.field, standing.value
    seen = standing.decision if standing.status == "confirmed" else None
    if field == "state":
        return {"state": value, "confirmed_at": iso_time(seen.time) if seen else ""}
    if field == "phase":
        return _phase_cells(value, standing.transformer) | {"phase_confirmed": "true" if seen else ""}
    if field == "feeder":
        cells = _feeder_cells(value, is_named=bool(seen) or value in feeders_of(standing.alert.area))
        return cells | ({"transformer": standing.transformer} if standing.transformer else {})
    return {field: value}


def _phase_cells(phase: str, transformer: str) -> Cells:
    if is_group(phase):
        return {"phase": "", "phase_group": f"{transformer} {phase}".strip()}
    return {"phase": phase if is_decided(phase) else "", "phase_group": ""}


def _feeder_cells(feeder: str, is_named: bool) -> Cells:
    """A name that the monitor made up must not come back to it as a record."""
    return {"feeder": feeder, "feeder_group": ""} if is_named else {"feeder": "", "feeder_group": feeder}


def _switch_blanks(snapshot: Snapshot) -> Iterator[tuple[str, str, Cells]]:
    for switch in snapshot.switches:
        if not switch.recorded and switch.observed and switch.confidence >= FILL_CONFIDENCE:
            yield switch.switch_id, "state", {"state": switch.observed}


def _meter_blanks(snapshot: Snapshot) -> Iterator[tuple[str, str, Cells]]:
    feeders = set(snapshot.names("feeder"))
    for meter in snapshot.meters:
        recorded, observed, confidence = meter.recorded, meter.observed, meter.confidence
        if not recorded.transformer and confidence.transformer >= FILL_CONFIDENCE:
            yield meter.meter_id, "transformer", {"transformer": observed.transformer}
        if not recorded.feeder and confidence.feeder >= FILL_CONFIDENCE:
            yield meter.meter_id, "feeder", _feeder_cells(observed.feeder, observed.feeder in feeders)
        # A record that rests on nothing is no better than a blank: it stays, and its group stands beside it.
        if (not recorded.phase or meter.phase_names == "nothing") and confidence.phase >= FILL_CONFIDENCE:
            cells = _phase_cells(observed_phase(meter), observed.transformer)
            yield meter.meter_id, "phase", {"phase_group": cells["phase_group"]} if recorded.phase else cells
