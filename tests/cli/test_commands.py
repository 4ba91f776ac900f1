import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import overlapstats as ovs


def test_demo(run):
    code, output, _ = run("demo")
    assert code == 0
    assert all(
        text in " ".join(output.split())
        for text in ("a naive interval", "Holm-adjusted", "trials survive holm", "independent steps")
    )
    assert 'class="lead"' in Path("overlapstats-demo.html").read_text("utf-8")


def test_help_loads_no_numerical_library():
    code = "import atexit, sys; atexit.register(lambda: print('numpy' in sys.modules));"
    code += "from overlapstats.cli import main; main()"
    output = subprocess.run([sys.executable, "-c", code, "evaluate", "--help"], capture_output=True, text=True).stdout
    assert "Examples" in output and output.endswith("False\n")


def test_standard_input_and_a_folder_of_parquet(run, panel):
    expected = ovs.evaluate(panel, end="end").to_frame()["low"].to_numpy()
    command = [sys.executable, "-m", "overlapstats", "evaluate", "-", "--end", "end", "--format", "json"]
    piped = subprocess.run(command, input=panel.to_csv(), capture_output=True, text=True, check=True).stdout
    Path("parts").mkdir()
    for number in range(2):
        panel[number * 451 : (number + 1) * 451].to_parquet(f"parts/{number}.parquet")
    for output in (piped, run("evaluate parts --end end --format json")[1]):
        assert [row["low"] for row in json.loads(output)] == pytest.approx(expected)


def test_an_input_is_never_replaced(run, panel):
    panel.to_csv("f.csv")
    before = Path("f.csv").read_bytes()
    assert run("evaluate f.csv --horizon 5 --report ./f.csv")[0] == 2
    assert Path("f.csv").read_bytes() == before
    assert run("evaluate missing.csv --horizon 5")[2].startswith("Error:")


def test_files_of_scores(run, panel):
    Path("folds.csv").write_text(
        "fold,r2\n" + "".join(f"{i},{s}\n" for i, s in enumerate([0.22, 0.51, 0.37, -0.81, -0.06]))
    )
    assert "[-0.60, 0.70]" in run("evaluate folds.csv --test-size 250 --horizon 5")[1]
    panel.groupby("date").good.mean().to_csv("ic.csv")
    row = json.loads(run("evaluate ic.csv --scores --horizon 5 --format json")[1])[0]
    assert (row["n"], row["value"]) == (150, pytest.approx(panel.good.mean()))


def test_ess_splits_and_breakdowns(run, panel):
    panel.to_csv("f.csv")
    assert "75.3" in run("ess --n 1500 --horizon 20")[1]
    assert json.loads(run("ess f.csv --end end --format json")[1])[0]["effective_sample_size"] == pytest.approx(
        ovs.effective_sample_size(150, 5)
    )
    assert run("splits f.csv --horizon 5")[:1] == (0,)
    assert run("splits f.csv --horizon 5 --kind purged --lookback 3")[0] == 1
    assert {row["reason"] for row in json.loads(run("splits f.csv --horizon 5 --format json")[1])} == {"kept", "test"}
    assert len(run("evaluate f.csv --horizon 5 --by fold")[1].splitlines()) == 7


def test_ledger_commands(run, panel):
    assert run("ledger audit l.db")[0] == run("ledger import l.db typo.csv")[0] == 2
    assert not Path("l.db").exists()
    Path("t.csv").write_text("number,value,params_a,state\n0,0.5,1,COMPLETE\n1,,2,FAIL\n2,0.1,3,PRUNED\n")
    assert run("ledger record l.db a --family f --pvalue 0.01")[0] == run("ledger import l.db t.csv --family f")[0] == 0
    assert [row["adjusted_pvalue"] for row in json.loads(run("ledger audit l.db --format json")[1])] == [
        0.04,
        None,
        None,
        None,
    ]
    assert (run("ledger audit l.db --require a")[0], run("ledger audit l.db --require trial-0")[0]) == (0, 1)
    assert run("ledger export l.db e.json")[0] == run("ledger import m.db e.json")[0] == 0
    assert run("ledger verify l.db") == run("ledger verify m.db")
    assert run("ledger verify l.db --head abc")[0] == 1
    panel.to_csv("f.csv")
    run("evaluate f.csv --horizon 5 --baseline noise --ledger l.db --family g")
    assert [row["trials"] for row in json.loads(run("ledger list l.db --format json")[1])] == [4, 1]
    assert "pruned" in run("ledger list l.db --family f")[1]


def test_a_failed_holdout_fails_the_gate(run, panel):
    with ovs.Ledger("l.db") as ledger:
        family = ledger.family("f", holdout=("2020-01-01", "2021-01-01"))
        family.record("a", 0.001)
        assert run("ledger audit l.db --require a")[0] == 1
        run("ledger record l.db a --family f --pvalue 0.001 --window 2015-01-01 2019-12-31")
        assert run("ledger audit l.db --require a")[0] == 0
        dated = panel.set_index("date")
        assert not family.record_holdout("a", ovs.compare(dated.y, dated.noise, dated.good, "mse", horizon=5))
    assert run("ledger audit l.db --require a")[0] == 1


def test_the_gate_needs_an_intact_ledger_and_its_own_trials_holdout(run, panel):
    with ovs.Ledger("l.db") as ledger:
        family = ledger.family("f", holdout=("2020-01-01", "2020-07-28"))
        family.record_many({"a": 0.001, "b": 0.001}, window=("2015-01-01", "2019-12-31"))
        assert family.record_holdout("a", ovs.mean(panel.set_index("date").y + 3, horizon=5))
    assert [run(f"ledger audit l.db --require {name}")[0] for name in "ab"] == [0, 1]
    with closing(sqlite3.connect("l.db")) as db, db:
        db.execute("UPDATE entries SET pvalue = 0.002 WHERE name = 'b' AND kind = 'trial'")
    assert run("ledger audit l.db --require a")[::2] == (1, "required, but entry 5 was edited\n")


def test_a_refused_trial_creates_no_ledger(run):
    assert run("ledger record new.db a --pvalue 2")[0] == 2
    assert not Path("new.db").exists()
