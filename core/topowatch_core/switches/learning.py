"""Learns how each pair of zones behaves in its link's present state, and what the other would look like."""

from dataclasses import replace

import numpy as np

from topowatch_core.numerics import Flags, Floats, masked_mean
from topowatch_core.switches.gaps import CLOSED, OPEN, Gaps
from topowatch_core.switches.likelihood import best_pairs, by_renaming, step_odds, true_swing
from topowatch_core.switches.measuring import (
    Sums,
    ZoneRows,
    busbar_gap_of,
    gap_of,
    in_blocks,
    means_of,
    swing_of,
)
from topowatch_core.switches.parameters import SWITCHES


def learn(gaps: Gaps, rows: ZoneRows, blocks: Sums, chosen: Flags, closed: Flags, centre: Floats) -> Gaps:
    """From the `chosen` [pairs, blocks] of these rows, in which the links were as `closed` [links] says.

    `centre` [channels] is the mean voltage that the rows count from.
    """
    blocks = blocks.combined(lambda values: values * chosen)
    sums = blocks.combined(lambda values: values.sum(axis=1, keepdims=True))
    is_closed, known = closed[gaps.link], sums.count[:, 0] >= SWITCHES.learn_from_rows
    learnt = _learn_steps(gaps, sums, is_closed, known)
    learnt = _learn_levels(learnt, rows, blocks, is_closed, known, centre)
    return _locate(learnt, sums, step_odds(gaps, sums), closed)


def with_usual_scatter(gaps: Gaps, voltage: Floats) -> Gaps:
    """From [channels, rows]."""
    return replace(gaps, scatter=masked_mean(ZoneRows(gaps, voltage).scatter, axis=2).T.astype(float))


def unsettled(gaps: Gaps, pairs: Flags) -> Gaps:
    """Current takes new paths, so what was learnt about these pairs is less certain."""
    unlearnt = np.where(gaps.is_head[:, None], SWITCHES.head_doubt, SWITCHES.unlearnt_doubt)
    return replace(
        gaps,
        doubt=np.where(pairs[:, None], unlearnt, gaps.doubt),
        spread=gaps.spread + pairs[:, None] * np.square(SWITCHES.rearranged_volts),
    )


def _learn_steps(gaps: Gaps, sums: Sums, is_closed: Flags, known: Flags) -> Gaps:
    count = np.maximum(sums.count[:, 0], 1)
    gap, noise = sums.gap[:, 0] / count, gaps.noise.copy()
    noise[known, 0] = np.clip(0.9 * gap, 1e-6, noise[:, 0])[known]
    swing = true_swing(gaps, sums)[1][:, 0]
    # What a closed switch leaves of the gap beyond a small share of the swing does not grow with it.
    is_tight = known & is_closed & ~gaps.is_head
    noise[is_tight, 0] = np.maximum(noise[:, 0], gap - SWITCHES.most_closed_share * swing)[is_tight]
    seen = np.maximum(gap - noise[:, 0], 1e-7) / swing
    opened, closed = gaps.share.T
    share = np.where(
        is_closed,
        (np.maximum(opened, SWITCHES.contrast * seen), seen),
        (np.minimum(seen, np.maximum(opened, 1.5)), np.minimum(closed, seen / SWITCHES.contrast)),
    ).T
    # How voltage falls along a feeder that is fed from afar varies with the hour, however long we look.
    sharper = np.stack([known & ~is_closed & ~gaps.is_head, known & is_closed], axis=1)
    doubt = np.where(sharper, np.sqrt(SWITCHES.learnt_doubt**2 + 12 / count)[:, None], gaps.doubt)
    return replace(gaps, noise=noise, share=np.where(known[:, None], share, gaps.share), doubt=doubt)


def _learn_levels(
    gaps: Gaps, rows: ZoneRows, blocks: Sums, is_closed: Flags, known: Flags, centre: Floats
) -> Gaps:
    means, members = means_of(rows.levels, in_blocks), gaps.zones >= 0
    centres = (centre[gaps.zones] * members).sum(axis=1) / np.maximum(members.sum(axis=1), 1)
    weight = blocks.count / np.maximum(blocks.count.sum(axis=1, keepdims=True), 1)
    levels = (
        blocks.level / np.maximum(blocks.count, 1) - busbar_gap_of(gaps.ends, means) * ~is_closed[:, None]
    )
    mean = (weight * levels).sum(axis=1)
    variance = (weight * (levels - mean[:, None]) ** 2).sum(axis=1) + SWITCHES.drift_volts**2
    drop = (weight * swing_of(gaps.ends, means + centres[:, None]) ** 2).sum(axis=1)

    # Unlearnt, a gap is a share of the drop about zero, and zero is only as exact as the meters' gains.
    level = np.repeat(-gap_of(gaps.ends, centres)[:, None], 2, axis=1)
    spread = SWITCHES.gain_volts**2 + gaps.share * drop[:, None]
    unseen = (SWITCHES.learn_from_rows / np.maximum(blocks.count.sum(axis=1), 1)) ** 2
    for state, mine in ((OPEN, known & ~is_closed), (CLOSED, known & is_closed)):
        level[mine, state], spread[mine, state] = mean[mine], (variance + unseen * spread[:, state])[mine]
    level[known & is_closed, OPEN] = mean[known & is_closed]
    spread[:, OPEN] = np.where(is_closed, np.maximum(*spread.T), spread[:, OPEN])
    return replace(gaps, level=level, spread=spread)


def _locate(gaps: Gaps, sums: Sums, odds: Floats, closed: Flags) -> Gaps:
    """A closed link shows where it sits, and which phases it joins: only those pairs need watching."""
    count, pairs = np.maximum(sums.count[:, 0], 1), np.bincount(gaps.link, None, len(closed))
    located = closed & (np.bincount(gaps.link, count, len(closed)) >= SWITCHES.locate_from_rows * pairs)
    located[gaps.link[gaps.is_head]] = False
    names = by_renaming(gaps, odds)[:, :, 0].argmax(axis=1)
    only_those = np.where(np.arange(6) == names[:, None], 0, -50)
    unrest = sums.gap[:, 0] / count - gaps.noise[:, 0] / 2 + 1e3 * (count < 3)
    keep = ~located[gaps.link]
    keep[best_pairs(gaps, odds[:, 0], -unrest / np.sqrt(sums.swing[:, 0] / count + 1e-9))] = True
    return replace(
        gaps,
        prior=np.where(located[gaps.link], 0, gaps.prior),
        renaming_prior=np.where(located[:, None], only_those, gaps.renaming_prior),
    ).only(keep)
