"""The quick mode of the studies. Bounds allow for its few runs; the full figures are in docs/validation.md."""

import dataclasses

import pytest

import overlapstats as ovs
from validation import designs, families, flags, formulas, methods, tails
from validation.harness import Run, rate_of


def formulas_match():
    return formulas.study(Run())["formulas"]["errors apart"].abs().max() < 4


def default_covers():
    row = methods.study(Run())["methods"].iloc[0]
    return rate_of(row["worst cell"]) > 89 and rate_of(row["mean shortfall"]) < 0.4 and rate_of(row["width"]) < 1.11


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
    assert rates.min() >= 85
    assert tables["designs"]["coverage"][:-1].map(rate_of).min() >= 90


def test_tails_flags_and_families():
    assert tails.study(Run())["tails"]["1%"].map(rate_of).max() < 1.7
    found = flags.study(Run())["flags"].iloc[:, 1:].map(rate_of)
    assert found.iloc[:, :2].max(axis=None) < 3
    assert found.iloc[:, 2].min() > 70
    errors = families.study(Run())["families"].iloc[:5, 3:].map(rate_of)
    assert errors.mean().max() < 6.5
