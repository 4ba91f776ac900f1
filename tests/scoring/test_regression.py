import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given as for_all, strategies as st

import overlapstats as ovs

METHODS = [ovs.Calibrated(), ovs.NeweyWest(), ovs.HansenHodrick(), ovs.Kernel(), ovs.Analytic(), ovs.BlockBootstrap()]


def assert_matches(found, expected):
    assert np.atleast_1d(found.value) == pytest.approx(expected["params"], rel=1e-9)
    assert np.atleast_1d(found.standard_error) == pytest.approx(expected["se"], rel=1e-9)


def test_a_series_matches_statsmodels_and_sandwich(given, theirs):
    y, x = given["predictive"]["y"], given["predictive"]["x"][:-6]
    found = ovs.regress(y, x, horizon=6, method=ovs.NeweyWest(lags=5))
    assert_matches(found, theirs["ols_newey_west"])
    assert found.standard_error == pytest.approx(theirs["sandwich_nw"], rel=1e-9)
    assert_matches(ovs.regress(y, x, horizon=6, method=ovs.HansenHodrick()), theirs["ols_hansen_hodrick"])


def test_a_panel_matches_linearmodels(given, theirs):
    y, x = (pd.DataFrame(given["panel"][name], pd.bdate_range("2020", periods=40)) for name in "yx")
    assert_matches(ovs.regress(y, x, horizon=3, method=ovs.NeweyWest(lags=2)), theirs["driscoll_kraay"])
    assert_matches(ovs.regress(y, x, per_date=True, horizon=3, method=ovs.Independent()), theirs["fama_macbeth_plain"])
    found = ovs.regress(y, x, per_date=True, horizon=3, method=ovs.NeweyWest(lags=2))
    assert_matches(found, theirs["fama_macbeth_kernel"])


def test_joint_tests_match_statsmodels(given, theirs):
    y, f1, f2 = (given["forecasts"][name] for name in ("yy", "f1", "f2"))
    options = {"horizon": 4, "method": ovs.NeweyWest(lags=3, critical_values="normal")}
    for found, null, expected in [
        (ovs.regress(y, f2, **options), [0, 1], theirs["mincer_zarnowitz"]),
        (ovs.regress(y - f1, f2 - f1, intercept=False, **options), 0, theirs["encompassing_regression"]),
    ]:
        assert_matches(found, expected)
        test = found.joint_test(null)
        assert (test.statistic, test.pvalue) == pytest.approx((expected["chi2"], expected["p"]), rel=1e-9)


@pytest.mark.parametrize("kind", ["OLS", "WLS", "Logit", "GLM"])
def test_a_fitted_model_gets_its_own_robust_errors(rng, kind):
    x = sm.add_constant(pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"]))
    y = (x.a + rng.normal(size=300) > 0).astype(float)
    options = {"WLS": {"weights": rng.uniform(1, 3, 300)}, "GLM": {"family": sm.families.Poisson()}}.get(kind, {})
    model = getattr(sm, kind)(y, x, **options)
    robust = model.fit(cov_type="HAC", cov_kwds={"maxlags": 4, "use_correction": False})
    found = ovs.from_statsmodels(model.fit(), horizon=5, method=ovs.NeweyWest(lags=4))
    assert list(found.names) == ["const", "a", "b"]
    assert found.standard_error == pytest.approx(robust.bse.to_numpy(), rel=1e-6)
    if kind == "WLS":
        own = ovs.regress(y, x[["a", "b"]], horizon=5, **options)
        assert own.high == pytest.approx(ovs.from_statsmodels(model.fit(), horizon=5).high, abs=1e-3)


@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_every_method_serves_a_regression_and_its_joint_test(rng, method):
    x = rng.normal(size=(600, 2))
    found = ovs.regress(x[:, 0] + rng.normal(size=600), x, horizon=1, method=method)
    assert found.standard_error == pytest.approx([600**-0.5] * 3, rel=0.35)
    assert found.joint_test().pvalue < 1e-3 < found.joint_test([0, 1, 0]).pvalue


@for_all(st.integers(0, 1000), st.floats(-6, 6), st.floats(-1e4, 1e4))
def test_a_slopes_test_ignores_the_units_and_origin_of_its_regressor(seed, power, shift):
    y, x = np.random.default_rng(seed).normal(size=(2, 120))
    plain, moved = (ovs.regress(y, each, horizon=3) for each in (x, (x + shift) * 10**power))
    assert moved.pvalue[1] == pytest.approx(plain.pvalue[1], rel=1e-4)


def test_collinear_columns_and_short_dates_are_named(rng, panel):
    with pytest.raises(ValueError, match="twice"):
        ovs.regress(panel.y, panel[["good", "noise"]].assign(twice=2 * panel.good), horizon=1)
    short = panel.iloc[5:]
    found = ovs.regress(short.y, short.good, per_date=True, labels=ovs.Labels(short.date, horizon=5))
    assert "2020-01-01" in repr(found)
    with pytest.raises(ValueError, match="500"):
        ovs.regress(np.zeros(600), np.zeros((600, 501)), horizon=1)


def test_sharpe_ratios_are_annual_at_any_horizon(rng):
    daily = pd.Series(rng.normal(0.05, 1, 20_000))
    found = ovs.sharpe(daily, periods_per_year=252, horizon=1)
    ratio = daily.mean() / daily.std(ddof=0)
    assert found.value == pytest.approx(ratio * np.sqrt(252), rel=1e-4)
    assert found.standard_error == pytest.approx(np.sqrt(252 * (1 + ratio**2 / 2) / 20_000), rel=0.1)
    weekly = ovs.sharpe(daily.rolling(5).sum().dropna(), periods_per_year=252, horizon=5)
    assert (weekly.value, weekly.standard_error) == pytest.approx((found.value, found.standard_error), rel=0.1)


def test_a_benchmark_is_subtracted_as_a_ratio_and_families_take_the_result(rng):
    returns = pd.DataFrame(rng.normal([0.3, 0, 0.02], [1, 2, 3], (800, 3)), columns=list("abc"))
    each = ovs.sharpe(returns, horizon=1, periods_per_year=252)
    gap = ovs.sharpe(returns.a, baseline=returns.c, horizon=1, periods_per_year=252)
    assert gap.value == pytest.approx(each.value[0] - each.value[2])
    per_label = ovs.deflated_sharpe(ovs.sharpe(returns, horizon=1))
    assert ovs.deflated_sharpe(each).probability == pytest.approx(per_label.probability)
    assert ovs.step_down(each).pvalue < 0.01


@for_all(st.integers(0, 10_000), st.sampled_from([1, 5, 20]))
def test_a_lopsided_coefficient_is_not_taken_for_a_drifting_loss(seed, horizon):
    x, noise = np.random.default_rng(seed).normal(size=(2, 600))
    found = ovs.regress(1.0 * (x + noise > 0), x, horizon=horizon)
    assert found.low[1] > 0.1
