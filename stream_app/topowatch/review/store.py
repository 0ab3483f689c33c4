"""The review that monitors write to and people decide in. Its subclasses add where it is kept."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from topowatch.files.form import DEFAULT_FORMAT, ReadingFormat
from topowatch.gis.geography import Geography
from topowatch.gis.settings import GridSource
from topowatch.review.corrections import Confirmation, with_confirmations
from topowatch.review.deciding import Decider
from topowatch.review.decisions import Decision, DecisionRequest, Refused, SightingsRequest
from topowatch.review.directory import Listing
from topowatch.review.findings import Findings
from topowatch.review.formats import AlertEntry, AreaEntry, Entry
from topowatch.review.locations import Locations
from topowatch.review.pacing import Pacing
from topowatch.review.snapshot import AreaSummary, Recent, Snapshot
from topowatch.review.standing import Correction, Standing
from topowatch.review.updates import Updates
from topowatch.review.visit_plan import Visit
from topowatch_core.alerts import Alert, Evidence
from topowatch_core.records import AreaRecords


class RecordFiles(NamedTuple):
    """What the full export is made from."""

    meters: Path | None
    switches: Path | None
    form: ReadingFormat
    grid: GridSource | None = None


class ReviewStore:
    """Safe to use from any thread. What it returns is never changed afterwards."""

    def __init__(
        self,
        meters: Path | None = None,
        switches: Path | None = None,
        form: ReadingFormat = DEFAULT_FORMAT,
        grid: GridSource | None = None,
    ) -> None:
        self.record_files = RecordFiles(meters, switches, form, grid)
        self.locations = Locations({})
        self._lock = threading.RLock()
        self._deciding = threading.Lock()
        self._pacing, self._updates = Pacing(), Updates()
        self._findings = Findings(self._updates)

    # For whoever runs the monitors.

    def add_alerts(self, alerts: Iterable[Alert]) -> None:
        entries = [AlertEntry.of(alert) for alert in alerts]
        for entry in entries:
            self._pacing.note_alert(entry.alert.area)
        self._keep_entries([*entries])

    def add_snapshot(self, snapshot: Snapshot) -> None:
        self._pacing.note_snapshot(snapshot)
        self._keep_entries([AreaEntry.of(snapshot)])

    def set_geography(self, areas: Mapping[str, Geography]) -> None:
        self.locations = Locations(areas)

    def snapshot_due(self, area: str) -> bool:
        return self._pacing.is_due(area)

    def open_counts(self) -> dict[str, dict[str, int]]:
        """Area -> kind -> alerts that are open or wait for a field check."""
        with self._lock:
            return dict(self._findings.open_counts)

    def open_alerts(self, area: str) -> dict[str, int]:
        return self._findings.open_counts.get(area, {})

    def confirmations(self, area: str) -> tuple[Confirmation, ...]:
        return self._findings.confirmations.get(area, ())

    def confirmed(self, records: AreaRecords) -> AreaRecords:
        """The records with what crews have seen. No other decision reaches the monitor."""
        return with_confirmations(records, self.confirmations(records.area))

    # For the page and the API.

    def refresh(self) -> None:
        """Called before each request, for stores whose source does not announce its changes."""

    def queue(self) -> list[Standing]:
        """Every alert, newest first."""
        with self._lock:
            return self._findings.queue()

    def updates(self, cursor: str, limit: int) -> tuple[list[Standing], str, bool]:
        with self._lock:
            return self._updates.after(cursor, self.queue(), limit)

    def standing(self, alert_id: str) -> Standing:
        with self._lock:
            if alert_id not in self._findings.standings:
                raise Refused(f"There is no alert {alert_id}.", 404)
            return self._findings.standings[alert_id]

    def standings(self, area: str) -> list[Standing]:
        """An area's alerts, and what crews have confirmed without one."""
        with self._lock:
            return self._findings.area_standings.get(area, [])

    def decided(self) -> list[Standing]:
        with self._lock:
            standings = self._findings.standings
            return [standings[alert_id] for alert_id in self._findings.histories]

    def address(self, meter_id: str) -> str:
        return self.locations.addresses.get(meter_id, "")

    def corrections(self) -> list[Correction]:
        """At most one for each field of each record."""
        with self._lock:
            by_area = self._findings.corrections
            return [correction for area in sorted(by_area) for correction in by_area[area]]

    def evidence(self, alert_id: str) -> Evidence:
        with self._lock:
            return self._findings.evidence(alert_id)

    def summaries(self) -> list[AreaSummary]:
        with self._lock:
            summaries = self._findings.summaries
            return [
                summaries[area] for area in sorted(summaries.keys() - self._findings.directory.former_areas)
            ]

    def snapshot(self, area: str) -> Snapshot | None:
        with self._lock:
            return self._findings.snapshot(area)

    def recent(self, area: str) -> Recent | None:
        with self._lock:
            return self._findings.recent(area)

    def snapshots(self) -> Iterator[Snapshot]:
        return filter(None, (self.snapshot(summary.area) for summary in self.summaries()))

    def naming_visits(self, area: str) -> list[Visit]:
        return self._findings.naming_visits.get(area, [])

    def drawn(self, count: int) -> list[Listing]:
        with self._lock:
            return self._findings.directory.drawn(count)

    def area_of(self, asset: str, name: str, near: str | None = None) -> str | None:
        with self._lock:
            return self._findings.directory.area_of(asset, name, near)

    def meter_named(self, name: str) -> str | None:
        """Evidence may name a meter with one of its terminals."""
        names = name, re.sub(r" L[123]$", "", name)
        return next((one for one in names if self.area_of("meter", one) is not None), None)

    def search(self, words: Sequence[str], limit: int) -> list[Listing]:
        """By id, and then by address."""
        with self._lock:
            found = self._findings.directory.search(words, limit)
            found = [one for one in found if one.area not in self._findings.directory.former_areas]
        for meter in self.locations.meters_at(words)[:limit]:
            if (area := self.area_of("meter", meter)) is not None:
                found.append(Listing("meter", meter, area))
        return list(dict.fromkeys(found))[:limit]

    def decide(self, request: DecisionRequest) -> list[Decision]:
        """Returns once the decisions are safely stored."""
        ids = dict.fromkeys(request.alerts)
        return self._decide(lambda decider: decider.decisions(request, [self.standing(one) for one in ids]))

    def confirm(self, request: SightingsRequest) -> list[Decision]:
        return self._decide(lambda decider: decider.confirmations(request))

    def _decide(self, make: Callable[[Decider], list[Decision]]) -> list[Decision]:
        with self._turn_to_decide():
            with self._lock:
                self.refresh()
                decisions = list({d.id: d for d in make(Decider(self._findings))}.values())
                new = [decision for decision in decisions if not self._findings.has(decision)]
            if new:
                self._keep_decisions(new)
        return decisions

    # Subclasses store these, and then take them in.

    def _turn_to_decide(self) -> AbstractContextManager:
        return self._deciding

    def _keep_entries(self, entries: list[Entry]) -> None:
        self._take_in(entries)

    def _keep_decisions(self, decisions: list[Decision]) -> None:
        self._take_in(decisions)

    def _take_in(self, news: Iterable[Entry | Decision]) -> None:
        with self._lock:
            self._findings.take_in(news)
