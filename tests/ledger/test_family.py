from dataclasses import astuple

import numpy as np
import optuna
import pandas as pd
import pytest
from joblib import Parallel, delayed
from pandas.tseries.holiday import USFederalHolidayCalendar

import overlapstats as ovs


@pytest.fixture
def x(rng):
    return pd.Series(rng.normal(0.5, 1, 400), pd.date_range("2020-01-01", periods=400))


def test_holm_audit(ledger):
    family = ledger.family("f")
    family.record_many({"c": 0.040, "a": 0.008, "b": 0.019})
    table = family.audit().to_frame()
    assert (
        pytest.approx(np.array([[0.04, 0.024, 0.038], [0.05, 0.05 / 3, 0.025]]))
        == table[["adjusted_pvalue", "threshold"]].to_numpy().T
    )
    assert family.audit().survivors == ["c", "a", "b"]
    assert family.audit("bonferroni").survivors == ["a"]
    assert "3 trials with a bare p-value" in repr(family.audit())


def test_every_attempt_counts_and_a_rerun_counts_once(ledger, x):
    family = ledger.family("f")
    for _ in range(2):
        with family.trial("ok", params={"alpha": np.float64(1), "f": lambda: 0}) as trial:
            trial.record(0.01)
        family.record("estimate", ovs.mean(x, horizon=2))
    family.record("ok", 0.02)
    with pytest.raises(ZeroDivisionError), family.trial("raises"):
        _ = 1 / 0
    with family.trial("abandoned"):
        assert list(family.audit().to_frame()["status"])[-1] == "unfinished"
    table = family.audit().to_frame()
    assert list(table["status"]) == ["complete"] * 3 + ["failed", "abandoned"]
    assert list(table["adjusted_pvalue"][[0, 2]]) == pytest.approx([0.04, 0.06])
    assert list(table["rejected"]) == [True, True, False, False, False]


def test_planned_trials_count(ledger):
    family = ledger.family("f", n_trials=10, confidence_level=0.9)
    family.record("a", 0.009)
    assert (family.audit().to_frame()["adjusted_pvalue"][0], family.audit().survivors) == (pytest.approx(0.09), ["a"])


def test_assumed_independence_is_never_a_finding(ledger, x):
    family = ledger.family("f")
    family.record("naive", ovs.mean(x, horizon=5, method=ovs.Independent()))
    family.record("no lags", ovs.mean(x, horizon=5, method=ovs.NeweyWest(0)))
    family.record("right", ovs.mean(x, horizon=1, method=ovs.Independent()))
    assert (family.audit().survivors, family.audit().n_trials) == (["right"], 3)


def test_a_correction_is_a_new_entry(ledger):
    family = ledger.family("f")
    family.record("a", 0.001)
    family.correct("a", 0.2, reason="wrong sign")
    table = family.audit().to_frame()
    assert (list(table["status"]), list(table["rejected"])) == (["corrected", "complete"], [False, False])
    assert table["adjusted_pvalue"][1] == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"metric": "rank_ic"}, "'rank_ic' in the plan.*'hit rate'"),
        ({"horizon": 20}, "20 in the plan.*has 5"),
        ({"alternative": "greater"}, "'greater' in the plan.*'two-sided'"),
        ({"confidence_level": 0.99}, "0.99 in the plan.*0.95"),
        ({"method": "calibrated"}, "'calibrated' in the plan.*Newey"),
        ({"method": ovs.NeweyWest(7)}, "lags=7.*9 lags"),
        ({"window": ("2020-06-01", "2022-01-01")}, "2020-06-01.*2020-01-01"),
        ({"split": ovs.PurgedKFold(horizon=5)}, "PurgedKFold.*WalkForward"),
    ],
)
def test_the_plan_is_frozen(ledger, x, plan, message):
    estimate, cv = (
        ovs.score(x, x[::-1].to_numpy(), "hit_rate", horizon=5, method=ovs.NeweyWest(9)),
        ovs.WalkForward(horizon=5),
    )
    with pytest.raises(ValueError, match=message):
        ledger.family("f", **plan).record("a", estimate, split=cv)
    right = {"metric": "hit_rate", "horizon": 5, "method": ovs.NeweyWest(9), "split": cv, "window": ("2020", "2022")}
    ledger.family("g", **right).record("a", estimate, split=cv)
    assert ledger.family("g").n_attempts == ledger.family("g", horizon=5).n_attempts == 1
    with pytest.raises(ValueError, match="frozen.*in the plan, but now it is"):
        ledger.family("g", **plan)


