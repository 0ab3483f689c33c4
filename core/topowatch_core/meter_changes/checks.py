"""What must hold, beside the odds, before a meter is said to have moved. Doubt means waiting.

Each check is one way in which the model's odds can mislead. It is true if the claim may go ahead.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from topowatch_core.meter_changes.parameters import CHANGES


@dataclass(frozen=True)
class Claim:
    """What was measured about one suspected reconnection. The defaults are those of a clear case."""

    log_odds: float = 20.0
    changes_feeder: bool = False
    destination_chance: float = 1.0
    destination_misfit: float = 1.0
    destination_confidence: float = 1.0
    """Of the answers for the sites that it now follows."""
    feeder_confidence: float = 1.0
    """Of its own feeder, before."""
    days_watched: float = 20.0
    intervals: int = 8
    """Since its onset."""
    readings: int = 8
    readings_before: int = 100
    own_load: bool = False
    is_noisy_area: bool = False
    is_site: bool = True
    lead: float = 40.0
    off_peak_lead: float = 0.0
    """Its destination's lead in nats: in all, and outside the eleven hours of the day that hold
    most of it."""
    turn_sigmas: float = np.inf
    whole_step_nats: float = np.inf
    fresh_share: float = 1.0
    """Its rate of new values since the onset, over that before."""
    neighbours_alike: int = 0
    since_switching: float = np.inf
    """Intervals from the nearest switching on its old or new feeder to its onset."""
    since_lateral: float = np.inf
    switch_in_doubt: bool = False
    stays_on_circuit: bool = False


Check = Callable[[Claim], bool]


def destination_is_sure(claim: Claim) -> bool:
    return claim.destination_chance >= CHANGES.sure


def destination_fits(claim: Claim) -> bool:
    return claim.destination_misfit < 4


def destination_is_known(claim: Claim) -> bool:
    return claim.destination_confidence >= CHANGES.trusted


def was_seen_before(claim: Claim) -> bool:
    return claim.readings_before >= 8


def still_sends(claim: Claim) -> bool:
    return claim.fresh_share >= 0.25


def young_model(claim: Claim) -> bool:
    return claim.log_odds >= CHANGES.alert_nats + 20 / max(claim.days_watched, 1) ** 1.5


def guest(claim: Claim) -> bool:
    return claim.is_site or claim.log_odds >= CHANGES.alert_nats + 6


def slow_drift(claim: Claim) -> bool:
    return claim.is_noisy_area or claim.log_odds >= CHANGES.alert_nats + 0.08 * (claim.readings - 40)


def unsure_feeder(claim: Claim) -> bool:
    return not claim.changes_feeder or claim.feeder_confidence >= CHANGES.sure or claim.log_odds >= 15


def same_circuit(claim: Claim) -> bool:
    return not claim.stays_on_circuit or claim.log_odds >= 34


def moved_alone(claim: Claim) -> bool:
    return not claim.neighbours_alike


def switches_are_settled(claim: Claim) -> bool:
    return not claim.switch_in_doubt


def apart_from_switching(claim: Claim) -> bool:
    return not -12 <= claim.since_switching <= 32 or (
        not claim.changes_feeder and claim.log_odds > 34 and claim.since_switching > 12
    )


def apart_from_lateral(claim: Claim) -> bool:
    return not -12 <= claim.since_lateral <= 32


def shows_at_all_hours(claim: Claim) -> bool:
    if claim.intervals < 40 and (not claim.own_load or claim.log_odds > 15):
        return True
    if not claim.own_load and claim.log_odds > (34 if claim.changes_feeder else 8):
        return True
    return bool(claim.off_peak_lead >= np.clip(0.15 * claim.lead, 2, 8))


def took_whole_step(claim: Claim) -> bool:
    return not claim.own_load or claim.log_odds >= 30 or claim.whole_step_nats >= 1


def has_turned(claim: Claim) -> bool:
    return claim.readings < 32 or claim.own_load or claim.turn_sigmas >= 6.5


CHECKS: Sequence[Check] = (
    destination_is_sure,
    destination_fits,
    destination_is_known,
    was_seen_before,
    still_sends,
    young_model,
    guest,
    slow_drift,
    unsure_feeder,
    same_circuit,
    moved_alone,
    switches_are_settled,
    apart_from_switching,
    apart_from_lateral,
    shows_at_all_hours,
    took_whole_step,
    has_turned,
)


def first_objection(checks: Sequence[Check], claim: Claim) -> str:
    """The name of the first check that the claim fails, if any."""
    return next((check.__name__ for check in checks if not check(claim)), "")
