"""A table is right at once, or by the call that its refusal prints."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import overlapstats as ovs
from overlapstats.cli import main

FOLDER = Path(__file__).parent.parent / "data" / "libraries"


def second_try(frame, **arguments):
    with pytest.raises(ValueError, match="try it") as refusal:
        ovs.evaluate(frame, **arguments)
    call = str(refusal.value).splitlines()[-1]
    return call, eval(call, {"evaluate": ovs.evaluate, "frame": frame})


@pytest.fixture
def first_row(monkeypatch, capsys):
    """The first row that the bare command gives, or else the one that it prints."""

    def run(words):
        monkeypatch.setattr(sys, "argv", words)
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    def bare(path):
        code, output, error = run(["overlapstats", "evaluate", str(path), "--format", "json"])
        if code:
            code, output, error = run(shlex.split(error.splitlines()[-1]))
        assert code == 0, error
        return json.loads(output)[0]

    return bare


def rank_ic(table):
    return table.groupby("date")[["factor", "5D"]].corr("spearman").xs("factor", level=1)["5D"].mean()


RIGHT = {
    "alphalens": ("factor", rank_ic, 60),
    "prophet": ("yhat", lambda t: ((t.y - t.yhat) ** 2).mean(), 9),
    "skforecast": ("pred", lambda t: ((t.y - t.pred) ** 2).mean(), 10),
    "sktime": ("model", lambda t: t.test_MeanAbsoluteError.mean(), None),
    "statsforecast": ("Naive", lambda t: ((t.y - t.Naive) ** 2).mean(), 15),
    "utilsforecast": ("Naive", lambda t: t.Naive[t.metric == "mae"].mean(), 15),
}


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.csv")), ids=lambda path: path.stem)
def test_each_librarys_file(first_row, tmp_path, path):
    model, value, steps = RIGHT[path.stem.partition("-")[0]]
    row = first_row(shutil.copy(path, tmp_path))
    assert (row["model"], row["value"]) == (model, pytest.approx(value(pd.read_csv(path))))
    assert steps is None or row["labels_effective_n"] == pytest.approx(steps, rel=0.1)


def test_one_refusal_names_all_that_is_unclear(panel):
    names = {"date": "made_on", "end": "due", "y": "actual", "asset": "location"}
    long = panel.melt(["date", "end", "asset", "y"], ["good", "noise"], "algo", "forecast").rename(columns=names)
    long["location"] = long["location"].map(
        dict(zip(panel.asset[:6], ["01", "02", "06", "12", "36", "48"], strict=True))
    )
    call, found = second_try(long, baseline="noise")
    assert "time='made_on'" in call and "model_column='algo'" in call
    expected = ovs.evaluate(panel, end="end", entity="asset", baseline="noise")
    assert found.sentence() == expected.sentence()


def test_scores_by_task_are_compared_across_tasks(rng, tmp_path, first_row):
    table = pd.DataFrame({"model_name": np.repeat(["a", "b"], 30), "task": [f"t{i}" for i in range(30)] * 2})
    table = table.assign(cutoff_used=["-560"] * 59 + ["last week"], WQL=rng.lognormal(size=60))
    table.to_csv(tmp_path / "bench.csv", index=False)
    row = first_row(tmp_path / "bench.csv")
    assert (row["model"], row["value"], row["df"]) == ("a", pytest.approx(table["WQL"][:30].mean()), 29)


def test_the_suggested_horizon_follows_the_outcomes_overlap(sums):
    y, model = sums(3000, 10, 2).T
    call, _ = second_try(pd.DataFrame({"date": range(3000), "y": y, "m": model}))
    assert 8 <= int(call.partition("horizon=")[2].rstrip(")")) <= 14


@pytest.mark.parametrize(
    ("call", "word"),
    [
        (lambda panel: ovs.evaluate(pd.DataFrame(), horizon=1), "no rows"),
        (lambda panel: ovs.evaluate(panel, horizon=5, over=None), "over"),
        (lambda panel: ovs.evaluate(panel, horizon=5, align="end"), "align"),
        (lambda panel: ovs.regress(panel.y, None, horizon=5), "X"),
        (lambda panel: ovs.cross_predict(object(), None, panel.y, ovs.WalkForward(horizon=5)), "X"),
        (lambda panel: ovs.monitor(ovs.mean(panel.y, horizon=5), backtest=0.1), "backtest"),
    ],
)
def test_mistakes_are_named(panel, call, word):
    with pytest.raises(ValueError, match=word):
        call(panel)


def test_terminal_escapes_stay_text_in_a_table(panel):
    found = ovs.evaluate(panel.rename(columns={"good": "\x1b[2Jgood"}), horizon=5, baseline="noise")
    assert "\x1b" not in str(found.table()) + str(found.table(by="fold")) + str(found.scores["mse"].table())
