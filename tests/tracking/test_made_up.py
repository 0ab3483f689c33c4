"""Readings that a head-end has copied from an earlier day are left out, and no others."""

import numpy as np
import pytest

from topowatch_core.prediction.made_up import drop_copies
from topowatch_core.window import Window

DAY, CHANNELS, STEP = 96, 40, np.float32(0.1 / 230)


def voltages(every=1):
    rng = np.random.default_rng(0)
    level = np.repeat([0, 2, -1], DAY)[:, None] + rng.normal(0, 0.3, (3 * DAY, 1))
    volts = (level + rng.normal(0, 0.3, (3 * DAY, CHANNELS))).round(1)
    volts[np.arange(3 * DAY) % every > 0] = np.nan
    return (volts / 230).astype(np.float32)


def dropped(deviation, start=DAY, stop=3 * DAY):
    window = Window(10 * DAY)
    window.append(0, deviation)
    kept = window.read(start, stop)
    drop_copies(kept, window, start, np.full(CHANNELS, STEP))
    return np.isnan(kept) & ~np.isnan(deviation[start:stop])


@pytest.mark.parametrize("every", [1, 2, 4])
def test_a_copy_and_its_copy_are_dropped_from_the_fourth_reading_on(every):
    deviation = voltages(every)
    deviation[DAY:, 5] = np.tile(deviation[:DAY, 5], 2)
    intervals, channels = dropped(deviation).nonzero()
    assert set(channels) == {5}
    assert intervals.tolist() == list(range(3 * every, 2 * DAY, every))


def test_the_same_readings_are_dropped_however_they_are_batched():
    deviation = voltages()
    deviation[DAY + 10 : DAY + 50, :3] = deviation[10:50, :3]
    pieces = [dropped(deviation, start, start + 3) for start in range(DAY, 3 * DAY, 3)]
    assert np.concatenate(pieces).sum() > 100
    assert np.array_equal(np.concatenate(pieces), dropped(deviation))


def test_a_day_on_which_the_whole_area_repeats_itself_is_kept():
    assert not dropped(np.tile(voltages()[:DAY], (3, 1))).any()
