"""An area's records beside what the monitor observes, meter by meter."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import Struct

from topowatch_core.readings import TERMINALS
from topowatch_core.records import AreaRecords, MeterRecord
from topowatch_core.status import Status
from topowatch_core.topology import ChannelAnswer, NameBasis, Topology
from topowatch_core.voltages import Voltages

UNDECIDED = "?"
"""Stands for one undecided channel in the phase of a meter that has several."""


class Place(Struct, frozen=True, gc=False):
    """Where a meter is connected. Blank is not recorded, or undecided."""

    transformer: str = ""
    feeder: str = ""
    phase: str = ""


class Confidence(Struct, frozen=True, gc=False):
    """That of the meter's least certain channel."""

    transformer: float = 0.0
    feeder: float = 0.0
    phase: float = 0.0


class MeterState(Struct, frozen=True, gc=False):
    meter_id: str
    recorded: Place
    observed: Place = Place()
    confidence: Confidence = Confidence()
    channels: int = 0
    phase_names: NameBasis = "nothing"
    differs: tuple[str, ...] = ()


class SwitchState(Struct, frozen=True, gc=False):
    switch_id: str
    from_node: str
    to_node: str
    recorded: str
    observed: str
    confidence: float

    @property
    def differs(self) -> bool:
        return _conflict(self.recorded, self.observed)


class AreaSummary(Struct, frozen=True, gc=False):
    area: str
    as_of: int  # epoch seconds
    meters: int
    unobserved_meters: int
    undecided_meters: int
    differing_meters: int
    switches: int
    differing_switches: int


class Snapshot(Struct, frozen=True):
    area: str
    as_of: int  # epoch seconds, stream time
    meters: list[MeterState]
    switches: list[SwitchState]
    phase_names: dict[str, NameBasis]  # by transformer
    supply: dict[str, str]  # feeder -> the transformer that supplies it now
    homes: dict[str, str]  # feeder -> the transformer that most of its records name
    faulty: dict[str, str] | None = None  # meter id -> the cause of its present fault; None if not known

    @classmethod
    def of(
        cls, records: AreaRecords, topology: Topology, as_of: int, faulty: dict[str, str] | None = None
    ) -> "Snapshot":
        """`records` are the user's own, without field confirmations: the GIS is what is compared."""
        channels = defaultdict(list)
        for channel in topology.channels:
            channels[channel.meter_id].append(channel)
        pairs = Counter((m.feeder, m.transformer) for m in records.meters if m.feeder and m.transformer)
        homes = dict(pair for pair, _ in reversed(pairs.most_common()))
        meters = [_meter_state(record, channels[record.meter_id], homes) for record in records.meters]
        answers = {answer.switch_id: (answer.state, answer.confidence) for answer in topology.switches}
        switches = [
            SwitchState(s.switch_id, s.from_node, s.to_node, s.state, *answers.get(s.switch_id, ("", 0.0)))
            for s in records.switches
        ]
        return cls(
            records.area, as_of, meters, switches, topology.phase_names, topology.supply, homes, faulty
        )

    @classmethod
    def taken(
        cls, records: AreaRecords, topology: Topology, status: Status, voltages: Voltages, as_of: int = 0
    ) -> "Snapshot":
        """From all that a monitor tells. `as_of` stands in if it has had no readings."""
        return cls.of(records, topology, status.stream_time or as_of, status.faulty)

    def names(self, field: str) -> list[str]:
        """The feeders or transformers that the records know. The monitor makes up names for other feeders."""
        transformers = {*(meter.recorded.transformer for meter in self.meters), *self.supply.values()}
        if field == "transformer":
            return sorted(transformers - {""})
        nodes = {node for switch in self.switches for node in (switch.from_node, switch.to_node)}
        return sorted(({meter.recorded.feeder for meter in self.meters} | (nodes - transformers)) - {""})

    def summary(self) -> AreaSummary:
        return AreaSummary(
            area=self.area,
            as_of=self.as_of,
            meters=len(self.meters),
            unobserved_meters=sum(not meter.channels for meter in self.meters),
            undecided_meters=sum(m.channels > 0 and not is_decided(m.observed.phase) for m in self.meters),
            differing_meters=sum(bool(meter.differs) for meter in self.meters),
            switches=len(self.switches),
            differing_switches=sum(switch.differs for switch in self.switches),
        )


def is_decided(phase: str) -> bool:
    return bool(phase) and UNDECIDED not in phase


def _meter_state(record: MeterRecord, channels: Sequence[ChannelAnswer], homes: dict[str, str]) -> MeterState:
    recorded = Place(record.transformer, record.feeder, record.phase)
    if not channels:
        return MeterState(record.meter_id, recorded)
    placed = max(channels, key=lambda channel: (channel.feeder_confidence, channel.transformer_confidence))
    observed = Place(placed.transformer, placed.feeder, _phase_of(channels, record))
    confidence = Confidence(
        round(placed.transformer_confidence, 4),
        round(placed.feeder_confidence, 4),
        round(min(channel.phase_confidence for channel in channels), 4),
    )
    differs = []
    if _conflict(recorded.feeder, observed.feeder):
        differs.append("feeder")
    # When a whole section is fed from elsewhere, it is a switch's record that differs, not each meter's.
    elif _conflict(recorded.transformer, observed.transformer) and (
        recorded.transformer != homes.get(observed.feeder or recorded.feeder)
    ):
        differs.append("transformer")
    if placed.phase_names != "nothing" and any(map(_conflict, recorded.phase, observed.phase)):
        differs.append("phase")
    return MeterState(
        record.meter_id, recorded, observed, confidence, len(channels), placed.phase_names, tuple(differs)
    )


def _phase_of(channels: Sequence[ChannelAnswer], record: MeterRecord) -> str:
    """One letter per terminal, as in the records."""
    if len(channels) == 1 and len(record.phase) <= 1:
        return channels[0].phase
    letters = {TERMINALS.index(channel.channel): channel.phase for channel in channels}
    if not any(letters.values()):
        return ""
    terminals = range(max(max(letters) + 1, len(record.phase)))
    return "".join(letters.get(terminal) or UNDECIDED for terminal in terminals)


def _conflict(recorded: str, observed: str) -> bool:
    return recorded != "" and observed not in ("", UNDECIDED, recorded)
