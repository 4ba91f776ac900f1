import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import stats
from sklearn import metrics as sk

import overlapstats as ovs
from overlapstats.estimates.estimate import solution_of


def by_date(correlation):
    return lambda y, p: np.mean([correlation(a, b)[0] for a, b in zip(y.reshape(-1, 6), p.reshape(-1, 6), strict=True)])


def sharpe(y, p):
    returns = (y * p).reshape(-1, 6).mean(axis=1)
    return returns.mean() / returns.std()


ORACLES = {
    "mse": sk.mean_squared_error,
    "rmse": sk.root_mean_squared_error,
    "mae": sk.mean_absolute_error,
    "r2": sk.r2_score,
    "pinball:0.9": lambda y, p, **k: sk.mean_pinball_loss(y, p, alpha=0.9, **k),
    "qlike": lambda y, p, **k: sk.mean_gamma_deviance(y, p, **k) / 2,
    "log_loss": sk.log_loss,
    "brier": sk.brier_score_loss,
    "accuracy": lambda y, p, **k: sk.accuracy_score(y, p > 0.5, **k),
    "hit_rate": lambda y, p, **k: sk.accuracy_score(np.sign(y), np.sign(p), **k),
    "auc": sk.roc_auc_score,
    "pearson": lambda y, p: stats.pearsonr(y, p)[0],
    "spearman": lambda y, p: stats.spearmanr(y, p)[0],
    "ic": by_date(stats.pearsonr),
    "rank_ic": by_date(stats.spearmanr),
    "sharpe": sharpe,
}


def inputs(panel, metric):
    y, p = panel.y.round(1).to_numpy(), panel.good.round(1).to_numpy()  # with ties
    if metric in ("log_loss", "brier", "accuracy", "auc"):
        y, p = 1.0 * (y > 0), 1 / (1 + np.exp(-p))
    return (np.exp(y / 3), np.exp(p / 3)) if metric == "qlike" else (y, p)


@pytest.mark.parametrize("metric", ORACLES)
def test_values(panel, rng, metric):
    (y, p), labels = inputs(panel, metric), ovs.Labels(panel.date, horizon=5)
    assert ovs.score(y, p, metric, labels=labels).value == pytest.approx(ORACLES[metric](y, p), rel=1e-12)
    weights = rng.integers(1, 4, 150).repeat(6) if metric in ("ic", "rank_ic", "sharpe") else rng.integers(0, 4, 900)
    # Whole weights act as repeated rows, or as repeated dates for a per-date metric.
    rows = (
        np.arange(900).reshape(-1, 6).repeat(weights[::6], axis=0).ravel()
        if metric in ("ic", "rank_ic", "sharpe")
        else np.arange(900).repeat(weights)
    )
    assert ovs.score(y, p, metric, labels=labels, weights=weights).value == pytest.approx(
        ORACLES[metric](y[rows], p[rows])
    )


