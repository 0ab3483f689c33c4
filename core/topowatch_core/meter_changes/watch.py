"""Decides which suspicions are examined, and carries forward the changes that are not proved yet."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Finding
from topowatch_core.estimate.holds import Hold, Holds
from topowatch_core.meter_changes.checks import readings_are_genuine
from topowatch_core.meter_changes.claim import Claim
from topowatch_core.meter_changes.conclusions import conclude, from_earlier, other_side, take_back
from topowatch_core.meter_changes.examination import Examination, examine
from topowatch_core.meter_changes.parameters import CHANGES
from topowatch_core.meter_changes.screen import Suspicion, quick_leads
from topowatch_core.prediction.recent import Recent


class MeterWatch:
    def __init__(self, estimate: Estimate, recent: Recent, holds: Holds, first: int) -> None:
        """`first` is the first interval watched."""
        self.estimate, self.recent, self.holds, self.first = estimate, recent, holds, first
        self.model, self.stride = recent.model, recent.model.baseline.stride
        self._examined: dict[int, int] = {}  # a subject's first series -> the interval

    def has_begun(self, end: int) -> bool:
        return end * self.stride - self.first > CHANGES.watch_from

    def follow(self, end: int) -> Iterator[Finding]:
        """Brings each unproved change's lead up to this row, and examines it again once that has grown."""
        for hold in self.holds.take_ended("not proved yet", end * self.stride):
            series, span = int(hold.scope), end - hold.onset // self.stride
            is_too_old = span > self.model.look_back - CHANGES.sudden_rows
            if is_too_old or min(self.model.place[[series, hold.rival]]) < 0:
                continue
            shortfall = hold.lead_needed - self._lead(series, hold.rival, end, span)
            if shortfall <= 0:
                yield from self._examine(Suspicion(end, series, span))
            elif shortfall < CHANGES.alert_nats - CHANGES.follow_nats:
                self.holds.add(replace(hold, until=self._next_look(end, span)))

    def consider(self, suspicions: list[Suspicion]) -> Iterator[Finding]:
        """Those that end in one row."""
        by_subject = defaultdict(list)
        leads: dict[int, float] = defaultdict(float)
        for suspicion in suspicions:
            leads[suspicion.series] = max(leads[suspicion.series], suspicion.lead)
            if self.has_begun(suspicion.end):
                by_subject[self._series_of(suspicion.series)[0]].append(suspicion)
        for subject, found in by_subject.items():
            series, now = self._series_of(subject), found[0].end * self.stride
            # Rewiring a meter changes two of its terminals or more.
            is_alone = len({suspicion.series for suspicion in found}) < min(len(series), 2)
            clearest = max(found, key=lambda suspicion: suspicion.lead)
            is_faint = clearest.lead < CHANGES.one_terminal_nats
            if (is_alone and is_faint) or self._examined.get(subject) == now:
                continue
            # A donor that is more suspect accounts for its error.
            donors = self.model.neighbours.main_donors(clearest.series, CHANGES.main_donor)
            if subject < self.model.channels and any(leads[donor] > clearest.lead for donor in donors):
                continue
            # One that is being followed may have been followed to the wrong place.
            needed = max(self.holds.lead_needed("not proved yet", str(one), now) for one in series)
            news = [
                s
                for s in sorted(found, key=lambda s: -s.lead)
                if s.lead > needed and self._is_news(subject, s)
            ]
            if news:
                yield from self._examine(max(news, key=lambda suspicion: suspicion.span))

    def _is_news(self, subject: int, suspicion: Suspicion) -> bool:
        """Whether it leads by more than this span lately did in vain. From now on that is its own lead."""
        scope, now = f"{subject}/{suspicion.span}", suspicion.end * self.stride
        if suspicion.lead <= self.holds.lead_needed("nothing found", scope, now):
            return False
        if np.isfinite(needed := suspicion.lead + CHANGES.excuse_nats):
            self.holds.add(Hold("nothing found", scope, now + CHANGES.cleared, lead_needed=needed))
        return True

    def _examine(self, suspicion: Suspicion) -> Iterator[Finding]:
        estimate, now = self.estimate, suspicion.end * self.stride
        own = self._series_of(suspicion.series)
        self._examined[own[0]] = now
        for one in own:
            self.holds.release("not proved yet", one)
        if not (found := examine(estimate, self.recent, suspicion, own)):
            return
        where, series = found.where, found.clearest.series
        findings: list[Finding] = []
        if where.log_odds_other_side > CHANGES.alert_nats and where.feeder_chance >= CHANGES.trusted:
            findings.append(other_side(estimate, found))
        elif where.log_odds >= CHANGES.alert_nats:
            chance = 1 - self._lasting_doubt(found, own[0], now)
            findings += conclude(estimate, found, Claim(estimate, found, chance))
        elif found.was_elsewhere_all_along and not self.holds.in_force("nothing found", series, now):
            # Just after a gap, a few more readings say much more.
            wait = min(CHANGES.cleared, (where.readings_before + where.readings) * self.stride // 2)
            self.holds.add(Hold("nothing found", str(series), now + wait))
            if readings_are_genuine(Claim(estimate, found, where.chance)):
                findings += list(from_earlier(estimate, found)) or take_back(estimate, found)
        if not findings and where.log_odds > CHANGES.follow_nats and found.rival >= 0:
            self._carry_forward(found)
        yield from findings

    def _lasting_doubt(self, found: Examination, subject: int, now: int) -> float:
        """About its destination. Among many looks at a close call, one would be sure by chance."""
        doubt, place = 1 - found.where.chance, self.model.place
        if earlier := self.holds.in_force("in doubt", subject, now):
            is_same = place[found.rival] == place[earlier.rival]
            doubt = max(doubt, CHANGES.lasting_doubt * (earlier.doubt if is_same else 1))
        self.holds.add(Hold("in doubt", str(subject), now + CHANGES.cleared, rival=found.rival, doubt=doubt))
        return doubt

    def _carry_forward(self, found: Examination) -> None:
        series, end, span = found.clearest.series, found.clearest.end, found.where.age + 2
        # Each channel of a meter adds to the odds, and the quick lead follows only one.
        missing = (CHANGES.alert_nats - found.where.log_odds) / (1 + len(found.suspects))
        needed, onset = self._lead(series, found.rival, end, span) + missing + 1, (end - span) * self.stride
        self.holds.add(
            Hold("not proved yet", str(series), self._next_look(end, span), onset, found.rival, needed)
        )

    def _series_of(self, series: int) -> list[int]:
        """All the watched channels of its meter, or the cluster itself."""
        if series >= self.model.channels:
            return [series]
        siblings = self.estimate.register.siblings(series)
        return [
            channel
            for channel in siblings
            if channel < self.model.channels and self.model.place[channel] >= 0
        ]

    def _lead(self, series: int, rival: int, end: int, span: int) -> float:
        one, site, ends, none = np.array([[series], [rival], [end], [-1]])
        span = min(span, self.model.look_back)
        return float(quick_leads(self.recent, one, site, self.model.place[site], ends, span, none)[0])

    def _next_look(self, end: int, span: int) -> int:
        """An interval: the longer it has taken, the longer the wait."""
        return (end + 1 + span // 12) * self.stride
