"""The tracker's picture of its area: the records, and what it has concluded so far."""

import zlib
from dataclasses import dataclass, field

import msgspec
import numpy as np

from topowatch_core.channels import Channels
from topowatch_core.readings import TERMINALS
from topowatch_core.records import CLOSED, OPEN, AreaRecords, MeterRecord
from topowatch_core.topology import ChannelAnswer, NameBasis, SwitchAnswer, Topology
from topowatch_core.tracking.beliefs import ANSWER_FROM, Beliefs, letters
from topowatch_core.tracking.layout import Layout
from topowatch_core.tracking.maths import Ints

UNRECORDED_FEEDER = 0.98
"""The most confidence in a feeder that no record names: it may be a branch of one, or two taken for one."""
SWITCH_ANSWER_FROM = 0.95
"""More than the records can give by themselves: a state that voltage cannot show stays undecided."""


@dataclass(slots=True)
class SwitchBelief:
    closed: bool
    confidence: float = 0.0
    established: bool = False
    changed: int = 0
    """The interval of its last change; 0 if it has not changed."""


@dataclass(slots=True)
class Tally:
    """What a classifier's verdicts on one switch add up to."""

    closed: bool | None = None
    nats: float = 0.0
    onset: int = 0  # epoch seconds


@dataclass(slots=True)
class PhaseNames:
    basis: NameBasis = "nothing"
    certainty: float = 1.0
    placeholders: tuple[str, ...] = ()
    """Recorded values that are mostly wrong, like a default that nobody looked up."""


@dataclass(slots=True)
class Conclusions:
    """The part of the picture that is kept by name."""

    records: int = 0
    """A checksum of the records in force."""
    switches: dict[str, SwitchBelief] = field(default_factory=dict)
    tallies: dict[str, Tally] = field(default_factory=dict)
    supply: dict[str, str] = field(default_factory=dict)
    names: dict[str, PhaseNames] = field(default_factory=dict)
    upheavals: dict[str, int] = field(default_factory=dict)
    """Feeder -> the interval in which many of its predictions failed, until a pass has looked into it."""
    settled: set[tuple[str, str, str]] = field(default_factory=set)
    """(subject, field, value) of records that need no further alert: reported, or right at one time."""


