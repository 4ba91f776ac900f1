"""What comes back from a ledger is what went in."""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import overlapstats as ovs
from overlapstats.variance import Spread
from validation.scenarios import label

DATA = Path(__file__).parent.parent / "data"


class Halves:
    def spread(self, sample):
        halves = np.array([part.mean(axis=1) for part in np.array_split(sample.influence, 6, axis=1)])
        return Spread(halves.std(axis=0, ddof=1) / 6**0.5, df=5, method="six batches")


KINDS = {
    "mean": lambda t, **o: ovs.mean(t[["a", "b"]], higher_is_better=True, **o),
    "losses": lambda t, **o: ovs.mean(t[["a", "b"]].abs(), higher_is_better=False, **o),
    "weighted": lambda t, **o: ovs.compare(t.y, t[["a", "b"]], 0, "mae", weights=t.w, **o),
    "rmse": lambda t, **o: ovs.score(t.y, t[["a", "b"]], "rmse", **o),
    "ratio": lambda t, **o: ovs.compare(t.y, t[["a", "b"]], 0, "rmse", relative=True, **o),
    "nested": lambda t, **o: ovs.compare(t.y, t[["a", "b"]], 0, "mse", nested=True, **o),
    "skill": lambda t, **o: ovs.score(t.y, t[["a", "b"]], "r2", baseline=0, **o),
    "hit rate": lambda t, **o: ovs.score(t.y, t[["a", "b"]], "hit_rate", **o),
    "pearson": lambda t, **o: ovs.score(t.y, t[["a", "b"]], "pearson", **o),
    "recall": lambda t, **o: ovs.score(1.0 * (t.y > 1), {"a": 1.0 * (t.a > 0), "b": 1.0 * (t.y > 0)}, "recall", **o),
    "coverage": lambda t, **o: ovs.score(t.y, t[["a", "b"]] - 2, "coverage:90", **o),
    "sharpe": lambda t, **o: ovs.sharpe(t[["a", "b"]], t.y, 252, **o),
    "regression": lambda t, **o: ovs.regress(t.y, t[["a"]], **o),
}
METHODS = [None, ovs.NeweyWest(), ovs.BlockBootstrap(n_resamples=199), Halves()]
FIELDS = ("value", "standard_error", "low", "high", "pvalue", "null", "df", "n", "omitted")


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from(METHODS), st.sampled_from(["two-sided", "less"]), st.booleans())
def test_every_kind_of_estimate_comes_back_whole(kind, seed, method, alternative, has_gaps):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(label(rng, 200, 3, 3), pd.bdate_range("2020", periods=200), ["y", "a", "b"])
    table = table.assign(a=table.a + 0.4 * table.y, w=rng.uniform(0.5, 2, 200))
    table.loc[table.index[40 : 40 + 9 * has_gaps], "a"] = np.nan
    sent = KINDS[kind](table, horizon=3, method=method, alternative=alternative, nan_policy="omit")
    with tempfile.TemporaryDirectory() as folder, ovs.Ledger(f"{folder}/l.db") as ledger:
        ledger.family("f").record_many(sent)
        back = ledger.family("f").scores()
    for field in FIELDS:
        np.testing.assert_array_equal(getattr(back, field), getattr(sent, field))
    assert list(back.better) == list(sent.better)
    assert back.flags == sent.flags
    assert repr(back) == repr(sent)
    np.testing.assert_allclose(back.prediction_interval(50), sent.prediction_interval(50), rtol=1e-9)
    if kind not in ("losses", "rmse", "recall", "coverage"):
        found, expected = (ovs.step_down(each, higher_is_better=kind == "regression" or None) for each in (back, sent))
        np.testing.assert_allclose(found.adjusted_pvalues, expected.adjusted_pvalues, atol=1e-3)
    if method is None and "is better" in repr(sent):
        assert repr(ovs.winner(back)) == repr(ovs.winner(sent))


def test_a_refused_trial_stays_refused(ledger, rng):
    table = pd.DataFrame({"returns": rng.normal(size=750), "equity": 100 + rng.normal(size=750).cumsum()})
    ledger.family("f").record_many(ovs.mean(table, horizon=1, higher_is_better=True))
    assert np.isnan(ledger.family("f").step_down().adjusted_pvalues[1])
    assert "random-walk" in ledger.family("f").scores()["equity"].flags


@pytest.fixture
def released(tmp_path):
    with ovs.Ledger(shutil.copy(DATA / "ledger-0.2.0.db", tmp_path)) as opened:
        yield opened


def test_the_ledger_of_0_2_0_opens_whole(released):
    expected = json.loads((DATA / "ledger-0.2.0.json").read_text())
    assert released.verify().head == expected["head"]
    assert released.families() == list(expected["families"])
    for name, audit in expected["families"].items():
        family = released.family(name)
        table = family.audit().to_frame()
        assert (family.n_attempts, list(table["name"])) == (audit["attempts"], audit["names"])
        np.testing.assert_array_equal(table["adjusted_pvalue"], np.array(audit["adjusted_pvalue"], float))
        assert str(family.holdout).startswith(audit["holdout"])


@pytest.mark.parametrize("name", ["ratios", "hits", "nested"])
def test_joint_tests_of_old_trials_start_from_their_recorded_pvalues(released, name):
    family = released.family(name)
    recorded = family.to_frame()["pvalue"].to_numpy()
    best = family.winner()
    assert list(family.scores().pvalue) == list(recorded)
    assert (family.step_down().adjusted_pvalues >= recorded / 2).all()
    assert best.pvalue >= best.raw.pvalue
    assert (best.pvalue <= 0.05) == (not best.low <= best.null <= best.high)
    assert (best.better is None) == (name != "ratios")


def test_a_stored_trial_is_monitored_as_it_was_or_not_at_all(ledger, rng):
    returns = pd.Series(rng.normal(0.2, 1, 400), pd.date_range("2020", periods=400, tz="Asia/Tokyo"))
    plain = ovs.mean(returns, baseline=(0 * returns).rename(("naive", 0)), horizon=1)
    ledger.family("mean").record("a", plain)
    back = ledger.family("mean").scores()["a"]
    assert ovs.monitor(back).decided_at.isoformat() == ovs.monitor(plain).decided_at.isoformat()
    ledger.family("sharpe", metric="sharpe").record("a", ovs.sharpe(returns, periods_per_year=252, horizon=1))
    with pytest.raises(ValueError, match="ledger"):
        ovs.monitor(ledger.family("sharpe").scores())
