import itertools

import numpy as np
import pytest
from hypothesis import given, strategies as st

import overlapstats as ovs


def test_worked_examples():
    assert ovs.overlap_correlation(1, 8) == 0.875
    assert list(ovs.overlap_covariance([-9, -2, 0, 7, 8], 8, variance=2)) == [0, 12, 16, 2, 0]
    assert ovs.variance_of_mean(3, 5) == pytest.approx(37 / 9)
    assert ovs.effective_sample_size(1500, 20) == pytest.approx(75.334, abs=5e-4)
    assert (ovs.effective_sample_size(77, 1), ovs.effective_sample_size(1, 9)) == (77, 1)
    assert 10**12 * ovs.variance_of_mean(10**12, 20, variance=3) == pytest.approx(3 * 20**2)


@given(st.integers(1, 40), st.integers(1, 40))
def test_variance_of_mean_is_the_mean_covariance(n, h):
    lags = np.subtract.outer(np.arange(n), np.arange(n))
    assert ovs.variance_of_mean(n, h, variance=2) == pytest.approx(2 * np.maximum(h - abs(lags), 0).mean())


@pytest.mark.parametrize("lag", range(5))
def test_compounded_covariance_by_enumeration(lag):
    paths = 1 + np.array(list(itertools.product([-0.1, 0.3], repeat=7)))
    expected = np.cov(paths[:, :3].prod(axis=1), paths[:, lag : lag + 3].prod(axis=1), bias=True)[0, 1]
    assert ovs.compounded_covariance(lag, 3, mean=0.1, variance=0.04) == pytest.approx(expected, abs=1e-14)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: ovs.effective_sample_size(0, 5), "n must"),
        (lambda: ovs.effective_sample_size(10, 2.5), "horizon"),
        (lambda: ovs.overlap_correlation(0.5, 5), "lag"),
        (lambda: ovs.overlap_covariance(1, 5, variance=-1), "variance"),
        (lambda: ovs.compounded_covariance(1, 5, mean=-1, variance=1), "mean"),
    ],
)
def test_refusals(call, name):
    with pytest.raises(ValueError, match=name):
        call()
