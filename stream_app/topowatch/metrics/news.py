"""Decides which alerts someone should be told about at once."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from topowatch.errors import BadInput
from topowatch.files.form import ReadingFormat
from topowatch.files.switching_log import read_work
from topowatch_core.alerts import CHANGE_KINDS, Alert, Kind
from topowatch_core.records import Work

logger = logging.getLogger(__name__)

SLACK_SECONDS = 2 * 3600
"""How far a logged time and the monitor's estimate of the same operation may differ either way."""
DELAY_SECONDS = 24 * 3600
"""Planned switching may be done this much later than the log says, and still be the planned one."""
TRANSIT_SECONDS = 12 * 3600
"""Even a head-end that delivers often may hold each reading for hours. Those are not history."""
DELIVERY_SECONDS = 3 * 86_400
"""A delivery to an area that was no further behind brings news: a night's readings, or two nights'."""


def history_age(patience_seconds: float, lateness_seconds: float) -> float:
    """Readings older than this cannot have come by normal delivery, so they are being caught up on."""
    return patience_seconds + lateness_seconds + TRANSIT_SECONDS


def event_of(alert: Alert) -> str:
    """The kind of a change or of its withdrawal, `supply_fault`, or blank for what can wait."""
    if alert.withdraws:
        changes = (replace(alert, kind=cast(Kind, kind), withdraws="").id for kind in CHANGE_KINDS)
        return alert.kind if alert.withdraws in changes else ""
    if alert.kind in CHANGE_KINDS:
        return alert.kind
    return alert.field if alert.field == "supply_fault" else ""


class News:
    """News is a change, a supply fault or a withdrawal in recent readings that no switching log announced."""

    def __init__(
        self, max_age_seconds: float, switching_log: Path | None = None, form: ReadingFormat | None = None
    ) -> None:
        self.max_age_seconds = max_age_seconds
        self._path, self._form = switching_log, form or ReadingFormat()
        self._stamp = switching_log and _stamp(switching_log)
        self._log = tuple(read_work(switching_log, self._form)) if switching_log else ()

    def among(self, alerts: Sequence[Alert], now: float, delivered_from: int | None = None) -> list[Alert]:
        """`delivered_from` is the area's stream time when its last delivery began."""
        since = now - self.max_age_seconds
        if delivered_from is not None and now - delivered_from <= DELIVERY_SECONDS:
            since = min(since, delivered_from + 1)
        withdrawn = {alert.withdraws for alert in alerts if alert.withdraws}
        recent = [one for one in alerts if event_of(one) and one.detected_at >= since]
        recent = [one for one in recent if one.id not in withdrawn]
        return [alert for alert in recent if not is_announced(alert, self.work())]

    def work(self) -> tuple[Work, ...]:
        """The switching log, which is read again whenever its file has changed."""
        if self._path and (stamp := _stamp(self._path)) != self._stamp:
            self._stamp = stamp
            try:
                self._log = tuple(read_work(self._path, self._form))
            except BadInput as error:
                logger.error("The switching log is refused, and the last good one stays in force: %s", error)
        return self._log


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns


def is_announced(alert: Alert, log: Sequence[Work]) -> bool:
    """Whether the records, or the log, which is in time order, had the new value when it changed."""
    if alert.kind not in CHANGE_KINDS:
        return False
    if alert.expected:
        return True
    # The estimate of `changed_at` can be early on coarse meters, but the change precedes its detection.
    latest = max(alert.changed_at + SLACK_SECONDS, alert.detected_at)
    superseded_at = math.inf
    for entry in reversed(log):
        if entry.subject != alert.subject or entry.field not in ("", alert.field):
            continue
        if (
            entry.value in ("", alert.after)
            and alert.changed_at - DELAY_SECONDS <= entry.time <= latest
            and superseded_at > alert.changed_at - SLACK_SECONDS
        ):
            return True
        superseded_at = entry.time
    return False
