"""Other libraries' real output, long tables, and tables whose roles are unclear."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import overlapstats as ovs

FOLDER = Path(__file__).parent.parent / "data" / "libraries"
FIELDS = ["value", "standard_error", "low", "high", "n"]


def read(name, **options):
    return pd.read_csv(FOLDER / f"{name}.csv", **options)


def numbers(result):
    return result.to_frame()[FIELDS].to_numpy()


@pytest.mark.parametrize(("name", "models"), [("statsforecast", ["Naive", "HistoricAverage"]), ("prophet", ["yhat"])])
def test_backtests(name, models):
    cv = read(name)
    found = ovs.evaluate(cv)
    assert found.models == models
    assert numbers(found) == pytest.approx(
        numbers(ovs.score(cv.y, cv[models], "mse", labels=ovs.Labels(cv.cutoff, end=cv.ds)))
    )


def test_utilsforecasts_scores_keep_their_metrics_apart():
    found, cv = ovs.evaluate(read("utilsforecast"), horizon=1), read("statsforecast")
    assert found.scores["mae"].value == pytest.approx(ovs.evaluate(cv, metrics="mae").scores["mae"].value, rel=1e-4)
    assert ["lower is better" in repr(found.scores[key]) for key in ("mae", "bias")] == [True, False]


def test_sktime():
    table = read("sktime")
    found = ovs.evaluate(table, horizon=2)
    assert numbers(found) == pytest.approx(numbers(ovs.mean(table["test_MeanAbsoluteError"], horizon=2)))
    assert "lower is better" in repr(found)


def test_skforecast():
    table = read("skforecast", index_col=0, parse_dates=True)
    found = ovs.evaluate(table)
    assert numbers(found) == pytest.approx(
        numbers(ovs.score(table.y, table.pred, "mse", labels=ovs.Labels(table.fold, horizon=1)))
    )
    assert list(found.by("step")["step"]) == [1, 2, 3]
    with pytest.raises(ValueError, match="does not hold the outcomes"):
        ovs.evaluate(table.drop(columns="y"))


def test_alphalens_returns_of_a_weekly_factor():
    table = read("alphalens", index_col=[0, 1], parse_dates=["date"])
    found = ovs.evaluate(table, horizon=[1, 4])
    for name, weeks in {"5D": 1, "20D": 4}.items():
        direct = ovs.score(table[name], table.factor, "rank_ic", horizon=weeks)
        assert numbers(found.scores[f"rank_ic, {name}"]) == pytest.approx(numbers(direct))


@pytest.mark.parametrize("wrap", [lambda f: f, pl.from_pandas, lambda f: dd.from_pandas(f, 3)])
def test_a_long_table_is_its_wide_one(panel, wrap):
    panel = panel.assign(region=panel.index % 2, store=panel.index % 6 // 2).drop(columns="asset")
    panel["good"] = panel.good.mask(panel.index < 40)
    long = (
        panel.melt(["date", "region", "store", "y"], ["good", "noise"], "algo").dropna().sample(frac=1, random_state=0)
    )
    options = {"horizon": 5, "entity": ["region", "store"], "baseline": "noise"}
    found = ovs.evaluate(wrap(long), model_column="algo", prediction="value", **options)
    assert numbers(found) == pytest.approx(numbers(ovs.evaluate(panel, **options)))


def test_a_table_for_each_model(panel):
    tables = {name: panel[["date", "asset", "y"]].assign(forecast=panel[name]) for name in ("good", "noise")}
    assert numbers(ovs.evaluate(tables, horizon=5, entity="asset")) == pytest.approx(
        numbers(ovs.evaluate(panel, horizon=5))
    )
    tables["noise"]["y"] += 1
    with pytest.raises(ValueError, match="disagree about y"):
        ovs.evaluate(tables, horizon=5, entity="asset")


@pytest.mark.parametrize("entity", [None, "asset"])
@pytest.mark.parametrize("name", ["model", "quantile", "anything"])
def test_a_column_that_tells_repeated_rows_apart_is_named(panel, name, entity):
    long = panel.melt(["date", "asset", "y"], ["good", "noise"], name)
    with pytest.raises(ValueError, match=f"_column='{name}'"):
        ovs.evaluate(long, horizon=5, entity=entity)


def test_chance_likenesses_pick_no_adapter(panel):
    assert ovs.evaluate(panel.assign(fit_time=0.5, test_model=panel.good, cutoff=0.25), horizon=5).models == [
        "good",
        "noise",
        "test_model",
    ]


@pytest.mark.parametrize("entity", [None, "asset"])
def test_the_outcome_in_other_units_is_a_probable_leak(panel, entity):
    found = ovs.evaluate(
        panel.assign(pct=100 * panel.y + 0.1 * panel.noise), horizon=5, entity=entity, metrics="rank_ic"
    )
    assert ["probable-leak" in flags for flags in found.scores["rank_ic"].flags] == [False, False, True]
    assert "Probable leak: pct" in found.sentence()


def test_a_naive_forecast_of_prices_is_no_leak(rng):
    prices = 100 + rng.normal(0.05, 1, 20_001).cumsum()
    found = ovs.evaluate({"date": range(20_000), "y": prices[1:], "naive": prices[:-1]}, horizon=1)
    assert "probable-leak" not in found.scores["mse"].flags[0]


def test_scores_take_a_direction_but_no_borrowed_metric(panel):
    scores = panel[["date"]].assign(a=panel.good + 1, b=panel.noise)
    assert ovs.evaluate(scores, y=None, horizon=5, higher_is_better=False).confidence_sets["mean"].included == ["b"]
    with pytest.raises(ValueError, match="higher_is_better="):
        ovs.evaluate(scores, y=None, horizon=5, metrics="r2")


@pytest.mark.parametrize("freq", ["h", "D", "B", "W", "MS", "ME", "BME", "QS", "YE", None])
def test_steps_ahead_in_any_frequency(rng, freq):
    times = np.arange(120) if freq is None else pd.date_range("1990-01-01", periods=120, freq=freq)
    origin, ahead = np.arange(0, 110, 3).repeat(3), np.tile([1, 2, 7], 37)
    frame = pd.DataFrame({"cutoff": times[origin], "ds": times[origin + ahead], "y": rng.normal(size=111), "m": 0.5})
    table = ovs.evaluate(frame).by("step")
    assert (list(table["step"]), list(table["n"])) == ([1, 2, 7], [37] * 3)


def test_two_hundred_models_fit_on_a_screen(rng):
    frame = pd.DataFrame(rng.normal(size=(300, 201))).add_prefix("model ").assign(y=rng.normal(size=300))
    assert len(repr(ovs.evaluate(frame, time=None, horizon=1, baseline="model 0")).splitlines()) < 50


@pytest.mark.parametrize(
    ("name", "limits"), [("prophet", "yhat_lower yhat_upper"), ("skforecast", "lower_bound upper_bound")]
)
def test_limits_are_scored_at_the_level_that_the_metric_states(name, limits):
    table = read(name)
    low, high = (table[each] for each in limits.split())
    found = ovs.evaluate(table, metrics="coverage:80")
    assert found.to_frame()["value"][0] == pytest.approx(table["y"].between(low, high).mean())
    with pytest.raises(ValueError, match="one level"):
        ovs.evaluate(table, metrics=["coverage:80", "coverage:95"])


@pytest.mark.parametrize(
    "name",
    ["pis", "spis", "rmae", "nd", "msse", "quantile_loss_q0.1", "scaled_mqloss", "winkler_score_level80", "linex"],
)
def test_utilsforecasts_losses_are_better_when_lower(name):
    table = read("utilsforecast").query("metric == 'mae'").assign(metric=name)
    assert "lower is better" in str(ovs.evaluate(table, horizon=1))


def test_a_horizon_beyond_a_backtests_own_is_refused():
    assert numbers(ovs.evaluate(read("prophet"), horizon=3)) == pytest.approx(numbers(ovs.evaluate(read("prophet"))))
    with pytest.raises(ValueError, match="3 steps ahead"):
        ovs.evaluate(read("prophet"), horizon=10)
