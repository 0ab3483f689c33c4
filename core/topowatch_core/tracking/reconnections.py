"""Acts on a proved change of phase or feeder: updates the beliefs, and tells it once per meter."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from topowatch_core.alerts import Alert, Evidence, Kind, stable_id
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.tracking.beliefs import letters
from topowatch_core.tracking.conviction import SAME_MOMENT, SURE, TRUSTED
from topowatch_core.tracking.destinations import Destination
from topowatch_core.tracking.evidence import first_shown, meter_evidence
from topowatch_core.tracking.maths import Ints
from topowatch_core.tracking.picture import Picture, stated
from topowatch_core.tracking.recent import LOOK_BACK, Recent

SURE_ACROSS_TIE = 0.998
POOR_FIT = 4.0
"""A meter that fits its best site this badly is at a place that no site stands for."""
Change = tuple[Kind, str, str, str]
"""Kind, field, before and after."""


class Reconnections:
    def __init__(self, picture: Picture, recent: Recent) -> None:
        self.picture, self.recent, self.stride = picture, recent, recent.baseline.stride

    @cached_property
    def meters(self) -> dict[str, list[int]]:
        """Meter id -> those of its channels that are watched today."""
        return {
            name: [c for c in own if c < self.recent.channels] for name, own in self.picture.meters().items()
        }

    def of_cluster(
        self, channels: list[int], series: int, where: Destination, end: int, now: int
    ) -> list[Alert]:
        if not self._rephased(channels[:1], where):
            return []
        return self._rephase(channels, np.repeat(where.phases, len(channels)), where, series, end, now)

    def of_meter(self, channels: list[int], where: Destination, end: int, now: int) -> list[Alert]:
        picture, beliefs = self.picture, self.picture.beliefs
        old, onset = beliefs.feeder[channels[0]], (end - where.age) * self.stride
        # Across a tie that was closed while we watched, the two feeders read almost alike.
        chosen, needed = where.feeder_chance, SURE_ACROSS_TIE if picture.switchings(where.feeder) else SURE
        sites = where.sites[where.sites >= 0]
        trust = picture.sites.feeder_confidence[sites].max(initial=0)
        moved = (
            bool(old)
            and where.feeder != old
            and chosen >= needed
            and where.misfit < POOR_FIT
            and trust >= TRUSTED
        )
        if not moved:
            stays = where.transformer == beliefs.transformer[channels[0]]
            if stays and self._rephased(channels, where):
                return self._rephase(channels, where.phases, where, channels[0], end, now)
            return []
        if section := picture.section_beside(
            old, picture.circuit(where.feeder), onset - LOOK_BACK * self.stride
        ):
            # It was on that side of the switch all along.
            if (where.phases == beliefs.phase[channels]).all():
                picture.sites.feeder[self.recent.seating.site[channels]] = section
                self._move(channels, replace(where, feeder=section), onset)
            return []

        names = picture.names(beliefs.transformer[channels[0]]), picture.names(where.transformer)
        comparable = names[0] is names[1] or all(name.basis != "nothing" for name in names)
        rephased = comparable and (where.phases != beliefs.phase[channels]).any()
        if where.phase_chance < SURE or (rephased and not self._rephased(channels, where)):
            return []
        alerts = []
        if rephased:
            alerts = self._rephase(channels, where.phases, where, channels[0], end, now)
        evidence = self._evidence(channels[0], channels[0], where.sites[0], where, end)
        change: Change = ("feeder_change", "feeder", old, where.feeder)
        group = alerts[0].group if alerts else ""
        alerts.append(self._alert(channels[0], change, onset, now, chosen * trust, group, evidence))
        self._move(channels, where, onset)
        beliefs.moved[channels] = True
        return alerts

    def _rephased(self, channels: list[int], where: Destination) -> bool:
        beliefs, differs = self.picture.beliefs, where.phases != self.picture.beliefs.phase[channels]
        sites = where.sites[differs]
        return bool(
            differs.any()
            and min(where.phase_chance, where.transformer_chance) >= SURE
            and where.misfit < POOR_FIT
            and len(set(where.phases.tolist())) >= len(set(beliefs.phase[channels].tolist()))
            and (beliefs.phase_confidence[channels] >= TRUSTED).all()
            and (sites >= 0).all()
            and (self.picture.sites.phase_confidence[sites] >= TRUSTED).all()
        )

    def _rephase(
        self, channels: list[int], phases: Ints, where: Destination, series: int, end: int, now: int
    ) -> list[Alert]:
        picture, beliefs, recent = self.picture, self.picture.beliefs, self.recent
        onset = (end - where.age) * self.stride
        differs = phases != beliefs.phase[channels]
        changed, site = np.array(channels)[differs], where.sites[differs[: len(where.sites)]][0]
        group = self._event_nearby(series, onset) or stable_id(picture.records.area, int(changed[0]), onset)
        waiting = beliefs.unannounced[changed]
        beliefs.unannounced[changed] = np.where(waiting >= 0, waiting, beliefs.phase[changed])
        beliefs.phase[changed], beliefs.phase_confidence[changed] = phases[differs], where.phase_chance
        beliefs.since[changed], beliefs.event[changed] = onset, group
        beliefs.rephased[changed] = beliefs.steady[changed] = True

        alerts = []
        for channel in changed:
            meter = np.array(self.meters[picture.channels.meter_ids[channel]])
            if len(meter) == 3 and (beliefs.unannounced[meter] >= 0).sum() == 2:
                self._complete_rotation(meter, onset)
            after, waiting = beliefs.phase[meter], beliefs.unannounced[meter]
            lagging = series >= recent.channels and len(set(after.tolist())) < len(meter)
            if (waiting < 0).all() or (after < 0).any() or lagging:
                continue
            before = np.where(waiting >= 0, waiting, after)
            beliefs.unannounced[meter], beliefs.rephased[meter] = -1, True
            evidence = self._evidence(
                channel, channel if series < recent.channels else series, site, where, end
            )
            change: Change = ("phase_change", "phase", letters(before), letters(after))
            alerts.append(self._alert(channel, change, onset, now, where.phase_chance, group, evidence))
        return alerts

    def _complete_rotation(self, meter: Ints, onset: int) -> None:
        """Two terminals of three have moved to different phases, so the third has the one that is left."""
        beliefs = self.picture.beliefs
        third = meter[beliefs.unannounced[meter] < 0][0]
        left = {0, 1, 2} - set(beliefs.phase[meter[meter != third]].tolist())
        if len(left) == 1 and beliefs.phase[third] not in left:
            beliefs.unannounced[third], beliefs.phase[third] = beliefs.phase[third], left.pop()
            beliefs.since[third] = onset

    def _move(self, channels: list[int], where: Destination, onset: int) -> None:
        beliefs = self.picture.beliefs
        meter = self.meters[self.picture.channels.meter_ids[channels[0]]]
        beliefs.phase[channels] = where.phases
        beliefs.transformer[meter], beliefs.feeder[meter] = where.transformer, where.feeder
        beliefs.transformer_confidence[meter] = beliefs.feeder_confidence[meter] = where.circuit_chance
        beliefs.since[meter], beliefs.steady[meter] = onset, True

    def _event_nearby(self, series: int, onset: int) -> str:
        """The group of a neighbour, on any of its phases, that changed at the same moment."""
        beliefs, neighbourhood = self.picture.beliefs, self.recent.neighbourhood
        for donor in neighbourhood.columns[neighbourhood.donors[self.recent.subject[series]]]:
            for channel in self.meters[self.picture.channels.meter_ids[donor]]:
                if (
                    beliefs.event[channel]
                    and abs(beliefs.since[channel] - onset) <= SAME_MOMENT * self.stride
                ):
                    return str(beliefs.event[channel])
        return ""

    def _evidence(self, channel: int, series: int, site: int, where: Destination, end: int) -> Evidence:
        onset = end - where.age
        scores = {"log_odds": round(where.log_odds, 1), "readings": float(where.readings)}
        subjects = int(self.recent.subject[series]), int(site)
        return meter_evidence(
            self.picture,
            self.recent,
            channel,
            subjects,
            (first_shown(onset, end, self.recent.reach), onset, end),
            scores,
        )

    def _alert(
        self,
        channel: int,
        change: Change,
        onset: int,
        now: int,
        confidence: float,
        group: str,
        evidence: Evidence,
    ) -> Alert:
        kind, field, before, after = change
        area, meter_id = self.picture.records.area, self.picture.channels.meter_ids[channel]
        changed_at = min(onset * INTERVAL_SECONDS, now)
        return Alert(
            kind, area, meter_id, field, before, after, changed_at, now, stated(confidence), group, evidence
        )
