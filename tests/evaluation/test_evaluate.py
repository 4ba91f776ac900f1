import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import overlapstats as ovs

FIELDS = ["value", "standard_error", "low", "high", "n", "effective_n"]


def numbers(result):
    return result.to_frame()[FIELDS].to_numpy()


@pytest.mark.parametrize(
    "wrap",
    [lambda f: f, lambda f: f[::-1], pl.from_pandas, pa.Table.from_pandas, lambda f: f.set_index(["date", "asset"])],
)
def test_the_figures_are_the_librarys(panel, wrap):
    found = ovs.evaluate(wrap(panel), horizon=5, entity="asset", metrics=["mse", "rank_ic"], baseline="noise")
    labels, table, expected = ovs.Labels(panel.date, horizon=5), found.to_frame(), []
    for metric in ("mse", "rank_ic"):
        expected.append(numbers(ovs.score(panel.y, panel[["good", "noise"]], metric, labels=labels)))
        expected.append(numbers(ovs.compare(panel.y, panel.good, panel.noise, metric, labels=labels)))
    assert numbers(found) == pytest.approx(np.vstack(expected))
    paired = table[table["baseline"] == "noise"]
    assert list(paired["adjusted_pvalue"]) == list(ovs.adjust_pvalues(paired["pvalue"]))
    assert list(table["in_confidence_set"]) == [True, False, None] * 2
    assert table["labels_effective_n"][0] == pytest.approx(labels.effective_sample_size())
    assert found.models == ["good", "noise"]
    assert found.sentence().startswith("good's MSE is 60% lower than noise's (95% interval 54% to 66%")


def test_missing_constant_and_empty_models(panel):
    panel = panel.assign(late=panel.good.where(panel.fold > 0), flat=0.1, empty=np.nan)
    found = ovs.evaluate(panel, end="end", metrics="rank_ic", baseline="noise")
    table = found.to_frame().set_index(["model", "baseline"])
    shared = panel[panel.fold > 0]
    direct = ovs.compare(shared.y, shared.late, shared.noise, "rank_ic", labels=ovs.Labels(shared.date, horizon=5))
    assert list(table.loc[("late", "noise"), ["low", "n", "omitted"]]) == pytest.approx([direct.low, 600, 300])
    assert table.loc[("flat", "noise"), "flags"].startswith("undefined")
    assert found.confidence_sets["rank_ic"].included == ["good", "late"]  # they tie on the rows that both have
    assert "not taken as models: asset, empty" in repr(found)
    assert table.loc[("good", "noise"), "adjusted_pvalue"] == pytest.approx(
        3 * table.loc[("good", "noise"), "pvalue"], rel=1e-9, abs=0
    )


@pytest.mark.parametrize(("by", "column", "value"), [("fold", "fold", 1), ("entity", "asset", "NA")])
def test_breakdowns(panel, by, column, value):
    table = ovs.evaluate(panel, horizon=5, entity="asset").by(by)
    assert table[table[by] == value][FIELDS].to_numpy() == pytest.approx(
        numbers(ovs.evaluate(panel[panel[column] == value], horizon=5))
    )


def test_other_libraries_shapes(panel):
    expected = numbers(ovs.evaluate(panel, horizon=5, models=["good"], metrics=["rank_ic"]))
    stacked = panel.set_index(["date", "asset"])
    alphalens = pd.DataFrame({"1D": stacked.noise, "5D": stacked.y, "factor": stacked.good, "factor_quantile": 1})
    assert numbers(ovs.evaluate(alphalens, y="5D")) == pytest.approx(expected)
    with pytest.raises(ValueError, match="5 trading steps"):
        ovs.evaluate(alphalens, y="5D", horizon=pd.Timedelta("5D"))
    qlib = pd.DataFrame({"score": stacked.good, "LABEL0": stacked.y}).rename_axis(["datetime", "instrument"])
    assert numbers(ovs.evaluate(qlib)) == pytest.approx(
        numbers(ovs.evaluate(panel, horizon=2, models="good", metrics="rank_ic"))
    )
    events = panel[panel.asset == "A"].set_index("date")
    t1 = events.end.mask(events.index > events.index[-3])
    found = ovs.evaluate(events[["y", "good"]], end=t1)
    assert numbers(found) == pytest.approx(numbers(ovs.evaluate(events[["y", "good"]][:-2], horizon=6)))


