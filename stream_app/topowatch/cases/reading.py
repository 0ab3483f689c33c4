"""Reads a case's truth, and what a replay of it wrote."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from itertools import repeat
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from topowatch.errors import BadInput
from topowatch.files.cells import read_numbers
from topowatch.files.form import ReadingFormat
from topowatch.files.record_headers import METER_ROLES, SWITCH_ROLES
from topowatch.files.record_table import RecordTable, read_table
from topowatch.files.spelling import phase_spellings, read_phase, read_state
from topowatch.files.stamps import read_stamp_column
from topowatch_core.alerts import CHANGE_KINDS, Alert, Kind
from topowatch_core.readings import TERMINALS
from topowatch_core.records import AreaRecords, SwitchRecord
from topowatch_core.scoring import Change, Findings, TrueChannel, Truth
from topowatch_core.topology import ChannelAnswer, SwitchAnswer

PLACES = ("transformer", "feeder", "phase")
SERVICE = "service_transformer"
_CHANNEL_ROLES = {
    **METER_ROLES,
    **{name: (name,) for name in ("channel", *(f"{p}_confidence" for p in (*PLACES, SERVICE)))},
}
_SWITCH_ROLES = {**SWITCH_ROLES, "confidence": ("confidence",)}
_EVENT_COLUMNS = ("changed_at", "kind", "subject", "before", "after")

_Time = Annotated[datetime, msgspec.Meta(tz=True)]


class _AlertLine(msgspec.Struct):
    kind: Kind
    subject: str
    before: str
    after: str
    changed_at: _Time
    detected_at: _Time
    confidence: Annotated[float, msgspec.Meta(ge=0, le=1)]
    area: str = ""
    field: str = ""


def read_truth(folder: Path, records: list[AreaRecords], form: ReadingFormat) -> Truth:
    """Any of the three files may be missing, and any value blank."""
    meters, switches, events = (folder / f"{name}.csv" for name in ("meters", "switches", "events"))
    if not (meters.exists() or switches.exists() or events.exists()):
        raise BadInput(f"{folder}: holds no meters.csv, switches.csv or events.csv; put the truth there")
    channels = _true_channels(meters, form) if meters.exists() else ()
    changes = _changes(events, form) if events.exists() else None
    listed = {channel.meter_id for channel in channels}
    if changes is None and all(meter.meter_id in listed for area in records for meter in area.meters):
        changes = ()
    return Truth(channels, _true_switches(switches, records, form) if switches.exists() else (), changes)


def read_findings(folder: Path) -> Findings:
    table = read_table(folder / "meters.csv", _CHANNEL_ROLES, ["meter_id", "channel", *PLACES])
    columns: list[list] = [table.column(role) for role in ("meter_id", "channel", *PLACES)]
    columns += [_confidences(table, f"{place}_confidence") for place in PLACES]
    services = table.column(SERVICE), _confidences(table, f"{SERVICE}_confidence")
    channels = [
        replace(answer, service_transformer=service, service_transformer_confidence=confidence)
        for answer, service, confidence in zip(
            map(ChannelAnswer, *columns, repeat("nothing")), *services, strict=True
        )
    ]
    switches = []
    if (folder / "switches.csv").exists():
        table = read_table(folder / "switches.csv", _SWITCH_ROLES, ["switch_id", "state"])
        states = table.column("switch_id"), table.column("state"), _confidences(table, "confidence")
        switches = list(map(SwitchAnswer, *states))
    return Findings(channels, switches, list(_alerts(folder / "alerts.jsonl")))


def _confidences(table: RecordTable, role: str) -> list[float]:
    """An answer that gives none claims to be certain."""
    return np.nan_to_num(read_numbers(table.series(role))[0], nan=1.0).tolist()


def _alerts(path: Path) -> Iterator[Alert]:
    try:
        lines = path.read_bytes().splitlines()
    except OSError as error:
        raise BadInput(
            f"{path}: cannot be read ({error.strerror}); give the folder that replay wrote"
        ) from None
    for number, line in enumerate(lines, 1):
        try:
            a = msgspec.json.decode(line, type=_AlertLine)
        except msgspec.DecodeError as error:
            raise BadInput(f"{path}, line {number}: is not an alert ({error}); replay again") from None
        times = int(a.changed_at.timestamp()), int(a.detected_at.timestamp())
        yield Alert(a.kind, a.area, a.subject, a.field, a.before, a.after, times[0], times[1], a.confidence)


def _parsed(table: RecordTable, role: str, parse: Callable[[str], str | None], good: str) -> list[str]:
    texts = table.column(role)
    values = [parse(text) for text in texts]
    if bad := [row for row, value in enumerate(values) if value is None]:
        raise BadInput(
            *(f"{table.places[row]}: {texts[row][:40]!r} is not a {role}; write {good}" for row in bad)
        )
    return [value or "" for value in values]


def parsed_phases(table: RecordTable) -> list[str]:
    spellings = phase_spellings(table.column("phase"))
    return _parsed(table, "phase", lambda text: read_phase(text, spellings), "A, B or C")


def parsed_states(table: RecordTable) -> list[str]:
    header = table.header[table.position["state"]]
    return _parsed(table, "state", lambda text: read_state(text, header), "open or closed")


def _true_channels(path: Path, form: ReadingFormat) -> tuple[TrueChannel, ...]:
    """A row without a channel is a whole meter, with one letter of its phase per terminal."""
    table = read_table(path, _CHANNEL_ROLES, ["meter_id", (*PLACES, SERVICE)], form)
    phases = parsed_phases(table)
    terminals = _parsed(
        table, "channel", lambda t: t.upper() if t.upper() in ("", *TERMINALS) else None, "L1, L2 or L3"
    )
    ids, transformers, feeders, services = map(table.column, ("meter_id", "transformer", "feeder", SERVICE))
    channels: dict[tuple[str, str], tuple[TrueChannel, str]] = {}
    for row, place in enumerate(table.places):
        whole_meter = zip(TERMINALS, phases[row] or [""], strict=False)
        for terminal, phase in [(terminals[row], phases[row])] if terminals[row] else whole_meter:
            channel = TrueChannel(ids[row], terminal, transformers[row], feeders[row], phase, services[row])
            first, first_place = channels.setdefault((ids[row], terminal), (channel, place))
            if first != channel:
                raise BadInput(f"{place}: {ids[row]!r} differs from {first_place}; correct or remove one row")
    return tuple(channel for channel, _ in channels.values() if channel.meter_id)


def _true_switches(path: Path, records: list[AreaRecords], form: ReadingFormat) -> tuple[SwitchRecord, ...]:
    """Their ends, if left out, are the recorded ones."""
    table = read_table(path, _SWITCH_ROLES, ["switch_id", "state"], form)
    states = parsed_states(table)
    ends = {s.switch_id: (s.from_node, s.to_node) for area in records for s in area.switches}
    rows = zip(table.column("switch_id"), table.column("from"), table.column("to"), states, strict=True)
    return tuple(SwitchRecord(name, *ends.get(name, (near, far)), state) for name, near, far, state in rows)


def _changes(path: Path, form: ReadingFormat) -> tuple[Change, ...]:
    table = read_table(path, {name: (name,) for name in _EVENT_COLUMNS}, _EVENT_COLUMNS, form)
    kinds = _parsed(
        table, "kind", lambda text: text if text in CHANGE_KINDS else None, " or ".join(CHANGE_KINDS)
    )
    times = read_stamp_column(table.column("changed_at"), table.places, form) if table.places else []
    changes = map(
        Change, times, kinds, table.column("subject"), table.column("before"), table.column("after")
    )
    return tuple(sorted(changes, key=lambda change: change.changed_at))