class Picture:
    def __init__(self, records: AreaRecords, channels: Channels) -> None:
        self.channels = channels
        self.beliefs = Beliefs()
        self.sites = Beliefs()
        """The same for each site: what held for its channel at the last thorough pass."""
        self.conclusions = Conclusions()
        self.set_records(records)

    def set_records(self, records: AreaRecords) -> bool:
        """Whether they differ from those that the conclusions were drawn under."""
        self.records, self.layout = records, Layout(records)
        known = self.conclusions.switches
        self.conclusions.switches = {
            switch.switch_id: known.get(switch.switch_id) or SwitchBelief(self._presumed_closed(index))
            for index, switch in enumerate(records.switches)
        }
        self.follow_switches()
        before, self.conclusions.records = self.conclusions.records, zlib.crc32(msgspec.json.encode(records))
        return before != self.conclusions.records

    def closed(self) -> list[bool]:
        return [belief.closed for belief in self.conclusions.switches.values()]

    def follow_switches(self) -> None:
        """Brings circuits and each channel's transformer into line with the switch states."""
        self.circuits = self.layout.circuits(self.closed())
        switches = self.conclusions.switches.values()
        self.always_joined = self.layout.circuits(belief.closed and not belief.changed for belief in switches)
        before = {node: name for node, name in self.conclusions.supply.items() if node in self.circuits}
        supply = self.layout.supply(self.closed(), before)
        for feeder, transformer in supply.items():
            if transformer and transformer != self.conclusions.supply.get(feeder):
                for beliefs in (self.beliefs, self.sites):
                    beliefs.transformer[beliefs.feeder == feeder] = transformer
        self.conclusions.supply = supply

    def circuit(self, feeder: str) -> str:
        return self.circuits.get(feeder, feeder)

    def section_beside(self, feeder: str, circuit: str, since: int = 1) -> str:
        """The feeder of this circuit that a switch has parted from `feeder` since that interval, if any."""
        closed = [belief.closed or belief.changed >= since for belief in self.conclusions.switches.values()]
        parted = [
            e for e, c, was in zip(self.layout.ends, self.closed(), closed, strict=True) if was and not c
        ]
        beside = [node for ends in parted if self.circuit(feeder) in map(self.circuit, ends) for node in ends]
        return next((n for n in beside if n in self.layout.feeders and self.circuit(n) == circuit), "")

    def switchings(self, feeder: str) -> list[int]:
        """The intervals in which a switch on this feeder's circuit last moved."""
        switches = zip(self.layout.ends, self.conclusions.switches.values(), strict=True)
        return [
            b.changed for ends, b in switches if b.changed and self.circuit(feeder) in map(self.circuit, ends)
        ]

    def heads(self) -> dict[str, bool]:
        """Node with a switch to a transformer -> whether such a switch is closed."""
        heads: dict[str, bool] = {}
        for ends, closed in zip(self.layout.ends, self.closed(), strict=True):
            if len(nodes := set(ends) - self.layout.transformers) == 1:
                (node,) = nodes
                heads[node] = closed or heads.get(node, False)
        return heads

    def backfed(self) -> list[str]:
        return [node for node, closed in self.heads().items() if not closed]

    def record(self, channel: int) -> MeterRecord:
        meter_id = self.channels.meter_ids[channel]
        return self.layout.meters.get(meter_id) or MeterRecord(meter_id)

    def recorded_transformer(self, channel: int) -> str:
        """By its recorded feeder and the switches, else by its record."""
        record = self.record(channel)
        return self.conclusions.supply.get(record.feeder) or record.transformer

    def presumed_transformer(self, channel: int) -> str:
        return self.beliefs.transformer[channel] or self.recorded_transformer(channel)

    def recorded_phases(self, channels: Ints) -> Ints:
        return np.array([self.record(c).phase_of(self.channels.terminals[c]) for c in channels.tolist()], int)

    def names(self, transformer: str) -> PhaseNames:
        return self.conclusions.names.get(transformer) or PhaseNames()

    def meters(self) -> dict[str, list[int]]:
        """Meter id -> its channels, in the order of their terminals."""
        meters: dict[str, list[int]] = {}
        for channel in np.argsort(self.channels.terminals, kind="stable").tolist():
            meters.setdefault(self.channels.meter_ids[channel], []).append(channel)
        return meters

    def last_switching(self, transformer: str) -> int:
        """The interval in which the feeders of this transformer were last rearranged."""
        supply = self.conclusions.supply
        return max(
            (
                belief.changed
                for ends, belief in zip(self.layout.ends, self.conclusions.switches.values(), strict=True)
                if belief.changed and transformer in (supply.get(node, node) for node in ends)
            ),
            default=0,
        )

    def last_upheaval(self, transformer: str) -> int:
        """The same for any event after which its earlier voltages may mislead."""
        feeders = self.sites.feeder[self.sites.transformer == transformer]
        onsets = (onset for feeder, onset in self.conclusions.upheavals.items() if feeder in feeders)
        return max(self.last_switching(transformer), *onsets, 0)

    def topology(self) -> Topology:
        self.beliefs.grow(len(self.channels))
        listed = (c for c, meter_id in enumerate(self.channels.meter_ids) if meter_id in self.layout.meters)
        switches = tuple(map(self._switch_answer, self.conclusions.switches))
        transformers = sorted(self.layout.transformers | self.conclusions.names.keys())
        pairs = zip(self.beliefs.feeder, self.beliefs.transformer, strict=True)
        supply = {feeder: transformer for feeder, transformer in pairs if feeder} | self.conclusions.supply
        return Topology(
            self.records.area,
            tuple(map(self._channel_answer, listed)),
            switches,
            {transformer: self.names(transformer).basis for transformer in transformers},
            dict(sorted(supply.items())),
        )

    def _switch_answer(self, switch_id: str) -> SwitchAnswer:
        belief, tally = self.conclusions.switches[switch_id], self.conclusions.tallies.get(switch_id)
        closed, confidence = (
            (bool(tally.closed), tally.closed is not None) if tally else (belief.closed, belief.confidence)
        )
        return SwitchAnswer(switch_id, *_answer(state_name(closed), confidence, SWITCH_ANSWER_FROM))

    def _channel_answer(self, channel: int) -> ChannelAnswer:
        beliefs = self.beliefs
        names = self.names(beliefs.transformer[channel])
        letter = letters(beliefs.phase[channel : channel + 1]) if beliefs.phase[channel] >= 0 else ""
        phase = _answer(letter, beliefs.phase_confidence[channel] * names.certainty)
        ceiling = 1 if beliefs.feeder[channel] in self.layout.feeders else UNRECORDED_FEEDER
        feeder = _answer(beliefs.feeder[channel], min(beliefs.feeder_confidence[channel], ceiling))
        transformer = _answer(beliefs.transformer[channel], beliefs.transformer_confidence[channel])
        epistemic, aleatoric = float(beliefs.epistemic[channel]), float(beliefs.aleatoric[channel])
        return ChannelAnswer(
            self.channels.meter_ids[channel],
            TERMINALS[self.channels.terminals[channel]],
            transformer[0],
            feeder[0],
            phase[0],
            transformer[1],
            feeder[1],
            phase[1],
            names.basis,
            None if np.isnan(epistemic) else round(epistemic, 4),
            None if np.isnan(aleatoric) else round(aleatoric, 4),
        )

    def _presumed_closed(self, index: int) -> bool:
        state = self.records.switches[index].state
        return state == CLOSED if state else bool(self.layout.transformers & set(self.layout.ends[index]))


def state_name(closed: bool) -> str:
    return CLOSED if closed else OPEN


def stated(probability: float) -> float:
    """A confidence as users see it. No model of a real grid is good for more than three nines."""
    return round(min(float(probability), 0.999), 3)


def _answer(value: str, probability: float, least: float = ANSWER_FROM) -> tuple[str, float]:
    return (value, stated(probability)) if value and probability >= least else ("", 0.0)
