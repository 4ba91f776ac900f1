import numpy as np
from hypothesis import given, strategies as st

from overlapstats.support.inputs import distinct, is_rising


@given(st.integers(0, 10**6), st.sampled_from([1, 7, 86_400 * 10**9, 2**57]), st.integers(2, 500), st.booleans())
def test_distinct_equals_numpys_unique(seed, unit, n, stray):
    values = np.random.default_rng(seed).integers(-60, 60, n) * unit
    values[1] += stray  # off the common spacing, where a sample of the values would not see it
    for found, expected in zip(distinct(values), np.unique(values, return_inverse=True), strict=True):
        assert np.array_equal(found, expected)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), st.integers(0, 2)), min_size=1), st.booleans())
def test_rows_rise_as_tuples_do(rows, is_sorted):
    rows = sorted(rows) if is_sorted else rows
    assert is_rising(*np.transpose(rows)) == (rows == sorted(set(rows)))
