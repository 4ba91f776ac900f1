"""Scaled errors match their history by series and time."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, strategies as st

import overlapstats as ovs

DAYS = pd.date_range("2022-01-03", periods=600)


@pytest.fixture
def weekly(rng):
    """140 days of a weekly pattern, and 60 one-day forecasts after them."""
    y = 50 + np.resize([0, 1, 2, 3, 10, 30, 20], 200) + rng.normal(size=200)
    train = pd.DataFrame({"unique_id": "a", "ds": DAYS[:140], "y": y[:140]})
    cv = pd.DataFrame({"unique_id": "a", "cutoff": DAYS[139:199], "ds": DAYS[140:200], "y": y[140:], "m": y[133:193]})
    return train, cv


def mase(train, cv, **options):
    return ovs.evaluate(cv, metrics="mase", train=train, seasonality=7, **options).to_frame().iloc[0]


def test_absent_days_of_history_are_missing_values(weekly):
    train, cv = weekly
    closed = train.index.isin([10, 24, 45, 59, 80])
    assert mase(train[~closed], cv)["value"] == pytest.approx(
        mase(train.assign(y=train["y"].mask(closed)), cv)["value"]
    )


def test_repeated_history_is_refused(weekly):
    train, cv = weekly
    with pytest.raises(ValueError, match="train"):
        mase(pd.concat([train, train]), cv)


def test_history_of_several_series_is_refused_for_one(rng):
    table = pd.DataFrame({"date": DAYS[:300].repeat(3), "asset": list("abc") * 300, "m": 0.0})
    table["y"] = (rng.normal(size=(300, 3)) + np.array([0, 50, 100])).ravel()
    with pytest.raises(ValueError, match="train"):
        ovs.evaluate(table[600::3].drop(columns="asset"), horizon=1, metrics="mase", train=table[:600])


@pytest.mark.parametrize("history", [[0.0], [0.3, 0.1 + 0.2]])
def test_a_series_with_a_flat_history_is_left_out_and_counted(weekly, history):
    train, cv = weekly
    flat = train.assign(unique_id="new", y=np.resize(history, 140))
    found = mase(pd.concat([train, flat]), pd.concat([cv, cv.assign(unique_id="new")]))
    assert (found["value"], found["omitted"]) == pytest.approx((mase(train, cv)["value"], 60))


def test_history_whose_times_have_another_name_is_refused(weekly):
    train, cv = weekly
    with pytest.raises(ValueError, match="timestamp"):
        mase(train.rename(columns={"ds": "timestamp"}), cv)


CALENDARS = [
    np.arange(60) * 5,
    *(pd.date_range("2020-03-01", periods=60, freq=each) for each in ("D", "B", "W", "ME", "QS", "bh")),
    pd.date_range("2020-03-28", periods=60, freq="h", tz="Europe/Rome"),
]


@given(st.integers(0, 10**6), st.sampled_from(CALENDARS), st.integers(1, 7), st.sampled_from([30, 60]))
@example(0, CALENDARS[6], 4, 30)  # a season of four hours is no week of four days
def test_scales_match_a_slow_loop_on_any_calendar(seed, times, lag, known):
    rng = np.random.default_rng(seed)
    y = pd.DataFrame(rng.normal(size=(60, 3)) * [1e9, 1, 1e-6])
    history = y.mask(rng.random(y.shape) < 0.1)[:known]
    series, step = np.nonzero(history.notna().to_numpy().T)
    train = pd.DataFrame({"unique_id": series, "ds": times[step], "y": y.to_numpy()[step, series]})
    series, cutoff = np.mgrid[:3, 35:59].reshape(2, -1)
    cv = pd.DataFrame({"unique_id": series, "cutoff": times[cutoff], "ds": times[cutoff + 1], "m": 0.0})
    cv["y"] = y.to_numpy()[cutoff + 1, series]
    scales = history.diff(lag).abs().reindex(range(60)).expanding().mean().to_numpy()[cutoff, series]
    found = ovs.evaluate(cv, metrics="mase", models="m", train=train.sample(frac=1, random_state=0), seasonality=lag)
    assert found.scores["mase"].value == pytest.approx(np.mean(cv["y"].abs() / scales))


@pytest.mark.parametrize("to_table", [pd.DataFrame, lambda table: dd.from_pandas(table, 3)])
def test_series_without_a_scale_are_named_or_refused(weekly, to_table):
    train, cv = weekly
    table = to_table(pd.concat([cv, cv.assign(unique_id="unseen")], ignore_index=True))
    assert "1 series (unseen)" in " ".join(str(ovs.evaluate(table, metrics="mase", train=train)).split())
    with pytest.raises(ValueError, match="unseen"):
        ovs.evaluate(table, metrics="mase", train=train, nan_policy="raise")


def test_a_skforecast_backtest_does_not_see_later_history(rng):
    y = pd.Series(rng.normal(size=200))
    table = pd.DataFrame({"fold": np.arange(100) // 5, "pred": 0.0, "y": y[100:]})
    first, second = (ovs.evaluate(table, metrics="mase", train=each) for each in (y, y.where(y.index < 199, 1e6)))
    assert first.sentence() == second.sentence()


def test_scaled_wis_and_percent_bias(rng):
    y, train = rng.gamma(3, size=(2, 200))
    quantiles = {"m": pd.DataFrame({0.1: 1.0, 0.5: 2.5, 0.9: 5.0}, range(200))}
    scaled, plain = (ovs.score(y, quantiles, name, horizon=1, train=train) for name in ("scaled_wis", "wis"))
    assert scaled.value == pytest.approx(plain.value / np.abs(np.diff(train)).mean())
    found = ovs.score(y, train, "percent_bias", horizon=1)
    assert found.value == pytest.approx((train - y).sum() / y.sum())
    linear = ovs.mean((train - y - found.value * y) / y.mean(), horizon=1)
    assert found.standard_error == pytest.approx(linear.standard_error)


@pytest.mark.parametrize("is_kept", [lambda days: days.day_of_week < 6, lambda days: (days.day**2 % 7) < 2])
def test_a_sparse_history_is_still_matched_by_time(weekly, is_kept):
    train, cv = weekly
    kept = np.asarray(is_kept(pd.DatetimeIndex(train["ds"])))
    assert mase(train[kept], cv)["value"] == pytest.approx(mase(train.assign(y=train["y"].where(kept)), cv)["value"])


def test_a_stray_saturday_is_refused_for_a_week_of_five_days(weekly):
    train, cv = (each[(each["ds"].dt.day_of_week < 5) | (each["ds"] == DAYS[5])] for each in weekly)
    with pytest.raises(ValueError, match="Saturday"):
        ovs.evaluate(cv, metrics="mase", train=train, seasonality=5)
