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
    """Since the `flipped` links came to be as `closed` says: about `span`, and no more than `most`."""
    age = np.arange(rows.steps.shape[1], 0, -1)
    sides = np.stack([age > span, age <= span], axis=1)
    earlier, later = np.add(*pair_odds(gaps, rows, lambda values: values @ sides)).T
    odds, age = np.where(closed[gaps.link], later, earlier), age[-most:]
    pairs = best_pairs(gaps, odds, odds)
    levels, swings = gap_of(gaps, rows.levels[:, -most:]), swing_of(gaps, rows.steps[:, -most:])
    # Each state's look is fitted on rows that are surely its own, and then on all that the date gives it.
    before, after = age > 1.5 * span, age <= max(span // 2, 2)
    for _ in range(2):
        evidence = np.zeros(len(age))
        for pair in pairs[flipped[gaps.link[pairs]]]:
            if closed[gaps.link[pair]]:
                evidence += _closed_odds(gaps, pair, levels[pair], swings[pair], after, before)
            else:
                evidence -= _closed_odds(gaps, pair, levels[pair], swings[pair], before, after)
        span = len(age) - change_point(sum_to_end(evidence))
        before, after = age > span, age <= span
    return span


def _closed_odds(gaps: Gaps, pair: int, gap: Floats, swing: Floats, closed: Flags, opened: Flags) -> Floats:
    """[rows]: closed, the gap keeps to one level; open, it wanders, but only as fast as loads change.

    So a quiet night, in which an open gap holds still too, speaks for neither.
    """
    seen = ~np.isnan(gap + swing)
    still, loose = gap[seen & closed], gap[seen & opened]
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
