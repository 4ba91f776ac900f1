import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

import overlapstats as ovs
from validation.scenarios import label


def accuracy(hits, **options):
    return ovs.score(np.ones(len(hits)), 1.0 * hits, "accuracy", **options)


def breaches(count, n, seed):
    """Returns of which `count` fall below a value at risk of -1."""
    returns = np.zeros(n)
    returns[np.random.default_rng(seed).choice(n, count, replace=False)] = -2
    return returns, np.full(n, -1.0)


@given(st.integers(0, 1000), st.integers(0, 30), st.integers(100, 600))
def test_the_coverage_of_one_step_forecasts_is_the_exact_binomial_test(seed, count, n):
    found = ovs.score(*breaches(count, n, seed), "coverage:99", horizon=1)
    exact = stats.binomtest(n - count, n, 0.99).proportion_ci()
    assert (found.low, found.high) == pytest.approx(tuple(exact))
    smaller_tail = min(stats.binom.cdf(count, n, 0.01), stats.binom.sf(count - 1, n, 0.01))
    assert found.pvalue == pytest.approx(min(2 * smaller_tail, 1), rel=1e-6)


def test_a_rate_has_clopper_and_pearsons_limits_at_korn_and_graubards_trials(rng):
    found = accuracy(label(rng, 1000, 10, 1)[:, 0] > -1, horizon=10)
    rate = found.value
    trials = rate * (1 - rate) / found.standard_error**2 * (stats.norm.ppf(0.975) / stats.t.ppf(0.975, found.df)) ** 2
    hits = rate * trials
    assert found.low == pytest.approx(stats.beta.ppf(0.025, hits, trials - hits + 1))
    assert found.high == pytest.approx(stats.beta.ppf(0.975, hits + 1, trials - hits))


@given(st.integers(0, 1000), st.floats(0.5, 0.99), st.sampled_from([1, 5]), st.sampled_from([0.8, 0.95, 0.99]))
def test_a_rates_interval_agrees_with_its_pvalue(seed, true_rate, horizon, level):
    y = label(np.random.default_rng(seed), 300, horizon, 1)[:, 0]
    risk = np.full(300, stats.norm.ppf(1 - true_rate))
    found = ovs.score(y, risk, "coverage:90", horizon=horizon, confidence_level=level)
    assert (found.pvalue < 1 - level) == (not found.low <= 0.9 <= found.high)


@pytest.mark.parametrize(("n", "horizon", "rate"), [(250, 1, 0.01), (500, 5, 0.05), (500, 20, 0.05), (500, 20, 0.3)])
def test_clustered_events_are_covered(rng, n, horizon, rate):
    found = accuracy(label(rng, n, horizon, 2000) > stats.norm.ppf(rate), horizon=horizon)
    assert np.mean((found.low <= 1 - rate) & (1 - rate <= found.high)) > 0.91


@given(st.integers(0, 1000), st.integers(2, 30), st.sampled_from(["recall", "precision"]))
def test_a_rate_rests_on_no_more_trials_than_it_has(seed, trials, metric):
    right = np.r_[1, 0, np.random.default_rng(seed).random(trials - 2) < 0.6]
    counted, other = np.zeros((2, 1000))
    counted[500 : 500 + trials] = 1
    other[500 : 500 + trials] = right
    found = ovs.score(*((counted, other) if metric == "recall" else (other, counted)), metric, horizon=1)
    exact = stats.binomtest(int(right.sum()), trials).proportion_ci()
    assert found.low <= exact.low + 1e-9
    assert found.high >= exact.high - 1e-9
