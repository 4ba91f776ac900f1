"""A regression of several outcomes is each one's own regression."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import overlapstats as ovs

DAYS = pd.date_range("2022-01-03", periods=600)


FIELDS = ("value", "standard_error", "low", "high", "pvalue", "df", "n", "omitted")


@pytest.fixture
def funds(rng):
    factors = pd.DataFrame(rng.normal(size=(600, 2)), DAYS, ["market", "value"])
    returns = pd.DataFrame(rng.normal([0.3, 0, 0, 0], 1, (600, 4)), DAYS, list("abcd")).add(factors.market, axis=0)
    return returns, factors


@pytest.mark.parametrize("method", [None, ovs.NeweyWest(), ovs.BlockBootstrap(n_resamples=99)])
@pytest.mark.parametrize("name", ["intercept", "value"])
def test_each_outcome_is_fitted_on_its_own_rows(funds, rng, name, method):
    returns, factors = funds
    returns.iloc[:200, 1] = np.nan
    returns["dead"] = np.nan
    options = {"horizon": 2, "nan_policy": "omit", "weights": rng.uniform(1, 2, 600), "method": method}
    found = ovs.regress(returns, factors[::-1], **options).coefficient(name)
    assert found.names == list(returns) and "undefined" in found["dead"].flags
    for fund in "abcd":
        alone = ovs.regress(returns[fund], factors, **options).coefficient(name)
        for field in FIELDS:
            assert getattr(found[fund], field) == pytest.approx(getattr(alone, field))


def test_alphas_serve_every_test_of_many_models(funds, ledger):
    alphas = ovs.regress(*funds, horizon=1).coefficient("intercept")
    assert alphas.joint_test().pvalue < 1e-4
    assert list(ovs.step_down(alphas, higher_is_better=True).rejected) == [True, False, False, False]
    assert ovs.winner(alphas, higher_is_better=True).name == "a"
    ledger.family("f").record_many(alphas)
    assert repr(ledger.family("f").scores()) == repr(alphas)


def test_the_joint_test_of_alphas_holds_its_level(rng):
    runs = [rng.normal(size=(400, 11)) for _ in range(200)]
    alphas = (ovs.regress(each[:, 1:] + each[:, :1], each[:, 0], horizon=1).coefficient("intercept") for each in runs)
    assert stats.kstest([each.joint_test().pvalue for each in alphas], "uniform").statistic < 0.12


def test_unnamed_tables_of_different_widths_are_refused(funds):
    with pytest.raises(ValueError, match="assets"):
        ovs.regress(*(pd.DataFrame(each.to_numpy(), DAYS) for each in funds), horizon=1)
    with pytest.raises(ValueError, match="market"):
        ovs.regress(funds[0].join(funds[1]["market"]), funds[1], horizon=1)
