"""Reads a crew's sheet: a row for each meter or switch that was visited, with what was seen there."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from topowatch.errors import BadInput
from topowatch.files.form import ReadingFormat
from topowatch.files.headers import Roles
from topowatch.files.record_cells import phase_column
from topowatch.files.record_headers import METER_ROLES, SWITCH_ROLES
from topowatch.files.record_table import RecordTable, read_table
from topowatch.files.spelling import read_state
from topowatch.files.stamps import read_stamp_column
from topowatch.review.decisions import MAX_SIGHTINGS_PER_REQUEST, Refused, Sighting
from topowatch.review.values import METER_FIELDS

ROLES: Roles = {
    # A header that could mean either, such as "id", is taken for a meter's.
    "meter_id": METER_ROLES["meter_id"],
    "switch_id": [name for name in SWITCH_ROLES["switch_id"] if "switch" in name],
    # What is headed "recorded phase" or "normal state" was not seen.
    **{str(field): (f"seen_{field}", f"{field}_seen", field) for field in (*METER_FIELDS, "state")},
    "seen_at": ("seen_at", "visited_at", "timestamp", "date"),
    "name": ("name", "crew", "seen_by"),
    "note": ("note", "notes", "comment", "remark"),
}
_FILE = "the sheet"


def read_sheet(content: bytes, form: ReadingFormat, zone: str | None) -> list[Sighting]:
    """Blank cells were not looked at. All problems are listed together.

    `form` is that of the user's other files, and `zone` that of times without one.
    """
    form = replace(form, timezone=zone or "UTC")
    with TemporaryDirectory() as folder:
        path = Path(folder, _FILE)
        path.write_bytes(content)
        try:
            table = read_table(path, ROLES, [("meter_id", "switch_id"), (*METER_FIELDS, "state")], form)
            return _sightings(table, form)
        except BadInput as error:
            raise Refused("\n".join(error.problems[:20]).replace(str(path), _FILE.capitalize())) from None


def _sightings(table: RecordTable, form: ReadingFormat) -> list[Sighting]:
    columns = {role: table.column(role) for role in ROLES}
    phases, sightings, problems = phase_column(table, form), [], []
    dated = {row: text for row, text in enumerate(columns["seen_at"]) if text}
    times = read_stamp_column([*dated.values()], [table.places[row] for row in dated], form) if dated else []
    seen_at = {row: datetime.fromtimestamp(time, UTC) for row, time in zip(dated, times, strict=True)}
    for row, place in enumerate(table.places):
        cells = {role: column[row] for role, column in columns.items()}
        read = {"phase": phases.read(cells["phase"]), "state": read_state(cells["state"])}
        for field in (*METER_FIELDS, "state"):
            value, id_role = read.get(field, cells[field]), "switch_id" if field == "state" else "meter_id"
            if value is None:
                problems.append(f"{place}: {cells[field][:40]!r} is not a {field}")
            elif value and not cells[id_role]:
                problems.append(f"{place}: has a {field}, but no {id_role}")
            elif value:
                told = {
                    "subject": cells[id_role],
                    "field": field,
                    "value": value,
                    "seen_at": seen_at.get(row),
                }
                try:
                    sightings.append(
                        msgspec.convert(told | {k: cells[k] for k in ("name", "note")}, Sighting)
                    )
                except msgspec.ValidationError as error:
                    problems.append(f"{place}: {error}")
    if len(sightings) > MAX_SIGHTINGS_PER_REQUEST:
        problems.insert(0, f"The sheet has over {MAX_SIGHTINGS_PER_REQUEST:,} answers; split it")
    if problems or not sightings:
        raise BadInput(*problems or ["The sheet has no answers; fill in what the crew saw"])
    return sightings
