"""What it takes before a meter is said to have moved. Crews are sent on it, so doubt means waiting."""

import numpy as np

from topowatch_core.readings import INTERVALS_PER_DAY
from topowatch_core.tracking.crosschecks import crowd, turn, whole_step
from topowatch_core.tracking.destinations import Destination
from topowatch_core.tracking.examination import Suspect
from topowatch_core.tracking.picture import Picture
from topowatch_core.tracking.progress import Progress

ALERT_NATS = 4.0
"""Log odds for a change. On top of the priors this asks about 20 nats of the data."""
YOUTH_NATS = 20.0
"""More is asked in the first days, when the predictions know little of the grid."""
GUEST_NATS = 6.0
"""More is asked of a meter that has only borrowed another's site."""
UNSURE_NATS = 11.0
"""And of one whose feeder was in doubt: beside the busbar, a little drift looks like a move."""
SLOW_FROM, SLOW_NATS = 40, 0.08
"""And per row beyond so many, where proof is usually quick: a slight lead for days is a drifting load."""
TURN_FROM, TURN_SIGMAS = 32, 6.5
"""From this age in rows, it must also have turned so clearly towards its new place."""
STRONG_NATS, OVERWHELMING_NATS = 30.0, 60.0
"""Margins that no flaw of a prediction has been seen to reach, for a phase and for a feeder."""
OWN_LOAD = 0.4
"""The memory from which an error is mostly the household's own load, as behind a service transformer."""
RESTLESS_MEMORY = 0.25
"""And that from which one evening's load can pass for a move."""
OWN_LOAD_NATS, WHOLE_STEP_NATS = 1.0, 1.0
SUDDEN = 40
"""A change proved within so many intervals is too large for new panels or a charger."""
OFF_PEAK_SHARE, OFF_PEAK_NATS = 0.15, (2.0, 8.0)
"""Of a slower one, this share of the evidence, within these bounds, must lie outside the busiest hours."""
SURE = 0.99
"""For the destination, since a crew sent with the wrong one has been sent in vain."""
TRUSTED = 0.9
"""The confidence that an old answer, or a site's, needs before a change is claimed from it."""
LEAD_IN = 8
"""Readings before the onset. Without them it is a wrong answer put right, not a change."""
STALLED = 0.25
"""Of its earlier rate of new values."""
SAME_MOMENT = 12
"""Rows within which two changes next to each other are one event."""
UNSETTLED = 32
"""Rows after a switch has moved in which its feeders' predictions lean on the wrong side of it."""
SLIGHT = 0.05
"""The weight from which a donor spoils a prediction if its whole feeder is switched."""
CROWD_HOLD = 8
"""Rows. While its neighbours misbehave too, it is unclear who has moved."""


def is_known(picture: Picture, channels: list[int]) -> bool:
    """A change is claimed only from an answer that was trusted."""
    beliefs = picture.beliefs
    transformer = beliefs.transformer_confidence[channels[0]] or 1
    return bool(min(beliefs.phase_confidence[channels].min(), transformer) >= TRUSTED)


