"""Holds alerts, snapshots and decisions. Its subclasses add where they are kept."""

import logging
import secrets
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from topowatch.files.form import DEFAULT_FORMAT, ReadingFormat
from topowatch.review.corrections import Confirmation, confirmations_of, with_confirmations
from topowatch.review.decisions import Decision, DecisionRequest, Refused, in_force, in_order, seen_value
from topowatch.review.formats import AlertEntry, AreaEntry, Entry, expand
from topowatch.review.pacing import Pacing
from topowatch.review.shelf import Shelf
from topowatch.review.snapshot import AreaSummary, Snapshot
from topowatch.review.standing import WAITING, Standing, standings_of
from topowatch_core.alerts import Alert, Evidence
from topowatch_core.records import AreaRecords

MAX_ALERTS = 100_000
"""About 90 MB. Past it the oldest alerts whose subject nobody has decided on leave the queue."""

logger = logging.getLogger(__name__)


class RecordFiles(NamedTuple):
    """What the full export is made from."""

    meters: Path | None
    switches: Path | None
    form: ReadingFormat


class ReviewStore:
    """Safe to use from any thread. What it returns is never changed afterwards."""

    def __init__(
        self, meters: Path | None = None, switches: Path | None = None, form: ReadingFormat = DEFAULT_FORMAT
    ) -> None:
        self.record_files = RecordFiles(meters, switches, form)
        self._lock = threading.RLock()
        self._deciding = threading.Lock()
        self._pacing = Pacing()
        self._reset()

    def _reset(self) -> None:
        self._shelf = Shelf()
        self._alerts: dict[str, dict[str, Alert]] = defaultdict(dict)  # by area, then id
        self._histories: dict[str, list[Decision]] = {}  # by alert id
        self._summaries: dict[str, AreaSummary] = {}
        self._standings: dict[str, Standing] = {}
        self._queue: list[Standing] | None = None
        self._open_counts: dict[str, dict[str, int]] = {}
        self._confirmations: dict[str, tuple[Confirmation, ...]] = {}

    # For whoever runs the monitors.

    def add_alerts(self, alerts: Iterable[Alert]) -> None:
        entries = [AlertEntry.of(alert) for alert in alerts]
        for entry in entries:
            self._pacing.note_alert(entry.alert.area)
        self._keep_entries([*entries])

    def add_snapshot(self, snapshot: Snapshot) -> None:
        self._pacing.note_snapshot(snapshot)
        self._keep_entries([AreaEntry.of(snapshot)])

    def snapshot_due(self, area: str) -> bool:
        return self._pacing.is_due(area)

    def open_counts(self) -> dict[str, dict[str, int]]:
        """Area -> kind -> alerts that are open or wait for a field check."""
        with self._lock:
            return dict(self._open_counts)

    def open_alerts(self, area: str) -> dict[str, int]:
        return self._open_counts.get(area, {})

    def confirmations(self, area: str) -> tuple[Confirmation, ...]:
        return self._confirmations.get(area, ())

    def confirmed(self, records: AreaRecords) -> AreaRecords:
        """The records with what crews have seen. No other decision reaches the monitor."""
        return with_confirmations(records, self.confirmations(records.area))

    # For the page and the API.

    def refresh(self) -> None:
        """Called before each request, for stores whose source does not announce its changes."""

    def queue(self) -> list[Standing]:
        """Every alert, newest first."""
        with self._lock:
            if self._queue is None:
                self._queue = sorted(
                    self._standings.values(), key=lambda s: (-s.alert.detected_at, s.alert.subject, s.id)
                )
            return self._queue

    def standing(self, alert_id: str) -> Standing:
        with self._lock:
            if alert_id not in self._standings:
                raise Refused(f"There is no alert {alert_id}.", 404)
            return self._standings[alert_id]

    def evidence(self, alert_id: str) -> Evidence:
        with self._lock:
            packed = self._shelf.get(f"alert {alert_id}")
        return expand(packed, Evidence) if packed else Evidence()

    def summaries(self) -> list[AreaSummary]:
        with self._lock:
            return [self._summaries[area] for area in sorted(self._summaries)]

    def snapshot(self, area: str) -> Snapshot | None:
        with self._lock:
            packed = self._shelf.get(f"area {area}")
        return expand(packed, Snapshot) if packed else None

    def decide(self, request: DecisionRequest) -> list[Decision]:
        """Returns once the decisions are safely stored."""
        if not request.name.strip():
            raise Refused("Give your name, so that others can see who decided.")
        if request.action == "confirm" and len(request.alerts) > 1:
            raise Refused("Confirm one alert at a time, each with what the crew saw.")
        with self._deciding:
            standings = [self.standing(alert_id) for alert_id in dict.fromkeys(request.alerts)]
            if request.revision not in (None, len(standings[0].history)):
                raise Refused("Someone has decided on this alert meanwhile. Look at it again.", 409)
            stream_times = {area: self._stream_time(area) for area in {s.alert.area for s in standings}}
            now = datetime.now(UTC)
            decisions = [self._decision(request, s, now, stream_times[s.alert.area]) for s in standings]
            self._keep_decisions(decisions)
        return decisions

    def _decision(self, request: DecisionRequest, standing: Standing, now: datetime, as_of: int) -> Decision:
        alert, value, undoes = standing.alert, "", ""
        if request.action == "accept":
            value = standing.proposal
        elif request.action == "confirm":
            value = seen_value(alert, request.value)
            self._check_place(alert, value)
        elif request.action == "undo":
            last = in_force(standing.history)
            if last is None:
                raise Refused(f"There is no decision to undo for {alert.subject}.", 409)
            undoes = last.id
        return Decision(
            id=secrets.token_hex(10),
            alert_id=standing.id,
            revision=len(standing.history) + 1,
            action=request.action,
            name=request.name.strip(),
            note=request.note.strip(),
            decided_at=now,
            value=value,
            recorded=standing.recorded,
            undoes=undoes,
            as_of=as_of,
            alert=alert,
        )

    def _check_place(self, alert: Alert, value: str) -> None:
        """A slip of the finger must not give the monitor a feeder or a transformer that does not exist."""
        snapshot = self.snapshot(alert.area) if alert.field in ("feeder", "transformer") else None
        names = snapshot.names(alert.field) if snapshot else []
        if names and value not in names:
            raise Refused(f"Area {alert.area} has no {alert.field} {value}.")

    def _stream_time(self, area: str) -> int:
        with self._lock:
            newest_alert = max(alert.detected_at for alert in self._alerts[area].values())
            return max(newest_alert, self._summaries[area].as_of if area in self._summaries else 0)

    # Subclasses store these, and then take them in.

    def _keep_entries(self, entries: list[Entry]) -> None:
        self._take_in(entries)

    def _keep_decisions(self, decisions: list[Decision]) -> None:
        self._take_in(decisions)

    def _take_in(self, news: Iterable[Entry | Decision]) -> None:
        """Repeats and the order of arrival change nothing."""
        with self._lock:
            areas = {self._file(item) for item in news}
            for area in areas:
                self._judge(area)
            if len(self._standings) > MAX_ALERTS:
                self._forget_oldest()

    def _file(self, item: Entry | Decision) -> str:
        if isinstance(item, AreaEntry):
            self._summaries[item.summary.area] = item.summary
            self._shelf.put(f"area {item.summary.area}", item.snapshot)
            return item.summary.area
        if isinstance(item, AlertEntry):
            alert_id = item.alert.id
            self._alerts[item.alert.area][alert_id] = item.alert
            self._shelf.put(f"alert {alert_id}", item.evidence)
        else:
            self._alerts[item.alert.area].setdefault(item.alert_id, item.alert)
            others = (d for d in self._histories.get(item.alert_id, ()) if d.id != item.id)
            self._histories[item.alert_id] = in_order([*others, item])
        return item.alert.area

    def _judge(self, area: str) -> None:
        alerts = self._alerts[area]
        standings = standings_of(alerts, self._histories, self.snapshot(area)) if alerts else []
        self._standings.update((standing.id, standing) for standing in standings)
        self._open_counts[area] = dict(Counter(s.alert.kind for s in standings if s.status in WAITING))
        self._confirmations[area] = confirmations_of(standings)
        self._queue = None

    def _forget_oldest(self) -> None:
        decided = {(s.alert.area, s.alert.subject) for s in self._standings.values() if s.history}
        spare = [s for s in reversed(self.queue()) if (s.alert.area, s.alert.subject) not in decided]
        # A flood of faulty or unknown meters must not push out changes of the grid.
        spare.sort(key=lambda standing: standing.alert.kind != "data_quality")
        forgotten = spare[: len(self._standings) - MAX_ALERTS * 9 // 10]
        for standing in forgotten:
            del self._standings[standing.id], self._alerts[standing.alert.area][standing.id]
            self._shelf.remove(f"alert {standing.id}")
        for area in {standing.alert.area for standing in forgotten}:
            self._judge(area)
        logger.warning(
            "The review queue is full: its %d oldest undecided alerts have left it", len(forgotten)
        )
