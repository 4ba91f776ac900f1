"""Strong evidence is found, within limits that can be believed."""

import numpy as np
import pandas as pd
import pytest
from arch.data import sp500
from linearmodels.datasets import french

import overlapstats as ovs


@pytest.fixture(scope="module")
def volatility():
    """The README's table. The blend beats the year in 15 of 19 calendar years."""
    returns = sp500.load()["Adj Close"].pct_change() * 100
    table = returns.rolling(21).std().shift(-21).to_frame("y")
    table = table.assign(month=returns.rolling(21).std(), year=returns.rolling(252).std())
    return table.assign(blend=(table["month"] + table["year"]) / 2).dropna()


def test_a_steady_gain_over_19_years_is_found(volatility):
    found = ovs.evaluate(volatility, horizon=21, metrics="mae", baseline="year").to_frame().dropna(subset="baseline")
    assert found.set_index("model")["adjusted_pvalue"]["blend"] < 0.05


def test_the_limits_of_a_loss_are_near_its_value(volatility):
    mae = ovs.score(volatility["y"], volatility["year"], "mae", horizon=21)
    assert mae.value / 2 < mae.low < mae.high < 2 * mae.value


def test_a_better_first_half_does_not_hide_an_edge(rng):
    returns = rng.normal(size=(600, 20)) + np.repeat([0.6, 0.15], 300)[:, None]
    assert ovs.mean(returns, horizon=1).pvalue.max() < 0.01


def test_the_sharpe_ratio_of_a_fading_edge(rng):
    returns = np.linspace(1.5, 0, 540)[:, None] + rng.standard_t(5, (540, 20))
    assert ovs.sharpe(returns, periods_per_year=12, horizon=1).low.min() > 0


def test_a_difference_has_one_interval(rng, sums):
    scale = np.exp(rng.normal(0, 0.06, 500).cumsum())
    a, b = scale * sums(500, 20, 2).T ** 2
    paired, given = ovs.mean(a, baseline=3 * b, horizon=20), ovs.mean(a - 3 * b, horizon=20)
    assert (paired.low, paired.high, paired.pvalue) == pytest.approx((given.low, given.high, given.pvalue))


def test_the_coverage_of_three_series(rng):
    cutoff, series, ahead = np.mgrid[:120, :3, 1:3].reshape(3, -1)
    frame = pd.DataFrame({"unique_id": series, "cutoff": cutoff, "ds": cutoff + ahead, "m": 0.0})
    frame[["m-lo-80", "m-hi-80"]] = -1.2816, 1.2816
    tables = [frame.assign(y=rng.normal(size=(122, 3))[cutoff + ahead, series]) for _ in range(9)]
    found = pd.concat(ovs.evaluate(table, metrics="coverage:80").to_frame() for table in tables)
    assert (found["high"] - found["low"]).median() < 0.16  # the binomial width is 0.083


def test_value_at_risk_that_is_breached_13_times_in_a_year_fails():
    returns = sp500.load()["Adj Close"].pct_change()
    risk = returns.rolling(250).quantile(0.01).shift()
    assert ovs.score(returns["2008"], risk["2008"], "coverage:99", horizon=1).pvalue < 0.001


def test_nine_alphas_are_jointly_significant():
    data = french.load()
    returns = data.iloc[:, -9:].sub(data["RF"], axis=0).to_numpy()
    X = np.c_[np.ones(len(data)), data[["MktRF", "SMB", "HML"]]]
    alphas = returns - X[:, 1:] @ np.linalg.lstsq(X, returns)[0][1:]
    assert ovs.mean(alphas, horizon=1).joint_test().pvalue < 0.001
