"""Decides whether a suspect has changed phase or feeder, and tells it once."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from topowatch_core.alerts import Alert, Evidence, Kind, stable_id
from topowatch_core.readings import INTERVAL_SECONDS, INTERVALS_PER_DAY
from topowatch_core.tracking.beliefs import letters
from topowatch_core.tracking.destinations import Destination, weigh
from topowatch_core.tracking.evidence import first_shown, meter_evidence
from topowatch_core.tracking.examination import Suspect
from topowatch_core.tracking.maths import Ints
from topowatch_core.tracking.picture import Picture, stated
from topowatch_core.tracking.progress import Progress
from topowatch_core.tracking.recent import LOOK_BACK, Recent

ALERT_NATS = 4.0
"""Log odds for a change. On top of the priors this asks about 20 nats of the data."""
YOUTH_NATS = 20.0
"""More is asked in the first days, when the predictions know little of the grid."""
FOLLOW_UP_NATS = -6.0
"""A case this open is examined again soon, whatever the screen says."""
WATCH_FROM = 2 * INTERVALS_PER_DAY
WORTH_EXAMINING = 7.0, 5.0
"""The rough lead that earns a full examination; less where own load makes rough figures rougher."""
SUDDEN, OWN_LOAD = 40, 0.4
"""A change proved within so many intervals needs no more, unless the error has a memory like own load."""
OWN_LOAD_NATS, WHOLE_STEP_NATS = 1.0, 1.0
OFF_PEAK_SHARE, OFF_PEAK_NATS = 0.15, (2.0, 8.0)
UNSURE_NATS = 11.0
"""Asked of a meter whose feeder was in doubt: beside the busbar, a little drift looks like a move."""
OVERWHELMING = 60.0
GUEST_NATS = 6.0
"""More is asked of a meter that has only borrowed another's site."""
SURE, SURE_ACROSS_TIE = 0.99, 0.998
"""For the destination, since a crew sent with the wrong one has been sent in vain."""
TRUSTED = 0.9
"""The confidence that an old answer, or a site's, needs before a change is claimed from it."""
POOR_FIT = 4.0
"""A meter that fits its best site this badly is at a place that no site stands for."""
LEAD_IN = 8
"""Readings before the onset. Without them it is a wrong answer put right, not a change."""
SAME_MOMENT = 12
"""Rows within which two changes next to each other are one event."""
UNSETTLED = 32
"""Rows after a switch has moved in which its feeders' predictions lean on the wrong side of it."""
CROWD_HOLD = 8
"""Rows. While its neighbours misbehave too, it is unclear who has moved."""


