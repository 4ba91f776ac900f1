"""Sibling calls agree."""

import numpy as np
import pandas as pd
import pytest

import overlapstats as ovs


def test_the_same_losses_get_the_same_interval(sums):
    a, b = sums(400, 20, 2).T
    y, p = (a > 0) * 1.0, 1 / (1 + np.exp(-0.6 * (a + b)))
    brier, mse = (ovs.compare(y, p, 0.5, metric, horizon=20) for metric in ("brier", "mse"))
    losses = ovs.mean((p - y) ** 2, baseline=(0.5 - y) ** 2, horizon=20)
    assert brier.low == pytest.approx(mse.low) == losses.low


def test_iterating_gives_each_model_once(sums):
    estimate = ovs.mean(pd.DataFrame(sums(200, 1, 3), columns=[1, 5, 20]), horizon=1)
    assert [each.names[0] for each in estimate] == [1, 5, 20]


def test_clark_west_does_not_call_the_larger_error_better(sums):
    signal, noise, other = sums(2000, 1, 3).T
    y, model = 0.3 * signal + noise, pd.Series(0.3 * signal + 0.8 * other, name="model")
    assert ovs.compare(y, model, 0, "mse", horizon=1, nested=True).better != "model"


DAYS = pd.bdate_range("2010-01-01", periods=2600)


def test_missed_days_do_not_shrink_an_annual_sharpe_ratio(rng):
    returns = pd.Series(rng.normal(0.1, 1, 1000), DAYS[:1000])
    panel = pd.DataFrame(dict.fromkeys(range(20), returns)).rename_axis(index="date", columns="asset").stack()
    panel = panel[(rng.random(len(panel)) < 0.7) | (panel.index.get_level_values("asset") == 0)]
    whole, held = (ovs.sharpe(each, horizon=1, periods_per_year=252).value for each in (returns, panel))
    assert held == pytest.approx(whole)


def test_a_wide_frame_obeys_nan_policy(sums):
    y = pd.DataFrame(sums(200, 1, 5), DAYS[:200])
    prediction = 0.1 * y
    prediction.iloc[3, 3] = np.nan
    with pytest.raises(ValueError, match="nan_policy"):
        ovs.score(y, prediction, "mse", horizon=1, nan_policy="raise")
