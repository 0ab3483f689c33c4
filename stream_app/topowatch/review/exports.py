"""The files that go back to the GIS. They are made on request; the user's own are only read."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Annotated, Literal

from msgspec import Meta, Struct

from topowatch.files.corrections import corrected_meters, corrected_switches
from topowatch.files.safe_csv import csv_bytes
from topowatch.review.decisions import Refused
from topowatch.review.snapshot import Snapshot
from topowatch.review.standing import Correction
from topowatch.review.store import ReviewStore
from topowatch.review.values import is_decided, is_group
from topowatch_core.alerts import iso_time

FILL_CONFIDENCE = 0.99
"""Nobody reviews a filled-in blank, so at most one in a hundred may be wrong."""
CORRECTION_COLUMNS = (
    *("area", "subject", "field", "recorded", "corrected", "transformer", "status"),
    *("changed_at", "confidence", "decided_by", "decided_at", "note", "alert_id", "valid_from", "address"),
)

Cells = dict[str, str]  # by field
Table = Literal["meters", "switches"]


class RecordsQuery(Struct):
    blanks: Annotated[
        Literal["keep", "observed"], Meta(description="observed fills blank cells with confident answers")
    ] = "keep"


def corrections_csv(store: ReviewStore) -> bytes:
    return csv_bytes(
        CORRECTION_COLUMNS,
        ((*_correction_row(c), store.address(c.subject)) for c in store.corrections() if c.is_outstanding),
    )


def _correction_row(correction: Correction) -> tuple:
    standing, decision, value = correction.standing, correction.decision, correction.value
    if is_group(value) and correction.field == "phase" and correction.supplied_by != correction.transformer:
        value = f"{correction.supplied_by} {value}".strip()
    what = (
        standing.area,
        correction.subject,
        correction.field,
        standing.recorded,
        value,
        correction.transformer,
    )
    how = standing.status, _time(correction.changed_at), correction.confidence
    who = decision.name, iso_time(decision.time), decision.note
    return *what, *how, *who, "" if standing.is_visit else standing.id, _time(correction.valid_from)


def records_csv(store: ReviewStore, table: Table, query: RecordsQuery) -> bytes:
    path = getattr(store.record_files, table)
    if path is None:
        raise Refused(f"No file of {table} was given, so there are no columns to export them in.", 404)
    correct = corrected_meters if table == "meters" else corrected_switches
    return correct(path, _changed_cells(store, table, query), form=store.record_files.form)


def network_file(store: ReviewStore, query: RecordsQuery) -> tuple[str, bytes]:
    """Its name and its content."""
    from topowatch.gis.corrected import corrected_grid

    files = store.record_files
    if files.grid is None:
        raise Refused("No --grid was given, so there is no network to export.", 404)
    meters, switches = _changed_cells(store, "meters", query), _changed_cells(store, "switches", query)
    return corrected_grid(files.grid, meters, switches, table=files.meters, form=files.form)


def _changed_cells(store: ReviewStore, table: Table, query: RecordsQuery) -> dict[str, Cells]:
    """By meter or switch id."""
    changes: dict[str, Cells] = defaultdict(dict)
    corrections = [c for c in store.corrections() if (c.field == "state") == (table == "switches")]
    if query.blanks == "observed":
        # What waits for a decision, or was rejected, must not come in by the back door.
        doubted = {(s.alert.subject, s.alert.field) for s in store.queue() if s.status != "closed"}
        fill = _meter_blanks if table == "meters" else _switch_blanks
        for snapshot in store.snapshots():
            for subject, field, cells in fill(snapshot):
                if (subject, field) not in doubted:
                    changes[subject] |= cells
    for correction in corrections:
        cells = changes[correction.subject]
        cells |= _corrected_cells(store, correction)
        # A row holds from when the last of its cells came to.
        if since := _time(correction.valid_from):
            cells["valid_from"] = max(since, cells.get("valid_from", ""))
    return changes


def _corrected_cells(store: ReviewStore, correction: Correction) -> Cells:
    """An earlier confirmation in the file was of the old value, so it goes with it."""
    field, value, decision = correction.field, correction.value, correction.decision
    # Accepting what the record already says takes no earlier crew's word from it.
    if not (correction.is_confirmed or correction.is_outstanding):
        return {field: value}
    if field == "state":
        seen_at = decision.seen_at or decision.time
        return {"state": value, "confirmed_at": iso_time(seen_at) if correction.is_confirmed else ""}
    if field == "phase":
        confirmed = "true" if correction.is_confirmed else ""
        return _phase_cells(value, correction.supplied_by) | {"phase_confirmed": confirmed}
    if field == "service_transformer":
        return {field: value}
    cells = {"transformer": correction.transformer} if correction.transformer else {}
    if field == "feeder":
        cells |= _feeder_cells(value, correction.is_confirmed or store.area_of("feeder", value) is not None)
    area = store.area_of(field, value, correction.standing.area)
    if area not in (None, correction.standing.area):
        # The meter leaves its area, and with it the feeder that it was recorded on.
        cells = {"feeder": "", "area": area} | cells
    return cells


def _time(epoch_seconds: int | None) -> str:
    return iso_time(epoch_seconds) if epoch_seconds else ""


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
    feeders = cache(lambda: set(snapshot.names("feeder")))
    for meter in snapshot.meters:
        recorded, observed, confidence = meter.recorded, meter.observed, meter.confidence
        if not recorded.transformer and confidence.transformer >= FILL_CONFIDENCE:
            yield meter.meter_id, "transformer", {"transformer": observed.transformer}
        if not recorded.feeder and confidence.feeder >= FILL_CONFIDENCE:
            yield meter.meter_id, "feeder", _feeder_cells(observed.feeder, observed.feeder in feeders())
        # A record that rests on nothing is no better than a blank: it stays, and its group stands beside it.
        if (not recorded.phase or meter.phase_names == "nothing") and confidence.phase >= FILL_CONFIDENCE:
            cells = _phase_cells(meter.shown("phase"), observed.transformer)
            yield meter.meter_id, "phase", {"phase_group": cells["phase_group"]} if recorded.phase else cells
