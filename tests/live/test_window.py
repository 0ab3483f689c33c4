"""A crowded worker packs the older days of each window."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from topowatch_core.packed_steps import PackedSteps
from topowatch_core.readings import INTERVALS_PER_DAY as DAY
from topowatch_core.window import Window


def deviations(random: np.random.Generator, intervals: int, channels: int) -> np.ndarray:
    """Of meters that round to 0.1 V; the first spans far more values than a byte can count."""
    volts = random.normal(0, np.where(np.arange(channels), 2, 20), (intervals, channels)).round(1)
    return np.where(random.random(volts.shape) < 0.2, np.nan, volts / 230).astype(np.float32)


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(st.integers(0, 2**32))
def test_shedding_changes_nothing_that_is_read(seed: int) -> None:
    random = np.random.default_rng(seed)
    whole, shed, channels = Window(6 * DAY), Window(6 * DAY), 20
    shed.shed()
    whole.stop = 1000 * DAY
    for _ in range(25):
        channels += random.random() < 0.2
        start = whole.stop + random.choice([0, 0, 0, 0, 5, 2 * DAY, 7 * DAY], p=[0.22] * 4 + [0.04] * 3)
        new = deviations(random, random.integers(1, DAY + 1), channels)
        late, age = deviations(random, 3, channels), random.choice([4, DAY, 2 * DAY, 5 * DAY])
        for window in (whole, shed):
            window.append(start, new)
            window.fill(window.stop - age, late)
        if random.random() < 0.8:
            shed.shed()
        span = sorted(whole.stop - random.integers(-9, 7 * DAY, 2))
        columns = random.integers(0, channels, 5)
        np.testing.assert_array_equal(shed.read(*span), whole.read(*span))
        np.testing.assert_array_equal(shed.read(*span, columns), whole.read(*span)[:, columns])
        np.testing.assert_array_equal(shed.of_channels(columns).read(*span), whole.read(*span, columns))


def test_a_day_of_rounded_voltages_takes_about_half_and_any_other_no_more() -> None:
    def share(deviation: np.ndarray) -> float:
        window = Window(DAY)
        window.append(0, deviation)
        packed = PackedSteps(steps := window.steps(0, DAY))
        np.testing.assert_array_equal(packed.take(slice(None), np.arange(300)), steps)
        return sum(array.nbytes for array in vars(packed).values()) / steps.nbytes

    random = np.random.default_rng(0)
    rounded = deviations(random, DAY, 300)
    rounded[:, 0] = np.nan
    assert share(rounded) < 0.55
    assert share(random.normal(0, 0.01, (DAY, 300)).astype(np.float32)) < 1.01
