import json

import pytest

import overlapstats as ovs


@pytest.mark.parametrize("per_date", [False, True])
def test_regress_prints_what_python_gives(run, panel, per_date):
    panel.to_csv("p.csv", index=False)
    line = "regress p.csv --x good --x noise --horizon 5 --entity asset" + " --per-date" * per_date
    code, out, _ = run(f"{line} --format json")
    expected = ovs.regress(
        panel.y, panel[["good", "noise"]], labels=ovs.Labels(panel.date, horizon=5), per_date=per_date
    )
    assert not code and [row["low"] for row in json.loads(out)] == pytest.approx(expected.low)
    assert repr(expected.joint_test([0, 1, 0])) in run(f"{line} --joint 0,1,0")[1]


def test_monitor_exits_with_3_once_decided_and_counts_once(run, panel):
    line = "monitor p.csv --horizon 5 --entity asset --model good --baseline noise --ledger l.db --backtest b.csv"
    panel.to_csv("b.csv", index=False)
    for rows, expected in ((60, 0), (600, 3), (900, 3)):
        panel[:rows].to_csv("p.csv", index=False)
        code, out, _ = run(line)
        assert (code or 0) == expected
    assert "within the backtest's range" in out
    with ovs.Ledger("l.db") as ledger:
        assert ledger.family("default").audit().n_trials == 1


def test_tables_and_contrasts_come_from_the_command_line(run, panel):
    panel.to_csv("p.csv", index=False)
    line = "evaluate p.csv --horizon 5 --entity asset --baseline noise --relative"
    expected = ovs.evaluate(panel, horizon=5, entity="asset", baseline="noise", relative=True)
    assert expected.table("fold", "stars").to_markdown() in run(f"{line} --by fold --table stars --format markdown")[1]
    rows = json.loads(run(f"{line} --contrast fold --format json")[1])
    assert [row["value"] for row in rows] == pytest.approx(expected.contrast("fold").value.tolist())
