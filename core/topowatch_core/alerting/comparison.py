"""Sets the estimate against the records."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from topowatch_core.estimate.answers import ANSWERS, state_name
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.network.wiring import letters

OUTSIDER = "fits_nowhere"
COMPARED = ("phase", "feeder", "transformer", "state", OUTSIDER)
Key = tuple[str, str]
"""A subject and a field."""


class Comparison(NamedTuple):
    recorded: str
    observed: str
    confidence: float
    is_sure: bool
    """Enough to tell a crew, or to take back what it was told."""
    contradicts: bool
    """The two differ, and neither a switch nor another field accounts for that."""


class Comparer:
    def __init__(self, estimate: Estimate) -> None:
        self.estimate, self.beliefs, self.register = estimate, estimate.beliefs, estimate.register
        self._switches = estimate.layout.switch

    def differences(self) -> Iterator[tuple[Key, Comparison]]:
        for key in self.differing():
            found = self.compare(*key)
            if found and (found.contradicts or "" != found.recorded != found.observed):
                yield key, found

    def differing(self) -> Iterator[Key]:
        """All that may contradict a record, switches first."""
        beliefs, register = self.beliefs, self.register
        yield from ((switch_id, "state") for switch_id in self._switches)
        for field, differs in (
            ("phase", (register.phase >= 0) & (register.phase != beliefs.phase)),
            ("feeder", (register.feeder != "") & (register.feeder != beliefs.feeder)),
            ("transformer", (register.transformer != "") & (register.transformer != beliefs.transformer)),
            (OUTSIDER, beliefs.outsider),
        ):
            yield from (
                (meter_id, field)
                for meter_id in sorted({register.meter_ids[c] for c in np.flatnonzero(differs).tolist()})
            )

    def compare(self, subject: str, field: str) -> Comparison | None:
        """None if the records no longer list the subject."""
        if field == "state":
            return self._state(subject) if subject in self._switches else None
        if subject not in self.estimate.layout.meters or not (
            channels := self.register.channels.get(subject)
        ):
            return None
        if field == OUTSIDER:
            is_outsider = bool(self.beliefs.outsider[channels].any())
            doubt = float(self.beliefs.transformer_confidence[channels].min()) * is_outsider
            return Comparison("", "" if is_outsider else "fits", 1 - doubt, True, is_outsider)
        compare = (
            self._phase if field == "phase" else self._feeder if field == "feeder" else self._transformer
        )
        recorded, observed, confidence, contradicts = compare(channels)
        is_sure = confidence >= ANSWERS.sure and all(map(self.beliefs.steady.item, channels))
        return Comparison(
            recorded, observed, float(confidence), bool(is_sure), bool(recorded and observed and contradicts)
        )

    def _state(self, switch_id: str) -> Comparison:
        own, tally, recorded = (
            self.estimate.switches[switch_id],
            self.estimate.tallies.get(switch_id),
            self._switches[switch_id].state,
        )
        observed = state_name(bool((tally or own).closed))
        is_sure = tally.closed is not None if tally else own.established and own.confidence >= ANSWERS.most
        return Comparison(
            recorded, observed, (tally or own).confidence, is_sure, recorded not in ("", observed)
        )

    def _phase(self, channels: list[int]) -> tuple[str, str, float, bool]:
        beliefs, recorded = self.beliefs, self.register.records[channels[0]].phase
        # Numpy's scalars would cost several times as much, for every wrong record on every day.
        phases = list(map(beliefs.phase.item, channels))
        if min(phases) < 0:
            return recorded, "", 0.0, False
        names = self.estimate.names(beliefs.transformer[channels[0]])
        confidence = min(map(beliefs.phase_confidence.item, channels)) * names.certainty
        pairs = zip(map(self.register.phase.item, channels), phases, strict=True)
        differs = any(0 <= on_record != phase for on_record, phase in pairs)
        contradicts = differs and recorded not in names.placeholders
        return recorded, letters(phases), confidence * (names.basis != "nothing"), contradicts

    def _feeder(self, channels: list[int]) -> tuple[str, str, float, bool]:
        recorded, observed = self.register.feeder[channels[0]], self.beliefs.feeder[channels[0]]
        confidence = self.beliefs.feeder_confidence.item(channels[0]) * (
            observed in self.estimate.layout.feeders
        )
        # While a closed switch joins two feeders, voltage cannot say which record is right.
        circuit = self.estimate.arrangement.circuit
        return recorded, observed, confidence, circuit(recorded) != circuit(observed)

    def _transformer(self, channels: list[int]) -> tuple[str, str, float, bool]:
        channel, arrangement, layout = channels[0], self.estimate.arrangement, self.estimate.layout
        recorded, observed, feeder = (
            self.register.transformer[channel],
            self.beliefs.transformer[channel],
            self.beliefs.feeder[channel],
        )
        feeder_recorded, _, feeder_confidence, feeder_differs = self._feeder(channels)
        by_feeder = self.beliefs.moved[channel] or (
            feeder_recorded and feeder_differs and feeder_confidence >= ANSWERS.sure
        )
        heads = {layout.district[node] for node in layout.heads.get(recorded, ())}
        on_record = layout.recorded_supply.get(feeder)
        # The records may give a transferred section's meters their usual transformer.
        is_transferred = observed == on_record and recorded == layout.home.get(feeder)
        by_switches = (
            recorded == on_record
            or is_transferred
            or (arrangement.last_switching(observed) and layout.district.get(feeder) in heads)
        )
        return (
            recorded,
            observed,
            self.beliefs.transformer_confidence[channel],
            recorded != observed and not by_feeder and not by_switches,
        )
