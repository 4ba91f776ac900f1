"""Scores that the user worked out: running totals are refused, and losses are not tested against zero."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import overlapstats as ovs
from validation import histories


@given(st.integers(0, 10**6), st.integers(500, 5000), st.floats(-0.1, 0.1), st.booleans())
def test_a_running_total_is_refused(seed, n, trend, compounded):
    total = np.random.default_rng(seed).normal(trend, 1, n).cumsum()
    with pytest.raises(ValueError, match="random walk.*returns"):
        ovs.mean(np.exp(0.01 * total) if compounded else total, horizon=1)


def test_a_running_total_does_not_stop_the_other_columns(rng):
    returns = rng.normal(size=600)
    table = pd.DataFrame({"returns": returns, "equity": returns.cumsum()})
    found = ovs.mean(table, horizon=1)
    assert found["returns"].low == ovs.mean(returns, horizon=1).low
    assert np.isnan(found["equity"].pvalue)
    assert "random-walk" in found["equity"].flags
    with pytest.raises(ValueError, match="'equity'.*random walk"):
        ovs.confidence_set(table, horizon=1, higher_is_better=True)
    with pytest.raises(ValueError, match="random walk"):
        ovs.monitor(found["equity"])
    with pytest.raises(ValueError, match="random walk"):
        ovs.sharpe(100 + table["equity"], horizon=1)


@given(st.integers(0, 1000), st.floats(0, 4), st.floats(0.1, 0.9))
def test_losses_with_a_break_are_not_a_running_total(seed, power, when):
    losses = np.abs(np.random.default_rng(seed).normal(size=600))
    losses[int(600 * when) :] += 2**power
    assert ovs.mean(losses, horizon=1).standard_error > 0


def test_declared_losses_are_a_running_total_only_if_they_never_fall(rng):
    assert ovs.mean(np.abs(rng.normal(size=600).cumsum()), horizon=1, higher_is_better=False).standard_error > 0
    with pytest.raises(ValueError, match="random walk"):
        ovs.mean(np.abs(rng.normal(size=600)).cumsum(), horizon=1, higher_is_better=False)


def test_real_losses_are_not_taken_for_running_totals():
    for _, tasks in histories.everything():
        for task in tasks:
            for n in (*task.sizes, len(task.scores)):
                windows = task.scores[: len(task.scores) // n * n, :3].T.reshape(-1, n).T
                assert not any("random-walk" in flags for flags in ovs.mean(windows, horizon=task.horizon).flags)


def test_losses_are_tested_against_a_baseline_and_never_against_zero(rng):
    losses = pd.DataFrame(rng.lognormal(size=(300, 2)), columns=["a", "b"])
    found = ovs.evaluate(losses, y=None, time=None, higher_is_better=False, horizon=1, baseline="b").to_frame()
    assert list(found["pvalue"].notna()) == list(found["baseline"].notna())


def test_an_equity_curve_is_not_taken_for_scores(rng):
    curve = pd.DataFrame({"date": range(750), "equity": 1e4 * np.cumprod(1 + rng.normal(-0.0004, 0.004, 750))})
    said = str(ovs.evaluate(curve, y=None, higher_is_better=True, horizon=1))
    assert "returns" in said
    assert "significantly better" not in said


def test_losses_are_not_tested_against_zero(rng):
    losses = pd.DataFrame({"task": range(40), "a": rng.lognormal(-0.7, 0.3, 40), "b": rng.lognormal(0, 0.3, 40)})
    found = ovs.evaluate(losses, y=None, higher_is_better=False, over="entity", entity="task")
    assert "no-skill" not in found.sentence()


def test_whether_a_column_holds_losses_does_not_depend_on_its_neighbours(rng):
    table = pd.DataFrame({"losses": rng.lognormal(size=300), "gaps": rng.normal(size=300)})
    assert list(np.isnan(ovs.mean(table, horizon=1, higher_is_better=False).pvalue)) == [True, False]
