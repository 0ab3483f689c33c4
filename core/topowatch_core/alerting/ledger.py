"""What has been said about each meter and switch, so that nothing is said twice or left standing
when void."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from topowatch_core.alerting.comparison import COMPARED, OUTSIDER, Comparer, Comparison, Key
from topowatch_core.alerts import CHANGE_KINDS, Alert, Evidence
from topowatch_core.estimate.answers import ANSWERS
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.renaming import renamed
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY
from topowatch_core.records import AreaRecords

NEW_RECORD_WAIT = 3 * INTERVALS_PER_DAY
"""A record that has just been changed may tell of work that the voltages are yet to show."""
EXPECTED_FOR = 28 * INTERVALS_PER_DAY
"""After an edit. Work is put off, and a faint change may be dated late."""
WITHDRAWN_KEPT = 2000


@dataclass(frozen=True, slots=True)
class Entry:
    alert: Alert
    recorded: str
    """What the record said when the alert was raised,"""
    observed: str
    """and what the alert said. Both in today's names."""


class Ledger:
    def __init__(
        self,
        entries: Mapping[Key, Entry] | None = None,
        records: Mapping[str, tuple[int, int]] | None = None,
        withdrawn: Iterable[str] = (),
    ) -> None:
        self.entries = dict(entries or {})
        """The last alert on each subject and field, unless it has been withdrawn."""
        self.records = dict(records or {})
        """Subject -> a checksum of its record, and the interval from which it has said that, or 0."""
        self.withdrawn = list(withdrawn)
        """The latest ids. Consumers drop an id that they know, so it cannot be used again."""

    def note_records(self, records: AreaRecords, now: int, names: Mapping[str, str]) -> None:
        """`names` are the new ones of transformers and feeders. A new name is no new record, and nor
        is a later date, unless it puts the record off."""
        former = {new: old for old, new in names.items()}

        def checksums(names: Mapping[str, str]) -> dict[str, int]:
            texts = {
                m.meter_id: repr((m.phase, *(names.get(name, name) for name in (m.feeder, m.transformer))))
                for m in records.meters
            }
            texts |= {s.switch_id: texts.get(s.switch_id, "") + s.state for s in records.switches}
            return {subject: zlib.crc32(text.encode()) for subject, text in texts.items()}

        known, today = self.records, checksums({})
        as_before, self.records = checksums(former) if names else today, {}
        dates = {m.meter_id: m.valid_from for m in records.meters}
        dates |= {s.switch_id: s.valid_from for s in records.switches}
        for subject, checksum in today.items():
            date = (dates[subject] or 0) // INTERVAL_SECONDS
            old, since = known.get(subject, (checksum, date))
            if old not in (checksum, as_before[subject]) or date > now + NEW_RECORD_WAIT:
                since = max(now, date)
            self.records[subject] = checksum, min(since, max(now, date))
        for key, entry in self.entries.items():
            if names and key[1] in ("feeder", "transformer"):
                self.entries[key] = Entry(
                    entry.alert, renamed(entry.recorded, names), renamed(entry.observed, names)
                )

    def enter(self, alert: Alert, recorded: str) -> Iterator[Alert]:
        """The alert, and the withdrawal of a mismatch that it outdates."""
        while alert.id in self.withdrawn:
            alert = replace(alert, recurrence=alert.recurrence + 1)
        earlier = self.entries.get((alert.subject, alert.field))
        self.entries[alert.subject, alert.field] = Entry(
            replace(alert, evidence=Evidence()), recorded, alert.after
        )
        yield alert
        if earlier and earlier.alert.kind == "record_mismatch":
            yield self._withdrawal(earlier.alert, alert.detected_at)

    def withdraw(self, key: Key, now: int) -> Alert:
        return self._withdrawal(self.entries.pop(key).alert, now)

    def withdrawals(self, estimate: Estimate, now: int, by_answers: bool = True) -> Iterator[Alert]:
        """For what a corrected record, or a better answer, has made void. `now` is in epoch seconds."""
        comparer = Comparer(estimate)
        for key, entry in sorted(item for item in self.entries.items() if item[0][1] in COMPARED):
            found, is_change = comparer.compare(*key), entry.alert.kind in CHANGE_KINDS
            if found is None:
                is_void = not is_change
            elif found.recorded != entry.recorded and not (
                is_change and found.recorded == entry.alert.before
            ):
                is_void = True
            elif not by_answers or found.observed == entry.observed:
                continue
            elif not is_change and found.observed == found.recorded:
                is_right = found.confidence >= ANSWERS.sure or _is_confirmed(estimate, key)
                if not (is_void := is_right or _is_outdated(estimate, entry.alert)):
                    continue
            elif not (is_void := found.is_sure and not _is_outdated(estimate, entry.alert)):
                continue
            # A migration cannot recall what a meter changed from, and so not that alert's id.
            if is_void and (entry.alert.before or not is_change):
                yield self.withdraw(key, now)
            else:
                del self.entries[key]

    def differences(self, estimate: Estimate, now: int) -> Iterator[tuple[Key, Comparison]]:
        """From the records that hold in the interval `now`."""
        differences = Comparer(estimate).differences()
        return ((key, found) for key, found in differences if self.edited_at(key[0]) <= now)

    def unreported(self, estimate: Estimate, now: int) -> dict[Key, Comparison]:
        """The answers that contradict a record while no alert says so. `now` is an interval."""
        return {
            key: found
            for key, found in self.differences(estimate, now)
            if found.contradicts and not self.tells(estimate, key, found) and not self._implies(estimate, key)
        }

    def tells(self, estimate: Estimate, key: Key, found: Comparison) -> bool:
        entry = self.entries.get(key)
        return (
            entry is not None
            and entry.recorded == found.recorded
            and (entry.observed == found.observed or _is_outdated(estimate, entry.alert))
        )

    def edited_at(self, subject: str) -> int:
        """The interval from which its record has said what it says, or 0."""
        return self.records.get(subject, (0, 0))[1]

    def wrong_since(self, subject: str, first: int, now: int) -> int | None:
        """The interval from which a record can be called wrong, or None while it is too new."""
        since = self.edited_at(subject)
        return first if since <= first else since if now >= since + NEW_RECORD_WAIT else None

    def is_expected(self, change: Alert, recorded: str) -> bool:
        """The record was brought to the new value shortly before the change, or since."""
        edited = self.edited_at(change.subject)
        earliest = (change.changed_from or change.changed_at) // INTERVAL_SECONDS - EXPECTED_FOR
        return recorded == change.after and earliest <= edited

    def _implies(self, estimate: Estimate, key: Key) -> bool:
        """A move to another transformer, or a transfer, brings new letters with no alert of their own."""
        (subject, field), beliefs = key, estimate.beliefs
        if field != "phase" or key in self.entries:
            return False
        channels = estimate.register.channels[subject]
        switchings = estimate.arrangement.switchings(beliefs.feeder[channels[0]])
        is_elsewhere = (subject, "feeder") in self.entries or switchings
        is_older = self.edited_at(subject) < _last_moved(estimate, channels[0]) - NEW_RECORD_WAIT
        return bool(beliefs.rephased[channels].any() and is_elsewhere and is_older)

    def _withdrawal(self, alert: Alert, now: int) -> Alert:
        self.withdrawn = [*self.withdrawn, alert.id][-WITHDRAWN_KEPT:]
        return alert.withdrawn(now)


def _is_confirmed(estimate: Estimate, key: Key) -> bool:
    subject, field = key
    return field == "phase" and estimate.layout.meters[subject].phase_confirmed


def _is_outdated(estimate: Estimate, alert: Alert) -> bool:
    """It was right, and a later switching or move has changed the answer."""
    if alert.field in ("state", OUTSIDER):
        return False
    channel, at = estimate.register.channels[alert.subject][0], alert.changed_at // INTERVAL_SECONDS
    if alert.field == "phase" and not estimate.beliefs.rephased[channel]:
        return False
    return _last_moved(estimate, channel) > at


def _last_moved(estimate: Estimate, channel: int) -> int:
    """The interval, by itself or with its feeder; or 0."""
    beliefs = estimate.beliefs
    return max(int(beliefs.since[channel]), *estimate.arrangement.switchings(beliefs.feeder[channel]), 0)
