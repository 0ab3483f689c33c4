import math
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from topowatch_core.methods.bar_classifier import balanced
from topowatch_core.methods.selection import NightWindow, PVBelowLoad
from topowatch_core.methods.similarity import correlation, mfp_distance, normalise_instants


@settings(derandomize=True, max_examples=25, deadline=None)
@given(seed=st.integers(0, 1000), lost=st.floats(0, 0.5))
def test_correlation_is_pearsons_on_the_intervals_that_both_have(seed, lost):
    random = np.random.default_rng(seed)
    series = 230 + random.normal(size=(2, 200)).cumsum(1)
    series[random.random(series.shape) < lost] = np.nan
    expected = np.corrcoef(series[:, np.isfinite(series).all(0)])
    np.testing.assert_allclose(correlation(series, series), expected, atol=1e-9)


def test_a_stuck_or_silent_channel_is_related_to_nothing():
    series = np.array([np.arange(20.0), np.full(20, 230.0), np.full(20, np.nan)])
    assert correlation(series[:1], series[1:]).tolist() == [[0, 0]]


def test_the_mfp_distance_follows_equations_7_and_8():
    fisher, offset = math.log(1.95 / 0.1), math.log(math.e**4 - 1) - 4 * math.log(40)
    assert mfp_distance(np.array(0.95)) == pytest.approx(1 - math.log(1 + math.exp(offset + 4 * fisher)) / 4)


def test_no_two_correlations_tie_in_mfp_distance():
    assert (np.diff(mfp_distance(np.linspace(-0.5, 1, 1000))) < 0).all()


def test_each_instant_is_normalised_over_the_channels_present():
    normalised = normalise_instants(np.array([[229.0, 240], [231, 244], [np.nan, np.nan]]))
    np.testing.assert_array_equal(normalised, [[-1, -1], [1, 1], [np.nan, np.nan]])


def test_balancing_keeps_as_many_of_each_state_as_the_rarest_has():
    states = np.array([[1, 1, 0]] * 50 + [[1, 0, 1]] * 4 + [[0, 1, 1]] * 9)
    assert np.unique(states[balanced(states, 0)], axis=0, return_counts=True)[1].tolist() == [4, 4, 4]


@pytest.mark.parametrize(("day", "zone"), [("2026-01-15", "+01:00"), ("2026-07-15", "+02:00")])
def test_the_night_is_local_in_winter_and_in_summer(day, zone):
    clock = ("04:45", "05:00", "12:00", "21:45", "22:00")
    times = np.array([int(datetime.fromisoformat(f"{day}T{time}{zone}").timestamp()) for time in clock])
    assert NightWindow("Europe/Amsterdam")(times).tolist() == [True, False, False, False, True]


def test_dynamic_selection_keeps_pv_below_load_and_is_the_night_outside_its_series():
    select = PVBelowLoad(np.array([10, 11]) * 3600, np.array([1, 5]), np.array([2, 2]), NightWindow("UTC"))
    hours = np.array([2, 9, 10, 10.75, 11, 12, 23])
    assert select((hours * 3600).astype(int)).tolist() == [True, False, True, True, False, False, True]
