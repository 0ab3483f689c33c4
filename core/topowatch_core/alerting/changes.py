"""The alerts for findings that say that the grid has changed."""

from collections.abc import Iterator

import numpy as np

from topowatch_core.alerting.evidence import evidence_of, gap_around
from topowatch_core.alerts import Alert, Evidence, Kind
from topowatch_core.estimate.answers import state_name, stated
from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Classified, Finding, Reconnection, Switching
from topowatch_core.network.wiring import letters
from topowatch_core.numerics import Ints
from topowatch_core.readings import INTERVAL_SECONDS
from topowatch_core.window import Window


def change_alerts(finding: Finding, estimate: Estimate, window: Window, now: int) -> Iterator[Alert]:
    """`now` is in epoch seconds."""

    def alert(
        kind: Kind,
        claim: tuple[str, str, str, str],
        chance: float,
        change: Reconnection | Switching,
        evidence: Evidence,
        sides: list[Ints],
    ) -> Alert:
        gaps = (
            gap_around(window, side, change.onset, now // INTERVAL_SECONDS) for side in sides if len(side)
        )
        gap = next((gap for gap in gaps if gap[0] is not None), (None, None))
        changed_at = min(change.onset * INTERVAL_SECONDS, now)
        return Alert(
            kind, estimate.records.area, *claim, changed_at, now, stated(chance), change.group, evidence, *gap
        )

    match finding:
        case Reconnection(channels, before, after):
            meter_id = estimate.register.meter_ids[channels[0]]
            shown = finding, evidence_of(finding.support, estimate.register, meter_id), [np.array(channels)]
            if finding.names_compare and before.phases != after.phases:
                claim = meter_id, "phase", letters(before.phases), letters(after.phases)
                yield alert("phase_change", claim, finding.confidence, *shown)
            if before.feeder != after.feeder:
                yield alert(
                    "feeder_change",
                    (meter_id, "feeder", before.feeder, after.feeder),
                    finding.confidence,
                    *shown,
                )
        case Switching():
            for switch_id, support in finding.support.items():
                belief = finding.beliefs[switch_id]
                if switch_id not in estimate.tallies:
                    claim = switch_id, "state", state_name(not belief.closed), state_name(belief.closed)
                    sides = [side for side in (support.followed, support.follows) if side is not None]
                    evidence = evidence_of(support, estimate.register, switch_id)
                    yield alert("switch_change", claim, belief.confidence, finding, evidence, sides)
        case Classified(switch_id, tally, nats, moved=True):
            claim = switch_id, "state", state_name(not tally.closed), state_name(bool(tally.closed))
            times, evidence = (
                (min(tally.onset * INTERVAL_SECONDS, now), now),
                Evidence(scores={"log_odds": round(nats, 1)}),
            )
            yield Alert(
                "switch_change", estimate.records.area, *claim, *times, stated(tally.confidence), "", evidence
            )
