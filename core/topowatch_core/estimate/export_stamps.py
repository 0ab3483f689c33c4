"""Tells the date of an export from the dates of the records in it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from topowatch_core.records import AreaRecords

SAME_EXPORT_SECONDS = 3600
"""A GIS takes a while to write its rows."""
SHARED_BY, FEWEST_ROWS = 0.9, 5
"""No work changes so many of an area's records at once."""


def without_export_stamps(records: AreaRecords) -> AreaRecords:
    """A `valid_from` that nearly all rows of a table share says when it was written, and is dropped."""
    meters = _stamps(meter.valid_from for meter in records.meters if not meter.phase_confirmed)
    switches = _stamps(switch.valid_from for switch in records.switches)
    if not (meters or switches):
        return records
    return replace(
        records,
        meters=tuple(replace(m, valid_from=None) if m.valid_from in meters else m for m in records.meters),
        switches=tuple(
            replace(s, valid_from=None) if s.valid_from in switches else s for s in records.switches
        ),
    )


def _stamps(dates: Iterable[int | None]) -> set[int]:
    """
    >>> sorted(_stamps([5000] * 8 + [5001, 90000])), _stamps([5000] * 8 + [None, 90000])
    ([5000, 5001], set())
    """
    counts = Counter(dates)
    known = sorted(date for date in counts.elements() if date is not None)
    near = {date for date in known if abs(date - known[len(known) // 2]) <= SAME_EXPORT_SECONDS}
    return (
        near if sum(counts[date] for date in near) >= max(SHARED_BY * counts.total(), FEWEST_ROWS) else set()
    )
