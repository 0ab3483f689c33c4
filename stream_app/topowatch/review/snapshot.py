"""An area's records beside what the monitor observes, at one moment."""

from collections import Counter, defaultdict

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from topowatch.review.states import MeterState, SwitchState, meter_state
from topowatch.review.values import is_decided
from topowatch_core.records import AreaRecords
from topowatch_core.status import Gap, Status
from topowatch_core.topology import NameBasis, Topology
from topowatch_core.voltages import Balance, Voltages

SILENT_SECONDS = 86_400
"""Some meters deliver once a day."""
DARK_SECONDS = 3 * 3_600
"""Three rounds of hourly polls that reach none of a feeder's meters."""
VOLT_STEP = 0.02
"""16 bits then reach 1,310 V. 0 is missing."""


class AreaSummary(Struct, frozen=True, gc=False):
    area: str
    as_of: int  # epoch seconds
    meters: int
    unobserved_meters: int
    undecided_meters: int
    differing_meters: int
    switches: int
    differing_switches: int
    silent_meters: int = 0
    dark_feeders: int = 0


class Recent(Struct, frozen=True):
    """The last hours' mean voltages, for a meter's page."""

    until: int  # epoch seconds
    channels: list[tuple[str, str]]  # meter id and terminal
    steps: bytes  # [hours, channels]

    @classmethod
    def of(cls, voltages: Voltages) -> "Recent":
        steps = np.nan_to_num(np.rint(voltages.hourly / VOLT_STEP)).astype("<u2")
        return cls(voltages.until, voltages.channels, steps.tobytes())

    def volts(self) -> NDArray:
        """[hours, channels]; NaN is missing."""
        steps = np.frombuffer(self.steps, "<u2").reshape(-1, len(self.channels))
        return np.where(steps, steps * VOLT_STEP, np.nan)


class Snapshot(Struct, frozen=True):
    area: str
    as_of: int  # epoch seconds, stream time
    meters: list[MeterState]
    switches: list[SwitchState]
    phase_names: dict[str, NameBasis]  # by transformer
    supply: dict[str, str]  # feeder -> the transformer that supplies it now
    homes: dict[str, str]  # feeder -> the transformer that most of its records name
    faulty: dict[str, str] | None = None  # meter id -> the cause of its present fault; None if not known
    gaps: tuple[Gap, ...] = ()
    band: float | None = None  # per unit; None if the voltages are not known
    balances: dict[str, list[Balance]] = {}  # by transformer
    recent: Recent | None = None  # a store keeps it apart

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
        supplies = {*records.transformers(), *topology.supply.values()}
        meters = [
            meter_state(record, channels[record.meter_id], homes, supplies) for record in records.meters
        ]
        answers = {answer.switch_id: (answer.state, answer.confidence) for answer in topology.switches}
        switches = [
            SwitchState(
                s.switch_id,
                s.from_node,
                s.to_node,
                s.state,
                *answers.get(s.switch_id, ("", 0.0)),
                s.valid_from,
            )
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
        snapshot = cls.of(records, topology, status.stream_time or as_of, status.faulty)
        return structs.replace(snapshot, gaps=status.gaps).with_voltages(voltages)

    def with_voltages(self, voltages: Voltages) -> "Snapshot":
        def heard(meter: MeterState) -> MeterState:
            last = voltages.last_heard.get(meter.meter_id)
            is_silent = meter.channels > 0 and (last or 0) < self.as_of - SILENT_SECONDS
            return structs.replace(meter, last_heard=last, silent=is_silent)

        own = set(self.names("transformer"))
        return structs.replace(
            self,
            meters=list(map(heard, self.meters)),
            band=voltages.band,
            # A few meters that turn out to belong to another area do not speak for its transformer.
            balances={name: days for name, days in voltages.balances.items() if name in own},
            recent=Recent.of(voltages) if voltages.channels else None,
        )

    def names(self, field: str) -> list[str]:
        """The feeders or transformers that the records know. The monitor makes up names for other feeders."""
        if field == "service_transformer":
            return sorted({meter.recorded.service_transformer for meter in self.meters} - {""})
        transformers = {meter.recorded.transformer for meter in self.meters} | {*self.supply.values()}
        if field == "transformer":
            return sorted(transformers - {""})
        nodes = {node for switch in self.switches for node in (switch.from_node, switch.to_node)}
        return sorted(({meter.recorded.feeder for meter in self.meters} | (nodes - transformers)) - {""})

    def has_feeder(self, name: str) -> bool:
        return name in self.homes or name in self.names("feeder")

    def dark_feeders(self) -> dict[str, int]:
        """Feeder -> when one of its meters was last heard; 0 if that was before the monitor's window."""
        heard: dict[str, int] = {}
        for meter in self.meters if self.band is not None else ():
            if meter.channels and (feeder := meter.observed.feeder or meter.recorded.feeder):
                heard[feeder] = max(heard.get(feeder, 0), meter.last_heard or 0)
        return {feeder: last for feeder, last in heard.items() if last < self.as_of - DARK_SECONDS}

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
            silent_meters=sum(meter.silent for meter in self.meters),
            dark_feeders=len(self.dark_feeders()),
        )
