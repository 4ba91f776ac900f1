"""Each allowance of the procedures for many models, against a closed form or a case in which it must show."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import overlapstats as ovs


def gains(values, **options):
    return ovs.mean(values, **{"horizon": 1, "higher_is_better": True} | options)


def test_copies_count_once_and_unseen_trials_count_in_full(rng):
    returns = rng.normal(0.15, 1, 400)
    copies = gains(np.c_[returns, returns])
    alone = copies.pvalue[0] / 2
    assert ovs.step_down(copies).pvalue == pytest.approx(max(alone, 1 / 2000))
    assert ovs.step_down(copies, n_trials=10).pvalue == pytest.approx(5 * max(alone, 1 / 2000))


def test_a_model_on_few_of_the_steps_counts_by_bonferroni(rng):
    returns = rng.normal(0.12, 1, 400)
    both = gains(np.c_[returns, np.r_[returns[:230], np.full(170, np.nan)]], nan_policy="omit")
    assert ovs.step_down(both).adjusted_pvalues == pytest.approx(ovs.adjust_pvalues(both.pvalue / 2))


def test_a_joint_test_weighs_entries_on_different_steps_by_their_own_errors(rng):
    table = np.full((2000, 2), np.nan)
    table[:1000, 0], table[1000:, 1] = rng.normal(0.1, 1, (2, 1000))
    found = gains(table, nan_policy="omit", method=ovs.NeweyWest(lags=0))
    assert found.joint_test().statistic == pytest.approx(((found.value / found.standard_error) ** 2).sum(), rel=0.01)


def test_trials_without_scores_add_to_the_winners_luck_and_to_the_deflation(rng):
    returns = rng.normal(size=(500, 1)) + 0.01 * rng.normal(size=(500, 3))
    few, many = (ovs.winner(gains(returns), n_trials=count) for count in (3, 300))
    assert many.value < few.value - few.standard_error
    deflated = ovs.deflated_sharpe(returns, horizon=1, n_trials=300)
    best_of_300 = stats.norm.ppf([1 - 1 / 300, 1 - 1 / (300 * np.e)]) @ [1 - np.euler_gamma, np.euler_gamma]
    assert deflated.expected_maximum == pytest.approx(best_of_300 * deflated.standard_error, rel=0.01)


def test_a_monitor_waits_for_the_long_labels_of_a_step(rng):
    start, length = (each.ravel() for each in np.meshgrid(np.arange(400), [1, 12]))
    has_ended = start + length <= 400
    labels = ovs.Labels(start[has_ended], end=(start + length)[has_ended])
    steps = ovs.monitor(ovs.mean(rng.normal(size=has_ended.sum()), labels=labels), planned_steps=395).to_frame()[
        "steps"
    ]
    assert 370 < steps.max() <= 389


@pytest.mark.parametrize("echo", [0, -0.8])
def test_a_looks_level_rests_on_no_more_steps_than_the_labels_have(rng, echo):
    shocks = rng.normal(size=401)
    returns = shocks[1:] + echo * shocks[:-1]
    look = ovs.monitor(gains(returns)).to_frame().iloc[-1]
    seen = returns[: int(look["steps"])]
    share = min(gains(seen).effective_n, len(seen)) / 15
    z = np.sqrt((1 + 1 / share) * (np.log1p(share) - 2 * np.log(0.05))) - 0.15
    assert look["high"] == pytest.approx(gains(seen, confidence_level=1 - 2 * stats.norm.sf(z)).high)


def test_the_backtests_range_holds_at_the_level_of_both_samples(rng):
    earlier, later = rng.normal(size=(2, 200))
    watch = ovs.monitor(gains(later), backtest=gains(earlier, method=ovs.NeweyWest()))
    steps = watch.to_frame()["steps"].iloc[-1]
    share = 1 / (1 / steps + 1 / 200) / 15
    z = np.sqrt((1 + 1 / share) * (np.log1p(share) - 2 * np.log(0.05))) - 0.15
    strict = gains(earlier, method=ovs.NeweyWest(), confidence_level=1 - 2 * stats.norm.sf(z))
    assert watch.predicted == pytest.approx(strict.prediction_interval(steps))


def test_slow_swings_widen_the_range_of_a_long_future(rng):
    """The standard error is of 77 terms, which dilute a swing that the slowest four show in full."""
    swinging = gains(rng.normal(size=2000) + np.cos(np.pi * (np.arange(2000) + 0.5) / 2000))
    assert swinging.prediction_interval(2000)[1] - swinging.value > 2 * (swinging.high - swinging.value)


@pytest.fixture
def halves(rng):
    return pd.DataFrame({"date": range(24), "half": np.repeat(["a", "b"], 12), "m": rng.normal(size=24)})


def test_a_contrast_allows_for_its_second_mean(halves):
    deviations = halves["m"] - halves.groupby("half")["m"].transform("mean")
    plain = ovs.mean(2 * deviations * np.repeat([-1, 1], 12), horizon=1).standard_error
    found = ovs.evaluate(halves, y=None, horizon=1).contrast("half")
    assert found["standard_error"].item() == pytest.approx(plain * np.sqrt(1 + 1 / 24), rel=0.003)


def test_a_tie_is_half_a_win_and_a_loss_is_no_win_anywhere(rng):
    table = pd.DataFrame({"task": range(8), "base": 1.5, "m": [1.5] * 4 + [1.1, 1.2, 1.3, 1.9]})
    options = {"y": None, "baseline": "base", "higher_is_better": False}
    assert ovs.evaluate(table, entity="task", over="entity", **options).to_frame()["win_rate"].iloc[-1] == 5 / 8
    worse = pd.DataFrame({"date": range(200), "fold": np.arange(200) // 100, "base": 1.5, "m": 2 + rng.random(200)})
    found = ovs.evaluate(worse, horizon=1, **options).across("fold")
    assert (found["better_in"].item(), found["any_pvalue"].item()) == (0, 1)


def test_the_bias_of_a_slope_follows_its_formula(rng):
    shocks = rng.normal(size=(2, 121))
    x = pd.Series(shocks[0]).ewm(alpha=0.1, adjust=False).mean().to_numpy()[:-1]
    y = -shocks[0, 1:] + 0.3 * shocks[1, 1:]
    found = ovs.regress(y, x, horizon=1)
    centred = x - x.mean()
    p = centred[:-1] @ centred[1:] / (centred[:-1] @ centred[:-1])
    p += (1 + 3 * p) / 120
    loading = np.linalg.lstsq(np.c_[np.ones(119), x[:-1], x[1:]], y[:-1])[0][2]
    at_zero_level = ovs.regress(y, x, horizon=1, confidence_level=1e-9)
    assert found.value[1] - at_zero_level.low[1] == pytest.approx(-loading * (1 + 3 * p) / 120, rel=1e-6)
