"""Every attempt counts once."""

import gc
import multiprocessing
import pickle
import subprocess
import sys
import threading
import time

import optuna
import pandas as pd
import pytest

import overlapstats as ovs

DAYS = pd.bdate_range("2015-01-01", periods=2000)


def test_each_row_of_a_table_is_a_trial(ledger):
    family, table = ledger.family("f"), pd.DataFrame({"name": "ridge", "pvalue": [1.0] * 19 + [0.01]})
    family.record_many(table)
    family.record_many(table)
    assert (family.n_attempts, family.audit().survivors) == (20, [])


def test_trials_that_differ_only_in_a_function_all_count(ledger):
    family = ledger.family("f")
    for power in range(20):
        family.record("run", params={"transform": lambda x, power=power: x**power})
    assert family.n_attempts == 20


def test_a_correction_withdraws_every_earlier_result_of_that_name(ledger):
    family = ledger.family("f")
    family.record("x", 1e-4)
    family.record("x", 2e-4)
    family.correct("x", 0.9, reason="leak")
    assert family.audit().survivors == []


def test_rerunning_a_script_adds_nothing(ledger):
    family = ledger.family("f")
    for _ in range(3):
        family.record("x", 0.001)
        family.correct("x", 0.002, reason="bug")
    assert family.n_attempts == 2


def test_another_metric_does_not_recount_the_first(ledger, sums):
    y, noise = sums(500, 1, 2).T
    family, frame = ledger.family("f"), pd.DataFrame({"date": range(500), "y": y, "m": 0.1 * noise, "zero": 0.0})
    for metrics in (["mse"], ["mse", "mae"]):
        ovs.evaluate(frame, horizon=1, baseline="zero", metrics=metrics, family=family)
    assert family.n_attempts == 2


def test_an_optuna_trial_counts_once_while_running_and_after(ledger):
    family, study = ledger.family("f"), optuna.create_study()
    trial = study.ask()
    family.record_many(study)
    study.tell(trial, 0.3)
    family.record_many(study)
    assert family.n_attempts == 1


@pytest.mark.parametrize("choices", [["007", "010"], ["sqrt", 0.5]])
def test_an_optuna_trial_counts_once_by_callback_and_by_file(ledger, tmp_path, choices):
    family, study = ledger.family("f"), optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(lambda t: len(str(t.suggest_categorical("c", choices))), 12, callbacks=[family.optuna_callback])
    study.trials_dataframe().to_csv(tmp_path / "study.csv")
    arguments = ["ledger", "import", tmp_path / "trials.db", tmp_path / "study.csv", "--family", "f"]
    subprocess.run([sys.executable, "-m", "overlapstats", *arguments], check=True)
    assert family.n_attempts == 12


def test_differences_from_two_baselines_are_not_tested_as_one(ledger, sums):
    y, a, b = sums(400, 5, 3).T
    family = ledger.family("f")
    family.record("A", ovs.compare(y, 0.2 * a, pd.Series(0 * y, name="zero"), "mse", horizon=5))
    family.record("B", ovs.compare(y, 0.5 * b, pd.Series(3 * a, name="awful"), "mse", horizon=5))
    with pytest.raises(ValueError, match="baseline"):
        family.step_down()


def test_the_plan_holds_the_method_with_its_settings(ledger, sums):
    family = ledger.family("f", method=ovs.Kernel("Parzen", bandwidth=40))
    with pytest.raises(ValueError, match="method"):
        family.record("a", ovs.mean(sums(400, 5, 1)[:, 0], horizon=5, method=ovs.Kernel("Bartlett", bandwidth=1)))


def test_the_verdict_counts_the_family(ledger, sums, tmp_path):
    x = sums(1000, 1, 1)[:, 0]
    frame = pd.DataFrame({"date": DAYS[:1000], "rule": x - x.mean() + 0.09})
    family = ledger.family("many-rules", n_trials=500)
    evaluation = ovs.evaluate(frame, y=None, horizon=1, family=family)
    assert family.audit().survivors == []
    assert "500" in evaluation.sentence()
    assert "many-rules" in evaluation.report(tmp_path / "r.html").read_text()


def test_workers_forked_while_a_thread_records_finish(ledger):
    family, stop = ledger.family("f"), threading.Event()

    def keep_recording():
        while not stop.is_set():
            family.record(f"parent {time.time()}", 0.5)

    thread, workers = threading.Thread(target=keep_recording), []
    thread.start()
    for number in range(6):
        time.sleep(0.05)
        workers.append(multiprocessing.get_context("fork").Process(target=family.record, args=(str(number), 0.5)))
        workers[-1].start()
    stop.set()
    thread.join()
    for worker in workers:
        worker.join(2)
        worker.kill()
    assert [worker.exitcode for worker in workers] == [0] * 6


