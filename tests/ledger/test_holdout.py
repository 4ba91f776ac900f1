"""What spends a holdout, and what passes it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import overlapstats as ovs

DAYS = pd.bdate_range("2010-01-01", periods=2600)


@pytest.fixture
def walked(rng):
    X = pd.DataFrame({"x": rng.normal(size=2600)}, DAYS)
    cv = ovs.WalkForward(min_train_size=1000, test_size=250, labels=ovs.Labels(DAYS, horizon=5))
    found = ovs.cross_predict({"ridge": Ridge()}, X, X["x"] + rng.normal(size=2600), cv)
    return ovs.compare(found["y"], found["ridge"], found["train_mean"], "mse", labels=found.labels)


def test_a_walk_forward_through_the_holdout_spends_it(ledger, walked):
    family = ledger.family("f", holdout=(DAYS[1500], DAYS[-1]))
    family.record("ridge", walked)
    assert "spent" in str(family.holdout)


def test_two_merged_looks_spend_the_holdout(tmp_path, rng):
    for name, edge in {"a": 0.3, "b": 0.0}.items():
        with ovs.Ledger(tmp_path / f"{name}.db") as each:
            family = each.family("f", holdout=(DAYS[1000], DAYS[-1]))
            family.record(name, ovs.mean(pd.Series(rng.normal(0.3, 1, 900), DAYS[:900]), horizon=1))
            family.record_holdout(name, ovs.mean(pd.Series(rng.normal(edge, 1, 1000), DAYS[1000:2000]), horizon=1))
            each.export(tmp_path / f"{name}.json")
    with ovs.Ledger(tmp_path / "a.db") as merged:
        merged.import_file(tmp_path / "b.json")
        assert "spent" in str(merged.family("f").holdout)


def test_choosing_on_the_holdout_does_not_pass_it(ledger, rng):
    returns = pd.DataFrame(rng.normal(0.4, 1, (1000, 5)), DAYS[:1000], list("abcde"))
    returns.loc[DAYS[800] :, "a"] -= 0.6
    family = ledger.family("f", holdout=(DAYS[800], DAYS[999]))
    family.record("a", ovs.sharpe(returns["a"][:790], horizon=1))
    best = ovs.winner(ovs.sharpe(returns[800:], horizon=1))
    with pytest.raises(ValueError, match="holdout"):
        family.record_holdout("a", best)
    assert "spent" in str(family.holdout)


def test_a_name_that_was_never_tried_does_not_pass_the_holdout(ledger, rng):
    family = ledger.family("f", holdout=(DAYS[0], DAYS[600]))
    with pytest.raises(ValueError, match="typo"):
        family.record_holdout("typo", ovs.mean(pd.Series(rng.normal(1, 1, 500), DAYS[:500]), horizon=1))


def test_live_data_after_the_holdout_leaves_it_passed(ledger, rng):
    returns = pd.Series(rng.normal(0.3, 1, 2600), DAYS)
    family = ledger.family("f", holdout=("2014-01-01", "2015-12-31"))
    family.record("rule", ovs.mean(returns[:"2013-11"], horizon=1))
    family.record_holdout("rule", ovs.mean(returns["2014":"2015-11"], horizon=1))
    family.record("live", ovs.monitor(ovs.mean(returns["2017":], horizon=1)))
    assert str(family.holdout).startswith("passed")


def test_picking_one_of_several_models_scored_on_the_holdout_spends_it(ledger, rng):
    returns = pd.DataFrame(rng.normal(0.4, 1, (1000, 3)), DAYS[:1000], list("abc"))
    family = ledger.family("f", holdout=(DAYS[800], DAYS[999]))
    family.record("a", ovs.mean(returns["a"][:790], horizon=1))
    with pytest.raises(ValueError, match="3 models"):
        family.record_holdout("a", ovs.mean(returns[800:], horizon=1)["a"])
    assert family.holdout.startswith("spent")


@pytest.mark.parametrize(("last_before", "state"), [(490, "unused"), (499, "spent")])
def test_a_trial_on_both_sides_spends_it_only_if_a_label_reaches_in(ledger, rng, last_before, state):
    family = ledger.family("f", holdout=(DAYS[500], DAYS[700]))
    days = DAYS[:last_before].append(DAYS[720:900])
    family.record("a", ovs.mean(rng.normal(size=len(days)), labels=ovs.Labels(days, horizon=5, calendar=DAYS)))
    assert family.holdout.startswith(state)


def test_series_lined_up_at_their_ends_have_no_dates(ledger, rng):
    series, cutoff = np.mgrid[:3, :60].reshape(2, -1)
    table = pd.DataFrame({"unique_id": series, "cutoff": cutoff + series, "ds": cutoff + series + 1, "zero": 0.0})
    table = table.assign(y=rng.normal(size=180), m=rng.normal(size=180))
    found = ovs.evaluate(table, baseline="zero", align="end", family=ledger.family("f", holdout=(50, 70)))
    assert "trials with no dates may have seen the holdout: m" in str(found.audit)


def gains(values, **options):
    return ovs.mean(values, horizon=1, higher_is_better=True, **options)


@pytest.fixture
def tried(ledger, rng):
    """A family that has tried three good rules, and their returns on its holdout."""
    returns = pd.DataFrame(rng.normal(0.4, 1, (1000, 3)), DAYS[:1000], list("abc"))
    family = ledger.family("f", holdout=(DAYS[800], DAYS[999]))
    family.record_many(gains(returns[:790]))
    return family, returns[800:]


@pytest.mark.parametrize("how", ["counted", "empty first"])
def test_any_choice_on_the_holdout_spends_it(tried, how):
    family, later = tried
    with_empty = gains(later.assign(dead=np.nan)[["dead", "a"]], nan_policy="omit")
    with pytest.raises(ValueError, match="models"):
        family.record_holdout("a", ovs.winner(gains(later["a"]), n_trials=9) if how == "counted" else with_empty)
    assert family.holdout.startswith("spent")


def test_the_holdout_confirms_only_what_a_trial_found(tried):
    family, later = tried
    family.record("crashed")
    for name, look in [
        ("crashed", gains(later["a"])),
        ("a", ovs.sharpe(later["a"], horizon=1)),
        ("a", gains(later["a"], baseline=-1)),
    ]:
        with pytest.raises(ValueError, match="confirm"):
            family.record_holdout(name, look)
    assert family.record_holdout("a", gains(later["a"]))


def test_a_correction_to_the_other_side_undoes_a_pass(tried, rng):
    family, later = tried
    assert family.record_holdout("a", gains(later["a"]))
    family.correct("a", gains(pd.Series(rng.normal(-0.4, 1, 700), DAYS[:700])), reason="the sign")
    assert family.holdout.startswith("failed")


def test_the_last_day_of_a_holdout_is_whole(tried, rng):
    minutes = pd.date_range(DAYS[999] + pd.Timedelta(hours=9), periods=300, freq="min")
    tried[0].record("intraday", gains(pd.Series(rng.normal(size=300), minutes)))
    assert tried[0].holdout.startswith("spent")