def test_what_statsforecast_returns(rng):
    statsforecast = pytest.importorskip("statsforecast", reason="it needs pandas 2, so only that environment has it")
    from statsforecast.models import HistoricAverage, Naive

    series = pd.DataFrame(
        {"unique_id": np.repeat(["a", "b"], 150), "ds": np.tile(pd.date_range("2020", periods=150), 2)}
    )
    forecaster = statsforecast.StatsForecast([Naive(), HistoricAverage()], freq="D")
    cv = forecaster.cross_validation(df=series.assign(y=rng.normal(size=300)), h=4, n_windows=60, level=[90])
    found = ovs.evaluate(cv, baseline="Naive")
    direct = ovs.compare(cv.y, cv.HistoricAverage, cv.Naive, "mse", labels=ovs.Labels(cv.cutoff, end=cv.ds))
    assert found.models == ["Naive", "HistoricAverage"]
    assert numbers(found)[2] == pytest.approx(numbers(direct)[0])
    assert list(found.by("step")["step"].unique()) == [1, 2, 3, 4]


def test_three_cutoffs_are_three_steps(rng):
    index = pd.MultiIndex.from_product([list("abc"), pd.date_range("2016-02-28", periods=3, freq="28D"), range(1, 29)])
    cv = index.to_frame(index=False, name=["unique_id", "cutoff", "ds"])
    cv["ds"] = cv.cutoff + pd.to_timedelta(cv.ds, unit="D")
    cv[["y", "M", "M-median", "M-lo-90", "M-hi-99.5"]] = rng.normal(size=(252, 5))
    found = ovs.evaluate(cv)
    assert found.models == ["M"]
    assert "hold 3 independent steps" in found.sentence()
    assert found.to_frame()["value"][0] == pytest.approx(((cv.y - cv.M) ** 2).mean())
    assert len(found.by("step")) == 28


def test_scores_per_step_and_the_ledger(panel, tmp_path):
    with ovs.Ledger(tmp_path / "l.db") as ledger:
        found = ovs.evaluate(panel[["date", "good", "noise"]], y=None, horizon=5, family=ledger.family("f", horizon=5))
        assert list(ledger.family("f").audit().to_frame()["adjusted_pvalue"]) == list(
            found.to_frame()["adjusted_pvalue"]
        )
    assert numbers(found) == pytest.approx(numbers(ovs.mean(panel.set_index("date")[["good", "noise"]], horizon=5)))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda f: pd.concat([f, f[7:8]]), {"entity": "asset"}, "1 duplicated.*'B'"),
        (lambda f: f, {"y": "target"}, "y must name one column; got 'target'"),
        (lambda f: f, {"horizon": None}, "exactly one"),
        (lambda f: f.assign(y=np.nan), {}, "no values"),
        (lambda f: f.assign(good=np.inf), {}, "inf at row 0 of column 'good'"),
        (lambda f: f[:0], {}, "no rows"),
    ],
)
def test_refusals(panel, change, options, message):
    with pytest.raises(ValueError, match=message):
        ovs.evaluate(change(panel), **{"horizon": 5} | options)


def test_weights_and_models_on_different_rows(panel):
    weighted = ovs.evaluate(panel.assign(w=panel.fold + 1), horizon=5, weights="w").to_frame()["value"]
    assert list(weighted) == pytest.approx(
        [np.average((panel.y - panel[m]) ** 2, weights=panel.fold + 1) for m in ("good", "noise")]
    )
    calm = panel.y.abs() < 1  # the worse model looks better for having skipped the hard rows
    sentence = ovs.evaluate(panel.assign(good=panel.y / 2, noise=(0 * panel.y).where(calm)), horizon=5).sentence()
    assert "the best is good" in sentence and "different rows" in sentence


def test_no_model_is_dropped_unseen_and_scores_stay_in_range(panel):
    with pytest.raises(ValueError, match="'good'.*'err'"):
        ovs.evaluate(panel.assign(good=panel.good.astype(object).mask(panel.index == 0, "err")), horizon=5)
    assert "not taken as models: end, good" in repr(
        ovs.evaluate(panel.assign(good="[0.65]"), horizon=5, entity="asset")
    )
    with pytest.raises(ValueError, match="from 0 to 1"):
        ovs.evaluate(panel.assign(good=55 + panel.good), y=None, horizon=5, models="good", metrics="hit_rate")
