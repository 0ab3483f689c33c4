"""A section that is switched to another transformer takes that one's phase names."""

from collections.abc import Iterator

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Placement
from topowatch_core.network.wiring import RENAMINGS
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.prediction.recent import Recent
from topowatch_core.switches.likelihood import by_renaming, step_odds
from topowatch_core.switches.links import Links
from topowatch_core.switches.measuring import block_starts, in_blocks, sums_of


def transferred_sections(estimate: Estimate, links: Links) -> set[str]:
    supply, pairs = estimate.arrangement.supply, zip(links.graph.metered, links.fed_by, strict=True)
    return {feeder for feeder, before in pairs if supply.get(feeder, "") != before}


def rename_phases(estimate: Estimate, links: Links, recent: Recent, end: int) -> Iterator[Placement]:
    """From the rows before `end`. Not at the switching, whose few rows cannot show which phases meet."""
    gaps, start, circuit = links.gaps, end - PREDICTION.look_back_rows, estimate.arrangement.circuit
    transferred = transferred_sections(estimate, links)
    changed = links.graph.rearranged(estimate.arrangement)[gaps.link, None]
    rows = links.rows(estimate, recent, start, end)
    firsts = recent.model.baseline.interval_of(block_starts(np.arange(start + gaps.lag, end)))
    sums = sums_of(gaps, rows, in_blocks).combined(
        lambda blocks: (blocks * (firsts >= changed)).sum(axis=1, keepdims=True)
    )
    renamings = RENAMINGS[by_renaming(gaps, step_odds(gaps, sums))[:, :, 0].argmax(axis=1)]
    for link in np.flatnonzero(links.graph.joined(estimate)):
        (a, b), renaming = links.graph.ends[link], renamings[link]
        if (a in transferred) != (b in transferred) and (renaming != np.arange(3)).any():
            renaming = renaming if a in transferred else np.argsort(renaming)
            section = [feeder for feeder in transferred if circuit(feeder) == circuit(a)]
            mine = np.flatnonzero(np.isin(estimate.beliefs.feeder, section) & (estimate.beliefs.phase >= 0))
            yield Placement(mine, {"phase": renaming[estimate.beliefs.phase[mine]], "rephased": True})
