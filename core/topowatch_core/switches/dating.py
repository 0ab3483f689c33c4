"""When links flipped."""

import numpy as np

from topowatch_core.network.wiring import RENAMINGS
from topowatch_core.numerics import Flags, Floats, change_point, student_log_density, sum_to_end
from topowatch_core.switches.gaps import Gaps


def rows_since_flip(gaps: Gaps, zone_voltage: Floats, flipped: Flags, closed: Flags, span: int) -> int:
    """Since the gaps of the `flipped` links began, or ceased, to hold still. About `span` rows showed it."""
    steps = gaps.steps(zone_voltage, lambda values: values[:, -span:].sum(axis=1, keepdims=True))
    odds = np.where(closed[:, None], gaps.renaming_odds(steps), gaps.renaming_prior)
    renaming = RENAMINGS[odds.argmax(axis=1)][gaps.link]
    matching = renaming[np.arange(len(renaming)), gaps.phases // 3] == gaps.phases % 3
    pairs = np.flatnonzero(flipped[gaps.link] & matching)
    reach = min(zone_voltage.shape[1], 2 * span + 24)
    evidence = np.zeros(reach)
    for pair in pairs:
        gap = zone_voltage[gaps.ends[pair, 0], -reach:] - zone_voltage[gaps.ends[pair, 1], -reach:]
        late, early = gap[-max(3, span // 2) :], gap[: max(8, reach - span * 3 // 2)]
        still, loose = (late, early) if closed[gaps.link[pair]] else (early, late)
        if np.isnan(still).all() or np.isnan(loose).all():
            continue
        # A closed switch holds the gap at a constant, which the two meters' gain errors set.
        level, noise = np.nanmedian(still), gaps.noise[pair, 0] / 2
        tight = max(noise, 0.6 * np.nanmean((still - level) ** 2))
        wide = max(4 * tight, 0.6 * np.nanmean((loose - level) ** 2))
        square = (gap - level) ** 2
        odds = np.nan_to_num(student_log_density(square, tight) - student_log_density(square, wide))
        evidence += odds if closed[gaps.link[pair]] else -odds
    return reach - change_point(sum_to_end(evidence)[:-2])
