"""Finds the values with which a head-end has filled a gap. They say nothing of where a meter is."""

import numpy as np

from topowatch_core.numerics import Floats, trailing_mean
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.readings import INTERVALS_PER_DAY
from topowatch_core.window import MISSING, STEP_PER_UNIT, Window

LINE_ROWS = 8
COPY_INTERVALS = 16
LEVEL_CHANNELS = 32


def drop_straight_lines(rows: Floats, level: Floats, resolution: Floats) -> None:
    """From [rows, channels], per unit. No real voltage keeps to one while the shared level bends."""
    rounding = 1.1 * resolution
    is_straight = np.abs(np.diff(rows, 2, axis=0)) < rounding
    for shift in (1, 2, 4):
        is_straight = is_straight[shift:] & is_straight[:-shift]
    if is_straight.any():
        row, channel = np.divmod(np.flatnonzero(is_straight), rows.shape[1])
        bends = trailing_mean(np.abs(np.diff(level, 2)), LINE_ROWS)[LINE_ROWS - 1 :]
        is_false = bends[row] > PREDICTION.line_steps * rounding[channel]
        rows[row[is_false] + LINE_ROWS + 1, channel[is_false]] = np.nan


def drop_copies(deviation: Floats, window: Window, start: int, resolution: Floats) -> None:
    """From the window's [intervals, channels] from `start` on, per unit. No real voltage goes on repeating
    that of the day or the week before, while the shared level does not."""
    first, stop, channels = start - COPY_INTERVALS + 1, start + len(deviation), len(resolution)
    now, sample = window.steps(first, stop)[:, :channels], slice(None, None, 1 + channels // LEVEL_CHANNELS)
    is_read, step = now != MISSING, (resolution / STEP_PER_UNIT).astype(np.int16)
    needed = np.int8(PREDICTION.copied_readings)
    for back in (days * INTERVALS_PER_DAY for days in PREDICTION.copied_days):
        if stop - back <= window.first:
            continue
        then = window.steps(first - back, stop - back)[:, :channels]
        both, same = is_read & (then != MISSING), is_read & (now == then)
        compared = both[:, sample].astype(np.float32)
        apart = np.vecdot(now[:, sample].astype(np.float32) - then[:, sample], compared)
        apart = np.abs(apart) / np.maximum(compared.sum(axis=1), 1)
        telling = same & (np.minimum(apart, -MISSING - 1).astype(np.int16)[:, None] > step)
        # A reading that differs undoes a whole run.
        score = telling.view(np.int8) - needed * (both ^ same).view(np.int8)
        best = score[start - stop :]
        for shift in (1, 2, 4, 8):  # up to four hours, for meters that are read seldom
            score = score[shift:] + score[:-shift]
            best = np.maximum(best, score[start - stop :])
        if (is_copy := (best >= needed) & same[start - stop :]).any():
            np.copyto(deviation, np.nan, where=is_copy)
