"""The control room's log of switching operations and of work on meters, done or planned."""

from pathlib import Path
from typing import NamedTuple

from topowatch.errors import BadInput
from topowatch.files.form import DEFAULT_FORMAT, ReadingFormat
from topowatch.files.headers import READING_ROLES
from topowatch.files.record_headers import METER_ROLES, SWITCH_ROLES
from topowatch.files.record_table import read_table
from topowatch.files.spelling import phase_spellings, read_phase, read_state
from topowatch.files.stamps import read_stamp_column
from topowatch_core.records import Work

ROLES = {
    "switch_id": SWITCH_ROLES["switch_id"],
    "timestamp": READING_ROLES["timestamp"],
    "date": READING_ROLES["date"],
    "state": SWITCH_ROLES["state"],
    "meter_id": tuple(word for word in METER_ROLES["meter_id"] if word not in SWITCH_ROLES["switch_id"]),
    "phase": METER_ROLES["phase"],
    "feeder": METER_ROLES["feeder"],
}


class Switching(NamedTuple):
    switch_id: str
    time: int  # epoch seconds
    state: str


def read_switching_log(path: Path, form: ReadingFormat = DEFAULT_FORMAT) -> list[Switching]:
    """The entries for switches."""
    return [
        Switching(one.subject, one.time, one.value) for one in read_work(path, form) if one.field == "state"
    ]


def read_work(path: Path, form: ReadingFormat = DEFAULT_FORMAT) -> list[Work]:
    """In time order; entries of the same time keep the file's order."""
    required = [("switch_id", "meter_id"), ("timestamp", "date"), ("state", "meter_id")]
    table = read_table(path, ROLES, required, form)
    if not table.places:
        return []
    spellings, problems, claims = phase_spellings(table.column("phase")), [], []
    columns = map(table.column, ("switch_id", "state", "meter_id", "phase", "feeder"))
    for place, switch_id, state, meter_id, phase, feeder in zip(table.places, *columns, strict=True):
        if meter_id and not (switch_id and state):
            if (letters := read_phase(phase, spellings)) is None:
                problems.append(
                    f"{place}: phase {phase!r} is not understood; write A, B or C, or leave it blank"
                )
            claims.append((meter_id, "phase" if letters else "feeder" if feeder else "", letters or feeder))
            continue
        if not switch_id:
            problems.append(f"{place}: switch_id is blank; name the switch or remove the row")
        if not (value := read_state(state, table.header_of("state")) or ""):
            problems.append(f"{place}: state {state!r} is not understood; write open or closed")
        claims.append((switch_id, "state", value))
    stamps = [
        f"{date} {time}".strip() if date not in time else time
        for date, time in zip(table.column("date"), table.column("timestamp"), strict=True)
    ]
    try:
        times = read_stamp_column(stamps, table.places, form)
    except BadInput as error:
        problems += error.problems
    if problems:
        raise BadInput(*problems)
    work = (
        Work(subject, time, field, value) for (subject, field, value), time in zip(claims, times, strict=True)
    )
    return sorted(work, key=lambda one: one.time)