def test_the_holdout_is_looked_at_once(ledger, x):
    period, final = ("2020-11-01", "2021-12-31"), ovs.mean(x["2020-11-01":], horizon=2)
    family = ledger.family("f", holdout=period)
    family.record("safe", ovs.mean(x[:"2020-10-30"], horizon=2))
    assert family.holdout == "unused"
    assert family.record_holdout("safe", final) and family.record_holdout("safe", final)
    assert family.holdout.startswith("passed")
    assert not family.record_holdout("another", ovs.mean(x["2020-11-01":] + 1, horizon=2))
    assert family.holdout.startswith("spent")
    other = ledger.family("g", holdout=period)
    other.record("reaches", ovs.mean(x[:"2020-10-31"], horizon=2))
    assert not other.record_holdout("reaches", final)
    assert "holdout: spent" in repr(other.audit())


def test_stored_scores_give_the_same_procedures(ledger, rng):
    returns = pd.DataFrame(rng.normal(0.1, 1, (300, 4)), columns=list("abcd"))
    family, estimate = ledger.family("f"), ovs.mean(returns, horizon=3)
    family.record_many(estimate)
    family.record("crashed")
    direct = ovs.step_down(returns, 0, horizon=3, higher_is_better=True, n_trials=5)
    assert family.step_down(higher_is_better=True).adjusted_pvalues == pytest.approx(direct.adjusted_pvalues)
    assert family.deflated_sharpe() == ovs.deflated_sharpe(estimate, n_trials=5)
    from_rows = ovs.deflated_sharpe(returns, horizon=3, n_trials=5)  # other arithmetic, so other rounding
    assert family.deflated_sharpe().name == from_rows.name
    assert astuple(family.deflated_sharpe())[1:-1] == pytest.approx(astuple(from_rows)[1:-1], rel=1e-13)
    pd.testing.assert_frame_equal(family.scores().to_frame(), estimate.to_frame())
    assert family.to_frame()["data_fingerprint"].nunique() == 4


def test_optuna_counts_failed_and_pruned_trials(ledger):
    def objective(trial):
        trial.report(trial.suggest_float("a", 0, 1), 0)
        if trial.number < 2:
            raise (optuna.TrialPruned, RuntimeError)[trial.number]
        return 1.0

    family, study = ledger.family("f"), optuna.create_study()
    study.optimize(objective, n_trials=4, catch=RuntimeError, callbacks=[family.optuna_callback])
    assert family.record_many(study) == family.record_many(study.trials_dataframe()) == 0
    table = family.audit().to_frame()
    assert list(table["status"]) == ["pruned", "failed", "complete", "complete"]
    assert table["pvalue"].isna().all()
    assert list(table["value"].notna()) == [False, False, True, True]


def test_refusals(ledger):
    family = ledger.family("f")
    with pytest.raises(ValueError, match="from 0 to 1"):
        family.record_many({"fine": 0.1, "bad": 1.5})
    with pytest.raises(ValueError, match="1,000,000 bytes"):
        family.record("a", 0.1, params={"x": "y" * 10**6})
    with pytest.raises(ValueError, match="empty"):
        family.audit()
    with pytest.raises(ValueError, match="field"):
        ledger.family("g", horizn=5)


def test_a_significantly_worse_model_is_no_survivor(ledger, x):
    family = ledger.family("f")
    family.record_many(ovs.compare(x, pd.DataFrame({"worse": -x, "better": x / 2}), 0, "mse", horizon=2))
    assert (list(family.audit().to_frame()["rejected"]), family.audit().survivors) == ([True, True], ["better"])


def test_a_repeated_correction_is_kept(ledger):
    family = ledger.family("f")
    family.record_many(pd.Series({"a": 0.3}))
    for pvalue in (0.5, 0.001, 0.5):
        family.correct("a", pvalue, reason="again")
    assert (family.audit().survivors, family.n_attempts) == ([], 3)  # the same correction again is no new attempt
    assert list(family.to_frame()["status"]) == ["corrected", "complete", "corrected"]


def test_a_look_spends_the_holdout_even_if_its_batch_fails(ledger, x):
    family = ledger.family("f", holdout=("2020-11-01", "2021-12-31"))
    with pytest.raises(ValueError, match="from 0 to 1"):
        family.record_many({"looks": ovs.mean(x, horizon=2), "bad": 2})
    assert family.holdout.startswith("spent")


