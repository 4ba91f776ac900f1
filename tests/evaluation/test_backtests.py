import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import stats

import overlapstats as ovs


def backtest(series=12, cutoffs=60, steps=3, stagger=0):
    """Random walks. `early` knows the next step's change, `always` knows half of the whole change."""
    walks = 50 + np.random.default_rng(0).normal(size=(series, 20 + cutoffs + steps)).cumsum(axis=1)
    owner, cutoff, step = (each.ravel() for each in np.mgrid[:series, 19 : 19 + cutoffs, 1 : steps + 1])
    y, naive = walks[owner, cutoff + step], walks[owner, cutoff]
    table = pd.DataFrame({"unique_id": owner, "cutoff": cutoff + stagger * owner, "y": y, "naive": naive})
    table = table.assign(
        ds=table.cutoff + step, always=(y + naive) / 2 + np.sin(y * 99) / 9, early=np.where(step == 1, y * 1.001, naive)
    )
    limits = {
        f"{name}-{side}-80": table[name] + sign * 1.28 * step**0.5
        for name in ("naive", "always", "early")
        for side, sign in (("lo", -1), ("hi", 1))
    }
    owner, step = (each.ravel() for each in np.mgrid[:series, :20])
    return table.assign(**limits), pd.DataFrame(
        {"unique_id": owner, "ds": step + stagger * owner, "y": walks[owner, step]}
    )


@given(st.integers(1, 50))
def test_each_series_may_count_its_own_steps(stagger):
    found, expected = (
        ovs.evaluate(table, metrics="mase", train=train, align="end")
        for table, train in (backtest(4, 12, 2, each) for each in (stagger, 0))
    )
    assert found.models == ["naive", "always", "early"]
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())


def test_each_horizon_has_its_own_overlap():
    table, _ = backtest()
    found = (
        ovs.evaluate(table, metrics="mae", baseline="naive")
        .by("step")
        .query("model == 'always'")
        .dropna(subset="baseline")
    )
    for step, row in zip((1, 2, 3), found.itertuples(), strict=True):
        rows = table[table.ds - table.cutoff == step]
        alone = ovs.compare(rows.y, rows.always, rows.naive, "mae", labels=ovs.Labels(rows.cutoff, end=rows.ds))
        assert (row.step, row.value, row.low, row.pvalue) == pytest.approx((step, alone.value, alone.low, alone.pvalue))


def test_any_horizon_is_not_every_horizon():
    found = ovs.evaluate(backtest()[0], metrics="mae", baseline="naive").across().set_index("model")
    assert found.better_in.to_dict() == {"always": 3, "early": 1} and (found.any_pvalue < 0.01).all()
    assert found.every_pvalue["always"] < 0.01 and found.every_pvalue["early"] == 1


@pytest.mark.parametrize("over", ["entity", "group"])
def test_across_series_each_series_or_cluster_is_one_observation(over):
    table = backtest(40, 2)[0].assign(group=lambda rows: (rows.unique_id // 2).astype(str))
    found = ovs.evaluate(table, metrics="mae", baseline="naive", over=over)
    gaps = ((table.y - table.always).abs() - (table.y - table.naive).abs()).groupby(
        table["group" if over == "group" else "unique_id"]
    )
    row = found.to_frame().query("model == 'always'").iloc[-1]
    assert (row.value, row.standard_error, row.win_rate) == pytest.approx(
        (gaps.mean().mean(), stats.sem(gaps.mean()), 1)
    )
    assert "conditional on this period" in found.sentence()
    assert "over='entity'" in ovs.evaluate(table, metrics="mae").sentence()


@pytest.mark.parametrize("options", [{}, {"over": "entity"}, {"relative": True}])
def test_dask_gives_the_same_backtest(options):
    table, train = backtest(stagger=2)
    options |= {"metrics": ["mase", "rmsse", "wape", "bias", "wis", "coverage:80"], "train": train, "baseline": "naive"}
    here, there = (ovs.evaluate(each, align="end", **options) for each in (table, dd.from_pandas(table, npartitions=3)))
    pd.testing.assert_frame_equal(here.to_frame(), there.to_frame(), rtol=1e-6)
    pd.testing.assert_frame_equal(here.by("step"), there.by("step"), rtol=1e-6)


def test_a_few_large_series_are_flagged_unless_the_loss_is_scaled():
    table, train = backtest(30)
    for each in (table, train):
        each.loc[each.unique_id == 0, each.columns.difference(["unique_id", "ds", "cutoff"])] *= 1000
    flags = ovs.evaluate(table, metrics=["mse", "mase"], train=train).to_frame().set_index("metric")["flags"]
    assert flags["mse"].str.contains("few-series").all() and not flags["mase"].str.contains("few-series").any()


def test_a_papers_table_has_stars_and_fits_a_page(tmp_path):
    found = ovs.evaluate(backtest(steps=12)[0], metrics="rmse", baseline="naive", relative=True)
    stars = found.table(by="step", cells="stars")
    assert (
        stars.shape == (2, 12) and stars.loc["always"].iloc[0].startswith("0.5") and "*" in stars.loc["always"].iloc[0]
    )
    assert "*" not in stars.loc["early"].iloc[5]
    assert max(map(len, found.table(by="step").to_markdown().splitlines())) < 110
    assert "tabular" in stars.export(tmp_path / "t.tex").read_text()


def test_groups_that_share_dates_are_contrasted_date_by_date(panel):
    panel["side"] = np.where(panel.asset < "E", "a", "b")
    found = ovs.evaluate(panel, horizon=5, entity="asset", models="good").contrast("side").iloc[0]
    losses = ((panel.y - panel.good) ** 2).groupby([panel.date, panel.side]).mean().unstack()
    expected = ovs.mean(losses.b - losses.a, horizon=5)
    assert (found.value, found.standard_error) == pytest.approx((expected.value, expected.standard_error), rel=0.05)


def test_interleaved_groups_are_contrasted_as_a_regression_on_their_indicator(panel):
    panel["late"] = panel.date.dt.day > 15
    method = ovs.NeweyWest(lags=6)
    found = ovs.evaluate(panel, horizon=5, entity="asset", models="good", method=method).contrast("late").iloc[0]
    labels = ovs.Labels(panel.date, horizon=5)
    expected = ovs.regress((panel.y - panel.good) ** 2, panel.late * 1.0, labels=labels, method=method)
    assert (found.value, found.standard_error) == pytest.approx((expected.value[1], expected.standard_error[1]))


def test_each_of_several_outcomes_has_its_own_overlap(panel):
    options = {"entity": "asset", "metrics": "rank_ic", "models": "good"}
    found = ovs.evaluate(panel, y=["y", "noise"], horizon=[5, 1], **options).to_frame()
    alone = [ovs.evaluate(panel, y=y, horizon=h, **options).to_frame().low[0] for y, h in (("y", 5), ("noise", 1))]
    assert found.low.tolist() == pytest.approx(alone)


@pytest.mark.parametrize("by_date", [True, False])
def test_very_many_alike_series_are_not_taken_for_a_few_large_ones(by_date, rng):
    series, step = np.mgrid[:100_000, :28].reshape(2, -1, order="F" if by_date else "C")
    table = pd.DataFrame({"id": series, "date": step, "y": rng.standard_t(3, len(step)), "m": 0.0})
    losses = np.sort(np.bincount(series, table.y**2))
    assert losses[-5000:].sum() < 0.35 * losses.sum()
    assert "few-series" not in ovs.evaluate(table, entity="id", horizon=1).scores["mse"]["m"].flags
