import numpy as np
import pandas as pd
import pytest
from hypothesis import given as for_all, strategies as st
from scipy import stats
from sklearn import metrics as sk

import overlapstats as ovs

PLAIN = {"horizon": 1, "method": ovs.Independent()}


def long(values, first=0):
    steps = np.arange(first, first + len(values))
    return pd.DataFrame({"unique_id": list("abc") * len(values), "ds": steps.repeat(3), "y": values.ravel()})


@pytest.mark.parametrize(
    ("metric", "key", "factor"),
    [
        *[(name, name, 1) for name in ("mase", "rmsse", "mape", "wape")],
        ("smape", "smape", 2),  # utilsforecast leaves out the usual 2
        ("coverage:80", "coverage", 1),
    ],
)
def test_each_series_matches_utilsforecast(given, theirs, metric, key, factor):
    data = given["scores"]
    columns = {"m": data["pt"], "m-lo-80": data["Q"][..., 0], "m-hi-80": data["Q"][..., 4]}
    table = long(data["te"], 24).assign(**{name: each.ravel() for name, each in columns.items()})
    options = {"time": "ds", "entity": "unique_id", "train": long(data["tr"]), "seasonality": 4}
    found = ovs.evaluate(table, metrics=metric, **options, **PLAIN).by("entity")
    assert found.value.to_numpy() == pytest.approx(factor * np.array(theirs[key]), rel=1e-9)


@pytest.mark.parametrize(
    ("metric", "key"),
    [
        ("wis", "wis_scoringutils"),
        ("wis", "crps_quantile"),
        ("interval_score:80", "interval_score"),
        ("crps", "crps_ensemble_nrg"),
    ],
)
def test_each_forecast_matches_scoringrules_and_scoringutils(given, theirs, metric, key):
    data = given["scores"]
    outputs = pd.DataFrame(data["Q"].reshape(18, 5), columns=data["qs"])
    outputs = pd.DataFrame(data["ens"].reshape(18, 10)) if metric == "crps" else outputs
    found = ovs.score(data["te"].ravel(), {"m": outputs}, metric, **PLAIN)
    assert np.ravel(found.series) == pytest.approx(np.ravel(theirs[key]), rel=1e-9)


def test_bad_forecasts_and_scales_are_named(rng):
    y = rng.normal(size=50)
    for match, prediction, metric, options in [
        ("0.05", {"m": pd.DataFrame({0.1: y - 1, 0.9: y + 1})}, "coverage:90", {}),
        ("train", y, "mase", {}),
        ("zero|constant", y, "mase", {"train": np.ones(9)}),
    ]:
        with pytest.raises(ValueError, match=match):
            ovs.score(y, prediction, metric, horizon=1, **options)
    with pytest.raises(ValueError, match="wape"):
        ovs.score(np.r_[0, y], np.r_[1, y], "mape", horizon=1)


def test_bias_and_coverage_are_tested_against_their_targets(rng):
    y = rng.normal(size=2000)
    bias = ovs.score(y, np.full(2000, 0.5), "bias", **PLAIN)
    assert bias.pvalue == pytest.approx(stats.ttest_1samp(0.5 - y, 0).pvalue) and bias.better is None
    right, wrong = (ovs.score(y, np.full(2000, limit), "coverage:95", horizon=1) for limit in (-1.645, -1.2))
    assert right.value == np.mean(y >= -1.645) and wrong.pvalue < 0.001 < 0.05 < right.pvalue


@for_all(st.integers(0, 10_000), st.sampled_from(["mse", "rmse", "mae"]), st.floats(0.7, 1.3))
def test_a_ratio_agrees_with_its_difference(seed, metric, scale):
    y, a, b = np.random.default_rng(seed).normal(size=(3, 200))
    ratio, gap = (ovs.compare(y, scale * a, b, metric, horizon=4, relative=flag) for flag in (True, False))
    own = ovs.score(y, np.c_[scale * a, b], metric, horizon=4).value
    assert (ratio.value, ratio.pvalue) == pytest.approx((own[0] / own[1], gap.pvalue))
    assert ratio.low > 0 and (ratio.low < 1 < ratio.high) == (gap.low < 0 < gap.high)


@pytest.mark.parametrize("metric", ["precision", "recall", "f1", "average_precision"])
def test_two_classes_match_scikit_learn(rng, metric):
    y = rng.random(400) < 0.4
    chance = np.round(0.3 * y + 0.7 * rng.random(400), 1) + 0.001
    expected = getattr(sk, f"{metric}_score")(y, chance if metric == "average_precision" else chance > 0.5)
    assert ovs.score(y, chance.clip(0, 1), metric, horizon=3).value == pytest.approx(expected)


def test_several_classes_match_scikit_learn(rng):
    y = rng.choice([-1, 0, 1], 400)
    truth = y[:, None] == [-1, 0, 1]
    chances = rng.dirichlet([1, 1, 1], 400) * 0.8 + 0.2 * truth
    likeliest = chances.argmax(axis=1) - 1
    expected = {
        "log_loss": sk.log_loss(y, chances),
        "brier": np.sum((chances - truth) ** 2, axis=1).mean(),
        "accuracy": sk.accuracy_score(y, likeliest),
        "average_precision": sk.average_precision_score(truth, chances),
        **{name: getattr(sk, f"{name}_score")(y, likeliest, average="macro") for name in ("precision", "recall", "f1")},
    }
    model = {"m": pd.DataFrame(chances, columns=[-1, 0, 1])}
    assert {name: np.ravel(ovs.score(y, model, name, horizon=3).value)[0] for name in expected} == pytest.approx(
        expected
    )


def test_cross_sections_match_pandas(rng):
    y, factor = (pd.DataFrame(each, pd.bdate_range("2020", periods=90)) for each in rng.normal(size=(2, 90, 20)))
    ics, ranks = y.corrwith(factor, axis=1, method="spearman"), factor.rank(axis=1)
    assert ovs.score(y, factor, "icir", horizon=2).value == pytest.approx(ics.mean() / ics.std(), rel=0.01)
    spreads = y[ranks > 16].mean(axis=1) - y[ranks <= 4].mean(axis=1)
    own = ovs.Metric.from_cross_section(lambda y, p: y[p.argsort()[-4:]].mean() - y[p.argsort()[:4]].mean(), name="s")
    for metric in ("spread:5", own):
        found, expected = ovs.score(y, factor, metric, horizon=2), ovs.mean(spreads, horizon=2)
        assert (found.value, found.standard_error) == pytest.approx((expected.value, expected.standard_error))


@for_all(st.lists(st.integers(1, 9), min_size=1, max_size=30))
def test_uniqueness_matches_brute_force(lengths):
    starts = np.arange(len(lengths))
    ends, steps = starts + lengths, np.arange(45)
    live = (starts[:, None] < steps) & (steps <= ends[:, None])
    expected = (live / np.maximum(live.sum(axis=0), 1)).sum(axis=1) / lengths
    assert np.asarray(ovs.Labels(starts, end=ends).uniqueness()) == pytest.approx(expected)
