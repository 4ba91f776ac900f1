import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import linalg, stats

import overlapstats as ovs


@pytest.mark.parametrize(
    ("values", "lags", "expected"),
    [
        ([1, 2, 4, 3, 5, 7, 6, 8], 2, 1.0921118685),
        ([1, 2, 3, 4], 1, 0.625),
        ([1, 2, 6, np.nan, np.nan, 7, 3, 5], 1, 0.8498365856),
    ],
)
def test_known_values(values, lags, expected):
    found = ovs.mean(values, horizon=1, method=ovs.NeweyWest(lags), nan_policy="omit")
    assert found.standard_error == pytest.approx(expected, abs=1e-10)
    assert f"Bartlett kernel, {lags} lags, no small-sample factor" in repr(found)


@given(st.sets(st.integers(2, 60), min_size=15), st.integers(0, 12))
def test_gaps_against_all_pairs(times, lags):
    time = np.array([0, 1, *sorted(times)])
    x = np.sin(time**2.0)
    weights = np.maximum(1 - np.abs(time[:, None] - time) / (lags + 1), 0)
    found = ovs.mean(x, labels=ovs.Labels(time, horizon=3), method=ovs.NeweyWest(lags))
    assert found.standard_error == pytest.approx(np.sqrt((x - x.mean()) @ weights @ (x - x.mean())) / len(x))


@pytest.mark.parametrize("lags", [3, 40_000])
def test_a_long_series_on_a_large_mean(rng, lags):
    x = rng.normal(size=100_003)
    spectrum = np.abs(np.fft.rfft(x - x.mean(), 2**18)) ** 2
    products = np.fft.irfft(spectrum)[: lags + 1] * (1 - np.arange(lags + 1) / (lags + 1))
    found = ovs.mean(x + 1e6, horizon=1, method=ovs.NeweyWest(lags))
    assert found.standard_error == pytest.approx(np.sqrt(2 * products.sum() - products[0]) / len(x), rel=1e-5)


@pytest.mark.parametrize("lags", [6, 50, 500])
def test_more_lags_than_data(lags):
    with pytest.raises(ValueError, match="fewer than the sample's 6 steps"):
        ovs.mean([1, -2, 3, 0, 2, -1], horizon=1, method=ovs.NeweyWest(lags))


def test_negative_variance_names_a_method_that_works():
    with pytest.raises(ValueError, match="negative.*NeweyWest"):
        ovs.compare([0] * 8, [2, 0] * 4, [1] * 8, "mse", horizon=2, method=ovs.HansenHodrick())


@pytest.mark.parametrize("window", [8, 40, 120, 200, 400])
def test_fixed_b_critical_values_against_the_exact_law(rng, window):
    found = ovs.mean(rng.normal(size=400), horizon=1, method=ovs.NeweyWest(window - 1))
    critical = (found.high - found.value) / found.standard_error
    centre = np.eye(400) - 1 / 400
    roots = np.linalg.eigvalsh(centre @ linalg.toeplitz(np.maximum(1 - np.arange(400) / window, 0)) @ centre) / 400
    angles = (np.arange(500) + 0.5) * np.pi / 1000  # Craig's form of the normal tail
    exact = np.exp(-np.log1p(np.outer((critical / np.sin(angles)) ** 2, roots.clip(0))).sum(axis=1) / 2).mean()
    assert exact == pytest.approx(0.05, abs=0.0015)


def test_normal_critical_values_and_default_lags(rng):
    x = rng.normal(size=1000)
    found = ovs.mean(x, horizon=20, method=ovs.NeweyWest(critical_values="normal"))
    assert found.pvalue == pytest.approx(2 * stats.norm.sf(abs(x.mean()) / found.standard_error))
    assert "59 lags" in found.method


def test_benchmarks(rng):
    x = rng.normal(size=600)
    found = ovs.mean(x, labels=ovs.Labels(np.arange(600) // 3, horizon=5), method=ovs.Independent())
    assert (found.low, found.high) == pytest.approx(tuple(stats.ttest_1samp(x, 0).confidence_interval()))
    assert "assumed-independent" in found.flags
    assert "assumed-independent" not in ovs.mean(x, horizon=1, method=ovs.Independent()).flags
    assert ovs.mean(x, horizon=20, method=ovs.Analytic()).effective_n == pytest.approx(
        ovs.effective_sample_size(600, 20)
    )


@given(st.lists(st.integers(1, 40), min_size=8, max_size=30), st.integers(0, 7), st.booleans())
def test_gaps_of_any_length_keep_their_place(gaps, lags, by_calendar):
    steps = np.cumsum(gaps)
    x, full = np.sin(np.arange(len(steps)) ** 2), np.full(steps[-1] + 1, np.nan)
    full[steps] = x
    values, options = full, {"horizon": 1, "nan_policy": "omit"}
    if by_calendar:
        values, options = x, {"labels": ovs.Labels(steps, horizon=1, calendar=range(len(full)))}
    weights = np.maximum(1 - np.abs(steps[:, None] - steps) / (lags + 1), 0)
    expected = np.sqrt((x - x.mean()) @ weights @ (x - x.mean())) / len(x)
    assert ovs.mean(values, method=ovs.NeweyWest(lags), **options).standard_error == pytest.approx(expected)


@pytest.mark.parametrize("prewhiten", [False, True])
def test_sparse_steps_and_small_units_do_not_hide_dependence(rng, prewhiten):
    x, method = np.convolve(rng.normal(size=404), np.ones(5), "valid"), ovs.Kernel(prewhiten=prewhiten)
    monthly = ovs.Labels(np.arange(400) * 21, horizon=105, calendar=range(9000))
    expected = ovs.mean(x, horizon=5, method=method).standard_error
    assert ovs.mean(x * 1e-20, labels=monthly, method=method).standard_error * 1e20 == pytest.approx(expected)
    assert "assumed-independent" in ovs.mean(x, labels=monthly, method=ovs.NeweyWest(10)).flags
