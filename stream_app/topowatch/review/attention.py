"""What needs attention in each area, so that the fleet can be ranked by it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from topowatch.review.clock import duration
from topowatch.review.snapshot import AreaSummary
from topowatch.review.standing import BLIND_SPOTS, SUPPLY_FAULTS, WAITING, Standing
from topowatch.review.values import natural
from topowatch.review.wording import counted

BEHIND_SECONDS = 36 * 3_600
"""An area that delivers once a night is up to a day behind the others."""


@dataclass(frozen=True, slots=True)
class Attention:
    summary: AreaSummary
    behind: int
    """Seconds by which its readings end before the fleet's, if that is more than usual."""
    unwatched: int = 0
    supply_faults: int = 0
    switch_moves: int = 0
    meter_moves: int = 0
    waiting: int = 0
    """These five count waiting alerts, and the last one all of them."""

    @classmethod
    def of(cls, summary: AreaSummary, standings: Iterable[Standing], fleet_time: int) -> "Attention":
        behind = fleet_time - summary.as_of * (summary.unobserved_meters < summary.meters)
        counts = Counter(_concern(standing) for standing in standings if standing.status in WAITING)
        total = counts.total()
        del counts[""]
        return cls(summary, behind * (behind > BEHIND_SECONDS), waiting=total, **counts)

    @property
    def is_heard(self) -> bool:
        return self.summary.unobserved_meters < self.summary.meters

    @property
    def reasons(self) -> list[str]:
        """The most urgent first."""
        silence = f"no readings for {duration(self.behind)}" if self.is_heard else "no usable readings yet"
        reasons = {
            silence: self.behind,
            "not fully watched": self.unwatched and not self.behind,
            f"{counted(self.summary.dark_feeders, 'feeder')} without voltage": self.summary.dark_feeders,
            f"{counted(self.switch_moves, 'switch', 'switches')} moved": self.switch_moves,
            counted(
                self.supply_faults, "outage or supply fault", "outages or supply faults"
            ): self.supply_faults,
            f"{counted(self.meter_moves, 'meter')} moved": self.meter_moves,
        }
        return [reason for reason, holds in reasons.items() if holds]


def ranked(rows: Sequence[Attention]) -> list[Attention]:
    def rank(row: Attention) -> tuple:
        is_blind = bool(row.behind or row.unwatched)
        concerns = is_blind, row.summary.dark_feeders, row.switch_moves, row.supply_faults, row.meter_moves
        return *(-count for count in concerns), -row.waiting, natural(row.summary.area)

    return sorted(rows, key=rank)


def _concern(standing: Standing) -> str:
    alert = standing.alert
    if standing.is_move:
        return "switch_moves" if alert.field == "state" else "meter_moves"
    return "unwatched" if alert.field in BLIND_SPOTS else "supply_faults" * (alert.field in SUPPLY_FAULTS)
