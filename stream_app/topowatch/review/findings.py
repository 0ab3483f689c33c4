"""A fleet's alerts, snapshots and decisions, and where each alert stands. It has no lock of its own."""

import logging
import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import msgpack

from topowatch.review.corrections import Confirmation, confirmations_of
from topowatch.review.decisions import Decision, in_order
from topowatch.review.directory import Directory
from topowatch.review.formats import AlertEntry, AreaEntry, Entry, expand
from topowatch.review.judging import judge
from topowatch.review.snapshot import AreaSummary, Recent, Snapshot
from topowatch.review.standing import BLIND_SPOTS, SUPPLY_FAULTS, WAITING, Correction, Standing
from topowatch.review.temporary_store import TemporaryStore
from topowatch.review.updates import Updates
from topowatch.review.visit_plan import Visit, naming_visits
from topowatch_core.alerts import Alert, Evidence

MAX_ALERTS = 100_000
"""About 100 MB. Past it the oldest lapsed alerts, and then faults, leave a live queue. The changes and
mismatches that wait never do: there is at most one for each field of a record."""

logger = logging.getLogger(__name__)


class Findings:
    def __init__(self, updates: Updates, is_bounded: bool = True) -> None:
        self._room = MAX_ALERTS if is_bounded else math.inf
        self.directory = Directory()
        self.histories: dict[str, list[Decision]] = {}  # by alert id
        self.standings: dict[str, Standing] = {}
        # By area:
        self.summaries: dict[str, AreaSummary] = {}
        self.area_standings: dict[str, list[Standing]] = {}
        self.corrections: dict[str, list[Correction]] = {}
        self.confirmations: dict[str, tuple[Confirmation, ...]] = {}
        self.open_counts: dict[str, dict[str, int]] = {}
        self.naming_visits: dict[str, list[Visit]] = {}
        self._alerts: dict[str, dict[str, Alert]] = defaultdict(dict)  # then by id
        self._withdrawals: dict[str, Alert] = {}  # by the id that they withdraw
        self._packed, self._updates = TemporaryStore(), updates
        self._queue: list[Standing] | None = None

    def take_in(self, news: Iterable[Entry | Decision]) -> None:
        """Repeats and the order of arrival change nothing."""
        news = list(news)
        areas = {item.summary.area for item in news if isinstance(item, AreaEntry)}
        names = {name for item in news if isinstance(item, AreaEntry) for name in self._file_area(item)}
        if names:
            areas |= self._follow(names)
        areas |= {self._file(item) for item in news if not isinstance(item, AreaEntry)}
        for area in areas:
            self._judge(area)
        if len(self.standings) > self._room:
            self._forget_oldest()

    def queue(self) -> list[Standing]:
        """Every alert, newest first."""
        if self._queue is None:
            alerts = (standing for standing in self.standings.values() if not standing.is_visit)
            self._queue = sorted(alerts, key=lambda s: (-s.alert.detected_at, s.alert.subject, s.id))
        return self._queue

    def evidence(self, alert_id: str) -> Evidence:
        packed = self._packed.get(f"alert {alert_id}")
        return expand(packed, Evidence) if packed else Evidence()

    def snapshot(self, area: str) -> Snapshot | None:
        packed = self._packed.get(f"area {area}")
        return msgpack.decode(packed, type=Snapshot) if packed else None

    def recent(self, area: str) -> Recent | None:
        packed = self._packed.get(f"recent {area}")
        return expand(packed, Recent) if packed else None

    def has(self, decision: Decision) -> bool:
        return any(known.id == decision.id for known in self.histories.get(decision.alert_id, ()))

    def stream_time(self, area: str) -> int:
        alerts = (alert for alert in self._alerts[area].values() if alert.field not in BLIND_SPOTS)
        newest_alert = max((alert.detected_at for alert in alerts), default=0)
        return max(newest_alert, self.summaries[area].as_of if area in self.summaries else 0)

    def _file_area(self, entry: AreaEntry) -> set[str]:
        self.summaries[entry.summary.area] = entry.summary
        # Not compressed, which would double the time of the exports that read the whole fleet.
        self._packed.put(f"area {entry.summary.area}", packed := zlib.decompress(entry.snapshot))
        self._packed.put(f"recent {entry.summary.area}", entry.recent)
        snapshot = msgpack.decode(packed, type=Snapshot)
        self.naming_visits[snapshot.area] = list(naming_visits(snapshot))
        return self.directory.enter(snapshot)

    def _file(self, item: AlertEntry | Decision) -> str:
        alert = item.about if isinstance(item, Decision) else item.alert
        area = self._home(alert)
        if isinstance(item, Decision):
            self._alerts[area].setdefault(item.alert_id, alert)
            others = (d for d in self.histories.get(item.alert_id, ()) if d.id != item.id)
            self.histories[item.alert_id] = in_order([*others, item])
        elif alert.withdraws:
            both = self._withdrawals.get(alert.withdraws, alert), alert
            self._withdrawals[alert.withdraws] = max(both, key=lambda one: one.detected_at)
        else:
            alert_id = alert.id
            self._alerts[area][alert_id] = alert
            self._packed.put(f"alert {alert_id}", item.evidence)
        return area

    def _home(self, alert: Alert) -> str:
        """Alerts and decisions follow their meter or switch into a renamed, merged or split area."""
        if alert.subject == alert.area or alert.field in SUPPLY_FAULTS:
            return alert.area
        asset = "switch" if alert.field == "state" else "meter"
        area = self.directory.area_of(asset, alert.subject)
        return alert.area if area is None else area

    def _follow(self, subjects: set[str]) -> set[str]:
        """The areas that alerts have left or joined."""
        moves = [
            (alert_id, area, home)
            for area, alerts in self._alerts.items()
            for alert_id, alert in alerts.items()
            if alert.subject in subjects and (home := self._home(alert)) != area
        ]
        for alert_id, area, home in moves:
            self._alerts[home][alert_id] = self._alerts[area].pop(alert_id)
        return {area for _, *both in moves for area in both}

    def _judge(self, area: str) -> None:
        standings = []
        for alert_id, alert in self._alerts[area].items():
            history = self.histories.get(alert_id, [])
            is_visit = bool(history) and history[0].alert is None
            standings.append(Standing(alert_id, alert, area, history, is_visit))
        corrections = judge(standings, self._withdrawals, self.snapshot(area)) if standings else []
        self.standings.update((standing.id, standing) for standing in standings)
        self.area_standings[area], self.corrections[area] = standings, corrections
        self.confirmations[area] = confirmations_of(corrections)
        self.open_counts[area] = dict(Counter(s.alert.kind for s in standings if s.status in WAITING))
        self._updates.note(standings)
        self._queue = None

    def _forget_oldest(self) -> None:
        decided = {(s.area, s.alert.subject) for s in self.standings.values() if s.history}
        spare = [s for s in reversed(self.queue()) if (s.area, s.alert.subject) not in decided]
        lapsed = [s for s in spare if s.status == "closed"]
        faults = [s for s in spare if s.status != "closed" and s.alert.kind == "data_quality"]
        # However many findings wait, the newest faults keep a share of the room.
        forgotten = [*lapsed, *faults][: -(MAX_ALERTS // 10)][: len(self.standings) - MAX_ALERTS * 9 // 10]
        self._room = max(MAX_ALERTS, len(self.standings) - len(forgotten) + MAX_ALERTS // 10)
        for standing in forgotten:
            del self.standings[standing.id], self._alerts[standing.area][standing.id]
            self._withdrawals.pop(standing.id, None)
            self._packed.remove(f"alert {standing.id}")
            self._updates.forget(standing.id)
        for area in {standing.area for standing in forgotten}:
            self._judge(area)
        if forgotten:
            logger.warning(
                "The review queue is full: %d old faults and lapsed alerts have left it", len(forgotten)
            )
