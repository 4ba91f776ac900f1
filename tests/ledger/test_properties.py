"""A holdout's state and a family's count depend on what was tried, not on how it was written down."""

import functools
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn.preprocessing import FunctionTransformer

import overlapstats as ovs

DAYS = pd.bdate_range("2020-01-01", periods=200)
X = np.random.default_rng(0).normal(1, 1, 200)
TIMES = {
    "dates": DAYS,
    "later": DAYS + pd.Timedelta(weeks=99),
    "integers": np.arange(200),
    "shifted": np.arange(-70, 130),
}


def forms(times, rows, horizon):
    """The same labels, written in every way."""
    yield ovs.Labels(times[rows], horizon=horizon)
    yield ovs.Labels(times, horizon=horizon)[rows]
    yield ovs.Labels(times[rows], horizon=horizon, calendar=times)
    yield ovs.Labels(times[rows], end=times[rows.start + horizon : rows.stop + horizon])


@given(st.integers(0, 60), st.integers(140, 152), st.integers(1, 6), st.sampled_from(list(TIMES)))
def test_the_way_of_writing_times_changes_no_split_and_no_holdout(first, stop, horizon, kind):
    times, rows = TIMES[kind], slice(first, stop)
    plain = ovs.Labels(range(stop - first), horizon=horizon)
    with tempfile.TemporaryDirectory() as folder, ovs.Ledger(f"{folder}/l.db") as ledger:
        for number, labels in enumerate(forms(times, rows, horizon)):
            for cv in (ovs.WalkForward, functools.partial(ovs.PurgedKFold, embargo=3)):
                np.testing.assert_equal(list(cv(3, labels=labels).split()), list(cv(3, labels=plain).split()))
            by_row = ovs.mean(X[rows], labels=labels)
            by_fold = ovs.fold_mean(X[:4], cv=ovs.PurgedKFold(4, labels=labels), method=ovs.Independent())
            for name, estimate in {"rows": by_row, "folds": by_fold}.items():
                family = ledger.family(f"{number} {name}", holdout=(times[150], times[-1]))
                family.record("a", estimate)
                assert family.holdout.startswith("spent" if stop - 1 + horizon > 150 else "unused")


ACTIONS = st.tuples(
    st.sampled_from(["record", "record", "correct", "look", "reach", "merge"]),
    st.integers(0, 1),
    st.sampled_from("ab"),
    st.sampled_from([0.001, 0.002]),
)


@given(st.lists(ACTIONS, max_size=12))
def test_any_order_of_recording_and_merging_agrees_with_a_model(actions):
    models = [set(), set()]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        ledgers = [stack.enter_context(ovs.Ledger(f"{folder}/{side}.db")) for side in (0, 1)]
        families = [each.family("f", holdout=(DAYS[150], DAYS[-1])) for each in ledgers]
        for action, side, name, p in actions:
            family, model = families[side], models[side]
            if action == "merge":
                ledgers[side].import_file(ledgers[1 - side].export(f"{folder}/export.json"))
                model |= models[1 - side]
            elif action == "correct" and not any(kind != "look" and each == name for kind, each, _ in model):
                continue
            elif action == "look" and not any(kind == "look" or each == name for kind, each, _ in model):
                with pytest.raises(ValueError, match="must be a trial"):
                    family.record_holdout(name, ovs.mean(pd.Series(X + p, DAYS)[150:], horizon=1))
            else:
                model.add((action, name, p))
                scores = pd.Series(X + p, DAYS)
                {
                    "record": functools.partial(family.record, name, p),
                    "correct": functools.partial(family.correct, name, p, reason="bug"),
                    "look": functools.partial(family.record_holdout, name, ovs.mean(scores[150:], horizon=1)),
                    "reach": functools.partial(family.record, name, ovs.mean(scores[90:], horizon=1)),
                }[action]()
            kinds = [kind for kind, _, _ in model]
            assert family.n_attempts == len(kinds) - kinds.count("look")
            spent = "reach" in kinds or kinds.count("look") > 1
            assert family.holdout.startswith("spent" if spent else "passed" if "look" in kinds else "unused")
            if action == "correct":
                standing = family.to_frame().query("name == @name and status == 'complete'")
                assert list(standing["pvalue"]) == [p]


def test_ends_that_the_first_release_stored_too_early(tmp_path):
    with ovs.Ledger(shutil.copy(Path(__file__).parent.parent / "data" / "ledger-v1-ends.db", tmp_path)) as old:
        before = old.verify()
        for name in old.families():
            state = old.family(name, method=ovs.Kernel("Parzen", bandwidth=9.0)).holdout
            assert state.startswith("spent" if int(name.split()[-1]) + 5 > 150 else "unused"), name
        assert old.verify() == before


def test_a_trial_without_dates_stops_the_gate_until_it_states_its_window(ledger):
    family = ledger.family("f", holdout=(DAYS[150], DAYS[-1]))
    trials = {"bare": 0.001, "rows": ovs.mean(X, horizon=1), "folds": ovs.fold_mean(X[:9], horizon=1, test_size=9)}
    family.record_many(trials | {"crashed": None})
    assert "holdout: bare, rows, folds." in family.audit().objection(["bare"])
    assert "bare, rows, folds" in repr(family.audit())
    family.record_many(trials, window=(DAYS[0], DAYS[150]))
    assert (family.n_attempts, family.audit().objection(["bare"])) == (4, None)
    family.record("bare", 0.001, window=(DAYS[0], DAYS[151]))
    assert (family.n_attempts, family.holdout[:5]) == (5, "spent")


class Opaque:
    def __init__(self, size):
        self.size = size


@pytest.mark.parametrize(
    "make",
    [
        lambda k: lambda x: x**k,
        lambda k: eval(f"lambda x: x ** {k}"),
        lambda k: eval("lambda x: x ** k", {"k": k}),
        lambda k: functools.partial(lambda x, power: x**power, power=k),
        lambda k: FunctionTransformer(lambda x: x**k),
        lambda k: [Opaque(k)],
        np.random.default_rng,
    ],
)
def test_parameters_whose_text_hides_their_contents(ledger, make):
    family = ledger.family("f")
    for k in (1, 2, 3, 1, 2):
        family.record("run", params={"transform": make(k)})
    assert family.n_attempts == 3


def test_a_parameter_that_cannot_be_identified_always_counts(ledger):
    for _ in range(2):
        ledger.family("f").record("run", params={"rows": (each for each in "ab")})
    assert ledger.family("f").n_attempts == 2


@pytest.mark.parametrize("route", ["record", "attribute"])
def test_an_optuna_trial_carries_an_estimate(ledger, route):
    family, study = ledger.family("f"), optuna.create_study()

    def objective(trial):
        estimate = ovs.mean(X + trial.suggest_float("shift", 0, 1), horizon=2)
        family.record(trial, estimate) if route == "record" else trial.set_user_attr("estimate", estimate)
        family.record_many(study)
        return estimate.value

    study.optimize(objective, 3, callbacks=[family.optuna_callback])
    study.enqueue_trial({"shift": 0.5})
    family.record_many(study)
    family.record_many(study.trials_dataframe())
    assert (family.n_attempts, len(family.audit().survivors), len(family.scores().names)) == (3, 3, 3)


def test_levels_are_not_joined(ledger):
    family = ledger.family("f")
    family.record_many({str(level): ovs.mean(X * level, horizon=1, confidence_level=level) for level in (0.5, 0.99)})
    with pytest.raises(ValueError, match="confidence_level"):
        family.scores()
