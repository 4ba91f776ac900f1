"""An evaluation is a value, and one model or row does not colour another."""

import pickle

import numpy as np
import pandas as pd
import pytest

import overlapstats as ovs

DAYS = pd.bdate_range("2010-01-01", periods=2600)


@pytest.fixture
def table(rng):
    y = rng.normal(size=400)
    return pd.DataFrame({"date": DAYS[:400], "y": y, "a": 0.14 * y + rng.normal(0, 0.4, 400), "zero": 0.0, "g": "all"})


def test_editing_the_table_does_not_change_a_breakdown(table):
    found = ovs.evaluate(table, horizon=1, models=["a"])
    table.loc[:, "a"] = 100.0
    assert found.by("g")["value"][0] == pytest.approx(found.to_frame()["value"][0])


def test_an_evaluation_can_be_pickled(table):
    found = ovs.evaluate(table, horizon=1, baseline="zero")
    assert pickle.loads(pickle.dumps(found)).sentence() == found.sentence()


def test_one_models_flags_do_not_depend_on_another(rng):
    frame = pd.DataFrame({"date": np.arange(100).repeat(12), "asset": np.tile(range(12), 100)})
    frame = frame.assign(y=rng.normal(size=1200), a=rng.normal(size=1200))
    frame["big"] = frame["a"] + 300 * (frame["asset"] == 0)
    found = ovs.evaluate(frame, horizon=1, entity="asset", models=["big", "a"]).to_frame()
    assert ["few-series" in flags for flags in found.set_index("model")["flags"][["big", "a"]]] == [True, False]


def test_row_order_does_not_make_a_leak(rng):
    level = rng.normal(1, 1, 500).cumsum()
    frame = pd.DataFrame({"date": range(499), "y": level[1:], "naive": level[:-1]})
    ordered, shuffled = (
        ovs.evaluate(each, horizon=1).sentence() for each in (frame, frame.sample(frac=1, random_state=0))
    )
    assert shuffled == ordered


def test_an_evaluation_of_a_lambda_can_be_pickled_and_broken_down(table):
    found = ovs.evaluate(table, horizon=1, baseline="zero", metrics=lambda y, p: abs(y - p) ** 1.5)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(found)).by("g"), found.by("g"))


def test_a_ratio_and_a_difference_are_told_apart(table):
    found = ovs.evaluate(table, horizon=1, baseline="zero", metrics=["mae", "r2"], relative=True)
    for frame in (found.to_frame(), found.by("g")):
        assert list(frame["against"].dropna()) == ["ratio", "difference"]
    assert list(found.table(by="g")) == ["MAE / zero, all", "R-squared against the sample mean - zero, all"]


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_edits_to_a_borrowed_array_do_not_reach_it(rng, library):
    y, m = rng.normal(size=(2, 100))
    columns = {"date": np.arange(100), "y": y, "m": m, "fold": np.arange(100) // 50}
    module = pytest.importorskip(library)
    found = ovs.evaluate(module.DataFrame(columns) if library == "polars" else module.table(columns), horizon=1)
    m[:] = y
    assert found.by("fold")["value"].mean() == pytest.approx(found.scores["mse"].value)
