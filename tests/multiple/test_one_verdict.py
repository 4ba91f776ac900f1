"""The parts of a result tell one story."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from arch.data import sp500
from skfolio.datasets import load_sp500_index

import overlapstats as ovs


@pytest.fixture(scope="module")
def volatility():
    """The README's table. The blend beats the year in 15 of 19 calendar years."""
    returns = sp500.load()["Adj Close"].pct_change() * 100
    table = returns.rolling(21).std().shift(-21).to_frame("y")
    table = table.assign(month=returns.rolling(21).std(), year=returns.rolling(252).std())
    return table.assign(blend=(table["month"] + table["year"]) / 2).dropna()


def test_the_best_set_does_not_depend_on_the_names_of_series(rng):
    size = np.sort(rng.lognormal(size=400))
    losses = pd.DataFrame({name: size * k * rng.uniform(0.9, 1.1, 400) for name, k in {"good": 1, "double": 2}.items()})
    found = ovs.evaluate(losses.assign(item=range(400)), y=None, entity="item", over="entity", higher_is_better=False)
    assert [each.included for each in found.confidence_sets.values()] == [["good"]]


def test_the_best_set_agrees_with_the_verdict(volatility):
    found = ovs.evaluate(volatility, horizon=21, metrics="mae", baseline="year")
    beaten = found.to_frame()["adjusted_pvalue"].min() < 0.05
    assert beaten == ("year" not in found.confidence_sets["mae"].included)


def test_the_winners_interval_agrees_with_its_pvalue(rng):
    for _ in range(300):
        y, predictions = rng.normal(size=60), rng.standard_t(3, (60, 3))
        best = ovs.winner(ovs.compare(y, 1.3 * predictions[:, 1:], predictions[:, 0], "mae", horizon=1))
        assert (best.pvalue < 0.05) == (best.low > 0 or best.high < 0)


def test_the_winner_of_a_grid_agrees_with_step_down():
    price = load_sp500_index().iloc[:, 0][:"2012"]
    rules = {}
    for fast, slow in product((15, 40, 50), (200, 250)):
        held = (price.rolling(fast).mean() > price.rolling(slow).mean()).shift(fill_value=False)
        rules |= {f"{fast}, {slow}, {side}": side * price.pct_change() * held for side in (1, -1)}
    found = ovs.sharpe(pd.DataFrame(rules)[250:], horizon=1)
    assert ovs.step_down(found).adjusted_pvalues.min() < 0.02
    assert ovs.winner(found).pvalue < 0.05


def test_a_hit_rates_interval_agrees_with_its_pvalue(rng):
    y = rng.normal(0.3, 1, 200)
    found = ovs.score(y, 0.2 * y[:, None] + rng.normal(0.3, 1, (200, 300)), "hit_rate", horizon=1)
    assert list(found.pvalue < 0.05) == list((found.low > found.null) | (found.high < found.null))
