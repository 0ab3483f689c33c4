"""The log likelihood ratio of closed to open: for each pair of zones, and then for each link."""

import numpy as np

from topowatch_core.network.wiring import RENAMINGS
from topowatch_core.numerics import Flags, Floats, log_sum, run_starts, student_log_density
from topowatch_core.switches.gaps import CLOSED, OPEN, Gaps
from topowatch_core.switches.measuring import (
    NO_EXCESS,
    AddUp,
    Excess,
    Sums,
    ZoneRows,
    busbar_gap_of,
    means_of,
    sums_of,
    swing_of,
)
from topowatch_core.switches.parameters import SWITCHES


def pair_odds(gaps: Gaps, rows: ZoneRows, add_up: AddUp, excess: Excess = NO_EXCESS) -> tuple[Floats, Floats]:
    """From the gap's steps and from its level, each [pairs, spans]."""
    sums = sums_of(gaps, rows, add_up)
    return step_odds(gaps, sums, excess), level_odds(gaps, sums, means_of(rows.levels, add_up), excess)


def true_swing(gaps: Gaps, sums: Sums, more_noise: Floats | float = 0) -> tuple[Floats, Floats]:
    """[pairs, spans]: the least and the most that its variance may be, without the meters' own.

    A head's gap is many times its swing, so there a faint swing leaves much doubt.
    """
    noise, is_head = _column(gaps.noise, 1), gaps.is_head[:, None]
    swing = sums.swing / np.maximum(sums.count, 1) - noise - more_noise
    least = np.maximum(swing - 0.5 * noise * is_head, 0)
    return least, np.maximum(swing, np.where(is_head, noise, 0.2 * noise))


def step_odds(gaps: Gaps, sums: Sums, excess: Excess = NO_EXCESS) -> Floats:
    """From how still the gap holds: the logarithm of its steps' variance is normal in either state."""
    count, noise = np.maximum(sums.count, 1), _column(gaps.noise, 0) + excess.gap
    (least, most), seen = true_swing(gaps, sums, excess.swing), sums.gap / count
    share, closed = _column(gaps.share, OPEN), noise + _column(gaps.share, CLOSED) * most
    opened = np.minimum(np.maximum(seen, np.maximum(noise + share * least, closed)), noise + share * most)
    # A gap quieter than a closed one is closed, and one wilder than an open one is open.
    seen = np.minimum(np.maximum(seen, 0.6 * closed), opened / 0.6)
    sampling = 2 * SWITCHES.steps_per_sample / count + 0.01
    hours = np.square(SWITCHES.hourly_doubt, dtype=np.float32)[gaps.is_head.astype(int), None] * np.minimum(
        1, 32 / count
    )
    variances, squares = [], []
    for state, expected in ((OPEN, opened), (CLOSED, closed)):
        variances.append(sampling + (_column(gaps.doubt, state) ** 2 + hours) * (1 - noise / expected) ** 2)
        squares.append(np.log(seen / expected) ** 2 / variances[state])
    # A closed gap grows with any new current through the switch, so its tail is heavy.
    squares[CLOSED] = (SWITCHES.closed_tail + 1) * np.log1p(squares[CLOSED] / SWITCHES.closed_tail)
    odds = 0.5 * (squares[OPEN] - squares[CLOSED] + np.log(variances[OPEN] / variances[CLOSED]))
    return odds * (sums.count >= 3)


def level_odds(gaps: Gaps, sums: Sums, zone_means: Floats, excess: Excess) -> Floats:
    """From the gap's mean, which is Student-t. While a tie is open, each side follows its own busbar.

    A head's mean says nothing: the current around a ring shifts it as much as opening does.
    """
    count = np.maximum(sums.count, 1)
    mean, noise = sums.level / count, excess.level + _column(gaps.noise, 0) / count
    apart = mean - busbar_gap_of(gaps.ends, zone_means) - _column(gaps.level, OPEN)
    opened = student_log_density(apart**2, _column(gaps.spread, OPEN) + noise)
    # A new current, as around a ring, shifts a closed gap by its share of the shift in the drop.
    noise = noise + SWITCHES.drop_weight * _column(gaps.share, CLOSED) * swing_of(gaps.ends, zone_means) ** 2
    closed = student_log_density(
        (mean - _column(gaps.level, CLOSED)) ** 2, _column(gaps.spread, CLOSED) + noise
    )
    return SWITCHES.level_weight * (closed - opened) * (sums.count >= 2) * ~gaps.is_head[:, None]


def by_renaming(gaps: Gaps, odds: Floats, closed: Flags | None = None) -> Floats:
    """[links, renamings, spans], from [pairs, spans]: the two sides' phases need not bear the same names.

    A flip need not show on every phase, so one says little for the state believed, which `closed` gives.
    """
    key, most = (
        9 * gaps.link + gaps.phases,
        np.full((2, len(gaps.renaming_prior)), SWITCHES.most_nats_per_phase),
    )
    if closed is not None:
        most[closed.astype(int), np.arange(len(closed))] = SWITCHES.most_nats_to_stay
    by_phases = np.zeros((9 * len(gaps.renaming_prior), odds.shape[1]), np.float32)
    if len(key):
        starts = run_starts(key)
        chances = np.exp(np.clip(odds, -40, 40) + gaps.prior[:, None].astype(np.float32))
        for_open, for_closed = most[:, gaps.link[starts], None]
        by_phases[key[starts]] = np.log(np.add.reduceat(chances, starts, axis=0)).clip(-for_open, for_closed)
    square = by_phases.reshape(-1, 3, 3, odds.shape[1])
    return square[:, np.arange(3), RENAMINGS].sum(axis=2) + gaps.renaming_prior[:, :, None]


def link_odds(gaps: Gaps, odds: Floats, closed: Flags | None = None) -> Floats:
    """[links, spans], from [pairs, spans]."""
    return log_sum(by_renaming(gaps, odds, closed), axis=1)


def best_pairs(gaps: Gaps, odds: Floats, rank: Floats) -> Floats:
    """The pair of highest `rank` on each of the phases that meet by these `odds`. Both are [pairs]."""
    renaming = RENAMINGS[by_renaming(gaps, odds[:, None])[:, :, 0].argmax(axis=1)]
    key = 9 * gaps.link + gaps.phases
    order = np.lexsort((-rank, key))
    best = order[run_starts(key[order])]
    return best[renaming[gaps.link[best], gaps.phases[best] // 3] == gaps.phases[best] % 3]


def _column(table: Floats, column: int) -> Floats:
    return table[:, column, None].astype(np.float32)
