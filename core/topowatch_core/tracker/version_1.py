"""Opens the tracker's part of a version 1 state.

What was believed and what was reported carry over. What was fitted is fitted again from the window.
"""

import numpy as np
from msgspec import Struct

from topowatch_core.alerting.comparison import OUTSIDER, Comparer
from topowatch_core.alerting.ledger import Entry
from topowatch_core.alerts import Alert, Kind
from topowatch_core.channels import Channels
from topowatch_core.errors import StateError
from topowatch_core.estimate.answers import ANSWERS, stated
from topowatch_core.estimate.beliefs import Beliefs, PhaseNames, SwitchBelief, Tally
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.holds import Hold
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY
from topowatch_core.records import AreaRecords
from topowatch_core.tracker.knowledge import Knowledge, Schedule
from topowatch_core.tracker.schema import BELIEFS, SavedNames, SavedSwitch, Strict
from topowatch_core.tracker.storage import Arrays, document, part
from topowatch_core.window import Window


class _Tally(Strict):
    closed: bool | None
    nats: float
    onset: int  # epoch seconds


class _Conclusions(Strict):
    records: int
    switches: dict[str, SavedSwitch]
    tallies: dict[str, _Tally]
    supply: dict[str, str]
    names: dict[str, SavedNames]
    upheavals: dict[str, int]
    settled: list[tuple[str, str, str]]
    """(subject, field, recorded value) of the records that were reported, or were right at one time."""


class _Progress(Struct):
    first: int
    day: int
    last_survey: int  # a day


def is_version_1(arrays: Arrays) -> bool:
    return "beliefs.phase" in arrays


def from_version_1(
    arrays: Arrays, records: AreaRecords, channels: Channels, window: Window, has_classifier: bool
) -> Knowledge:
    saved, progress, old = (
        document(arrays, "conclusions", _Conclusions),
        document(arrays, "progress", _Progress),
        part(arrays, "beliefs"),
    )
    if misshapen := [name for name, column in old.items() if np.shape(column) != (len(channels),)]:
        raise StateError(f"has 'beliefs.{misshapen[0]}' of another shape than its channels")
    old["outsider"] = old["stray"]
    # A change that no alert has told yet is taken back, to be found again.
    untold = old["unannounced"] >= 0
    old["phase"], old["since"] = (
        np.where(untold, old["unannounced"], old["phase"]),
        np.where(untold, 0, old["since"]),
    )
    estimate = Estimate(
        records,
        channels,
        beliefs=Beliefs(**{name: old[name] for name in (key.removeprefix("channel.") for key in BELIEFS)}),
        switches={
            name: SwitchBelief(s.closed, s.confidence, s.established, s.changed)
            for name, s in saved.switches.items()
        },
        supply=saved.supply,
        names={name: PhaseNames(n.basis, n.certainty, n.placeholders) for name, n in saved.names.items()},
        laterals=saved.upheavals,
        tallies={
            name: Tally(
                tally.closed,
                tally.nats,
                tally.onset // INTERVAL_SECONDS,
                ANSWERS.most * (tally.closed is not None),
            )
            for name, tally in saved.tallies.items()
            if has_classifier
        },
    )
    today, last_survey = (
        day * INTERVALS_PER_DAY if day > 0 else day for day in (progress.day, progress.last_survey)
    )
    knowledge = Knowledge(window, estimate, schedule=Schedule(progress.first, today, last_survey, 0))
    _recall_alerts(knowledge, set(saved.settled))
    for transformer in estimate.layout.transformers:
        if (until := estimate.arrangement.last_switching(transformer) + IDENTIFICATION.settling) > today:
            knowledge.holds.add(Hold("rearranged", transformer, until))
    return knowledge


def _recall_alerts(knowledge: Knowledge, settled: set[tuple[str, str, str]]) -> None:
    """Version 1 kept no alerts, but which of its answers it had told follows from what it did keep."""
    estimate, comparer = knowledge.estimate, Comparer(knowledge.estimate)
    beliefs, now = estimate.beliefs, knowledge.window.stop * INTERVAL_SECONDS
    for subject, field in comparer.differing():
        if not (found := comparer.compare(subject, field)) or found.recorded == found.observed != "":
            continue
        kind: Kind
        if field == "state":
            kind, changed = "switch_change", estimate.switches[subject].changed
        else:
            channels = estimate.register.channels[subject]
            flags = {"phase": beliefs.rephased, "feeder": beliefs.moved}.get(field)
            kind = "phase_change" if field == "phase" else "feeder_change"
            changed = int(beliefs.since[channels].max()) if flags is not None and flags[channels].any() else 0
        if not changed:
            kind, changed = (
                "data_quality" if field == OUTSIDER else "record_mismatch",
                knowledge.schedule.first,
            )
            if (subject, field, found.recorded) not in settled and subject not in estimate.tallies:
                continue
        # What a meter changed from was not kept.
        before = "" if kind in ("phase_change", "feeder_change") else found.recorded
        claim = subject, field, before, found.observed
        alert = Alert(
            kind, estimate.records.area, *claim, changed * INTERVAL_SECONDS, now, stated(found.confidence)
        )
        knowledge.ledger.entries[subject, field] = Entry(alert, found.recorded, found.observed)
