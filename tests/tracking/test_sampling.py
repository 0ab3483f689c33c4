"""When meters really sample, learnt from a level that wanders by the minute."""

import numpy as np
import pytest

from topowatch_core.prediction.moments import NO_HINTS, PollingHints, level_within_row
from topowatch_core.prediction.sampling import MEAN, find_sampling
from topowatch_core.prediction.slips import drop_slips

METERS, DAYS = 60, 10


def sampled(minutes, every, seed=0, noise=1e-4, patchy=0, hints=NO_HINTS):
    """Meters that report `every` so many intervals, each so many `minutes` after its stamp.

    The first `patchy` ones have only their last few readings.
    """
    rng = np.random.default_rng(seed)
    level = 1e-4 * rng.standard_normal(DAYS * 1440 + 120).cumsum()
    deviation = level[np.arange(0, DAYS * 1440, 15)[:, None] + minutes]
    deviation += noise * rng.standard_normal(deviation.shape)
    deviation[np.arange(len(deviation)) % every > 0] = np.nan
    deviation[:-4, :patchy] = np.nan
    return find_sampling(deviation.astype(np.float32), [0] * METERS, np.arange(METERS), hints)


@pytest.mark.parametrize(("every", "span"), [(1, 15), (2, 30), (4, 60), (4, 25)])
def test_hidden_minutes_are_learnt_in_their_order_and_size(every, span):
    minutes = np.arange(METERS) * 7 % span
    sampling = sampled(minutes, every)
    learnt = 15 * (every * sampling.moment - sampling.delay)
    assert sampling.stride == every
    assert np.corrcoef(learnt, minutes)[0, 1] > 0.9
    assert learnt.std() == pytest.approx(minutes.std(), rel=0.4)


@pytest.mark.parametrize("every", [1, 4])
def test_meters_that_sample_together_are_not_taken_for_polled(every):
    assert not any(sampled(np.zeros(METERS, int), every, seed).is_polled for seed in range(5))


def test_polling_that_has_been_found_stands_while_it_shows_faintly_and_ends_when_it_does_not():
    found, faint = PollingHints(was_polled=True), np.arange(METERS) * 7 % 9
    assert not sampled(faint, 1).is_polled
    assert sampled(faint, 1, hints=found).is_polled
    assert not sampled(0 * faint, 1, hints=found).is_polled


def test_a_noisy_meter_is_of_the_make_that_it_fits_best():
    early, noise = np.arange(METERS) % 2 == 0, np.where(np.arange(METERS) < 10, 8e-4, 1e-4)
    assert sampled(15 * early, 1, noise=noise).delay.tolist() == early.astype(int).tolist()


def test_phase_records_give_polling_the_benefit_of_the_doubt_among_noisy_meters():
    minutes, records = np.arange(METERS) * 7 % 60, PollingHints(has_phase_records=True)
    assert not sampled(minutes, 4, noise=1.5e-3).is_polled
    assert sampled(minutes, 4, noise=1.5e-3, hints=records).is_polled


def test_a_make_that_stamps_an_interval_earlier_is_held_back():
    early = np.arange(METERS) % 3 == 0
    sampling = sampled(15 * early, 1)
    assert sampling.delay.tolist() == early.astype(int).tolist()
    assert not sampling.is_polled


def test_makes_are_told_apart_although_a_few_readings_of_some_meter_fit_best_by_chance():
    early = np.arange(METERS) % 2 == 0
    for seed in range(5):
        sampling = sampled(15 * early, 1, seed, noise=2e-4, patchy=10)
        assert sampling.delay[10:].tolist() == early[10:].astype(int).tolist()


def test_a_level_that_never_moves_has_a_flat_course_even_in_an_empty_row():
    rows = np.array([[0, 0], [np.nan, np.nan]], np.float32)
    assert not level_within_row(rows, np.array([1, 9]), np.ones(2), wander=1e-12).any()


@pytest.mark.parametrize(("minutes", "quarter"), [([0], 0), ([30], 2), ([0, 15, 30, 45], MEAN)])
@pytest.mark.parametrize("frequent", [5, 35])
def test_frequent_meters_among_hourly_ones_are_read_as_those_are(minutes, quarter, frequent):
    rng = np.random.default_rng(0)
    level = 1e-4 * rng.standard_normal(DAYS * 1440).cumsum()
    deviation = np.full((DAYS * 96, METERS), np.nan)
    deviation[::4] = level.reshape(-1, 60)[:, minutes].mean(axis=1, keepdims=True)
    deviation[:, :frequent] = level[::15, None]
    deviation += 1e-4 * rng.standard_normal(deviation.shape)
    sampling = find_sampling(deviation.astype(np.float32), [0] * METERS, np.arange(METERS))
    assert (sampling.stride, sampling.quarter) == (4, quarter)


@pytest.mark.parametrize("slip", [-1, 1])
def test_a_slipped_stretch_is_dropped_and_all_of_a_channel_that_is_still_off(slip):
    rng = np.random.default_rng(0)
    level = rng.standard_normal(480).cumsum()
    rows = 0.2 * rng.standard_normal((METERS, len(level)))
    rows[6, 400:] += (np.roll(level, slip) - level)[400:]
    rows[7, 200:300] += (np.roll(level, slip) - level)[200:300]
    rows[8] -= level  # it is stuck, which is another fault
    drop_slips(rows, level)
    dropped = np.isnan(rows)
    assert dropped.any(axis=1).nonzero()[0].tolist() == [6, 7]
    assert dropped[6].all()
    assert set(range(200, 300)) <= set(dropped[7].nonzero()[0]) <= set(range(150, 350))
