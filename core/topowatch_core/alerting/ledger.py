"""What has been said about each meter and switch, so that nothing is said twice or left standing
when void."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from topowatch_core.alerting.comparison import OUTSIDER, Comparer, Comparison, Key
from topowatch_core.alerts import Alert, Evidence
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY
from topowatch_core.records import AreaRecords

NEW_RECORD_WAIT = 3 * INTERVALS_PER_DAY
"""A record that has just been changed may tell of work that the voltages are yet to show."""


@dataclass(frozen=True, slots=True)
class Entry:
    alert: Alert
    recorded: str
    """What the record said when the alert was raised."""


class Ledger:
    def __init__(
        self, entries: Mapping[Key, Entry] | None = None, records: Mapping[str, tuple[int, int]] | None = None
    ) -> None:
        self.entries = dict(entries or {})
        """The last alert on each subject and field, unless it has been withdrawn."""
        self.records = dict(records or {})
        """Subject -> a checksum of its record, and the interval in which that last changed, or 0."""

    def note_records(self, records: AreaRecords, now: int) -> None:
        texts = {
            meter.meter_id: repr((meter.phase, meter.feeder, meter.transformer)) for meter in records.meters
        }
        texts |= {
            switch.switch_id: texts.get(switch.switch_id, "") + switch.state for switch in records.switches
        }
        known, self.records = self.records, {}
        for subject, text in texts.items():
            checksum = zlib.crc32(text.encode())
            old, since = known.get(subject, (checksum, 0))
            self.records[subject] = checksum, since if old == checksum else now

    def enter(self, alert: Alert, recorded: str) -> Iterator[Alert]:
        """The alert, and the withdrawal of a mismatch that it outdates."""
        earlier = self.entries.get((alert.subject, alert.field))
        self.entries[alert.subject, alert.field] = Entry(replace(alert, evidence=Evidence()), recorded)
        yield alert
        if earlier and earlier.alert.kind == "record_mismatch":
            yield _withdrawal(earlier.alert, alert.detected_at)

    def withdrawals(self, estimate: Estimate, now: int) -> Iterator[Alert]:
        """For what a corrected record, or a better answer, has made void. `now` is in epoch seconds."""
        comparer = Comparer(estimate)
        for key, entry in sorted(self.entries.items()):
            found, alert = comparer.compare(*key), entry.alert
            is_mismatch = alert.kind == "record_mismatch"
            if found is None or (is_mismatch and found.recorded != entry.recorded):
                is_void = is_mismatch
            elif found.is_sure and found.observed != alert.after and not _is_outdated(estimate, alert):
                is_void = True
            else:
                continue
            del self.entries[key]
            if is_void:
                yield _withdrawal(alert, now)

    def unreported(self, estimate: Estimate) -> dict[Key, Comparison]:
        """The answers that contradict a record while no alert says so."""
        comparer, found = Comparer(estimate), {}
        for key in comparer.differing():
            comparison = comparer.compare(*key)
            if comparison and comparison.contradicts and not self._is_told(estimate, key, comparison):
                found[key] = comparison
        return found

    def wrong_since(self, estimate: Estimate, subject: str, first: int, now: int) -> int | None:
        """The interval from which a record can be called wrong, or None while it is too new."""
        record = estimate.layout.meters.get(subject) or next(
            s for s in estimate.records.switches if s.switch_id == subject
        )
        since = max(self.records.get(subject, (0, 0))[1], (record.valid_from or 0) // INTERVAL_SECONDS)
        return first if since <= first else since if now >= since + NEW_RECORD_WAIT else None

    def _is_told(self, estimate: Estimate, key: Key, comparison: Comparison) -> bool:
        if entry := self.entries.get(key):
            return entry.recorded == comparison.recorded and (
                entry.alert.after == comparison.observed or _is_outdated(estimate, entry.alert)
            )
        # A move to another transformer, or a transfer, brings new letters with no alert of their own.
        channels = estimate.register.channels.get(key[0], []) if key[1] == "phase" else []
        return bool(estimate.beliefs.rephased[channels].any()) and not self.records.get(key[0], (0, 0))[1]


def _is_outdated(estimate: Estimate, alert: Alert) -> bool:
    """It was right, and a later switching or move has changed the answer."""
    if alert.field in ("state", OUTSIDER):
        return False
    channel, at = estimate.register.channels[alert.subject][0], alert.changed_at // INTERVAL_SECONDS
    beliefs = estimate.beliefs
    if alert.field == "phase" and not beliefs.rephased[channel]:
        return False
    return max(beliefs.since[channel], *estimate.arrangement.switchings(beliefs.feeder[channel]), 0) > at


def _withdrawal(alert: Alert, now: int) -> Alert:
    return replace(
        alert, kind="withdrawal", detected_at=now, withdraws=alert.id, group=alert.group or alert.id
    )
