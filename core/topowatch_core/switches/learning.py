"""Learns how each pair of zones behaves while its link is open or closed."""

from dataclasses import replace

import numpy as np

from topowatch_core.network.wiring import RENAMINGS
from topowatch_core.numerics import Flags
from topowatch_core.switches.gaps import Gaps, Steps
from topowatch_core.switches.parameters import SWITCHES


def learn(gaps: Gaps, steps: Steps, closed: Flags, links: Flags) -> Gaps:
    """From one span in which the chosen `links` were as `closed` says, both [links]."""
    count, state = np.maximum(steps.count[:, 0], 1), closed[gaps.link].astype(int)
    noise, share, doubt = gaps.noise.copy(), gaps.share.copy(), gaps.doubt.copy()
    learnt = np.flatnonzero(links[gaps.link] & (count >= 2 * SWITCHES.learn_from_rows))
    gap = steps.gap[learnt, 0] / count[learnt]
    noise[learnt, 0] = np.clip(0.9 * gap, 1e-6, noise[learnt, 0])
    swing = gaps.true_swing(steps)[learnt, 0]
    seen = np.maximum(gap - noise[learnt, 0], 1e-7) / swing
    was_closed = state[learnt] == 1
    share[learnt, 0] = np.where(
        was_closed,
        np.maximum(share[learnt, 0], SWITCHES.contrast * seen),
        np.minimum(seen, np.maximum(share[learnt, 0], 1.5)),
    )
    share[learnt, 1] = np.where(was_closed, seen, np.minimum(share[learnt, 1], seen / SWITCHES.contrast))
    doubt[learnt, state[learnt]] = np.sqrt(SWITCHES.learnt_doubt**2 + 12 / count[learnt])
    # How voltage falls along a feeder that is fed from afar varies with the hour.
    doubt[gaps.is_head, 0] = SWITCHES.head_doubt[0]

    # A closed link shows where it sits, and which phases it joins: only those pairs need watching.
    pairs = np.bincount(gaps.link, None, len(closed))
    located = (
        links & closed & (np.bincount(gaps.link, count, len(closed)) >= SWITCHES.locate_from_rows * pairs)
    )
    renaming_prior = gaps.renaming_prior.copy()
    best = gaps.renaming_odds(steps).argmax(axis=1)
    renaming_prior[located] = np.where(np.arange(6) == best[located, None], 0, -50)
    key = 9 * gaps.link + gaps.phases
    quietness = steps.gap[:, 0] / count - gaps.noise[:, 0] / 2 + 1e3 * (count < 3)
    order = np.lexsort((quietness / np.sqrt(steps.swing[:, 0] / count + 1e-9), key))
    keep = np.zeros(len(key), bool)
    keep[order[np.flatnonzero(np.diff(key[order], prepend=-1))]] = True
    keep &= RENAMINGS[best[gaps.link], gaps.phases // 3] == gaps.phases % 3
    pinned = located[gaps.link]
    keep |= ~pinned
    prior = np.where(pinned, 0, gaps.prior)
    return replace(
        gaps, noise=noise, share=share, doubt=doubt, prior=prior, renaming_prior=renaming_prior
    ).only(keep)


def unsettled(gaps: Gaps, pairs: Flags) -> Gaps:
    """Current takes new paths, so what was learnt about these pairs is less certain."""
    unlearnt = np.where(gaps.is_head[:, None], SWITCHES.head_doubt, SWITCHES.unlearnt_doubt)
    return replace(gaps, doubt=np.where(pairs[:, None], unlearnt, gaps.doubt))
