"""Which column is what."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import overlapstats as ovs

DAYS = pd.bdate_range("2020-01-01", periods=300)


@pytest.fixture
def plain(sums):
    y, a, b = sums(300, 5, 3).T
    return pd.DataFrame({"date": DAYS, "y": y, "a": 0.2 * y + 0.3 * a, "b": 0.3 * b})


@pytest.fixture
def backtest(rng):
    """Nixtla's shape: two series, 30 cutoffs, and forecasts 1, 2, 4 and 8 days ahead."""
    frame = pd.MultiIndex.from_product([["s", "t"], pd.date_range("2020", periods=30, freq="8D"), [1, 2, 4, 8]])
    frame = frame.to_frame(index=False, name=["unique_id", "cutoff", "ds"])
    frame["ds"] = frame["cutoff"] + pd.to_timedelta(frame["ds"], "D")
    return frame.assign(y=rng.normal(size=240), M=rng.normal(size=240))


@pytest.fixture
def panel(rng):
    return pd.DataFrame({"date": DAYS[:60].repeat(4), "asset": list("ABCD") * 60}).assign(
        y=rng.normal(size=240), m=rng.normal(size=240)
    )


def test_the_sharpe_ratio_of_return_columns(sums):
    z = sums(300, 1, 2)
    z = (z - z.mean(axis=0)) / z.std(axis=0)
    frame = pd.DataFrame({"date": DAYS, "steady": (z[:, 0] + 0.25) * 0.002, "wild": (z[:, 1] + 0.05) * 0.03})
    table = ovs.evaluate(frame, y=None, horizon=1, metrics="sharpe").to_frame()
    assert list(table["value"]) == pytest.approx([0.25, 0.05], abs=1e-3)


def test_stacked_models_are_not_pooled(plain):
    long = plain.melt(["date", "y"], var_name="model")
    with pytest.raises(ValueError, match="model_column"):
        ovs.evaluate(long, horizon=5)


def test_stacked_metrics_are_not_averaged(rng):
    frame = pd.MultiIndex.from_product([["s", "t"], DAYS[:8], ["bias", "mae"]])
    frame = frame.to_frame(index=False, name=["unique_id", "cutoff", "metric"]).assign(first=rng.random(32))
    assert len(ovs.evaluate(frame, y=None, time="cutoff", horizon=1).to_frame()) == 2


@pytest.mark.parametrize("extra", [{"comment": np.nan}, {"year": DAYS.year}, {"permno": 10107}])
def test_bookkeeping_is_not_a_model(plain, extra):
    assert ovs.evaluate(plain.assign(**extra), horizon=5).models == ["a", "b"]


def test_row_order_does_not_choose_the_models(rng):
    parts = {"slow": rng.binomial(1, 0.1, 1200), "fast": rng.poisson(9, 1200)}
    frame = pd.concat(
        [pd.DataFrame({"date": range(1200), "id": k, "y": y}) for k, y in parts.items()], ignore_index=True
    )
    frame = frame.assign(naive=rng.poisson(3, 2400), ets=rng.normal(size=2400))
    assert [ovs.evaluate(each, horizon=1, entity="id").models for each in (frame, frame[::-1])] == [
        ["naive", "ets"]
    ] * 2


@pytest.mark.parametrize("names", [["M_lower", "M_upper"], ["M_ql0.1", "M-ql0.9"], ["M-loc", "M-scale", "M-df"]])
def test_a_models_other_outputs_are_not_models(backtest, names):
    assert ovs.evaluate(backtest.assign(**{name: backtest["M"] + i for i, name in enumerate(names)})).models == ["M"]


def test_a_median_is_the_point_forecast_of_a_model_with_no_other(backtest):
    frame = backtest.assign(**{f"N-{name}": backtest["M"] + i for i, name in enumerate(["lo-80", "median", "hi-80"])})
    assert len(ovs.evaluate(frame).models) == 2


def test_a_quantile_loss_scores_that_quantile(backtest):
    frame = backtest.assign(**{"M-lo-90": -1.6, "M-hi-90": 1.6})
    expected = ((frame["y"] - 1.6) * (0.95 - (frame["y"] < 1.6))).mean()
    assert ovs.evaluate(frame, metrics="pinball:0.95").to_frame()["value"][0] == pytest.approx(expected)


def test_a_step_is_the_distance_ahead(backtest):
    assert list(ovs.evaluate(backtest).by("step")["step"]) == [1, 2, 4, 8]


