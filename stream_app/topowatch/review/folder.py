"""The review of a finished replay, kept in its output folder.

report.html
review/findings.msgpack   alerts with their evidence, and the areas; each replay writes it anew
review/geography.msgpack  positions and addresses
review/records.json       how to read the copies of the record files beside it
review/decisions.jsonl    only ever appended to
"""

import logging
import shutil
from collections.abc import Container, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

import msgspec

from topowatch.errors import BadInput
from topowatch.files.form import DEFAULT_FORMAT, ReadingFormat
from topowatch.files.outputs import whole_file, write_file
from topowatch.gis.geography import Geography
from topowatch.gis.settings import GridSource
from topowatch.gis.sources import grid_files
from topowatch.review.clock import shown_in
from topowatch.review.decision_log import DecisionLog, decisions_in, written
from topowatch.review.decisions import Decision
from topowatch.review.findings import Findings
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
from topowatch_core.alerts import Alert, Evidence

FINDINGS, RECORDS, DECISIONS = "findings.msgpack", "records.json", "decisions.jsonl"
GEOGRAPHY, GRID = "geography.msgpack", "recorded-grid"


class _GridCopy(msgspec.Struct):
    name: str
    """Blank for a folder of layers."""
    layers: dict[str, str]
    snap_metres: float


class _RecordCopies(Versioned):
    meters: str | None
    switches: str | None
    form: ReadingFormat
    grid: _GridCopy | None = None


class _Geographies(Versioned):
    areas: dict[str, Geography]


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
    geography: Mapping[str, Geography] | None = None,
    grid: GridSource | None = None,
    traced: Mapping[str, bytes] = MappingProxyType({}),
) -> None:
    """Writes the report and what `serve` needs. Decisions that are there are kept.

    `traced` is the packed evidence, by id, of the alerts that come without their traces to save memory.
    """
    folder = out / "review"
    folder.mkdir(parents=True, exist_ok=True)
    snapshots, by_id = list(snapshots), {alert.id: alert for alert in alerts}
    entries: list[Entry] = [*map(AreaEntry.of, snapshots)]
    entries += (AlertEntry.of(alert, traced.get(name, b"")) for name, alert in by_id.items())
    earlier = _decided_entries(folder, by_id, traced)
    copies = _RecordCopies(
        FORMAT_VERSION,
        _copy(meters, folder, "meters"),
        _copy(switches, folder, "switches"),
        form,
        _copy_grid(grid, folder),
    )
    write_file(folder / RECORDS, msgspec.json.encode(copies))
    write_file(
        folder / GEOGRAPHY, msgspec.msgpack.encode(_Geographies(FORMAT_VERSION, dict(geography or {})))
    )
    write_file(folder / FINDINGS, pack_entries([*entries, *earlier]))
    del entries  # the store reads its own

    store = FolderStore(out)
    standings = [standing for standing in store.queue() if standing.id in by_id]
    with shown_in(form.timezone):
        page = report(store, snapshots, standings, readings_used, rejected)
    write_file(out / "report.html", page.encode())


def _decided_entries(folder: Path, alerts: Mapping[str, Alert], traced: Container[str]) -> list[AlertEntry]:
    """The evidence and the withdrawals of decided alerts, where the new replay does not bring them again."""
    log, findings = folder / DECISIONS, folder / FINDINGS
    if not (log.exists() and findings.exists()):
        return []
    decided = {decision.alert_id for decision in decisions_in(log.read_bytes(), log)}
    try:
        entries = unpack_entries(findings.read_bytes(), str(findings))
    except BadInput as error:
        logging.getLogger(__name__).warning("The earlier findings are replaced unread: %s", error)
        return []
    kept = []
    for entry in entries:
        if isinstance(entry, AlertEntry) and (entry.alert.withdraws or entry.alert.id) in decided:
            again = alerts.get(entry.alert.withdraws or entry.alert.id)
            if again is None:
                kept.append(entry)
            elif again.evidence.trace is None and again.id not in traced and not entry.alert.withdraws:
                kept.append(AlertEntry(replace(again, evidence=Evidence()), entry.evidence))
    return kept


class FolderStore(ReviewStore):
    """Follows the folder: a new replay into it, or another server's decisions, show at the next request."""

    def __init__(self, out: Path) -> None:
        super().__init__()
        self._folder = out / "review"
        self._findings_read: tuple[int, int] | None = None
        self._log = DecisionLog(self._folder / DECISIONS)
        self.refresh()

    def refresh(self) -> None:
        with self._lock:
            try:
                self._follow()
            except FileNotFoundError:
                out = self._folder.parent
                raise BadInput(f"{out}: holds no replay; give the --out folder of topowatch replay") from None
            except OSError as error:
                raise BadInput(f"{error.filename}: cannot be read ({error.strerror})") from None

    def _follow(self) -> None:
        findings = self._folder / FINDINGS
        stamp = written(findings)
        if stamp == self._findings_read and (decisions := self._log.appended()) is not None:
            self._take_in(decision for decision in decisions if not self._findings.has(decision))
            return
        self._findings_read = None
        entries, path = unpack_entries(findings.read_bytes(), str(findings)), self._folder / RECORDS
        copies = decode_versioned(msgspec.json.decode, path.read_bytes(), _RecordCopies, str(path))
        # Only the name counts, so that a folder from elsewhere cannot make the export read another file.
        meters, switches = (
            self._folder / Path(n).name if n else None for n in (copies.meters, copies.switches)
        )
        grid = None
        if copy := copies.grid:
            name = Path(copy.name).name.removeprefix("..")
            grid = GridSource(self._folder / GRID / name, copy.layers, copy.snap_metres)
        self.record_files = RecordFiles(meters, switches, copies.form, grid)
        if copies.version > 1:
            path = self._folder / GEOGRAPHY
            self.set_geography(
                decode_versioned(msgspec.msgpack.decode, path.read_bytes(), _Geographies, str(path)).areas
            )
        news = [*entries, *self._log.whole()]
        self._findings = Findings(self._updates, is_bounded=False)
        self._take_in(news)
        self._findings_read = stamp

    def _turn_to_decide(self) -> AbstractContextManager:
        return self._log.turn()

    def _keep_decisions(self, decisions: list[Decision]) -> None:
        self._log.append(decisions)
        self.refresh()


def _copy(records: Path | None, folder: Path, table: str) -> str | None:
    """The export must not depend on a file that may move or change. The suffixes tell its format."""
    if records is None:
        return None
    name = f"recorded-{table}{''.join(records.suffixes[-2:])}"
    write_file(folder / name, records.read_bytes())
    return name


def _copy_grid(grid: GridSource | None, folder: Path) -> _GridCopy | None:
    files, copies = grid_files(grid.path) if grid else [], folder / GRID
    for file in files:
        copies.mkdir(exist_ok=True)
        with whole_file(copies / file.name) as draft:
            shutil.copyfile(file, draft)
    # A layer that has left the user's folder must leave the copy too.
    for stale in set(copies.glob("*")) - {copies / file.name for file in files}:
        stale.unlink()
    if grid is None:
        return None
    return _GridCopy("" if grid.path.is_dir() else grid.path.name, dict(grid.layers), grid.snap_metres)
