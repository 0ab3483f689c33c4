"""Finds the stretches in which a channel's stamps are a row off its usual timing, as after a firmware update.

Meters that have slipped alike follow each other and nobody else, and would pass for a place of their own.
"""

import numpy as np

from topowatch_core.numerics import Floats
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.quick_numpy import count_along, or_zero, steps_of


def drop_slips(rows: Floats, level: Floats) -> None:
    """From [channels, rows], which lack the shared `level` [rows]."""
    length = PREDICTION.slip_rows
    blocks, rest = divmod(rows.shape[1] - 1, length)
    if blocks < 1:
        return
    steps = steps_of(rows[:, rest:]).reshape(len(rows), blocks, length).transpose(1, 0, 2)
    seen = steps == steps
    steps, padded = or_zero(steps, seen), np.concatenate([level[:1], level, level[-1:]])
    # [blocks, rows, 2]: the steps that it would have, were it a row late or early
    slipped = steps_of(np.array([padded[:-2], padded[2:]]) - level)[:, rest:].T.reshape(blocks, length, 2)
    power = np.vecdot(steps, steps)
    left = power + (seen.astype(rows.dtype) @ slipped**2 - 2 * (steps @ slipped)).min(axis=2)
    count = count_along(seen, 2)
    is_off = (4 * count > length) & (left < power * np.exp(-2 * PREDICTION.slip_nats / np.maximum(count, 1)))
    for block, channel in np.argwhere(is_off).tolist():
        # With the blocks on either side, in which it may begin and end.
        rows[channel, max(rest + (block - 1) * length, 0) : rest + (block + 2) * length + 1] = np.nan
    # One that is still off must not come to predict others, or to stand for one side of a switch.
    rows[is_off[-PREDICTION.slip_blocks :].any(axis=0)] = np.nan
