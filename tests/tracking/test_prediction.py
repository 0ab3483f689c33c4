"""Predictions and their likelihood, on a few numbers whose right answer can be worked out by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from topowatch_core.prediction import kriging
from topowatch_core.prediction.filling import covariance_of, fill_gaps
from topowatch_core.prediction.history import _lively_rows
from topowatch_core.prediction.likelihood import adapting, log_densities, misfits
from topowatch_core.prediction.made_up import drop_straight_lines
from topowatch_core.prediction.noise import Noise, describe_errors
from topowatch_core.prediction.spans import Spans

seeded = settings(max_examples=25, deadline=None, derandomize=True)


def cable(homes, rows=2000):
    """busbar --- 0 --- 1 --- 2 ...: each stretch carries a current of its own, and drops add up."""
    return np.random.default_rng(0).normal(size=(homes, rows)).cumsum(axis=0).astype(np.float32)


def test_a_gap_is_filled_from_donors_and_a_tap_change_elsewhere_does_not_leak():
    rows = np.array([[1, np.nan], [1, 2], [1, 2], [1, 8], [1, 8]], np.float32)
    donors = np.array([[1, 3], [0, 2], [0, 1], [4, 0], [3, 0]])
    filled = fill_gaps(rows, np.array([0, 0, 0, 1, 1]), donors, np.ones((5, 2), np.float32))
    assert filled.tolist() == [[1, 2], [1, 2], [1, 2], [1, 8], [1, 8]]


def test_a_straight_line_is_dropped_from_its_tenth_reading_unless_the_meter_is_too_coarse_to_bend():
    level = 0.4 * (-1.0) ** np.arange(14)
    rows = np.c_[level, 0.05 * np.arange(14), np.zeros(14)].round(1)
    drop_straight_lines(rows, level, np.array([0.1, 0.1, 2.0]))
    assert [np.flatnonzero(np.isnan(column)).tolist() for column in rows.T] == [[], [9, 10, 11, 12, 13], []]


def test_a_pass_leaves_out_the_rows_in_which_a_feeder_is_silent_unless_they_are_most():
    feeder, seen = np.array(["F1"] * 4 + ["F2"] * 8 + ["F3"], object), np.ones((13, 6), bool)
    seen[:4, 1] = seen[:3, 2] = seen[12, 3] = False
    assert _lively_rows(seen, feeder).tolist() == [0, 2, 3, 4, 5]
    seen[:4, :4] = False
    assert _lively_rows(seen, feeder).tolist() == [0, 1, 2, 3, 4, 5]


def test_a_filled_gap_does_not_make_a_meter_look_like_its_donor():
    rng = np.random.default_rng(0)
    rows, seen = rng.normal(size=(20, 4000)), rng.random((20, 4000)) > 0.3
    filled = np.where(seen, rows, np.roll(rows, 1, axis=0))
    covariance = covariance_of((filled - filled.mean(axis=0)).astype(np.float32), seen)
    distance = covariance.diagonal() + covariance.diagonal()[:, None] - 2 * covariance
    assert np.allclose(distance.diagonal(1), 2, atol=0.25)


@pytest.mark.parametrize("most_dense", [0, 100])
def test_a_home_on_a_cable_is_predicted_by_the_two_beside_it(most_dense, monkeypatch):
    monkeypatch.setattr(kriging, "MOST_DENSE", most_dense)
    near = kriging.Proximity(cable(7), np.ones((7, 2000), bool))
    assert set(near.nearest[3, :2]) == {2, 4}
    donors = np.array([[0, 1, 2, 4, 5, 6]])
    weights = near.krige(np.array([[3]]), donors, np.zeros((1, 6), bool))
    assert np.allclose(weights, [[0, 0, 0.5, 0.5, 0, 0]], atol=0.06)
    barred = near.krige(np.array([[3]]), donors, donors == 4)
    assert np.allclose(barred, [[0, 0, 2 / 3, 0, 1 / 3, 0]], atol=0.06)


def test_an_error_s_memory_and_scale_are_measured_through_gaps():
    rng, errors = np.random.default_rng(0), np.zeros(4000, np.float32)
    for row, shock in enumerate(0.2 * rng.standard_t(5, len(errors) - 1), 1):
        errors[row] = 0.6 * errors[row - 1] + shock
    errors[rng.random(len(errors)) < 0.05] = np.nan
    assert np.ravel(describe_errors(errors[None])) == pytest.approx([0.6, 0.2], abs=0.03)


@given(st.integers(0, 2**31), st.floats(-2, 2), st.floats(0, 0.9))
@seeded
def test_a_meter_s_gain_error_does_not_change_how_well_it_fits(seed, offset, memory):
    errors = np.random.default_rng(seed).normal(0, 0.1, (1, 200)).astype(np.float32)
    noise, usual = Noise(0.1, memory, 0.1), np.array([0.01], np.float32)
    shifted = log_densities(errors + np.float32(offset), noise, usual)
    assert np.allclose(shifted, log_densities(errors, noise, usual), atol=0.01)
    assert shifted.sum() > log_densities(3 * errors, noise, usual).sum() + 100


def test_errors_that_rounding_explains_are_as_likely_as_none():
    rounding = np.random.default_rng(0).uniform(-0.25, 0.25, 200)
    errors, usual = np.stack([rounding, 0 * rounding]).astype(np.float32), np.full(2, 0.08, np.float32)
    coarse, fine = (log_densities(errors, Noise(0.3, 0, step), usual).sum(axis=1) for step in (1, 0))
    assert abs(coarse[1] - coarse[0]) < 3 < 20 < fine[1] - fine[0]


def test_a_meter_between_two_sites_is_learnt_from_earlier_readings_only():
    one, other = cable(2, 200)
    errors = ((one + other) / 2 - np.stack([one, other]))[None]
    adapted = adapting(errors)[0]
    assert np.diff(adapted[100:160]).std() < 0.1 * np.diff(errors[0, 0, 100:160]).std()
    errors[:, 1, 80:] *= -3
    assert np.array_equal(adapting(errors)[0, :80], adapted[:80])


def test_a_place_is_compared_only_in_the_rows_that_a_meter_has():
    places = cable(3, 64)
    hourly = np.where(np.arange(64) % 4 == 0, places[1] + 5, np.nan)
    misfit = misfits(hourly[None], places)[0]
    assert misfit[1] < 1e-4 < 0.3 < min(misfit[0], misfit[2])


@given(st.integers(0, 500), st.integers(0, 100), st.integers(0, 100))
@seeded
def test_the_spans_screened_do_not_depend_on_how_rows_are_batched(start, first, second):
    def listed(spans):
        return set(zip(spans.ends.tolist(), spans.lengths.tolist(), strict=True))

    middle, stop = start + first, start + first + second
    assert listed(Spans(start, stop)) == listed(Spans(start, middle)) | listed(Spans(middle, stop))
