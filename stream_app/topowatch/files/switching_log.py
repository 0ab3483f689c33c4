"""The control room's log of switching operations, done or planned."""

from pathlib import Path
from typing import NamedTuple

from topowatch.errors import BadInput
from topowatch.files.form import DEFAULT_FORMAT, ReadingFormat
from topowatch.files.headers import READING_ROLES
from topowatch.files.record_headers import SWITCH_ROLES
from topowatch.files.record_table import read_table
from topowatch.files.spelling import read_state
from topowatch.files.stamps import read_stamp_column

ROLES = {
    "switch_id": SWITCH_ROLES["switch_id"],
    "timestamp": READING_ROLES["timestamp"],
    "date": READING_ROLES["date"],
    "state": SWITCH_ROLES["state"],
}


class Switching(NamedTuple):
    switch_id: str
    time: int  # epoch seconds
    state: str


def read_switching_log(path: Path, form: ReadingFormat = DEFAULT_FORMAT) -> list[Switching]:
    """In time order; entries of the same time keep the file's order."""
    table = read_table(path, ROLES, ["switch_id", ("timestamp", "date"), "state"], form)
    if not table.places:
        return []
    switch_ids, written = table.column("switch_id"), table.column("state")
    states = [read_state(text, table.header[table.position["state"]]) or "" for text in written]
    problems = []
    for place, switch_id, text, state in zip(table.places, switch_ids, written, states, strict=True):
        if not switch_id:
            problems.append(f"{place}: switch_id is blank; name the switch or remove the row")
        if not state:
            problems.append(f"{place}: state {text!r} is not understood; write open or closed")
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
    return sorted(map(Switching, switch_ids, times, states), key=lambda entry: entry.time)
