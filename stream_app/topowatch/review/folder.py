"""The review of a finished replay, kept in its output folder.

report.html
review/findings.msgpack   alerts with their evidence, and the areas; each replay writes it anew
review/records.json       how to read the copies of the record files beside it
review/decisions.jsonl    only ever appended to
"""

import logging
import os
from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from topowatch.errors import BadInput, Failure
from topowatch.files.form import DEFAULT_FORMAT, ReadingFormat
from topowatch.files.outputs import write_file
from topowatch.review.decisions import Decision
from topowatch.review.formats import (
    FORMAT_VERSION,
    AlertEntry,
    AreaEntry,
    Entry,
    Versioned,
    decode_versioned,
    pack_entries,
    unpack_entries,
)
from topowatch.review.report import report
from topowatch.review.snapshot import Snapshot
from topowatch.review.store import RecordFiles, ReviewStore
from topowatch_core.alerts import Alert

FINDINGS, RECORDS, DECISIONS = "findings.msgpack", "records.json", "decisions.jsonl"


class _RecordCopies(Versioned):
    meters: str | None
    switches: str | None
    form: ReadingFormat


def write_review(
    out: Path,
    snapshots: Iterable[Snapshot],
    alerts: Iterable[Alert],
    *,
    meters: Path | None,
    switches: Path | None,
    readings_used: int,
    rejected: Mapping[str, int],
    form: ReadingFormat = DEFAULT_FORMAT,
) -> None:
    """Writes the report and what `serve` needs. Decisions that are there are kept."""
    folder = out / "review"
    folder.mkdir(parents=True, exist_ok=True)
    snapshots, by_id = list(snapshots), {alert.id: alert for alert in alerts}
    entries: list[Entry] = [*map(AreaEntry.of, snapshots), *map(AlertEntry.of, by_id.values())]
    copies = _RecordCopies(
        FORMAT_VERSION, _copy(meters, folder, "meters"), _copy(switches, folder, "switches"), form
    )
    write_file(folder / RECORDS, msgspec.json.encode(copies))
    write_file(folder / FINDINGS, pack_entries(entries))

    store = FolderStore(out)
    standings = [replace(s, alert=by_id[s.id]) for s in store.queue() if s.id in by_id]
    write_file(out / "report.html", report(snapshots, standings, readings_used, rejected).encode())


class FolderStore(ReviewStore):
    """Follows the folder: a new replay into it, or another server's decisions, show at the next request."""

    def __init__(self, out: Path) -> None:
        super().__init__()
        self._folder = out / "review"
        self._findings_read: tuple[int, int] | None = None
        self._decisions_read: tuple[int, int] | None = None
        self.refresh()

    def refresh(self) -> None:
        with self._lock:
            try:
                self._follow_findings()
                self._follow_decisions()
            except FileNotFoundError:
                out = self._folder.parent
                raise BadInput(f"{out}: holds no replay; give the --out folder of topowatch replay") from None
            except OSError as error:
                raise BadInput(f"{error.filename}: cannot be read ({error.strerror})") from None

    def _follow_findings(self) -> None:
        findings = self._folder / FINDINGS
        written = _written(findings)
        if written == self._findings_read:
            return
        entries, path = unpack_entries(findings.read_bytes(), str(findings)), self._folder / RECORDS
        copies = decode_versioned(msgspec.json.decode, path.read_bytes(), _RecordCopies, str(path))
        # Only the name counts, so that a folder from elsewhere cannot make the export read another file.
        meters, switches = (
            self._folder / Path(n).name if n else None for n in (copies.meters, copies.switches)
        )
        self.record_files = RecordFiles(meters, switches, copies.form)
        self._reset()
        self._take_in(entries)
        self._findings_read, self._decisions_read = written, None

    def _follow_decisions(self) -> None:
        path = self._folder / DECISIONS
        if path.exists() and (written := _written(path)) != self._decisions_read:
            lines = enumerate(path.read_bytes().removeprefix(BOM_UTF8).splitlines(), 1)
            decisions = [_decision(line, f"{path}, line {number}") for number, line in lines if line.strip()]
            self._take_in(d for d in decisions if d and d not in self._histories.get(d.alert_id, ()))
            self._decisions_read = written

    def _keep_decisions(self, decisions: list[Decision]) -> None:
        path = self._folder / DECISIONS
        try:
            with path.open("a+b") as log:
                log.seek(max(log.tell() - 1, 0))
                line_end = b"" if log.read(1) in (b"", b"\n") else b"\n"
                log.write(line_end + b"".join(decision.to_json() + b"\n" for decision in decisions))
                log.flush()
                os.fsync(log.fileno())
        except OSError as error:
            raise Failure(f"{path}: cannot be written ({error.strerror})") from None
        self.refresh()


def _written(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _decision(line: bytes, source: str) -> Decision | None:
    """None for a line that a crash cut off, which was before anyone was told that it was saved."""
    try:
        msgspec.json.decode(line, type=msgspec.Raw)
    except msgspec.DecodeError:
        if line.startswith(b"{"):
            logging.getLogger(__name__).warning("%s: is not whole, and is left out", source)
            return None
    return Decision.from_json(line, source)


def _copy(records: Path | None, folder: Path, table: str) -> str | None:
    """The export must not depend on a file that may move or change. The suffixes tell its format."""
    if records is None:
        return None
    name = f"recorded-{table}{''.join(records.suffixes[-2:])}"
    write_file(folder / name, records.read_bytes())
    return name