class Moves:
    """Works on one day's suspects, in order of time."""

    def __init__(self, picture: Picture, recent: Recent, progress: Progress) -> None:
        self.picture, self.recent, self.progress = picture, recent, progress
        self.stride = recent.baseline.stride

    @cached_property
    def meters(self) -> dict[str, list[int]]:
        return {
            name: [c for c in own if c < self.recent.channels] for name, own in self.picture.meters().items()
        }

    def consider(self, series: int, end: int, span: int, now: int, followed_up: bool) -> list[Alert]:
        picture, recent, seating = self.picture, self.recent, self.recent.seating
        if series < recent.channels:
            meter = self.meters[picture.channels.meter_ids[series]]
            members = examined = [channel for channel in meter if seating.place[channel] >= 0]
        else:
            sites = recent.neighbourhood.members[series - recent.channels]
            members, examined = recent.neighbourhood.columns[sites[sites >= 0]].tolist(), [series]
        if recent.place[series] < 0:
            return []
        since = picture.beliefs.since[members] // self.stride
        rests, key = self.progress.rests, f"{examined[0]}/{span}"
        resting = end < rests.get(key, 0) or str(examined[0]) in self.progress.follow_ups
        if resting or (since != seating.since[members]).any():
            return []

        if self._donor_has_left(series) or end * self.stride - self.progress.first < WATCH_FROM:
            return []

        start = max(end - recent.reach, int(since.max()))
        suspects = [Suspect(recent, one, start, end, span, examined) for one in examined]
        heard = [suspect for suspect in suspects if suspect.has_readings()]
        first = next((suspect for suspect in heard if suspect.series == series), None)
        if not first:
            return []
        rests[key] = end + span // 2
        needed = 0 if followed_up else WORTH_EXAMINING[first.memory > OWN_LOAD]
        lead = max(first.rank_sites(), 0)
        if lead < needed / len(heard):
            return []
        if lead + sum(max(0.0, suspect.rank_sites()) for suspect in heard if suspect is not first) < needed:
            return []
        if is_meter := series < recent.channels:
            members = [suspect.series for suspect in heard]
        # Whole sections change feeder by switching, which is not the meters' story.
        where = weigh(picture, members[: len(heard)], [suspect.examine() for suspect in heard], is_meter)
        if where.log_odds > FOLLOW_UP_NATS and where.age < recent.reach - 16:
            wait = 2 * (1 + where.age // 24)
            self.progress.follow_ups[str(examined[0])] = end + wait, where.age + wait
        if not self._convincing(where, members, end, max(suspect.memory for suspect in heard)):
            return []
        if first.memory > OWN_LOAD and (site := where.sites[heard.index(first)]) >= 0:
            same_feeder = where.feeder == picture.beliefs.feeder[members[0]]
            if (
                same_feeder
                and len(heard) == 1
                and where.log_odds < OVERWHELMING / 2
                and first.whole_step(site, where.readings) < WHOLE_STEP_NATS
            ):
                return []
        if is_meter:
            return self._settle_meter(members, where, end, now)
        if self._rephased(members[:1], where):
            return self._rephase(members, np.repeat(where.phases, len(members)), where, series, end, now)
        return []

    def _donor_has_left(self, series: int) -> bool:
        """Until midnight its prediction still leans on a neighbour that has been found to have moved."""
        recent, neighbourhood = self.recent, self.recent.neighbourhood
        subject = recent.subject[series]
        main = neighbourhood.columns[neighbourhood.donors[subject, neighbourhood.weights[subject] > 0.15]]
        return bool((self.picture.beliefs.since[main] // self.stride != recent.seating.since[main]).any())

    def _convincing(self, where: Destination, channels: list[int], end: int, memory: float) -> bool:
        picture, feeder = self.picture, self.picture.beliefs.feeder[channels[0]]
        moves, onset = where.feeder != feeder and where.feeder_chance >= SURE, end - where.age
        moments = [*picture.switchings(feeder), picture.conclusions.upheavals.get(feeder, 0)]
        unsettled = any(-SAME_MOMENT <= onset - moment / self.stride <= UNSETTLED for moment in moments)
        doubtful = picture.beliefs.feeder_confidence[channels[0]] < SURE
        if (
            min(
                picture.beliefs.phase_confidence[channels].min(),
                picture.beliefs.transformer_confidence[channels[0]] or 1,
            )
            < TRUSTED
        ):
            return False
        days = (end * self.stride - self.progress.first) / INTERVALS_PER_DAY
        margin = where.log_odds - ALERT_NATS - YOUTH_NATS / days**1.5
        margin -= OVERWHELMING / 2 * (moves and picture.circuit(feeder) == picture.circuit(where.feeder))
        margin -= OWN_LOAD_NATS * (memory > OWN_LOAD)
        margin -= GUEST_NATS * (not self.recent.seating.resident[channels].all())
        margin -= UNSURE_NATS * (moves and doubtful)
        if margin < 0 or where.lead_in < LEAD_IN:
            return False
        if where.crowd:
            self.progress.held[feeder] = max(self.progress.held.get(feeder, 0), end + CROWD_HOLD)
            if where.crowd > 1 and where.age >= SAME_MOMENT and not unsettled:
                picture.conclusions.upheavals.setdefault(feeder, onset * self.stride)
            return False
        if end <= self.progress.held.get(feeder, 0):
            return False
        if unsettled and not self._apart_from_switching(
            where, feeder, margin, onset - max(moments) / self.stride
        ):
            return False
        if where.age * self.stride < SUDDEN and (memory < OWN_LOAD or margin > UNSURE_NATS):
            return True
        if memory < OWN_LOAD and not moves and where.phase_chance >= SURE and margin > ALERT_NATS:
            return True
        # A reconnection shows at all hours. New panels or a new charger show at some.
        return bool(where.off_peak_lead >= np.clip(OFF_PEAK_SHARE * where.lead, *OFF_PEAK_NATS))

    def _apart_from_switching(
        self, where: Destination, feeder: str, margin: float, rows_after: float
    ) -> bool:
        """Whether a case soon after a switching or an upheaval can be judged before the next pass."""
        if where.feeder == feeder:
            return margin > OVERWHELMING / 2 and rows_after > SAME_MOMENT
        return margin > OVERWHELMING or bool(
            self.picture.section_beside(feeder, self.picture.circuit(where.feeder))
        )

    def _settle_meter(self, channels: list[int], where: Destination, end: int, now: int) -> list[Alert]:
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
        change = ("feeder_change", "feeder", old, where.feeder)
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
            change = ("phase_change", "phase", letters(before), letters(after))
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
        change: tuple[Kind, str, str, str],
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