@pytest.fixture
def table(rng):
    y = rng.normal(size=400)
    return pd.DataFrame({"date": DAYS[:400], "y": y, "a": 0.14 * y + rng.normal(0, 0.4, 400), "zero": 0.0, "g": "all"})


def test_a_nested_test_names_no_better_model_through_a_ledger(ledger, sums):
    signal, noise, other = sums(2000, 1, 3).T
    large = pd.DataFrame({"a": 0.3 * signal + 0.8 * other, "b": 0.3 * signal + 0.9 * other})
    family = ledger.family("f")
    family.record_many(ovs.compare(0.3 * signal + noise, large, 0, "mse", horizon=1, nested=True))
    assert family.winner().better is None


def test_a_breakdown_counts_the_family(ledger, table):
    family = ledger.family("f")
    family.record_many({f"t{i}": 0.9 for i in range(500)})
    found = ovs.evaluate(table, horizon=1, baseline="zero", family=family)
    assert found.by("g")["adjusted_pvalue"].iloc[-1] >= 0.99 * found.to_frame()["adjusted_pvalue"].iloc[-1]


def test_monitors_with_other_settings_are_other_attempts(ledger, sums):
    scores, family = sums(1000, 5, 1)[:, 0], ledger.family("f")
    for horizon in (5, 20):
        family.record("a", ovs.monitor(ovs.mean(scores, horizon=horizon)), params={"horizon": horizon})
    assert family.n_attempts == 2


def test_holms_thresholds_print_as_they_are(ledger):
    ledger.family("f").record_many({name: 0.001 * (rank + 1) for rank, name in enumerate("abcde")})
    assert [line.split()[3] for line in repr(ledger.family("f").audit()).splitlines()[2:7:4]] == ["0.010", "0.050"]


def test_a_pruned_winner_is_no_survivor(ledger, rng):
    best = ovs.winner(ovs.mean(rng.normal(1, 1, (200, 3)), horizon=1), higher_is_better=True)
    ledger.family("f").record("a", best, status="pruned")
    assert ledger.family("f").audit().survivors == []


def test_each_outcome_is_a_trial_and_the_family_reaches_every_question(ledger, panel):
    family = ledger.family("f")
    family.record_many({f"old {i}": 0.5 for i in range(96)})
    table = panel.assign(y2=-panel.y, twin=panel.noise)
    options = {"y": ["y", "y2"], "horizon": [5, 5], "entity": "asset", "baseline": "noise"}
    alone = ovs.evaluate(table, **options)
    found = alone.record(family)
    assert found.audit.n_trials == found.winner().n_trials == 100
    assert (
        found.across("fold")["every_pvalue"][0]
        >= 96 * alone.by("fold").query("baseline.notna()")["pvalue"].iloc[::4].max()
    )


SETS = """
import sys, overlapstats as ovs
BANKS = {"JPM", "BAC", "C", "GS"}
def is_tech(name): return name in {"AAPL", "MSFT", "NVDA", "ORCL"}
def is_oil(name): return name in {"XOM", "CVX", "BP", "SHEL"}
def is_bank(name): return name in BANKS
with ovs.Ledger(sys.argv[1]) as ledger:
    for rule in (is_tech, is_oil, is_bank):
        ledger.family("f").record("rule", 0.02, params={"filter": rule})
"""


def test_a_rerun_adds_no_trial_whatever_the_order_of_its_sets(tmp_path, monkeypatch):
    for seed in "123":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        subprocess.run([sys.executable, "-c", SETS, tmp_path / "sets.db"], check=True)
    with ovs.Ledger(tmp_path / "sets.db") as ledger:
        assert "of 3 trials" in str(ledger.family("f").audit())


def test_a_workers_copy_of_a_family_closes_its_connection(ledger, recwarn):
    family = pickle.loads(pickle.dumps(ledger.family("f")))
    family.record("a", 0.1)
    del family
    gc.collect()
    assert not [each for each in recwarn if each.category is ResourceWarning]


def test_a_rerun_with_a_set_of_functions_adds_no_trial(ledger):
    rules = [{lambda name: name == "AAPL", "plain"} for _ in range(2)]
    for each in (*rules, {lambda name: name == "XOM", "plain"}):
        ledger.family("f").record("rule", 0.02, params={"filters": each})
    assert "of 2 trials" in str(ledger.family("f").audit())


AT_EXIT = """
import atexit, sys
atexit.register(lambda: family.record("last", 0.02))
import overlapstats as ovs
family = ovs.Ledger(sys.argv[1]).family("f")
family.record("first", 0.02)
"""


def test_a_trial_can_be_recorded_as_the_program_exits(tmp_path):
    subprocess.run([sys.executable, "-c", AT_EXIT, tmp_path / "exit.db"], check=True)
    with ovs.Ledger(tmp_path / "exit.db") as ledger:
        assert "of 2 trials" in str(ledger.family("f").audit())
