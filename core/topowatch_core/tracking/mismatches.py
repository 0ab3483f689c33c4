"""Reports records that have been wrong for as long as we have watched, each once."""

from collections.abc import Iterator

import numpy as np

from topowatch_core.alerts import Alert, Evidence
from topowatch_core.records import CLOSED, MeterRecord
from topowatch_core.tracking.beliefs import letters
from topowatch_core.tracking.evidence import meter_evidence
from topowatch_core.tracking.links import Links
from topowatch_core.tracking.maths import Flags
from topowatch_core.tracking.picture import Picture, state_name, stated
from topowatch_core.tracking.recent import Recent

SURE = 0.99
SURE_OF_SWITCH = 0.999
SHOWN_ROWS = 192


class Mismatches:
    def __init__(self, picture: Picture, recent: Recent, links: Links, times: tuple[int, int], end: int):
        """`times` are the start of the watch and now; `end` is the row after the last one."""
        self.picture, self.recent, self.links = picture, recent, links
        self.times, self.end = times, end
        recorded = [switch.state == CLOSED for switch in picture.records.switches]
        self.recorded_supply = picture.layout.supply(recorded, {})

    def find(self) -> list[Alert]:
        return [*self._of_switches(), *self._of_meters()]

    def _switch_evidence(self, switch: int) -> Evidence:
        rows = np.arange(self.end - SHOWN_ROWS, self.end)
        zone_voltage = self.links.gaps.zone_voltage(
            self.recent.voltage(rows[0], self.end), self.links.usable()
        )
        return self.links.evidence(switch, zone_voltage, rows * self.recent.baseline.stride, {})

    def _of_meters(self) -> Iterator[Alert]:
        picture, beliefs = self.picture, self.picture.beliefs
        steady = (beliefs.steady & ~beliefs.stray).tolist()
        for meter_id, channels in picture.meters().items():
            record = picture.layout.meters.get(meter_id)
            if record and all(steady[channel] for channel in channels):
                yield from self._phase(record, channels)
                yield from self._feeder(record, channels[0])

    def _of_switches(self) -> Iterator[Alert]:
        picture = self.picture
        for index, switch in enumerate(picture.records.switches):
            belief = picture.conclusions.switches[switch.switch_id]
            state = state_name(belief.closed)
            sure = belief.established and belief.confidence >= SURE_OF_SWITCH and not belief.changed
            news = sure and switch.state and self._is_news(switch.switch_id, "state", switch.state)
            if news and state != switch.state:
                claim = "state", switch.state, state
                yield self._alert(switch.switch_id, claim, belief.confidence, self._switch_evidence(index))

    def _phase(self, record: MeterRecord, channels: list[int]) -> Iterator[Alert]:
        picture, beliefs = self.picture, self.picture.beliefs
        if not record.phase or (record.meter_id, "phase", record.phase) in picture.conclusions.settled:
            return
        names = picture.names(beliefs.transformer[channels[0]])
        confidence = beliefs.phase_confidence[channels].min() * names.certainty
        if names.basis == "nothing" or confidence < SURE or beliefs.rephased[channels].any():
            return
        recorded = picture.recorded_phases(np.array(channels))
        wrong = np.flatnonzero((recorded >= 0) & (recorded != beliefs.phase[channels]))
        if len(wrong) and record.phase in names.placeholders:
            return
        if self._is_news(record.meter_id, "phase", record.phase) and len(wrong):
            channel, sites = channels[wrong[0]], picture.sites
            there = (sites.phase == recorded[wrong[0]]) & (sites.transformer == beliefs.transformer[channel])
            nearby = there & (sites.feeder == beliefs.feeder[channel])
            evidence = self._evidence(channel, nearby if nearby.any() else there)
            claim = "phase", record.phase, letters(beliefs.phase[channels])
            yield self._alert(record.meter_id, claim, confidence, evidence)

    def _feeder(self, record: MeterRecord, channel: int) -> Iterator[Alert]:
        picture, beliefs, sites = self.picture, self.picture.beliefs, self.picture.sites
        feeder, transformer = beliefs.feeder[channel], beliefs.transformer[channel]
        if beliefs.moved[channel]:
            return
        same_circuit = picture.circuit(record.feeder) == picture.circuit(feeder)
        if record.feeder and feeder in picture.layout.feeders and beliefs.feeder_confidence[channel] >= SURE:
            # While a closed switch joins them, voltage cannot say that the record is right either.
            decided = feeder == record.feeder or not same_circuit
            if decided and self._is_news(record.meter_id, "feeder", record.feeder) and not same_circuit:
                there = (sites.feeder == record.feeder) & (sites.phase == beliefs.phase[channel])
                claim = "feeder", record.feeder, feeder
                confidence = beliefs.feeder_confidence[channel]
                yield self._alert(record.meter_id, claim, confidence, self._evidence(channel, there))
        if record.transformer and beliefs.transformer_confidence[channel] >= SURE:
            wrong_feeder = record.feeder and not same_circuit
            by_switches = record.transformer == self.recorded_supply.get(feeder) or (
                picture.last_switching(transformer)
                and feeder in picture.circuits
                and self._shares_district(feeder, record.transformer)
            )
            news = not wrong_feeder and self._is_news(record.meter_id, "transformer", record.transformer)
            if news and transformer != record.transformer and not by_switches:
                there = (sites.transformer == record.transformer) & (sites.phase == beliefs.phase[channel])
                claim = "transformer", record.transformer, transformer
                confidence = beliefs.transformer_confidence[channel]
                yield self._alert(record.meter_id, claim, confidence, self._evidence(channel, there))

    def _shares_district(self, feeder: str, transformer: str) -> bool:
        return any({feeder, transformer} <= set(district.nodes) for district in self.links.districts)

    def _is_news(self, subject: str, field: str, recorded: str) -> bool:
        """True the first time that a record is judged, whether it proves right or wrong."""
        settled = self.picture.conclusions.settled
        news = (subject, field, recorded) not in settled
        settled.add((subject, field, recorded))
        return news

    def _evidence(self, channel: int, recorded_sites: Flags) -> Evidence:
        """Against the site that suits it best among those where its record puts it."""
        recent, start = self.recent, self.end - SHOWN_ROWS
        own = int(recent.subject[channel])
        candidates = np.append(np.flatnonzero(recorded_sites), own)
        missed = np.diff(
            recent.voltage(start, self.end)[channel] - recent.predicted(start, self.end)[candidates]
        )
        missed = missed[:, ~np.isnan(missed[0])]
        volts = np.abs(missed).sum(axis=1) / max(1, missed.shape[1])
        scores = {"volts_off_observed": round(float(volts[-1]), 2)}
        rival = -1
        if len(candidates) > 1:
            rival = int(candidates[volts[:-1].argmin()])
            scores["volts_off_recorded"] = round(float(volts[:-1].min()), 2)
        return meter_evidence(self.picture, recent, channel, (rival, own), (start, start, self.end), scores)

    def _alert(
        self, subject: str, claim: tuple[str, str, str], confidence: float, evidence: Evidence
    ) -> Alert:
        area = self.picture.records.area
        return Alert("record_mismatch", area, subject, *claim, *self.times, stated(confidence), "", evidence)
