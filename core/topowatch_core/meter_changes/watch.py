"""Takes a suspicion from the screen through the change-point test and the checks to a finding."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from topowatch_core.alerts import stable_id
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Finding, Placement, Reconnection, Support, SuspectedLateral
from topowatch_core.estimate.holds import Hold, Holds
from topowatch_core.meter_changes.change_point import Suspect
from topowatch_core.meter_changes.checks import CHECKS, Claim, first_objection
from topowatch_core.meter_changes.destinations import Destination, weigh
from topowatch_core.meter_changes.diagnostics import changes_feeder, claim_of, destination_chance
from topowatch_core.meter_changes.hindsight import date_change
from topowatch_core.meter_changes.parameters import CHANGES
from topowatch_core.meter_changes.screen import Suspicion, quick_leads
from topowatch_core.numerics import logistic
from topowatch_core.prediction.history import Past
from topowatch_core.prediction.recent import Recent
from topowatch_core.prediction.support import first_shown, meter_support
from topowatch_core.readings import INTERVALS_PER_DAY


class MeterWatch:
    def __init__(self, estimate: Estimate, recent: Recent, holds: Holds, first: int) -> None:
        """`first` is the first interval watched."""
        self.estimate, self.recent, self.model, self.holds, self.first = (
            estimate,
            recent,
            recent.model,
            holds,
            first,
        )
        self.stride = self.model.baseline.stride

    def follow(self, end: int) -> Iterator[Finding]:
        """Carries the unproved changes forward to this row, and tests those again whose lead has grown."""
        for hold in self.holds.take_ended("not proved yet", end * self.stride):
            series, span = int(hold.scope), end - hold.onset // self.stride
            if (
                span > self.model.look_back - CHANGES.sudden_rows
                or min(self.model.place[[series, hold.rival]]) < 0
            ):
                continue
            shortfall = hold.lead_needed - self._lead(series, hold.rival, end, span)
            if shortfall <= 0:
                yield from self._test(Suspicion(end, series, span))
            elif shortfall < CHANGES.alert_nats - CHANGES.follow_nats:
                self.holds.add(replace(hold, until=self._next_look(end, span)))

    def consider(self, suspicion: Suspicion) -> Iterator[Finding]:
        series, now = self._series_of(suspicion.series), suspicion.end * self.stride
        if not self.holds.apply("nothing found", f"{series[0]}/{suspicion.span}", now) and not any(
            self.holds.apply("not proved yet", one, now) for one in series
        ):
            yield from self._test(suspicion)

    def _test(self, suspicion: Suspicion) -> Iterator[Finding]:
        (end, flagged, span), model, now = suspicion, self.model, suspicion.end * self.stride
        series = self._series_of(flagged)
        channels = [channel for one in series for channel in model.neighbours.channels_of(one)]
        if now - self.first < CHANGES.watch_from or not self._is_testable(flagged, channels):
            return
        start = self._start(flagged, channels, end, span)
        suspects = [Suspect(self.recent, one, start, end, span, series) for one in series]
        if not (suspects := [suspect for suspect in suspects if suspect.has_readings()]):
            return
        tests = [suspect.test() for suspect in suspects]
        # Whole sections change feeder by switching, which is not the meters' story.
        where = weigh(
            self.estimate,
            model,
            [suspect.members[0] for suspect in suspects],
            tests,
            flagged < model.channels,
        )
        rival, clearest = int(where.sites[where.clearest]), suspects[where.clearest].series
        self.holds.add(Hold("nothing found", f"{series[0]}/{span}", now + span * self.stride // 2))
        if where.log_odds_all_along > CHANGES.alert_nats > where.log_odds and flagged < model.channels:
            yield from self._from_earlier(where, suspects, end)
        elif where.log_odds >= CHANGES.alert_nats:
            feeders = {where.origin.feeder, where.target.feeder}
            in_doubt = any(self.holds.apply("switch in doubt", feeder, now) for feeder in feeders)
            claim = claim_of(self.estimate, where, suspects, tests, self.first, in_doubt)
            if findings := list(self._conclude(claim, where, suspects, end)):
                yield from findings
                return
        if where.log_odds > CHANGES.follow_nats and rival >= 0:
            age = where.age + 2
            needed = (
                self._lead(clearest, rival, end, age)
                + (CHANGES.alert_nats - where.log_odds) / (1 + len(suspects))
                + 1
            )
            self.holds.add(
                Hold(
                    "not proved yet",
                    str(clearest),
                    self._next_look(end, age),
                    (end - age) * self.stride,
                    rival,
                    needed,
                )
            )

    def _conclude(
        self, claim: Claim, where: Destination, suspects: list[Suspect], end: int
    ) -> Iterator[Finding]:
        estimate, model, origin, target = self.estimate, self.model, where.origin, where.target
        onset, series = int(model.baseline.interval_of(end - where.age)), suspects[where.clearest].series
        channels = [channel for suspect in suspects for channel in suspect.members]
        # Nothing told on which side of a switch it was, until that was opened.
        since = onset - model.look_back * self.stride
        section = claim.changes_feeder and estimate.arrangement.section_beside(
            origin.feeder, estimate.arrangement.circuit(target.feeder), since
        )
        if section and target.phases == origin.phases and claim.destination_chance >= CHANGES.sure:
            values: dict[str, str | int] = {
                "transformer": target.transformer,
                "feeder": section,
                "since": onset,
            }
            yield Placement(np.array(estimate.register.siblings(channels[0])), values)
            return
        objection = first_objection(CHECKS, claim)
        is_cluster = series >= model.channels
        # Along a cable, a cluster may as well have stayed while its neighbours' lateral was turned.
        as_group = (
            is_cluster
            and not objection
            and (not model.usual_noise.is_own_load or estimate.register.polyphase[channels].any())
        )
        if as_group or (
            claim.neighbours_alike > 1
            and claim.intervals >= CHANGES.same_moment
            and abs(claim.since_switching) > 32
        ):
            if origin.feeder not in estimate.laterals:
                yield SuspectedLateral(origin.feeder, onset)
        elif not objection:
            scores = {"log_odds": round(where.log_odds, 1), "readings": float(where.readings)}
            rows = first_shown(end - where.age, end, model.look_back), end - where.age, end
            group = self._event_nearby(series, onset) or stable_id(estimate.records.area, channels[0], onset)
            confidence = logistic(where.log_odds) * claim.destination_chance
            for own in [[channel] for channel in channels] if is_cluster else [channels]:
                support = meter_support(
                    self.recent,
                    own[0] if is_cluster else series,
                    series,
                    where.sites[where.clearest],
                    rows,
                    scores,
                )
                yield from self._reconnection(own, where, onset, confidence, group, support)

    def _from_earlier(self, where: Destination, suspects: list[Suspect], end: int) -> Iterator[Finding]:
        """It has been elsewhere in all the rows tested, as after a long gap. The whole history may
        tell since when."""
        beliefs, model, channel = self.estimate.beliefs, self.model, suspects[where.clearest].series
        now, site = end * self.stride, where.sites[where.clearest]
        if (
            site < 0
            or destination_chance(where) < CHANGES.sure
            or self.holds.apply("nothing found", channel, now)
        ):
            return
        self.holds.add(Hold("nothing found", str(channel), now + INTERVALS_PER_DAY))
        past, place = (
            Past.before(now, self.recent.window, model.baseline, beliefs.since),
            np.full(len(beliefs.phase), -1),
        )
        place[model.sites], place[channel] = model.place[model.sites], -1
        if dating := date_change(past, channel, place == model.place[channel], place == model.place[site]):
            switchings = self.estimate.arrangement.switchings(where.origin.feeder)
            if not changes_feeder(where) or all(
                abs(at - dating.onset) > INTERVALS_PER_DAY for at in switchings
            ):
                group = stable_id(self.estimate.records.area, channel, dating.onset)
                channels, confidence = (
                    [suspect.series for suspect in suspects],
                    dating.confidence * destination_chance(where),
                )
                yield from self._reconnection(
                    channels, where, dating.onset, confidence, group, dating.support
                )

    def _reconnection(
        self,
        tested: list[int],
        where: Destination,
        onset: int,
        confidence: float,
        group: str,
        support: Support,
    ) -> Iterator[Reconnection]:
        """Of the whole meter. Its channels that were not `tested` keep their phases."""
        estimate, origin = self.estimate, where.origin
        channels = estimate.register.siblings(tested[0])
        before = dict(zip(channels, estimate.beliefs.phase[channels].tolist(), strict=True))
        after = before | dict(zip(tested, where.target.phases, strict=True))
        if min(after.values()) >= 0 and (
            len(tested) == len(channels) or len({*after.values()}) == len(channels)
        ):
            target = where.target if changes_feeder(where) else origin
            old, new = replace(origin, phases=(*before.values(),)), replace(target, phases=(*after.values(),))
            yield Reconnection(
                channels,
                old,
                new,
                onset,
                confidence,
                group,
                support,
                estimate.names_compare(old.transformer, new.transformer),
            )

    def _series_of(self, series: int) -> list[int]:
        """All the watched channels of its meter, or the cluster itself."""
        model = self.model
        if series >= model.channels:
            return [series]
        return [
            c for c in self.estimate.register.siblings(series) if c < model.channels and model.place[c] >= 0
        ]

    def _is_testable(self, series: int, channels: list[int]) -> bool:
        """A change is claimed only from a trusted answer, and until midnight predictions ignore today's."""
        beliefs, predictions = self.estimate.beliefs, self.model.neighbours.predictions
        involved = [*channels, *predictions.donors[series, predictions.weights[series] > CHANGES.main_donor]]
        confidence = min(
            beliefs.phase_confidence[channels].min(), beliefs.transformer_confidence[channels[0]] or 1
        )
        return bool(
            confidence >= CHANGES.trusted
            and (beliefs.since[involved] == self.model.places.since[involved]).all()
        )

    def _start(self, series: int, channels: list[int], end: int, span: int) -> int:
        model = self.model
        start = max(end - model.look_back, int(model.baseline.row_of(model.places.since[channels].max())))
        seen = np.flatnonzero(~np.isnan(self.recent.voltage(start, end)[series]))
        enough = 2 * span + CHANGES.lead_readings
        return start if model.usual_noise.is_noisy or len(seen) <= enough else start + int(seen[-enough])

    def _lead(self, series: int, rival: int, end: int, span: int) -> float:
        site = np.array([rival])
        return float(
            quick_leads(
                self.recent,
                np.array([series]),
                site,
                self.model.place[site],
                np.array([end]),
                min(span, self.model.look_back),
            )[0]
        )

    def _next_look(self, end: int, age: int) -> int:
        return (end + 2 * (1 + age // 24)) * self.stride

    def _event_nearby(self, series: int, onset: int) -> str:
        """The group of a neighbour, on any of its phases, that changed at the same moment."""
        beliefs, register = self.estimate.beliefs, self.estimate.register
        for donor in self.model.neighbours.predictions.donors[series].tolist():
            for channel in register.siblings(donor):
                if beliefs.event[channel] and abs(beliefs.since[channel] - onset) <= CHANGES.same_moment:
                    return str(beliefs.event[channel])
        return ""
