"""Learns how often an area's readings are delivered."""

import msgspec

KEPT_PAUSES = 7
LONGEST_SECONDS = 7 * 86_400
"""A longer pause is never taken for a habit."""
GRACE = 1.5
"""Deliveries are never quite punctual, so one is overdue only after this many cadences."""


class Cadence(msgspec.Struct):
    """The length of the pauses in which the area has lately spent half of its time, by the wall clock.

    One night's pause shows a nightly delivery, while an outage after days of steady readings shows nothing.
    """

    since: float | None = None
    """The start of the time that `pauses` covers."""
    pauses: list[tuple[float, float]] = []
    """The start and the end of those that were longer than the least cadence."""

    def note(self, previous: float | None, at: float, least: float) -> None:
        """Readings came at `at`, and before that at `previous`."""
        if self.since is None or previous is None or at - previous > LONGEST_SECONDS:
            self.since, self.pauses = at, []
        elif at - previous > least:
            self.pauses = [*self.pauses, (previous, at)][-KEPT_PAUSES:]
            if len(self.pauses) == KEPT_PAUSES:
                self.since = self.pauses[0][0]

    def seconds(self, heard_at: float, least: float) -> float:
        """As of the last delivery, at `heard_at`."""
        paused = 0.0
        for length in sorted((end - start for start, end in self.pauses), reverse=True):
            paused += length
            if 2 * paused >= heard_at - (self.since or heard_at):
                return max(length, least)
        return least