def test_elapsed_and_fold_horizons_are_checked(ledger, x):
    month = pd.Timedelta(days=30)
    ledger.family("f", horizon=month).record("right", ovs.mean(x, horizon=month))
    with pytest.raises(ValueError, match="30 days.*1 days"):
        ledger.family("f").record("short", ovs.mean(x, horizon=1))
    with pytest.raises(ValueError, match="20 in the plan.*has 1"):
        ledger.family("g", horizon=20).record("folds", ovs.fold_mean(x[:5].to_numpy(), horizon=1, test_size=50))


def test_the_plans_metric_gives_a_mean_its_direction(ledger, x):
    family = ledger.family("f", metric="mse")
    family.record_many({"higher loss": ovs.mean(x, horizon=2), "lower loss": ovs.mean(-x, horizon=2)})
    assert family.audit().survivors == ["lower loss"]


def test_a_family_goes_to_worker_processes(ledger):
    family = ledger.family("f")
    Parallel(2)(delayed(family.record)(str(i), 0.5) for i in range(6))
    assert family.n_attempts == 6


def test_more_attempts_than_planned_count_and_the_bar_is_inclusive(ledger):
    family = ledger.family("f", n_trials=1, confidence_level=0.75)
    family.record_many({"a": 0.125, "b": 0.9})
    assert (family.audit().n_trials, family.audit().survivors) == (2, ["a"])


def test_a_reversal_fails_the_holdout_and_a_partial_look_says_so(ledger, x):
    family = ledger.family("f", holdout=("2020-09-01", "2021-02-03"))
    family.record("a", ovs.mean(x[:"2020-08-01"], horizon=2))
    assert not family.record_holdout("a", ovs.mean(x["2020-09-01":"2020-11-15"] - 2, horizon=2))
    assert family.holdout.startswith("failed") and "only 50% of the period" in family.holdout


def test_holidays_cannot_hide_a_label_that_reaches_the_holdout(ledger, rng):
    days = pd.date_range(
        "2019-01-01", "2022-06-30", freq=pd.offsets.CustomBusinessDay(calendar=USFederalHolidayCalendar())
    )
    family = ledger.family("f", holdout=("2022-01-03", "2022-06-30"))
    scores = pd.Series(rng.normal(size=len(days)), days)[:"2021-10-07"]
    with pytest.raises(ValueError, match="calendar="):
        family.record("a", ovs.mean(scores, horizon=60))
    family.record("earlier", ovs.mean(scores[:"2021-09-15"], horizon=60))
    last = days.searchsorted("2022-01-03")
    family.record(
        "exact", ovs.mean(rng.normal(size=last - 4), labels=ovs.Labels(days[: last - 4], end=days[5 : last + 1]))
    )
    assert family.holdout == "unused"
    family.record("a", ovs.mean(scores, labels=ovs.Labels(scores.index, horizon=60, calendar=days)))
    assert family.holdout.startswith("spent")


def test_rounding_makes_no_new_trial_and_a_long_parameter_does(ledger, x):
    family, weights = ledger.family("f"), pd.Series(range(100))
    for scores in (x, x * (1 + 1e-14)):
        family.record("a", ovs.mean(scores, horizon=2), params={"weights": weights})
    assert family.n_attempts == 1
    family.record("a", ovs.mean(x, horizon=2), params={"weights": weights.replace(50, -1)})
    family.record("a", ovs.mean(x * 1.0001, horizon=2), params={"weights": weights})
    assert [each["weights"]["50"] for each in family.to_frame()["params"]] == [50, -1, 50]


def test_an_optuna_choice_of_none_counts_once(ledger):
    family, study = ledger.family("f"), optuna.create_study()
    study.optimize(lambda trial: bool(trial.suggest_categorical("c", [None])), 3, callbacks=[family.optuna_callback])
    assert family.record_many(study.trials_dataframe()) == 0


def test_the_holdout_compares_sides_only_of_one_quantity(ledger, x):
    family, early, late = ledger.family("f", holdout=("2020-09-01", "2021-02-03")), x[:"2020-08-01"], x["2020-09-01":]
    family.record("a", ovs.score(early, 0.9 * early, "mse", horizon=1))
    assert family.record_holdout("a", ovs.compare(late, 0.9 * late, 0, "mse", horizon=1))
