"""Sets the work that was announced against what the voltages show."""

from collections.abc import Iterator, Sequence

from topowatch_core.alerting.comparison import Comparer
from topowatch_core.alerting.ledger import NEW_RECORD_WAIT, Ledger
from topowatch_core.alerts import Alert, iso_time
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.quality.findings import quality_alert
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY
from topowatch_core.records import Work
from topowatch_core.window import MISSING, Window

UNSEEN = "work_not_seen"
UNSURE_WAIT = 7 * INTERVALS_PER_DAY
"""For a meter without a sure answer, which may yet show where it went."""
EARLY = INTERVALS_PER_DAY
"""Work may be done, or dated, this much before its time in the log."""


def unseen_work_alerts(
    estimate: Estimate, ledger: Ledger, window: Window, work: Sequence[Work], watched: range, now: int
) -> Iterator[Alert]:
    """For each subject's latest work in the `watched` intervals, until it shows or leaves the log."""
    comparer, unseen = Comparer(estimate), {}
    own = (one for one in work if one.subject in ledger.records and one.time <= now)
    latest = {one.subject: one for one in sorted(own, key=lambda one: one.time)}
    for subject, one in latest.items():
        found, at = comparer.compare(subject, one.field or "phase"), one.time // INTERVAL_SECONDS
        if found and not (found.observed == one.value if one.value else _has_moved(estimate, subject, at)):
            is_due = at + (NEW_RECORD_WAIT if found.is_sure else UNSURE_WAIT) <= watched.stop
            # Some switches never show their state, and would be reported at every operation.
            unseen[subject] = one, is_due and at in watched and (found.is_sure or one.field != "state")
    for key, entry in sorted(ledger.entries.items()):
        if key[1] == UNSEEN and (key[0] not in unseen or unseen[key[0]][0].time != entry.alert.changed_at):
            yield ledger.withdraw(key, now)
    for subject, (one, is_due) in sorted(unseen.items()):
        if (
            is_due
            and (subject, UNSEEN) not in ledger.entries
            and _was_read(estimate, window, one, watched.stop)
        ):
            what = f"{one.field} {one.value}" if one.value else "work"
            detail = f"{what} was announced for {iso_time(one.time)}"
            alert = quality_alert(estimate.records.area, subject, UNSEEN, detail, one.time, now)
            yield from ledger.enter(alert, "")


def _has_moved(estimate: Estimate, meter_id: str, at: int) -> bool:
    return bool(estimate.beliefs.since[estimate.register.channels[meter_id]].max() >= at - EARLY)


def _was_read(estimate: Estimate, window: Window, work: Work, stop: int) -> bool:
    """On as many days since as work may take to show. Silence does not say that nothing was done."""
    channels = None if work.field == "state" else estimate.register.channels[work.subject]
    read = (window.steps(work.time // INTERVAL_SECONDS, stop)[:, channels or slice(None)] != MISSING).any(
        axis=1
    )
    return len(set(read.nonzero()[0] // INTERVALS_PER_DAY)) * INTERVALS_PER_DAY >= NEW_RECORD_WAIT
