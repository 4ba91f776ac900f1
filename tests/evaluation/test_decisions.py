"""Decisions, stability, the printout, the report's first screen and a paper's table."""

import json
import re
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, strategies as st
from scipy import fft

import overlapstats as ovs

DAYS = pd.bdate_range("2015-01-01", periods=1500)


def table_of(seed=0, n=1500, **sizes):
    errors = np.random.default_rng(seed).normal(size=(n, 1 + len(sizes)))
    table = pd.DataFrame((errors[:, :1] + 0.5 * errors[:, 1:]) * list(sizes.values()), columns=list(sizes))
    return table.assign(date=DAYS[:n], y=0.0)


@given(st.integers(0, 10**6), st.floats(0.8, 1.2), st.sampled_from([0, 0.02, 0.2]), st.booleans())
def test_a_decision_is_the_first_that_the_interval_shows(seed, size, margin, relative):
    table = table_of(seed, 300, m=size, base=1)
    found = ovs.compare(table.y, table.m, table.base, "mae", horizon=1, relative=relative)
    low, high = found.low - found.null, found.high - found.null
    shown = {"better": high < 0, "no worse": high < margin, "worse": low > 0, "undecided": True}
    assert found.decide(margin) == next(name for name, holds in shown.items() if holds)
    evaluation = ovs.evaluate(table, horizon=1, metrics="mae", baseline="base", relative=relative)
    assert evaluation.decide("m", margin) == found.decide(margin)
    assert (
        ("undecided" in evaluation.sentence()) == ("undecided" in found.sentence()) == (found.decide() == "undecided")
    )


def test_no_worse_allows_for_the_other_models_and_the_family(ledger):
    table = table_of(m=1.02, base=1, a=2, b=2, c=2)
    alone = ovs.evaluate(table, horizon=1, models="m", baseline="base")
    strict = ovs.compare(table.y, table.m, table.base, "mse", horizon=1, confidence_level=1 - 0.05 / 4).high
    ledger.family("f").record_many({"a": 0.5, "b": 0.5, "c": 0.5})
    assert alone.decide("m", 0.99 * strict) == "no worse"
    for found in (ovs.evaluate(table, horizon=1, baseline="base"), alone.record(ledger.family("f"))):
        assert [found.decide("m", share * strict) for share in (0.99, 1.01)] == ["undecided", "no worse"]


@pytest.mark.parametrize(
    ("call", "match"),
    [
        (lambda t: ovs.mean(t.m, horizon=1).decide(), "higher_is_better"),
        (lambda t: ovs.score(t.y, t.m, "mse", horizon=1).decide(), "baseline"),
        (lambda t: ovs.compare(t.y, t.m, t.base, "mse", horizon=1, nested=True).decide(), "Clark"),
        (lambda t: ovs.evaluate(t, horizon=1, baseline="base").decide("m", -1), "margin"),
        (lambda t: ovs.evaluate(t, horizon=1, baseline="base").decide("base"), "tested models"),
        (lambda t: ovs.evaluate(t, horizon=1, baseline="base", nested=True, metrics="mae"), "mse"),
        (lambda t: ovs.evaluate(t, time=None, entity="date", over="entity").scores["mse"].stability(), "in time"),
    ],
)
def test_what_has_no_decision_is_refused(call, match):
    with pytest.raises(ValueError, match=match):
        call(table_of(m=1, base=1))


def test_the_steps_that_would_settle_it_do_so(rng):
    gains = rng.normal(size=2000)
    gains += 0.02 - gains.mean()
    more = re.search(r"about ([\d,]+) more steps", ovs.mean(gains, horizon=1, higher_is_better=True).sentence())[1]
    assert 2000 + int(more.replace(",", "")) == pytest.approx((2.8 / 0.02) ** 2, rel=0.3)


@pytest.mark.parametrize("late", [0, 700])
def test_the_sentence_gives_the_ratio_and_the_years(late):
    table = table_of(m=0.9, base=1)
    table.loc[: late - 1, "m"] = np.nan
    plain, relative = (ovs.evaluate(table, horizon=1, metrics="mae", baseline="base", relative=each) for each in (0, 1))
    assert plain.sentence() == relative.sentence()
    stated = [float(each) for each in re.findall(r"([\d.]+)%(?! interval)", plain.sentence())]
    ratio = relative.differences["mae"]["m"]
    assert stated == pytest.approx([100 - 100 * each for each in (ratio.value, ratio.high, ratio.low)], abs=0.51)
    if not late:
        won = (table.base.abs() - table.m.abs()).groupby(DAYS.year).sum() > 0
        assert f"better in {won.sum()} of {len(won)} years" in plain.sentence()


