"""Results say what they are of, and which way is better."""

import numpy as np
import pandas as pd
import pytest

import overlapstats as ovs


def test_joint_limits_do_not_depend_on_how_the_estimate_was_printed(sums):
    y, a, b = sums(300, 20, 3).T
    models = np.c_[0.5 * y + 0.3 * a, 0.3 * b]
    plain, one_sided = (
        ovs.compare(y, models, 0, "mse", horizon=20, alternative=each) for each in ("two-sided", "less")
    )
    assert ovs.step_down(plain).low == pytest.approx(ovs.step_down(one_sided).low)


def test_bare_columns_say_which_way_is_better(rng):
    returns = pd.DataFrame(rng.normal([0.001, -0.001], 0.01, (3000, 2)), columns=["earns", "loses"])
    assert "lower is better" in str(ovs.step_down(returns, 0, horizon=1))
    assert "lower is better" in str(ovs.confidence_set(returns, horizon=1))


def test_the_sharpe_ratio_of_20_step_returns_is_not_called_per_step(sums):
    assert "per step" not in str(ovs.deflated_sharpe(sums(2000, 20, 2) + 0.15, horizon=20))


def test_one_more_trial_barely_moves_the_deflated_sharpe_ratio(rng):
    returns = 0.04 + rng.normal(size=(3000, 1)) + 0.3 * rng.normal(size=(3000, 200))
    at_200, at_201 = (ovs.deflated_sharpe(returns, horizon=1, n_trials=n).probability for n in (200, 201))
    assert abs(at_200 - at_201) < 0.02


def test_no_model_is_best_without_a_direction(rng):
    losses = rng.lognormal([0, 1], 0.3, (300, 2))
    with pytest.raises(ValueError, match="higher_is_better"):
        ovs.winner(ovs.mean(losses, horizon=1))
    best = ovs.winner(ovs.mean(losses, horizon=1), higher_is_better=False)
    assert [best.name] == ovs.confidence_set(losses, horizon=1).included


def test_a_stated_direction_never_contradicts_a_metrics(panel):
    with pytest.raises(ValueError, match="contradicts"):
        ovs.evaluate(panel, horizon=5, metrics="mse", higher_is_better=True)
    with pytest.raises(ValueError, match="contradicts"):
        ovs.winner(ovs.score(panel.y, panel[["good", "noise"]], "mse", horizon=5), higher_is_better=True)