class Case:
    """The `channels` of one meter or cluster, and where the examinations of `suspects` put them."""

    def __init__(
        self,
        picture: Picture,
        where: Destination,
        channels: list[int],
        suspects: list[Suspect],
        progress: Progress,
    ) -> None:
        self.picture, self.where, self.channels, self.suspects = picture, where, channels, suspects
        self.recent, self.end = suspects[0].recent, suspects[0].end
        self.stride, self.feeder = self.recent.baseline.stride, picture.beliefs.feeder[channels[0]]
        self.onset = self.end - where.age
        self.moves = where.feeder != self.feeder and where.feeder_chance >= SURE
        memory = max(suspect.memory for suspect in suspects)
        self.own_load, self.restless = memory > OWN_LOAD, memory > RESTLESS_MEMORY
        self.progress, self.margin = progress, where.log_odds - self._needed(progress)

    def is_proved(self) -> bool:
        """If a crowd stands in the way, this also holds the feeder or asks for a fresh pass on it."""
        picture, where, progress, margin = self.picture, self.where, self.progress, self.margin
        if margin < 0 or where.lead_in < LEAD_IN or self._has_stalled():
            return False
        # Beside a busbar, a prediction leans on other feeders too.
        donors = [d for suspect in self.suspects for d in self.recent.main_donors(suspect.series, SLIGHT)]
        moments = [
            at
            for feeder in {self.feeder, *picture.beliefs.feeder[donors]}
            for at in picture.switchings(feeder)
        ]
        moments.append(picture.conclusions.upheavals.get(self.feeder, 0))
        after = [self.onset - moment / self.stride for moment in moments]
        unsettled = any(-SAME_MOMENT <= rows <= UNSETTLED for rows in after)
        if others := max(crowd(suspect, where.readings) for suspect in self.suspects):
            progress.held[self.feeder] = max(progress.held.get(self.feeder, 0), self.end + CROWD_HOLD)
            if others > 1 and where.age >= SAME_MOMENT and not unsettled:
                picture.conclusions.upheavals.setdefault(self.feeder, self.onset * self.stride)
        if self.end <= progress.held.get(self.feeder, 0):
            return False
        if self._goes_where_switched():
            return False
        if unsettled and not self._stands_apart(margin, min(after)):
            return False
        return self._shows_at_all_hours(margin) and self._took_whole_step() and self._has_turned()

    def _needed(self, progress: Progress) -> float:
        picture = self.picture
        days = max((self.onset * self.stride - progress.first) / INTERVALS_PER_DAY, 1)
        needed = ALERT_NATS + YOUTH_NATS / days**1.5 + OWN_LOAD_NATS * self.own_load
        needed += GUEST_NATS * (not self.recent.seating.resident[self.channels].all())
        if not self.recent.noisy:
            needed += SLOW_NATS * max(self.where.age - SLOW_FROM, 0)
        if self.moves:
            needed += UNSURE_NATS * (picture.beliefs.feeder_confidence[self.channels[0]] < SURE)
            needed += STRONG_NATS * (picture.circuit(self.feeder) == picture.circuit(self.where.feeder))
        return float(needed)

    def _has_stalled(self) -> bool:
        """A meter that sticks or falls silent leaves a few readings that fit nowhere. They prove nothing."""
        start, onset, end = (
            row * self.stride for row in (self.end - self.recent.reach, self.onset, self.end)
        )
        readings = self.recent.window.read(start, end, np.array(self.channels))
        fresh = (~np.isnan(readings[1:]) & (readings[1:] != readings[:-1])).mean(axis=1)
        return bool(fresh[onset - start :].mean() < STALLED * fresh[: onset - start].mean())

    def _stands_apart(self, margin: float, rows_after: float) -> bool:
        """Whether a case soon after a switching or an upheaval can be judged before the next pass."""
        if self.where.feeder == self.feeder:
            return margin > STRONG_NATS and rows_after > SAME_MOMENT
        if self.feeder in self.picture.backfed():
            return False  # its first meters were predicted from other feeders, which they have truly left
        if self.picture.circuit(self.feeder) == self.picture.circuit(self.where.feeder):
            return False  # the switching has joined the two
        beside = self.picture.section_beside(self.feeder, self.picture.circuit(self.where.feeder))
        return margin > OVERWHELMING_NATS or bool(beside)

    def _shows_at_all_hours(self, margin: float) -> bool:
        """A reconnection does. New panels or a new charger show at some hours only."""
        where = self.where
        intervals = where.age * self.stride
        doubtful = self.own_load or (self.restless and intervals >= SUDDEN / 2)
        if intervals < SUDDEN and (not doubtful or margin > UNSURE_NATS):
            return True
        if margin > STRONG_NATS and not self.recent.usual_memory:
            return True
        if not self.restless and not self.moves and where.phase_chance >= SURE and margin > ALERT_NATS:
            return True
        return bool(where.off_peak_lead >= np.clip(OFF_PEAK_SHARE * where.lead, *OFF_PEAK_NATS))

    def _took_whole_step(self) -> bool:
        where = self.where
        doubtful = self.own_load and len(self.suspects) == 1 and where.log_odds < STRONG_NATS
        if not doubtful or where.feeder != self.feeder or where.sites[0] < 0:
            return True
        return whole_step(self.suspects[0], int(where.sites[0]), where.readings) >= WHOLE_STEP_NATS

    def _has_turned(self) -> bool:
        """For a slow case, unless own loads give the errors so much memory that slopes mean little."""
        where = self.where
        if where.age < TURN_FROM or self.recent.usual_memory:
            return True
        pairs = zip(self.suspects, where.sites.tolist(), strict=True)
        turns = [turn(suspect, site, where.readings) for suspect, site in pairs if site >= 0]
        return max(turns, default=0) >= TURN_SIGMAS

    def _goes_where_switched(self) -> bool:
        """Until the next midnight's fit, a switched section's predictions are no rival to its neighbour's."""
        midnight = self.progress.day * INTERVALS_PER_DAY
        return self.moves and max(self.picture.switchings(self.where.feeder), default=0) >= midnight