def test_a_backtest_with_its_own_column_names(backtest):
    frame = backtest.rename(columns={"unique_id": "store", "ds": "date"}).replace({"s": 10, "t": 11}).infer_objects()
    with pytest.raises(ValueError, match="time='cutoff', end='date', entity='store'"):
        ovs.evaluate(frame, horizon=8)


def test_other_forward_returns_are_not_models(rng):
    index = pd.MultiIndex.from_product(
        [pd.date_range("2024", periods=600, freq="h"), list("ABCDE")], names=["date", "asset"]
    )
    frame = pd.DataFrame(rng.normal(size=(3000, 4)), index, ["1h", "1D", "1D3h", "factor"]).assign(
        group=[1, 1, 2, 2, 3] * 600
    )
    evaluation = ovs.evaluate(frame, y="1D")
    assert evaluation.models == ["factor"]
    assert evaluation.to_frame()["labels_effective_n"][0] == pytest.approx(25, rel=0.3)


def test_21_day_returns_of_a_monthly_factor_hardly_overlap(rng):
    index = pd.MultiIndex.from_product(
        [pd.date_range("2019", periods=60, freq="BME"), list("ABCDEF")], names=["date", "asset"]
    )
    frame = pd.DataFrame(rng.normal(size=(360, 2)), index, ["21D", "factor"])
    assert ovs.evaluate(frame, y="21D", horizon=1).to_frame()["labels_effective_n"][0] > 35


def test_barrier_settings_and_the_realised_return_are_not_models(rng):
    frame = pd.DataFrame({"t1": pd.Series(DAYS, DAYS).shift(-5), "trgt": 0.02, "pt": 1, "sl": 1}, DAYS)
    frame = frame.assign(ret=rng.normal(size=300), prob=rng.random(300)).eval("bin = (ret > 0) * 1")
    assert ovs.evaluate(frame, y="bin", metrics="auc").models == ["prob"]


def test_sktimes_errors_are_losses_at_their_cutoffs(sums):
    frame = pd.DataFrame({"test_MeanAbsoluteError": 5 + sums(96, 12, 1)[:, 0], "fit_time": 0.01, "pred_time": 0.01})
    frame = frame.assign(len_train_window=range(100, 196), cutoff=pd.period_range("2000", periods=96, freq="M"))
    evaluation = ovs.evaluate(frame, horizon=12)
    assert "lower is better" in str(evaluation)
    assert evaluation.to_frame()["standard_error"][0] == pytest.approx(
        ovs.mean(frame.iloc[:, 0], horizon=12).standard_error
    )


def test_a_stated_metric_gives_search_results_their_direction():
    results = {"params": [{"a": 1}, {"a": 2}]} | {
        f"split{i}_test_score": [1 + 0.01 * i, 2 - 0.02 * i] for i in range(6)
    }
    assert ovs.evaluate(results, horizon=1, test_size=50, metrics="mse").confidence_sets["mse"].included == ["{'a': 1}"]


def test_other_scorers_are_not_printed_as_the_stated_one(rng):
    results = {"fit_time": np.ones(6), "test_neg_mean_squared_error": -1 - rng.random(6), "test_r2": rng.random(6)}
    estimate = ovs.fold_mean(results, horizon=1, test_size=50, metric="mse")
    assert estimate.value == pytest.approx(-results["test_neg_mean_squared_error"].mean())


def test_a_search_that_repeats_a_candidate():
    results = {"params": [{"a": 1}, {"a": 2}, {"a": 2}], "iter": [0, 0, 1], "n_resources": [50, 50, 100]}
    results |= {f"split{i}_test_score": [0.2 + 0.01 * i, 0.3 - 0.02 * i, 0.4 + 0.01 * (i % 2)] for i in range(5)}
    assert 0.404 in ovs.evaluate(results, horizon=1, test_size=50).to_frame()["value"].round(3).tolist()


def test_eras_with_leading_zeros_are_steps():
    labels = ovs.Labels([f"{era:04d}" for era in range(1, 61)], horizon=4)
    assert labels.effective_sample_size() == pytest.approx(ovs.effective_sample_size(60, 4))


def test_hours_of_one_day_share_a_label_start(rng):
    errors = pd.Series(rng.random(720), pd.date_range("2020", periods=720, freq="h"))
    assert ovs.mean(errors, labels=ovs.Labels(errors.index.normalize(), horizon=1)).n == 720


def test_an_unused_nested_column(panel):
    frame = pl.from_pandas(panel).with_columns(pl.struct("y", "m").alias("both"))
    assert ovs.evaluate(frame, horizon=3, entity="asset").models == ["m"]
