"""The records of an area, and all that has been concluded about it."""

from collections.abc import Mapping

import numpy as np

from topowatch_core.channels import Channels
from topowatch_core.estimate.beliefs import Beliefs, PhaseNames, SwitchBelief, Tally
from topowatch_core.estimate.findings import (
    Classified,
    Finding,
    Placement,
    Reconnection,
    SuspectedLateral,
    Switching,
    SwitchStates,
)
from topowatch_core.estimate.renaming import new_names, renamed
from topowatch_core.network.arrangement import Arrangement
from topowatch_core.network.layout import Layout
from topowatch_core.network.register import UNDATED, Register
from topowatch_core.numerics import Flags, Ints, Names, codes_of
from topowatch_core.records import CLOSED, AreaRecords

BACKFED_DEPTH = 1.0
"""Square volts: enough to put a feeder behind every other, until a pass measures it."""


class Estimate:
    """Stages only read it. Its parts are replaced and never changed, so a shallow copy is a snapshot."""

    register: Register
    arrangement: Arrangement

    def __init__(
        self,
        records: AreaRecords,
        channels: Channels,
        *,
        beliefs: Beliefs | None = None,
        switches: Mapping[str, SwitchBelief] | None = None,
        supply: Mapping[str, str] | None = None,
        names: Mapping[str, PhaseNames] | None = None,
        laterals: Mapping[str, int] | None = None,
        tallies: Mapping[str, Tally] | None = None,
    ) -> None:
        self.beliefs = beliefs or Beliefs()
        self.switches: Mapping[str, SwitchBelief] = switches or {}
        self.phase_names: Mapping[str, PhaseNames] = names or {}
        self.laterals: Mapping[str, int] = laterals or {}
        """Feeder -> the interval in which many of its predictions failed, until a pass has looked into it."""
        self.tallies: Mapping[str, Tally] = tallies or {}
        self.renamed: Mapping[str, str] = {}
        """The transformers and feeders that the latest records gave new names."""
        self.undated_hold = False
        """Input has ended, so an undated confirmation describes no moment that is yet to come."""
        self._adopt_records(records, channels, supply or {})

    def set_records(self, records: AreaRecords, channels: Channels) -> None:
        self._adopt_records(records, channels, self.arrangement.supply)

    def set_channels(self, channels: Channels) -> None:
        if channels.meter_ids != self.register.meter_ids:
            self.register, self.beliefs = Register(self.layout, channels), self.beliefs.widened(len(channels))

    def apply(self, finding: Finding) -> None:
        match finding:
            case Placement():
                self.beliefs = self.beliefs.with_values(finding.channels, **finding.values)
                self.phase_names = {**self.phase_names, **finding.names}
            case Reconnection():
                self._reconnect(finding)
            case SuspectedLateral(feeder, None):
                self.laterals = {name: at for name, at in self.laterals.items() if name != feeder}
            case SuspectedLateral(feeder, int(onset)):
                self.laterals = {feeder: onset, **self.laterals}
            case SwitchStates() | Switching():
                before, backfed = self.arrangement, self.arrangement.backfed()
                self.switches = {**self.switches, **finding.beliefs}
                self._follow_switches(self.arrangement.supply)
                self._leave_busbar([node for node in self.arrangement.backfed() if node not in backfed])
                if self.arrangement.closed != before.closed:
                    self._return_to_records(before)
            case Classified():
                self.tallies = {**self.tallies, finding.switch_id: finding.tally}

    def names(self, transformer: str) -> PhaseNames:
        return self.phase_names.get(transformer) or PhaseNames()

    def names_compare(self, one: str, other: str) -> bool:
        """Whether a phase's letter means the same at both transformers."""
        return one == other or "nothing" not in (self.names(one).basis, self.names(other).basis)

    def recorded_transformers(self) -> Names:
        """[channels]: by the recorded feeder and the switches, else by the record."""
        supply, pairs = (
            self.arrangement.supply,
            zip(self.register.feeder, self.register.transformer, strict=True),
        )
        return np.array([supply.get(feeder) or transformer for feeder, transformer in pairs], object)

    def presumed_transformers(self) -> Names:
        known = self.beliefs.transformer
        return known if all(known.tolist()) else np.where(known != "", known, self.recorded_transformers())

    def cables(self) -> tuple[list[str], Ints]:
        """Those that have a channel, and [channels] which of them each is on."""
        feeders, feeder = codes_of(self.beliefs.feeder)
        cables, cable = codes_of(list(map(self.arrangement.cable, feeders)))
        return cables, cable[feeder]

    def record_speaks(self, changed: Flags, now: int) -> Flags:
        """[channels]: its record holds in this interval, and is not older than its change, if it
        `changed`."""
        valid_from = self.register.valid_from
        return (valid_from <= now) & (~changed | (valid_from >= self.beliefs.since))

    def confirmed(self) -> Flags:
        """[channels]: its record counts as a crew's word.

        One without a date may tell of a change that is yet to come. So it is an ordinary record until the
        other records have had their say, and for as long as it differs from the phase that they give.
        """
        register, beliefs = self.register, self.beliefs
        undated = register.confirmed & (register.valid_from == UNDATED)
        if self.undated_hold or not undated.any():
            return register.confirmed
        differs = (register.phase != beliefs.phase) & (self._named() | (beliefs.phase < 0))
        return register.confirmed & ~(undated & np.isin(register.meter, register.meter[differs]))

    def has_news_for_names(self, after: int, now: int) -> bool:
        """A record has come into force between these intervals that may give a transformer's phases their
        names, or other names."""
        register = self.register
        is_new = (after < register.valid_from) & (register.valid_from <= now) & (register.phase >= 0)
        contradicts = register.confirmed & (register.phase != self.beliefs.phase)
        return bool(is_new.any() and (is_new & (contradicts | ~self._named())).any())

    def placed_since(self) -> Ints:
        """[channels]: the interval in which it moved, or its feeder was transferred; or 0."""
        since, arrangement = self.beliefs.since.copy(), self.arrangement
        for feeder, transformer in arrangement.supply.items():
            if self.layout.home.get(feeder) not in (None, "", transformer):
                own = self.beliefs.feeder == feeder
                since[own] = np.maximum(since[own], max(arrangement.switchings(feeder), default=0))
        return since

    def last_rearranged(self, transformer: str) -> int:
        """The interval before which this transformer's voltages may mislead, or 0."""
        feeders = self.beliefs.feeder[self.beliefs.transformer == transformer] if self.laterals else ()
        onsets = (onset for feeder, onset in self.laterals.items() if feeder in feeders)
        return max(self.arrangement.last_switching(transformer), *onsets, 0)

    def _named(self) -> Flags:
        """[channels]: the letters of its transformer's phases rest on something."""
        named = [name for name, names in self.phase_names.items() if names.basis != "nothing"]
        return np.isin(self.beliefs.transformer, named)

    def _adopt_records(self, records: AreaRecords, channels: Channels, supply: Mapping[str, str]) -> None:
        self.records, self.layout = records, Layout(records)
        self.register, self.beliefs = Register(self.layout, channels), self.beliefs.widened(len(channels))
        supply = self._follow_names(supply)
        self.switches = {
            switch.switch_id: self.switches.get(switch.switch_id)
            or SwitchBelief(
                switch.state == CLOSED if switch.state else bool(self.layout.transformers & {*ends})
            )
            for switch, ends in zip(records.switches, self.layout.ends, strict=True)
        }
        self._follow_switches(supply)

    def _follow_names(self, supply: Mapping[str, str]) -> Mapping[str, str]:
        beliefs, register, layout = self.beliefs, self.register, self.layout
        names = new_names(beliefs.transformer, register.transformer, layout.transformers)
        self.renamed = names = names | new_names(beliefs.feeder, register.feeder, layout.feeders)
        if not names:
            return supply
        self.beliefs = beliefs.with_values(
            slice(None),
            transformer=[renamed(name, names) for name in beliefs.transformer],
            feeder=[renamed(name, names) for name in beliefs.feeder],
        )
        self.phase_names = {renamed(name, names): value for name, value in self.phase_names.items()}
        self.laterals = {renamed(name, names): onset for name, onset in self.laterals.items()}
        return {renamed(node, names): renamed(source, names) for node, source in supply.items()}

    def _follow_switches(self, supply: Mapping[str, str]) -> None:
        switches = self.switches.values()
        self.arrangement = Arrangement(
            self.layout,
            [belief.closed for belief in switches],
            [belief.changed for belief in switches],
            supply,
        )
        for feeder, transformer in self.arrangement.supply.items():
            if transformer and transformer != supply.get(feeder):
                self.beliefs = self.beliefs.with_values(
                    self.beliefs.feeder == feeder, transformer=transformer
                )

    def _return_to_records(self, before: Arrangement) -> None:
        """A switch was thought open, and has been closed all along. Meters that were put on its other side
        for want of a better place are where their records say."""
        channels = np.flatnonzero((self.beliefs.feeder != self.register.feeder) & ~self.beliefs.moved)
        pairs = zip(self.beliefs.feeder[channels], self.register.feeder[channels], strict=True)
        cable = self.arrangement.cable
        joined = [cable(a) == cable(b) and before.cable(a) != before.cable(b) for a, b in pairs]
        channels = channels[np.array(joined, bool)]
        self.beliefs = self.beliefs.with_values(channels, feeder=self.register.feeder[channels])

    def _leave_busbar(self, feeders: list[str]) -> None:
        """The first meters of a feeder whose head is open no longer stand for any busbar."""
        for feeder in feeders:
            mine = self.beliefs.feeder == feeder
            depth = self.beliefs.depth[mine] + BACKFED_DEPTH
            self.beliefs = self.beliefs.with_values(mine, depth=depth, beside_busbar=False)

    def _reconnect(self, change: Reconnection) -> None:
        before, after, channels = change.before, change.after, np.array(change.channels)
        moved = (before.transformer, before.feeder) != (after.transformer, after.feeder)
        rephased = np.not_equal(before.phases, after.phases)
        beliefs = self.beliefs.with_values(channels, phase=after.phases, steady=True)
        beliefs = beliefs.with_values(
            channels[rephased | moved],
            since=change.onset,
            event=change.group,
            phase_confidence=change.confidence,
        )
        if rephased.any():
            beliefs = beliefs.with_values(channels, rephased=True)
        if moved:
            beliefs = beliefs.with_values(
                channels,
                transformer=after.transformer,
                feeder=after.feeder,
                transformer_confidence=change.confidence,
                feeder_confidence=change.confidence,
                moved=True,
            )
        self.beliefs = beliefs
