"""Estimates that a few steps carry."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import overlapstats as ovs

DAYS = pd.date_range("2022-01-03", periods=600)


def false_findings(make, runs=200):
    """The share of runs in which the slope is significant. A refusal is no finding."""
    found = 0
    for _ in range(runs):
        y, x = make()
        try:
            found += ovs.regress(y, x, horizon=1).pvalue[1] < 0.05
        except ValueError:
            continue
    return found / runs


@pytest.mark.parametrize("events", [2, 5])
def test_a_rare_dummy(rng, events):
    assert false_findings(lambda: (rng.normal(size=1000), 1.0 * (rng.permutation(1000) < events))) <= 0.08


def test_one_spike_is_no_autocorrelation(rng):
    def make():
        gap = rng.normal(size=728)
        gap[400:402] = rng.choice([-60, 60], 2)
        return gap[1:], gap[:-1]

    assert false_findings(make) <= 0.08


def test_independent_breaches_do_not_predict_each_other(rng):
    def make():
        breach = 1.0 * (rng.random(1001) < 0.01)
        return breach[1:], breach[:-1]

    assert false_findings(make) <= 0.08


@given(st.integers(0, 10**6), st.integers(1, 30))
def test_a_dummys_degrees_of_freedom_come_from_its_events(seed, events):
    rng = np.random.default_rng(seed)
    y, x = rng.normal(size=1000), 1.0 * (rng.permutation(1000) < events)
    found = ovs.regress(y, x, horizon=1)
    assert found.standard_error[0] > 0
    if events < 4:
        assert np.isnan(found.pvalue[1]) and "carried-by-few" in found.flags[1]
        return
    blocks = np.add.reduceat((x - x.mean()) ** 2, np.arange(0, 1000, 6))
    carrying = blocks.sum() ** 2 / (blocks @ blocks)
    assert found.df[1] == pytest.approx(min(1.6 * carrying ** (2 / 3), events - 1), abs=0.55)


@pytest.mark.parametrize("metric", ["pearson", "spearman", "auc"])
def test_a_correlation_with_two_events_is_refused(rng, metric):
    with pytest.raises(ValueError, match="carry"):
        ovs.score(1.0 * (rng.permutation(500) < 2), rng.normal(size=500), metric, horizon=1)


def test_a_small_group_without_a_miss_is_no_finding(rng):
    y = rng.integers(2, size=1000)
    is_right = (rng.random(1000) < 0.9) | (np.arange(1000) >= 990)
    table = {"date": range(1000), "y": y, "m": np.where(is_right, y, 1 - y), "late": np.arange(1000) >= 990}
    assert ovs.evaluate(table, horizon=1, models="m", metrics="accuracy").contrast("late")["pvalue"].item() > 0.2


def rare(rng, events=8):
    return 1.0 * (rng.random(1000) < 0.05), 1.0 * (rng.permutation(1000) < events)


def joint(rng):
    y, x = rare(rng)
    return ovs.regress(y, {"x": x, "z": rng.normal(size=1000)}, horizon=1).joint_test([0.05, 0, 0]).pvalue


def across_outcomes(rng):
    Y = 1.0 * (rng.random((1000, 3)) < 0.05)
    return ovs.regress(Y, {"x": rare(rng)[1]}, horizon=1).coefficient("x").joint_test().pvalue


def shared_dates(rng):
    table = {
        "date": np.r_[:500, 200:210],
        "group": np.repeat(["a", "b"], [500, 10]),
        "hit": 0.5 + (rng.random(510) < 0.9),
    }
    return ovs.evaluate(table, y=None, horizon=1, entity="group").contrast("group")["pvalue"].item()


def auc(rng):
    return ovs.score(*rare(rng, 10), "auc", horizon=1).pvalue


def one_stray_class(rng):
    y, prediction = rng.integers(2, size=(2, 500))
    return ovs.compare(y, prediction, np.r_[2, prediction[1:]], "recall", horizon=1).pvalue


@pytest.mark.parametrize("test", [joint, across_outcomes, shared_dates, auc, one_stray_class])
def test_rare_outcomes_on_few_steps_are_no_finding(rng, test):
    found = 0
    for _ in range(100):
        with suppress(ValueError):
            found += test(rng) <= 0.05
    assert found <= 8


@pytest.mark.parametrize(("length", "horizon"), [(8, 1), (30, 1), (60, 1), (30, 5)])
def test_a_dummy_for_one_episode(rng, sums, length, horizon):
    x = 1.0 * (np.abs(np.arange(1000) - 400.25) < length / 2)
    pvalues = ovs.regress(sums(1000, horizon, 1000), x, horizon=horizon).coefficient("X").pvalue
    assert np.mean(pvalues <= 0.05) <= 0.08