@pytest.mark.parametrize("metric", ORACLES)
def test_influence_is_the_numerical_derivative(panel, metric):
    (y, p), labels = inputs(panel, metric), ovs.Labels(panel.date, horizon=5)
    influence = solution_of(ovs.score(y, p, metric, labels=labels)).influence_at().series[0]
    for step in (0, 70, 149):
        nudge = 1e-4 * (np.arange(900) // 6 == step)
        up, down = (ovs.score(y, p, metric, labels=labels, weights=1 + sign * nudge).value for sign in (1, -1))
        assert influence[step] == pytest.approx(150 * (up - down) / 2e-4, abs=1e-6)


@pytest.mark.parametrize("metric", ORACLES)
def test_row_order_duplicated_entities_and_other_columns_do_not_matter(panel, rng, metric):
    (y, p), rows = inputs(panel, metric), rng.permutation(1800) % 900
    plain = ovs.score(y, p, metric, labels=ovs.Labels(panel.date, horizon=5))
    wide = ovs.score(
        y[rows], np.c_[p[::-1], p][rows], metric, labels=ovs.Labels(panel.date.to_numpy()[rows], horizon=5)
    )
    assert (wide.value[1], wide.low[1], wide.high[1]) == pytest.approx((plain.value, plain.low, plain.high))


@pytest.mark.parametrize("metric", ["r2", "pearson", "ic", "rank_ic"])
def test_units_and_large_means_do_not_matter(panel, metric):
    def run(scale, shift):
        found = ovs.score(
            panel.y * scale + shift, panel.good * scale + shift, metric, labels=ovs.Labels(panel.date, horizon=5)
        )
        return found.value, found.low, found.high

    assert run(1, 1e8) == pytest.approx(run(1, 0), rel=1e-6)
    assert run(1e-30, 0) == pytest.approx(run(1e30, 0))


VALUES = st.sampled_from([0.0, -0.0, 1.0, 1 + 2**-52, 1 + 2**-51, -1.0, -1 - 2**-52, 5e-324, 3.5, -1e300])


@given(st.lists(st.tuples(st.integers(0, 7), VALUES, VALUES), min_size=40, max_size=120))
def test_rank_ic_on_ties_near_ties_and_unbalanced_dates(rows):
    frame = pd.DataFrame([*rows, (8, 0, 1), (8, 1, 0), (9, 0, 0), (9, 1, 1)], columns=["t", "y", "p"])
    daily = [stats.spearmanr(g.y, g.p)[0] for _, g in frame.groupby("t") if min(g.y.nunique(), g.p.nunique()) > 1]
    found = ovs.score(frame.y, frame.p, "rank_ic", labels=ovs.Labels(frame.t, horizon=1), method=ovs.NeweyWest(0))
    assert found.value == pytest.approx(np.mean(daily), abs=1e-12)


def test_r2_names_its_benchmark(panel):
    found = ovs.score(panel.y, panel.good, "r2", baseline=panel.noise, horizon=5)
    assert found.value == pytest.approx(1 - ((panel.y - panel.good) ** 2).sum() / ((panel.y - panel.noise) ** 2).sum())
    assert "R-squared against noise" in repr(found)
    assert "against the sample mean" in repr(ovs.score(panel.y, panel.good, "r2", horizon=5))


def test_clark_west(panel):
    y, p, b = panel.y, panel.good, panel.noise
    found = ovs.compare(y, p, b, "mse", horizon=5, nested=True)
    assert found.pvalue == pytest.approx(
        ovs.mean((y - p) ** 2 - (p - b) ** 2 - (y - b) ** 2, horizon=5).pvalue, rel=1e-6, abs=0
    )
    assert "not which model forecasts better" in repr(found)


def test_a_users_loss_has_no_p_value_like_any_loss(panel):
    own, named = (ovs.score(panel.y, panel.good, each, horizon=5) for each in (lambda y, p: (y - p) ** 2, "mse"))
    assert own.standard_error == pytest.approx(named.standard_error)
    assert np.isnan([own.pvalue, named.pvalue]).all()


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("qlike", "positive"),
        ("brier", "0 or 1"),
        ("auc", "two classes"),
        ("accuracy", "classes"),
        ("rank_ic", "one row a date"),
        ("msee", "one of mse"),
        ("pinball:2", "quantile"),
        (sk.mean_squared_error, "one finite number per row"),
    ],
)
def test_refusals(panel, metric, message):
    with pytest.raises(ValueError, match=message):
        ovs.score(panel.y, panel.good, metric, horizon=5)


def test_accuracy_refuses_two_codings(panel):
    with pytest.raises(ValueError, match="coded alike"):
        ovs.score(panel.y > 0, np.sign(panel.y), "accuracy", horizon=5)


def test_both_forms_of_a_binary_brier_score_agree(rng):
    y, chance = rng.random((2, 100))
    table = {"m": pd.DataFrame({0: 1 - chance, 1: chance})}
    assert ovs.score(y > 0.5, table, "brier", horizon=1).value == pytest.approx(np.mean(((y > 0.5) - chance) ** 2))
