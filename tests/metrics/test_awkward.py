"""Ties, classes that never occur, and quantiles, draws and other outputs as models really give them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn import metrics as sk

import overlapstats as ovs

DAYS = pd.date_range("2022-01-03", periods=600)


def test_the_spread_of_an_event_factor(rng):
    event = pd.DataFrame(1.0 * (rng.random((300, 100)) < 0.15), DAYS[:300])
    y = 0.005 * event + rng.normal(0, 0.01, (300, 100))
    expected = (y.where(event == 1).mean(axis=1) - y.where(event == 0).mean(axis=1)).mean()
    assert ovs.score(y, {"event": event}, "spread:5", horizon=1).value == pytest.approx(expected)


def test_ties_at_zero_lose_no_dates(rng):
    share = np.resize([0.2, 0.6], 300)[:, None]
    factor = pd.DataFrame(rng.uniform(1, 2, (300, 100)) * (rng.random((300, 100)) > share), DAYS[:300])
    assert ovs.score(factor * 0 + rng.normal(size=(300, 100)), factor, "spread:5", horizon=1).omitted == 0


def test_f1_counts_a_class_that_is_only_predicted(rng):
    y = rng.choice([-1, 1], 600)
    predicted = np.where(y == -1, rng.choice([-1, 0], 600, p=[0.1, 0.9]), 1)
    assert ovs.score(y, predicted, "f1", horizon=1).value == pytest.approx(sk.f1_score(y, predicted, average="macro"))


def test_unnamed_probabilities_of_more_classes_than_occur_are_refused(rng):
    with pytest.raises(ValueError, match="class"):
        ovs.score(rng.choice([0, 1], 600), {"m": rng.dirichlet([1, 1, 1], 600)}, "log_loss", horizon=1)


def test_unequal_numbers_of_draws(rng):
    y, right, biased = rng.normal(size=3000), rng.normal(size=(3000, 5)), rng.normal(0.3, 1, (3000, 200))
    arguments = y, {"right": pd.DataFrame(right)}, pd.DataFrame(biased)
    with pytest.raises(ValueError, match="crps:fair"):
        ovs.compare(*arguments, "crps", horizon=1)
    assert ovs.compare(*arguments, "crps:fair", horizon=1).high < 0


def test_one_crossed_quantile_is_scored_as_given_and_flagged(rng):
    y, levels = rng.normal(size=300), np.array([0.1, 0.45, 0.5, 0.55, 0.9])
    table = pd.DataFrame(np.tile([-1.28, -0.1, 0, 0.1, 1.28], (300, 1)), columns=levels)
    table.iloc[7, 1] = 0.001
    found, error = ovs.score(y, {"m": table}, "wis", horizon=1), y[:, None] - table.to_numpy()
    assert found.value == pytest.approx(np.mean(2 * error * (levels - (error < 0))))
    assert "crossed" in str(found)


def test_a_point_forecast_is_no_quantile_beside_real_ones(rng):
    cv = pd.DataFrame({"cutoff": range(200), "ds": range(1, 201), "y": rng.normal(size=200), "a": 0.0, "b": 0.0})
    with pytest.raises(ValueError, match="0.9"):
        ovs.evaluate(cv.assign(**{"a-lo-80": -1.28, "a-hi-80": 1.28}), metrics="pinball:0.9", baseline="b")


@given(st.integers(0, 10**6), st.integers(2, 4), st.sampled_from(["precision", "recall", "f1"]))
def test_each_models_classes_are_its_own(seed, n_actual, metric):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {name: rng.integers(2, 2 + n_actual + more, 200) for name, more in zip("yabc", [0, 0, 1, 3], strict=True)}
    )
    expected = []
    for name in "abc":
        average = {"pos_label": 3} if n_actual == 2 and name == "a" else {"average": "macro", "zero_division": 0}
        expected.append(getattr(sk, f"{metric}_score")(table.y, table[name], **average))
    assert ovs.score(table.y, table[list("abc")], metric, horizon=1).value == pytest.approx(expected)
    assert ovs.evaluate(table, time=None, horizon=1, metrics=metric).scores[metric].value == pytest.approx(expected)


def test_too_many_predicted_classes_are_refused():
    with pytest.raises(ValueError, match="1,000 classes"):
        ovs.score(np.arange(3000) % 3, np.arange(3000) % 1001, "f1", horizon=1)


def test_fair_crps_leaves_out_each_draws_pair_with_itself(rng):
    y, draws = rng.normal(size=50), rng.normal(size=(50, 6))
    apart = np.abs(draws[:, :, None] - draws[:, None]).sum(axis=(1, 2)) / 30
    expected = np.mean(np.abs(draws - y[:, None]).mean(axis=1) - apart / 2)
    assert ovs.score(y, draws, "crps:fair", horizon=1).value == pytest.approx(expected)


def test_crossed_quantiles_are_counted_for_each_model(rng, ledger):
    cv = pd.DataFrame({"cutoff": range(200), "ds": range(1, 201), "y": rng.normal(size=200)})
    cv = cv.assign(**{"a-lo-80": -1.3, "a-hi-80": 1.3, "b-lo-80": np.where(cv.ds < 4, 2, -1.2), "b-hi-80": 1.2})
    found = ovs.evaluate(cv, metrics="coverage:80", family=ledger.family("f"))
    assert list(found.to_frame()["crossed"]) == [0, 3] and "3 of b" in str(found)
    assert "crossed-quantiles" in ledger.family("f").scores()["b"].flags


def test_a_loss_of_several_outputs_gets_them_by_name(rng):
    def loss(y, outputs):
        return (y - outputs[:, 0]) ** 2 + 10 * outputs[:, 1]

    y = rng.normal(size=100)
    a, b = (pd.DataFrame(each, columns=["var", "es"]) for each in rng.normal(size=(2, 100, 2)))
    expected = [loss(y, each.to_numpy()).mean() for each in (a, b)]
    assert ovs.score(y, {"a": a, "b": b[["es", "var"]]}, loss, horizon=1).value == pytest.approx(expected)
    metric = ovs.Metric.from_loss(loss, outputs=["var", "es"])
    assert ovs.compare(y, a, b[["es", "var"]], metric, horizon=1).value == pytest.approx(expected[0] - expected[1])
    long = pd.concat(each.assign(model=name, y=y, date=range(100)) for name, each in {"a": a, "b": b}.items())
    long = long.melt(["model", "y", "date"], var_name="output").sample(frac=1, random_state=0)
    found = ovs.evaluate(long, horizon=1, metrics=metric, model_column="model", quantile_column="output")
    assert found.scores["loss"].value == pytest.approx(expected)
