"""When links flipped."""

import numpy as np

from topowatch_core.numerics import (
    Flags,
    Floats,
    change_point,
    student_log_density,
    sum_to_end,
    trailing_mean,
)
from topowatch_core.switches.gaps import CLOSED, OPEN, Gaps
from topowatch_core.switches.likelihood import best_pairs, pair_odds
from topowatch_core.switches.measuring import ZoneRows, gap_of, swing_of
from topowatch_core.switches.parameters import SWITCHES


def rows_since_flip(gaps: Gaps, rows: ZoneRows, flipped: Flags, closed: Flags, span: int, most: int) -> int:
    """Since the `flipped` links came to be as `closed` says. About `span` rows showed it."""
    most = min(most, rows.steps.shape[1])
    after = np.arange(most, 0, -1) <= span
    rows = ZoneRows(rows.mean[:, :, -most:], rows.scatter[:, :, -most:])
    before_and_after = np.add(
        *pair_odds(gaps, rows, lambda values: values @ np.stack([~after, after], axis=1))
    )
    odds = np.where(closed[gaps.link], before_and_after[:, 1], before_and_after[:, 0])
    pairs = best_pairs(gaps, odds, odds)
    levels, swings, evidence = gap_of(gaps, rows.levels), swing_of(gaps, rows.steps), np.zeros(most)
    for pair in pairs[flipped[gaps.link[pairs]]]:
        is_closed = closed[gaps.link[pair]]
        row_odds = closed_row_odds(gaps, pair, levels[pair], swings[pair], after if is_closed else ~after)
        evidence += row_odds if is_closed else -row_odds
    return most - change_point(sum_to_end(evidence)[:-1])


def closed_row_odds(gaps: Gaps, pair: int, gap: Floats, swing: Floats, roughly_closed: Flags) -> Floats:
    """[rows]: closed, the gap keeps to one level; open, it wanders, but only as fast as loads change.

    So a quiet night, in which an open gap holds still too, speaks for neither.
    """
    seen = ~np.isnan(gap + swing)
    still, loose = gap[seen & roughly_closed], gap[seen & ~roughly_closed]
    power, count = (_around(part) for part in (np.where(seen, swing**2, 0), seen.astype(float)))
    activity = np.maximum(power / np.maximum(count, 1e-9) - gaps.noise[pair, 1], 0)
    noise = gaps.noise[pair, 0] / (1 + 1 / gaps.lag)

    level = np.median(still) if len(still) else gaps.level[pair, CLOSED]
    tight = noise + gaps.share[pair, CLOSED] * activity
    tight = np.maximum(tight, np.median((still - level) ** 2) / 0.53 if len(still) else 0)
    wander = gaps.share[pair, OPEN] * activity
    mean, slow = (loose.mean(), loose.var()) if len(loose) else (gaps.level[pair, OPEN], 0.0)
    memory = SWITCHES.open_memory * (slow + wander) / (slow + wander + noise)
    last = np.append(np.nan, gap[:-1]) - mean
    expected = mean + memory * np.nan_to_num(last)
    wide = SWITCHES.least_open_variance * tight + wander + slow * np.isnan(last)
    odds = student_log_density((gap - level) ** 2, tight) - student_log_density((gap - expected) ** 2, wide)
    return np.where(seen, odds, 0)


def _around(values: Floats) -> Floats:
    """The mean of each value and the two on either side."""
    return trailing_mean(np.append(values, [0, 0]), 5)[2:]
