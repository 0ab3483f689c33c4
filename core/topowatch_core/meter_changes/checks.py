"""What must hold, beside the odds, before a meter is said to have moved. Doubt means waiting.

Each check is one way in which the model's odds can mislead, and is true if the claim may go ahead.
`benchmarks/checks.py` measures what each buys.

>>> first_objection(CHECKS, Claim(destination_chance=0.7))
'destination_is_sure'
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf

from topowatch_core.meter_changes.parameters import CHANGES


@dataclass(frozen=True)
class Claim:
    """What was measured about one suspected reconnection. The defaults are those of a clear case."""

    log_odds: float = 10.0
    changes_feeder: bool = False
    destination_chance: float = 1.0
    destination_confidence: float = 1.0
    """Of the answers for the sites that it now follows; 0 if their place is silent."""
    error_left: float = 0.0
    """The share of a gross error's variance that it would still have at its destination."""
    unexplained: float = 0.0
    """The variance of its error at its destination, over that if it were made up or its clock had slipped."""
    turn_sigmas: float = inf
    """By how much it leans further towards its destination than it did before."""
    own_load: bool = False
    off_peak_nats: float = inf
    """Where own loads drive the area's errors: its lead outside the hours that hold most of it."""
    neighbours_alike: int = 0
    since_switching: float = inf
    """Intervals between its onset and the nearest switching on its old or new feeder."""
    crosses_switch: bool = False
    """One switch lies between its old and its new feeder."""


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
