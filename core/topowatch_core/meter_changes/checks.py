"""What must hold, beside the odds, before a meter is said to have moved. Doubt means waiting.

Each check is one way in which the model's odds can mislead, and is true if the claim may go ahead.
`benchmarks/checks.py` measures what each buys.

>>> from types import SimpleNamespace
>>> first_objection(CHECKS, SimpleNamespace(destination_chance=0.7))
'destination_is_sure'
"""

from collections.abc import Callable, Sequence

from topowatch_core.meter_changes.claim import Claim
from topowatch_core.meter_changes.parameters import CHANGES

Check = Callable[[Claim], bool]


def destination_is_sure(claim: Claim) -> bool:
    """A crew sent to the wrong place has been sent in vain."""
    return claim.destination_chance >= CHANGES.sure


def destination_is_known(claim: Claim) -> bool:
    """The meters that it follows may be misplaced themselves, or silent."""
    return claim.destination_confidence >= CHANGES.trusted


def destination_fits(claim: Claim) -> bool:
    """A meter whose clock has jumped fits nowhere, but some place will fit it a little less badly."""
    return claim.error_left < CHANGES.most_error_left


def readings_are_genuine(claim: Claim) -> bool:
    """Values that a head-end has filled in, or stamped late, are nearest to the steadiest place."""
    return claim.unexplained < CHANGES.most_unexplained


def has_turned(claim: Claim) -> bool:
    """A poor prediction leans part of the way all along, and some days add up to a lead by chance."""
    return claim.turn_sigmas >= CHANGES.turn_sigmas[claim.own_load and not claim.changes_feeder]


def shows_at_all_hours(claim: Claim) -> bool:
    """A reconnection does. A household that resembles another phase's load does so at some hours only."""
    return claim.off_peak_nats >= CHANGES.off_peak_nats or claim.log_odds >= CHANGES.strong_nats


def moved_alone(claim: Claim) -> bool:
    """While its neighbours are out of line in the same way, it is unclear who has moved."""
    return not claim.neighbours_alike


def apart_from_switching(claim: Claim) -> bool:
    """A switching changes whom the meters near it resemble, also before it has been found."""
    is_near = abs(claim.since_switching) <= CHANGES.same_moment or claim.crosses_switch
    return not (claim.changes_feeder and is_near) or claim.log_odds >= CHANGES.overwhelming_nats


CHECKS: Sequence[Check] = (
    destination_is_sure,
    destination_is_known,
    destination_fits,
    readings_are_genuine,
    has_turned,
    shows_at_all_hours,
    moved_alone,
    apart_from_switching,
)


def first_objection(checks: Sequence[Check], claim: Claim) -> str:
    """The name of the first check that the claim fails, if any."""
    return next((check.__name__ for check in checks if not check(claim)), "")
