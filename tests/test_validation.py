"""The quick mode of the studies. Bounds allow for its few runs; the full figures are in validation/results."""

import dataclasses

import pytest

import overlapstats as ovs
from validation import designs, effects, families, flags, formulas, live, methods, ranks, real, regressions, tails
from validation.harness import Run, rate_of


def formulas_match():
    return formulas.study(Run())["formulas"]["errors apart"].abs().max() < 4


def default_covers():
    row = methods.study(Run())["methods"].iloc[0]
    return (
        rate_of(row["worst cell"]) > 84 and rate_of(row["mean shortfall"]) < 0.4 and float(row["interval score"]) < 1.42
    )


def test_formulas_match_simulation():
    assert formulas_match()


def test_the_default_covers():
    assert default_covers()


def test_a_broken_formula_is_caught(monkeypatch):
    monkeypatch.setattr(ovs, "variance_of_mean", lambda n, h, variance: variance * h * h / n)
    assert not formulas_match()


def test_an_error_a_tenth_too_small_is_caught(monkeypatch):
    right = ovs.Calibrated.spread

    def wrong(self, sample):
        spread = right(self, sample)
        return dataclasses.replace(spread, standard_error=0.9 * spread.standard_error)

    monkeypatch.setattr(ovs.Calibrated, "spread", wrong)
    assert not default_covers()


def test_metrics_and_designs_cover():
    tables = designs.study(Run())
    rates = tables["metrics"].iloc[:, 2:].map(rate_of).to_numpy()
    assert rates.mean() == pytest.approx(95, abs=1.5)
    lowest = dict(zip(tables["metrics"]["metric"], rates.min(axis=1), strict=True))
    assert min(lowest.pop("bias"), lowest.pop("percent_bias")) >= 80  # the weak case that the manual names
    assert min(lowest.values()) >= 85
    assert tables["designs"]["coverage"][:-1].map(rate_of).min() >= 90


def test_tails_flags_and_families():
    assert tails.study(Run())["tails"]["1%"].map(rate_of).max() < 1.7
    found = flags.study(Run())["flags"].iloc[:, 1:].map(rate_of)
    assert found.iloc[:, :2].max(axis=None) < 3
    assert found.iloc[:, 2].min() > 70
    errors = families.study(Run())["families"].iloc[:5, 3:].map(rate_of)
    assert errors.mean().max() < 6.5


def test_real_histories_are_covered():
    tables = real.study(Run())
    now, future = (tables[name].iloc[:, 1:5].map(lambda cell: float(cell.split()[0])) for name in ("real", "future"))
    assert (now.iloc[0] > [93, 70, 88, 93]).all() and future.min(axis=None) > 88


def test_known_effects_and_fading_edges_are_found():
    tables = effects.study(Run())
    premia = tables["effects"].iloc[:3]
    assert list(premia["overlapstats default"]) == list(premia["series"])
    assert tables["fading"]["overlapstats default"][1:].map(rate_of).min() >= 99


def test_regressions_winners_and_monitors_hold_their_level():
    tables = regressions.study(Run()) | live.study(Run())
    slopes = tables["slopes"].iloc[:, 3:].map(rate_of).mean()
    assert slopes.iloc[:-1].max() < 9 < slopes["Newey-West slope"]
    assert tables["nulls"]["false rejections"].map(rate_of).mean() < 7
    assert tables["carried"].iloc[:, 1:5].map(rate_of).mean().max() < 6
    assert tables["winner"]["coverage"].map(rate_of).mean() > 91
    winners = tables["winner"][["RMSE", "raw RMSE"]].astype(float).mean()
    assert winners["RMSE"] < 0.8 * winners["raw RMSE"]
    assert tables["monitor"].iloc[:, 2:4].map(rate_of).max(axis=None) < 9


def test_rank_intervals_hold_together():
    rates = ranks.study(Run())["ranks"].iloc[1:, 1:4].map(rate_of).mean()
    assert rates["tied: ours"] > 90 > 30 > rates["tied: bootstrap of rows"] and rates["10% apart: ours"] > 95
