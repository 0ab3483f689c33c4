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
from topowatch_core.quick_numpy import median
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
    levels, swings = gap_of(gaps.ends, rows.levels[:, -most:]), swing_of(gaps.ends, rows.steps[:, -most:])
    pairs = pairs[flipped[gaps.link[pairs]]]

    def odds_of_onsets(before: Flags, after: Flags) -> Floats:
        evidence = np.zeros(len(age))
        for pair in pairs:
            if closed[gaps.link[pair]]:
                evidence += _closed_odds(gaps, pair, levels[pair], swings[pair], after, before)
            else:
                evidence -= _closed_odds(gaps, pair, levels[pair], swings[pair], before, after)
        return sum_to_end(evidence)

    # Each state's look is fitted on rows that are surely its own, and then on all that the date gives it.
    # A long span may have scored by the one jump near its end.
    guesses = (odds_of_onsets(age > 1.5 * rows, age <= max(rows // 2, 2)) for rows in {min(span, 6), span})
    span = len(age) - change_point(max(guesses, key=np.max))
    return len(age) - change_point(odds_of_onsets(age > span, age <= span))


def _closed_odds(gaps: Gaps, pair: int, gap: Floats, swing: Floats, closed: Flags, opened: Flags) -> Floats:
    """[rows]: closed, the gap keeps to one level; open, it wanders, but only as fast as loads change.

    So a quiet night, in which an open gap holds still too, speaks for neither.
    """
    seen = ~np.isnan(gap + swing)
    still, loose = gap[seen & closed], gap[seen & opened]
    power, count = (_around(part) for part in (np.where(seen, swing**2, 0), seen.astype(float)))
    activity = np.maximum(power / np.maximum(count, 1e-9) - gaps.noise[pair, 1], 0)
    noise = gaps.noise[pair, 0] / (1 + 1 / gaps.lag)

    level, last = median(still) if len(still) else gaps.level[pair, CLOSED], np.append(np.nan, gap[:-1])
    tight = noise + gaps.share[pair, CLOSED] * activity
    if gaps.is_head[pair]:  # its closed gap keeps to no level, but follows the load
        level, tight = np.where(np.isnan(last), level, last), tight + noise
    elif len(still):
        tight = np.maximum(tight, median((still - level) ** 2) / 0.53)

    wander = gaps.share[pair, OPEN] * activity
    mean, slow = (loose.mean(), loose.var()) if len(loose) else (gaps.level[pair, OPEN], 0.0)
    memory = SWITCHES.open_memory * (slow + wander) / (slow + wander + noise)
    expected = mean + memory * np.nan_to_num(last - mean)
    wide = SWITCHES.least_open_variance * tight + wander + slow * np.isnan(last)
    odds = student_log_density((gap - level) ** 2, tight) - student_log_density((gap - expected) ** 2, wide)
    return np.where(seen, odds, 0)


def _around(values: Floats) -> Floats:
    """The mean of each value and the two on either side."""
    return trailing_mean(np.append(values, [0, 0]), 5)[2:]
