"""Each quick function gives what numpy's own does."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal

from topowatch_core.quick_numpy import (
    along_rows,
    count_along,
    means_along,
    median,
    nan_as_zero,
    or_zero,
    percentile,
    put_nan,
    steps_of,
)

QUICK = settings(max_examples=50, deadline=None, derandomize=True)
TABLES = arrays(np.float32, array_shapes(min_dims=2, max_dims=2))


@QUICK
@given(TABLES)
def test_values_are_zeroed_and_blanked_as_by_where(table):
    for values in (table, table.T, table[:, ::2]):
        where = np.arange(values.size).reshape(values.shape) % 3 > 0
        assert_array_equal(or_zero(values, where), np.where(where, values, 0), strict=True)
        assert_array_equal(nan_as_zero(values), np.where(np.isnan(values), 0, values), strict=True)
        expected = np.where(where, np.nan, values)
        put_nan(values, where)
        assert_array_equal(values, expected)


@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (4, 7)])
def test_steps_means_and_picks_along_rows_are_numpy_s(shape):
    table = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    for values in (table, table[:, ::-2], np.asfortranarray(table)):
        columns = values.argsort(axis=1)[:, :2]
        assert_array_equal(along_rows(values, columns), np.take_along_axis(values, columns, 1), strict=True)
        assert_array_equal(steps_of(values), np.diff(values), strict=True)
        assert_allclose(means_along(values), values.mean(axis=1, keepdims=True), atol=1e-6, strict=True)


@pytest.mark.parametrize("length", [0, 255, 256, 65_535, 65_536])
def test_a_count_never_overflows(length):
    assert (count_along(np.ones((length, 2), bool), 0) * 1000).tolist() == [1000 * length] * 2


@QUICK
@given(TABLES)
def test_the_median_is_numpy_s(table):
    table = table.clip(-1e30, 1e30)
    assert_array_equal(median(table), np.median(table))


@pytest.mark.parametrize("percent", [0, 3, 50, 85, 100])
@pytest.mark.parametrize("length", [1, 2, 37])
def test_a_percentile_is_numpy_s(percent, length):
    values = np.random.default_rng(0).normal(size=length)
    assert percentile(values, percent) == pytest.approx(np.percentile(values, percent))
