import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_validate

import overlapstats as ovs

SCORES = [0.22, 0.51, 0.37, -0.81, -0.06]


def test_long_folds_get_a_t_interval():
    found = ovs.fold_mean(SCORES, horizon=20, test_size=100)
    assert (found.low, found.high) == pytest.approx(tuple(stats.ttest_1samp(SCORES, 0).confidence_interval()))
    assert np.isnan(found.effective_n)
    assert "equal fold weights" in repr(found)


@pytest.mark.parametrize("method", [None, ovs.NeweyWest(), ovs.BlockBootstrap(n_resamples=99)])
def test_short_folds_are_a_series(rng, method):
    a, b = rng.normal(size=(2, 80))
    found = ovs.fold_mean(a, baseline=b, horizon=20, test_size=5, method=method)
    assert found.low == pytest.approx(ovs.mean(a - b, horizon=5, method=method).low)


def test_size_weights():
    labels = ovs.Labels(np.r_[np.arange(100), np.arange(80, 100)], horizon=2)
    found = ovs.fold_mean(SCORES, cv=ovs.PurgedKFold(labels=labels), weights="size")
    assert found.value == pytest.approx(np.average(SCORES, weights=[1, 1, 1, 1, 2]))
    assert "size weights" in found.method


def test_what_scikit_learn_returns(panel):
    X, cv = panel[["good"]], ovs.WalkForward(labels=ovs.Labels(panel.date, horizon=5))
    results = cross_validate(Ridge(), X, panel.y, cv=cv)
    assert ovs.fold_mean(results, cv=cv).standard_error == pytest.approx(stats.sem(results["test_score"]))
    search = GridSearchCV(Ridge(), {"alpha": [1, 1e4]}, cv=cv).fit(X, panel.y).cv_results_
    assert ovs.fold_mean(search, cv=cv).value == pytest.approx(search["mean_test_score"])
    assert ovs.evaluate(search, horizon=5, test_size=25).to_frame()["value"].to_numpy() == pytest.approx(
        search["mean_test_score"]
    )
    several = cross_validate(Ridge(), X, panel.y, cv=cv, scoring=["r2", "neg_mean_squared_error"])
    table = ovs.evaluate(several, horizon=5, test_size=25).to_frame().set_index("metric")
    assert table["value"]["r2"] == pytest.approx(several["test_r2"].mean())
    assert table["pvalue"].isna().all() and len(table) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": ovs.CombinatorialPurgedKFold(horizon=2)}, "share test rows"),
        ({"cv": ovs.WalkForward(5, test_size=10, stride=5, horizon=2)}, "share test rows"),
        ({"cv": KFold(shuffle=True, random_state=0), "horizon": 2, "X": np.zeros(100)}, "interleave"),
        ({"cv": ovs.WalkForward(4, test_size=10, horizon=2)}, "4 folds"),
        ({"horizon": 2}, "test_size"),
        ({"test_size": 2}, "horizon"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        ovs.fold_mean(SCORES, **options)


def test_folds_are_long_from_five_horizons(rng):
    methods = [ovs.fold_mean(rng.normal(size=30), horizon=20, test_size=size).method for size in (99, 100)]
    assert [method.split()[0] for method in methods] == ["calibrated,", "t"]


def test_negated_losses_get_their_sign_back(panel):
    cv, X = ovs.WalkForward(4, labels=ovs.Labels(panel.date, horizon=5)), panel[["good", "noise"]]
    good, bad = (cross_validate(Ridge(), X[[name]], panel.y, cv=cv, scoring="neg_mean_squared_error") for name in X)
    assert ovs.fold_mean(good, cv=cv, metric="mse").value == pytest.approx(-good["test_score"].mean())
    assert ovs.fold_mean(good, baseline=bad, cv=cv, metric="mse").better == "scores"
    with pytest.raises(ValueError, match="not negated"):
        ovs.fold_mean(good["test_score"], cv=cv, metric="mse")


@pytest.mark.parametrize("option", [{"horizon": 1}, {"test_size": 200}])
def test_arguments_may_not_contradict_the_splitter(rng, option):
    with pytest.raises(ValueError, match="contradicts"):
        ovs.fold_mean(rng.normal(size=40), cv=ovs.WalkForward(40, test_size=5, horizon=20), **option)