def test_the_printout_is_one_table_on_one_screen():
    table = table_of(a=0.8, b=0.99, c=1.2, base=1)
    table.loc[:20, ["a", "b", "c", "base"]] = np.nan
    text = str(ovs.evaluate(table, horizon=5, baseline="base"))
    assert len(text.splitlines()) <= 18 and text.count("95% interval  ") == 1
    assert "omitted" not in text and "chosen" not in text
    several = ovs.evaluate(table, horizon=5, baseline="base", metrics=["mse", "mae", "rmse"])
    assert str(several).count("95% interval  ") == 1 and "MAE and RMSE" in several.sentence()


def test_a_baseline_with_no_value_is_left_out(panel):
    text = str(ovs.evaluate(panel.assign(zero=0.0), horizon=5, entity="asset", metrics="rank_ic", baseline="zero"))
    assert text.startswith("good's rank IC") and "zero" not in text


def test_stability_matches_its_formula(rng):
    scores = rng.normal(size=400) + np.linspace(0, 0.3, 400)
    squares = np.vstack([fft.dct(scores, norm="ortho")[1:27], rng.normal(size=(100_000, 26))]) ** 2
    statistics = squares @ np.arange(1, 27) ** -2.0 / squares.sum(axis=1)
    found = ovs.mean(scores, horizon=1).stability()
    assert found.pvalue == pytest.approx(np.mean(statistics[1:] >= statistics[0]), abs=0.01)
    assert list(found.to_frame(50)["value"]) == pytest.approx(list(pd.Series(scores).rolling(50).mean().dropna()))


def test_stability_holds_its_level_finds_a_break_and_raises_the_flag(sums):
    steady = sums(1000, 10, 1000)
    assert np.mean(ovs.mean(steady, horizon=10).stability().pvalue <= 0.05) <= 0.075
    found = ovs.mean(steady + np.repeat([0, 1], 500)[:, None], horizon=10)
    assert np.mean(found.stability().pvalue <= 0.05) > 0.9
    assert ["drift" in flags for flags in found.flags] == list(found.stability().pvalue <= 0.01)
    band = ovs.mean(steady[:, :200], horizon=10).stability().to_frame()
    assert ((band["low"] < 0) & (band["high"] > 0)).mean() == pytest.approx(0.95, abs=0.02)


def run(*words):
    return subprocess.run([sys.executable, "-m", "overlapstats", *map(str, words)], capture_output=True, text=True)


def test_exit_codes_follow_the_decisions(tmp_path):
    path = tmp_path / "t.csv"
    table_of(good=0.7, same=1, bad=1.4, base=1).to_csv(path, index=False)
    history = tmp_path / "history.csv"
    pd.DataFrame({"y": [0, 1.5, 0.5]}).to_csv(history, index=False)
    flags = [path, "--horizon=1", "--baseline=base", "--relative"]
    required = [["good"], ["same"], ["same", "--margin=0.2"], ["bad", "--margin=0.2"]]
    assert [run("evaluate", *flags, "--require", *each).returncode for each in required] == [0, 1, 0, 1]
    for model, code, word in (("good", 3, "better"), ("bad", 4, "worse")):
        done = run("monitor", *flags, "--model", model, "--metric=mase", "--train", history, "--format=json")
        assert (done.returncode, json.loads(done.stdout)[-1]["decision"]) == (code, word)


def test_a_numbered_model_can_be_required_and_its_margin_is_reported(tmp_path):
    path, report = tmp_path / "t.csv", tmp_path / "r.html"
    wide = table_of(same=1, base=1).rename(columns={"same": 1, "base": 2})
    wide.melt(["date", "y"], var_name="model").to_csv(path, index=False)
    flags = ["--horizon=1", "--model-column=model", "--prediction=value", "--baseline=2", "--relative"]
    done = run("evaluate", path, *flags, "--require=1", "--margin=0.2", "--report", report)
    assert done.returncode == 0, done.stderr
    for text in (done.stderr, report.read_text("utf-8").partition("<details")[0]):
        assert "no worse" in text and "20%" in text


def test_two_views_are_refused_and_a_monitor_is_undecided_before_its_first_look(tmp_path):
    path = tmp_path / "t.csv"
    table_of(good=0.7, base=1)[:30].to_csv(path, index=False)
    flags = [path, "--horizon=1", "--baseline=base"]
    assert "Give one of them" in run("evaluate", *flags, "--table=stars", "--contrast=year").stderr
    done = run("monitor", *flags, "--format=json")
    assert (done.returncode, json.loads(done.stdout)[-1]["decision"]) == (0, "undecided")


@pytest.fixture
def backtest(rng):
    series, cutoff, step = np.mgrid[:3, :120, 1:4].reshape(3, -1)
    y = rng.normal(size=(3, 124))[series, cutoff + step]
    table = pd.DataFrame({"unique_id": np.array(["gdp", "cpi", "jobs"])[series], "cutoff": cutoff, "ds": cutoff + step})
    models = {f"m{k}": rng.normal(0, 0.3, len(y)) + 0.01 * k * y for k in range(8)}
    return table.assign(
        y=y, zero=0.0, **models, z_best=np.where(series == 2, -0.1, 0.5) * y + rng.normal(0, 0.3, len(y))
    )


