"""Decides which alerts someone should be told about at once."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

from topowatch.errors import BadInput
from topowatch.files.form import ReadingFormat
from topowatch.files.switching_log import Switching, read_switching_log
from topowatch_core.alerts import CHANGE_KINDS, Alert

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
    """The alert's kind if it is a change or a withdrawal, `supply_fault`, or blank for what can wait."""
    if alert.kind in (*CHANGE_KINDS, "withdrawal"):
        return alert.kind
    return alert.field if alert.field == "supply_fault" else ""


class News:
    """News is a change, a supply fault or a withdrawal in recent readings that no switching log announced."""

    def __init__(
        self, max_age_seconds: float, switching_log: Path | None = None, form: ReadingFormat | None = None
    ) -> None:
        self.max_age_seconds = max_age_seconds
        self._path, self._form = switching_log, form or ReadingFormat()
        self._log = self._read_log()

    def among(self, alerts: Sequence[Alert], now: float, delivered_from: int | None = None) -> list[Alert]:
        """`delivered_from` is the area's stream time when its last delivery began."""
        since = now - self.max_age_seconds
        if delivered_from is not None and now - delivered_from <= DELIVERY_SECONDS:
            since = min(since, delivered_from + 1)
        withdrawn = {alert.withdraws for alert in alerts if alert.withdraws}
        recent = [one for one in alerts if event_of(one) and one.detected_at >= since]
        recent = [one for one in recent if one.id not in withdrawn]
        if any(alert.kind == "switch_change" for alert in recent):
            try:
                self._log = self._read_log()
            except BadInput as error:
                logger.error("The switching log is refused, and the last good one stays in force: %s", error)
        return [alert for alert in recent if not is_announced(alert, self._log)]

    def _read_log(self) -> list[Switching]:
        return read_switching_log(self._path, self._form) if self._path else []


def is_announced(alert: Alert, log: Sequence[Switching]) -> bool:
    """Whether the log, which is in time order, had the switch in its new state when it changed."""
    if alert.kind != "switch_change":
        return False
    # The estimate of `changed_at` can be early on coarse meters, but the change precedes its detection.
    latest = max(alert.changed_at + SLACK_SECONDS, alert.detected_at)
    superseded_at = math.inf
    for entry in reversed(log):
        if entry.switch_id != alert.subject:
            continue
        if (
            entry.state == alert.after
            and alert.changed_at - DELAY_SECONDS <= entry.time <= latest
            and superseded_at > alert.changed_at - SLACK_SECONDS
        ):
            return True
        superseded_at = entry.time
    return False
