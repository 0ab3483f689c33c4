"""Runs the change-point test on every channel of a meter, or on a cluster, and weighs the results
together."""

from dataclasses import dataclass

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.meter_changes.change_point import Likelihoods, likelihoods
from topowatch_core.meter_changes.destinations import Destination, weigh
from topowatch_core.meter_changes.parameters import CHANGES
from topowatch_core.meter_changes.screen import Suspicion
from topowatch_core.meter_changes.suspect import Suspect
from topowatch_core.prediction.recent import Recent


@dataclass(frozen=True)
class Examination:
    suspects: list[Suspect]
    tests: list[Likelihoods]
    where: Destination

    @property
    def clearest(self) -> Suspect:
        return self.suspects[self.where.clearest]

    @property
    def rival(self) -> int:
        """The site that the clearest channel now follows, or -1."""
        return int(self.where.sites[self.where.clearest])

    @property
    def channels(self) -> list[int]:
        return [channel for suspect in self.suspects for channel in suspect.members]

    @property
    def is_cluster(self) -> bool:
        return self.clearest.series >= self.clearest.model.channels

    @property
    def was_elsewhere_all_along(self) -> bool:
        is_sure = self.where.log_odds_all_along > CHANGES.alert_nats and self.where.chance >= CHANGES.sure
        return is_sure and self.rival >= 0 and not self.is_cluster

    @property
    def onset(self) -> int:
        """An interval."""
        return int(self.clearest.model.baseline.interval_of(self.clearest.end - self.where.age))


def examine(
    estimate: Estimate, recent: Recent, suspicion: Suspicion, series: list[int]
) -> Examination | None:
    """Of the `series` that belong with the suspect one. None if nothing can be said now."""
    model, end, span = recent.model, suspicion.end, suspicion.span
    channels = [channel for one in series for channel in model.neighbours.channels_of(one)]
    if not _can_be_tested(estimate, recent, suspicion.series, channels):
        return None
    start = max(end - model.look_back, int(model.baseline.row_of(model.places.since[channels].max())))
    seen = np.flatnonzero(~np.isnan(recent.voltage(start, end)[suspicion.series]))
    if len(seen) > (enough := 2 * span + CHANGES.lead_readings) and not model.usual_noise.is_noisy:
        start += int(seen[-enough])
    suspects = [Suspect(recent, one, start, end, series) for one in series]
    suspects = [s for s in suspects if min(s.readings_in(span), len(s.seen) // 2) >= CHANGES.fewest_readings]
    if not suspects:
        return None
    tests = [likelihoods(suspect, span) for suspect in suspects]
    return Examination(suspects, tests, weigh(estimate, suspects, tests))


def _can_be_tested(estimate: Estimate, recent: Recent, series: int, channels: list[int]) -> bool:
    """It needs a place to have left, and until midnight the predictions go on as if nobody had
    moved today."""
    beliefs, model = estimate.beliefs, recent.model
    involved = channels + model.neighbours.main_donors(series, CHANGES.main_donor)
    confidence = min(
        beliefs.phase_confidence[channels].min(), beliefs.transformer_confidence[channels[0]] or 1
    )
    return bool(
        confidence >= CHANGES.placed and (beliefs.since[involved] == model.places.since[involved]).all()
    )