def test_the_first_screen_has_the_answer_and_the_rest_is_folded(backtest, tmp_path):
    page = ovs.evaluate(backtest, baseline="zero").report(tmp_path / "r.html", title="Week <1>").read_text("utf-8")
    first, _, rest = page.partition("<details")
    assert "<h1>Week &lt;1&gt;</h1>" in first and "% lower than" in first and "Newey" not in first
    assert "in 1 of 3 series" in first and ">jobs<" in first and "in none of 3 horizons" in first
    by_horizon = rest.partition("By horizon")[2].partition("</details>")[0]
    assert "<th>z_best</th>" in by_horizon and "best 6 of 9" in by_horizon


@pytest.mark.parametrize("to_table", [pd.DataFrame, lambda table: dd.from_pandas(table, 3)])
def test_a_papers_table_by_variable_and_horizon(backtest, to_table):
    found = ovs.evaluate(to_table(backtest), baseline="zero", nested=True)
    table = found.table(["entity", "step"], "stars", adjusted=False, decimals=3)
    assert "Clark-West" in table.note and "not for the number" in table.note and "footnotesize" in table.to_latex()
    for name in ("m7", "z_best"):
        rows = backtest.query("unique_id == 'cpi' and ds - cutoff == 2")
        alone = ovs.compare(rows.y, rows[name], 0, "mse", horizon=2, nested=True)
        stars = "*" * sum(alone.pvalue <= level for level in (0.1, 0.05, 0.01))
        assert table.loc[("cpi", name), 2] == f"{alone.value:.3f}{stars}"
    assert "all 81 comparisons" in found.table(["entity", "step"], "stars").note


@given(st.integers(0, 10**6), st.floats(0.85, 1))
def test_a_row_of_across_agrees_with_itself(seed, size):
    table = table_of(seed, 600, m=size, base=1).assign(fold=np.arange(600) % 4)
    row = ovs.evaluate(table, horizon=1, baseline="base").across("fold").iloc[0]
    assert (row.any_pvalue <= 0.05, row.every_pvalue <= 0.05) == (row.better_in > 0, row.better_in == 4)


def test_regressions_stand_side_by_side_with_their_r_squared(rng):
    X = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"])
    y, weights = X.a + rng.normal(size=300), rng.uniform(1, 2, 300)
    small, large = (ovs.regress(y, X[names], horizon=1, weights=weights) for names in (["a"], ["a", "b"]))
    table = small.table("stars", decimals=4, beside={"both": large})
    assert list(table.index) == ["intercept", "a", "b", "R-squared", "rows"] and table.loc["b", "(1)"] == ""
    assert table.loc["R-squared", "both"] == f"{sm.WLS(y, sm.add_constant(X), weights).fit().rsquared:.4f}"
    assert list(ovs.regress({"p": y, "q": -y}, X, horizon=1).table()) == ["p", "q"]


@pytest.mark.parametrize("seed", range(4))
def test_an_undecided_winner_leaves_open_what_its_interval_does(seed):
    returns = np.random.default_rng(seed).normal(size=(1000, 50))
    best = ovs.winner(ovs.sharpe(returns, horizon=1, periods_per_year=252))
    lower, higher = re.search(r"anything from ([\d.]+) lower to ([\d.]+) higher", str(best)).groups()
    assert [-float(lower), float(higher)] == pytest.approx([best.low, best.high], abs=0.051)


@pytest.mark.parametrize("blow_up", [1e3, 1e12])
def test_a_skill_s_lower_limit_is_never_negative(blow_up):
    table = table_of(good=0.7, wild=1, base=1)
    table.loc[5, "wild"] = blow_up
    table.loc[:2, "wild"] = np.nan
    assert ovs.evaluate(table, horizon=1, baseline="base").leaderboard()["low"].min() >= 0


def test_the_command_regresses_every_outcome(tmp_path):
    table = table_of(a=0.7, b=1, x=1)
    table.to_csv(tmp_path / "t.csv", index=False)
    done = run("regress", tmp_path / "t.csv", "--y=a", "--y=b", "--x=x", "--horizon=1", "--format=json")
    expected = ovs.regress(table[["a", "b"]], table["x"], horizon=1).value
    assert [row["value"] for row in json.loads(done.stdout)] == pytest.approx(expected)


@pytest.mark.parametrize("by", ["quarter", "asset", "size", "start"])
def test_a_papers_table_is_json_whatever_its_groups_are(panel, by):
    panel = panel.assign(size=pd.qcut(panel.index, 2), start=panel.date.dt.to_period("Q").dt.start_time)
    table = ovs.evaluate(panel, horizon=5, entity="asset", models=["good", "noise"]).table(by=by)
    rows = json.loads(table.to_text("json"))
    assert [row["model"] for row in rows] == ["good", "noise"]
    assert list(rows[0])[1:] == [str(group) for group in table.columns]
