"""What a switching must pass, once its odds are high enough, before it is reported."""

from collections.abc import Callable
from dataclasses import dataclass

from topowatch_core.switches.parameters import SWITCHES


@dataclass(frozen=True)
class Claim:
    odds_without_spike: float
    """The log odds of its least sure link, without the row in which the voltages swung most."""


def rests_on_one_row(claim: Claim) -> bool:
    """The edge of an outage, or one heavy load, outweighs hours of ordinary steps in a variance."""
    return claim.odds_without_spike < SWITCHES.nats_without_spike


CHECKS: tuple[Callable[[Claim], bool], ...] = (rests_on_one_row,)
"""Each is true if it objects."""
