"""Numbers each change of an alert's standing, so that a program can ask for what is new."""

import secrets
from collections.abc import Iterable

from topowatch.review.decisions import Refused
from topowatch.review.standing import Standing


class Updates:
    """Another process's cursor starts from the beginning, which may repeat an alert but skips none."""

    def __init__(self) -> None:
        self._origin = secrets.token_hex(4)
        self._count = 0
        self._noted: dict[str, tuple[int, int]] = {}  # alert id -> its number, and a digest of its standing

    def note(self, standings: Iterable[Standing]) -> None:
        for s in standings:
            digest = hash((s.status, s.revision, s.reason, s.value, s.area, s.alert.detected_at))
            if s.id not in self._noted or self._noted[s.id][1] != digest:
                self._count += 1
                self._noted[s.id] = self._count, digest

    def forget(self, alert_id: str) -> None:
        self._noted.pop(alert_id, None)

    def after(self, cursor: str, queue: list[Standing], limit: int) -> tuple[list[Standing], str, bool]:
        """The standings that changed, oldest change first; the next cursor; and whether there are more."""
        origin, _, number = cursor.partition("-")
        if cursor and not (number.isascii() and number.isdigit()):
            raise Refused("`since` must be the `cursor` of an earlier answer.")
        last = int(number) if origin == self._origin else 0
        changed = sorted((s for s in queue if self._noted[s.id][0] > last), key=lambda s: self._noted[s.id])
        has_more = len(changed) > limit
        reached = self._noted[changed[limit - 1].id][0] if has_more else self._count
        return changed[:limit], f"{self._origin}-{reached}", has_more
