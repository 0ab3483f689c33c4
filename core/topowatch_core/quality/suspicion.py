"""Adds up the evidence that a source is faulty, and reports each fault once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from topowatch_core.arrays import NEVER, widened
from topowatch_core.quality.findings import Finding
from topowatch_core.stateful import Stateful
from topowatch_core.timeline.roster import Roster


@dataclass(frozen=True, slots=True)
class Symptom:
    cause: str
    detail: str
    alert_at: float
    """The score at which the fault is reported. It is over when the score is back at 0."""
    ceiling: float
    """The score stops here, which bounds the time that recovery takes."""
    mask_at: float = np.inf
    """From this score on, and from the alert until recovery, even plausible readings are not used."""


class Suspicion(Stateful):
    """A bounded CUSUM for each symptom and source."""

    SAVED: ClassVar = {
        "score": "score",
        "reported": "reported",
        "last_reported": "last_reported",
        "since": "_since",
    }

    def __init__(self, roster: Roster, symptoms: Sequence[Symptom]) -> None:
        self.roster, self.symptoms = roster, symptoms
        self.alert_at, self.ceiling, self.mask_at = np.array(
            [(s.alert_at, s.ceiling, s.mask_at) for s in symptoms], np.float32
        ).T[:, :, None]
        self.score = np.zeros((len(symptoms), 0), np.float32)  # [symptoms, sources]
        self.reported = np.zeros((len(symptoms), 0), bool)  # [symptoms, sources]
        self.last_reported = np.zeros((len(symptoms), 0), np.int64)  # [symptoms, sources], an interval
        self._since = np.zeros((len(symptoms), 0), np.int64)  # [symptoms, sources], when the score left 0

    def widen(self, sources: int) -> None:
        self.score, self.reported = widened(self.score, sources), widened(self.reported, sources)
        self.last_reported = widened(self.last_reported, sources, NEVER)
        self._since = widened(self._since, sources)

    def add(self, start: int, evidence: NDArray[np.float32]) -> tuple[NDArray[np.bool_], list[Finding]]:
        """Takes over `evidence`, and returns what to mask; both [intervals, symptoms, sources]."""
        scores, before = evidence, self.score
        floor, ceiling = np.zeros(before.shape, np.float32), self.ceiling.repeat(before.shape[1], axis=1)
        previous = before
        for score in scores:
            score += previous
            np.maximum(score, floor, out=score)
            previous = np.minimum(score, ceiling, out=score)
        self.score = previous.copy()
        self._since[before == 0] = start
        masked = scores >= self.mask_at
        findings = []
        if self.reported.any() or (scores >= self.alert_at).any():
            findings = self._report(start, scores, masked)
        if len(scores) > 1:
            rising = self.score > 0
            zero = scores[::-1, rising] == 0
            self._since[rising] = np.where(
                zero.any(axis=0), start + len(scores) - zero.argmax(axis=0), self._since[rising]
            )
        return masked, findings

    def suspects(self) -> NDArray[np.bool_]:
        """[sources]: masked right now."""
        return (self.reported | (self.score >= self.mask_at)).any(axis=0)

    def _report(self, start: int, scores: NDArray[np.float32], masked: NDArray[np.bool_]) -> list[Finding]:
        symptoms, sources = np.nonzero(self.reported | (scores.max(axis=0) >= self.alert_at))
        scores = scores[:, symptoms, sources]
        rows = np.arange(len(scores))[:, None]
        earlier = self.reported[symptoms, sources]
        last_zero = np.maximum.accumulate(np.where(scores == 0, rows, -2))
        last_high = np.maximum.accumulate(np.where(scores >= self.alert_at[symptoms, 0], rows, earlier - 2))
        reported = np.vstack([earlier, last_high > last_zero])  # [1 + intervals, entries]
        self.reported[symptoms, sources] = reported[-1]
        self.last_reported[symptoms, sources] = start + len(scores) - 1 - reported[::-1].argmax(axis=0)
        masked[:, symptoms, sources] |= reported[1:]
        causes = np.array([symptom.cause for symptom in self.symptoms])[symptoms]
        meters = self.roster.meter[sources]
        findings = []
        for row, n in zip(*np.nonzero(reported[1:] & ~reported[:-1]), strict=True):
            if not (reported[row] & (meters == meters[n]) & (causes == causes[n])).any():
                zero = int(last_zero[row, n])
                since = start + zero + 1 if zero >= 0 else int(self._since[symptoms[n], sources[n]])
                symptom = self.symptoms[symptoms[n]]
                findings.append(
                    Finding(start + int(row), since, symptom.cause, int(sources[n]), symptom.detail)
                )
        return findings
