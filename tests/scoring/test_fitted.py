"""Fits of statsmodels agree with `regress`, or are refused."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import overlapstats as ovs

DAYS = pd.date_range("2022-01-03", periods=600)


@pytest.fixture
def rows(rng, sums):
    X = pd.DataFrame({"volume": rng.lognormal(0, 0.3, 600), "x": sums(600, 10, 1)[:, 0]}, DAYS)
    return pd.Series(sums(600, 10, 1)[:, 0], DAYS), X


@pytest.mark.parametrize("change", ["large units", "uneven weights", "missing rows"])
def test_a_statsmodels_fit_agrees_with_regress(rng, rows, change):
    y, X = rows
    X = X * [1e7 if change == "large units" else 1, 1]
    y = y.mask(rng.random(600) < 0.4 * (change == "missing rows"))
    weights = pd.Series((0.985 if change == "uneven weights" else 1) ** np.arange(600), DAYS)
    fitted = ovs.from_statsmodels(sm.WLS(y, sm.add_constant(X), weights, missing="drop").fit(), horizon=10)
    own = ovs.regress(y, X, weights=weights, horizon=10, nan_policy="omit")
    assert fitted.pvalue == pytest.approx(own.pvalue, rel=1e-3)


@pytest.mark.parametrize(
    "fit",
    [
        lambda y, X: sm.tsa.ARIMA(y, X["x"], order=(1, 0, 0)).fit(),
        lambda y, X: sm.GLM(y, X).fit_constrained("x = 0.2"),
        lambda y, X: sm.GLM(y, X).fit_regularized(alpha=0.5, L1_wt=0),
        lambda y, X: sm.OLS(y, X).fit_regularized(alpha=0.5, L1_wt=0),
        lambda y, X: sm.GEE(y, X, np.arange(600) // 10).fit(),
    ],
    ids=["ARIMA", "constrained", "penalised GLM", "ridge", "GEE"],
)
def test_other_fits_are_refused(rows, fit):
    fitted = fit(*rows)
    with pytest.raises(ValueError, match="fit"):
        ovs.from_statsmodels(fitted, horizon=10)


@pytest.mark.parametrize(
    "fit",
    [
        lambda table: smf.ols("y ~ C(g) + x", table).fit(),
        lambda table: smf.ols("y ~ 0 + C(g) + x", table).fit(),
        lambda table: smf.ols("y ~ C(g, Sum) + x", table).fit(),
        lambda table: smf.glm("y ~ C(g) + x", table).fit(),
        lambda table: sm.OLS(
            table.y, pd.get_dummies(table.g, dtype=float).assign(a=-3.0, x=table.x), missing="drop"
        ).fit(),
    ],
)
@pytest.mark.parametrize("dated", [True, False])
def test_no_coding_changes_a_slope(rng, rows, fit, dated):
    y, X = rows
    table = X.assign(y=y.mask(rng.random(600) < 0.3), g=rng.choice(list("abc"), 600))
    table = table if dated else table.reset_index(drop=True)
    dummies = pd.get_dummies(table.g, drop_first=True, dtype=float)
    expected = ovs.regress(table.y, dummies.assign(x=table.x), horizon=10, nan_policy="omit")["x"]
    found = ovs.from_statsmodels(fit(table), horizon=10)["x"]
    for field in ("value", "low", "high", "pvalue", "df", "omitted"):
        assert getattr(found, field) == pytest.approx(getattr(expected, field), rel=1e-6)


@pytest.mark.parametrize("kind", [sm.Probit, sm.Poisson])
def test_discrete_models_get_their_own_robust_errors(rng, kind):
    X = sm.add_constant(rng.normal(size=(300, 2)), prepend=False)
    model = kind(1.0 * (X[:, 0] + rng.normal(size=300) > 0), X)
    robust = model.fit(cov_type="HAC", cov_kwds={"maxlags": 4, "use_correction": False}, disp=0)
    found = ovs.from_statsmodels(model.fit(disp=0), horizon=5, method=ovs.NeweyWest(lags=4))
    assert found.standard_error == pytest.approx(robust.bse, rel=1e-5)


def test_a_fit_that_stopped_early_is_refused(rng):
    X = sm.add_constant(rng.normal(size=300))
    with pytest.warns(Warning, match="converge"):
        fit = sm.Logit(1.0 * (3 * X[:, 1] + rng.normal(size=300) > 0), X).fit(maxiter=1, disp=0)
    with pytest.raises(ValueError, match="converged"):
        ovs.from_statsmodels(fit, horizon=1)


@pytest.mark.parametrize("outlier", [4, 15])
def test_one_surprise_does_not_swamp_a_logit(rng, outlier):
    x = np.r_[outlier, 14, rng.normal(size=600)]
    model = sm.Logit(np.r_[0, 1, 3 * x[2:] + rng.logistic(size=600) > 0], sm.add_constant(x))
    found = ovs.from_statsmodels(model.fit(disp=0), horizon=1, method=ovs.NeweyWest(lags=0))
    assert found.standard_error == pytest.approx(model.fit(cov_type="HC0", disp=0).bse, rel=1e-4)
    default = ovs.from_statsmodels(model.fit(disp=0), horizon=1)
    assert default.standard_error[0] < 1.5 * found.standard_error[0] and not default.omitted.any()
