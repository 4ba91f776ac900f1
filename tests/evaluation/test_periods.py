"""What is said of parts of the sample is true of those parts, and one hypothesis has one verdict."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import overlapstats as ovs


def stormy_start(seed=0):
    """`a` is far better in two wild years, and a tenth worse on every row of six calm ones."""
    dates = pd.bdate_range("2010", "2017-12-31")
    is_early = dates.year < 2012
    y, error = np.random.default_rng(seed).normal(size=(2, len(dates))) * np.where(is_early, 5, 1)
    factor = np.where(is_early, 0.3, 1.1) + 0.01 * np.cos(np.arange(len(dates)))
    return pd.DataFrame({"date": dates, "y": y, "c": y + error, "a": y + error * factor})


@pytest.mark.parametrize("metric", ["mse", "rmse", "r2", "pearson", "wape", "mae"])
def test_years_won_are_those_of_the_breakdown(metric):
    found = ovs.evaluate(stormy_start(), horizon=1, baseline="c", metrics=metric, confidence_level=0.5)
    years = found.by("year").dropna(subset="baseline")
    won = (years["value"] * (1 if metric in ("r2", "pearson") else -1) > 0).sum()
    assert f"better in {won} of 8 years" in found.sentence()


@pytest.mark.parametrize(("metric", "relative"), [("mse", True), ("rmse", True), ("rmse", False), ("pearson", False)])
def test_a_moving_value_is_that_of_its_window(metric, relative):
    table = stormy_start()
    options = {"horizon": 1, "metric": metric, "relative": relative}
    moving = ovs.compare(table.y, table.a, table.c, **options).stability().to_frame(260)
    for first in (0, 400, len(moving) - 1):
        rows = table[first : first + 260]
        assert moving["value"][first] == pytest.approx(ovs.compare(rows.y, rows.a, rows.c, **options).value)


def test_wins_across_series_are_those_of_each_series():
    table = stormy_start().assign(unit=lambda rows: rows.date.dt.year)
    for metric in ("rmse", "wape"):
        found = ovs.evaluate(table, entity="unit", over="entity", baseline="c", metrics=metric).to_frame()
        assert found["win_rate"].dropna().item() == 0.25


@settings(max_examples=15)
@given(st.integers(0, 1000), st.booleans())
def test_rmse_and_mse_give_one_verdict(seed, relative):
    rng = np.random.default_rng(seed)
    errors = rng.normal(size=(300, 3)) * np.exp(rng.normal(size=(300, 1))) * [1, 1.2, 1.5]
    table = pd.DataFrame(errors, columns=["a", "b", "c"]).assign(y=0.0, date=range(300))
    mean, root = (ovs.evaluate(table, horizon=2, baseline="c", metrics=m, relative=relative) for m in ("mse", "rmse"))
    assert root.differences["rmse"].pvalue == pytest.approx(mean.differences["mse"].pvalue)
    assert root.confidence_sets["rmse"].pvalues == pytest.approx(mean.confidence_sets["mse"].pvalues)
    gaps = root.differences["rmse"]
    null = 1 if relative else 0
    assert list(gaps.pvalue <= 0.05) == list((gaps.low > null) | (gaps.high < null))
    if relative:
        assert gaps.low**2 == pytest.approx(mean.differences["mse"].low)


def test_a_baseline_without_a_value_gives_one_decision_everywhere():
    found = ovs.evaluate(stormy_start().assign(c=0.0), horizon=1, baseline="c", metrics="pearson")
    assert found.decide("a") == "better"
    assert found.across("year")["better_in"][found.across("year")["model"] == "a"].item() == 8
    assert found.table("year", "stars").loc["a"].str.endswith("*").all()


def test_an_empty_side_is_not_passed_over():
    with pytest.raises(ValueError, match="baseline 'c' has no values"):
        ovs.evaluate(stormy_start().assign(c=np.nan), horizon=1, baseline="c")
    found = ovs.evaluate(stormy_start().assign(a=np.nan), horizon=1, models=["a"], baseline="c")
    assert found.sentence().startswith("No interval or verdict")


def test_clark_and_west_never_say_better():
    table = stormy_start().assign(a=lambda rows: 3 * rows.y)
    found = ovs.evaluate(table, horizon=1, baseline="c", nested=True)
    assert "minus c, adjusted" in repr(found)
    with pytest.raises(ValueError, match="nested"):
        found.across("year")
