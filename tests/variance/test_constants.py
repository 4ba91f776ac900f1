"""Each tuned constant earns its place: a case is within its bound with it, and beyond the bound without it."""

import functools

import numpy as np
import pytest
from scipy import special

import overlapstats as ovs
from overlapstats.multiple.joint import joint_pvalues
from overlapstats.variance.calibrated import constants, shapes
from validation.scenarios import GENERATORS, ar1, label, moving_sum

OTHERS = {
    "increments": lambda rng, n, h, c: moving_sum(ar1(rng, n + h - 1, c, 0.5), h),
    "weak regime": lambda rng, n, h, c: rng.normal(size=(n, c)) + 0.2 * ar1(rng, n, c, 0.99),
    "lognormal": lambda *size: np.exp(label(*size)) - np.exp(0.5),
    "one long tail": lambda *size: label(*size) + 0.5 * (np.exp(1.3 * label(*size)) - np.exp(0.845)),
    "two losses": lambda *size: np.abs(label(*size)) + 0.7 * np.abs(label(*size)) - 1.7 * np.sqrt(2 / np.pi),
    "drifting loss": lambda rng, n, h, c: label(rng, n, h, c) ** 2 * np.exp(0.8 * ar1(rng, n, c, 1 - 1 / n) - 0.32),
    "fading": lambda rng, n, h, c: label(rng, n, h, c) * ar1(rng, n, c, 1 - 3 / h),
}


@functools.cache
def draw(name, n, h, count, seed=0):
    return (GENERATORS | OTHERS)[name](np.random.default_rng(seed), n, h, count)


def misses(name, n, h, truth=0.0, level=0.95, count=3000):
    found = ovs.mean(draw(name, n, h, count), horizon=h, confidence_level=level)
    return 100 * np.mean((found.low > truth) | (found.high < truth))


def width(name, n, h, level=0.95, quantile=0.5):
    """Over an oracle's."""
    found = ovs.mean(x := draw(name, n, h, 1000), horizon=h, confidence_level=level)
    return np.quantile(found.high - found.low, quantile) / (2 * special.ndtri((1 + level) / 2) * x.mean(axis=0).std())


def gap_misses(name, n, h, truth):
    """One model's loss is a fifth of the other's."""
    found = ovs.mean(
        0.2 * (draw(name, n, h, 2000, 1) + 1 - truth), baseline=draw(name, n, h, 2000) + 1 - truth, horizon=h
    )
    return 100 * np.mean((found.low > -0.8) | (found.high < -0.8))


def future():
    """The misses of a drifting loss's next period, and the median width."""
    x = draw("drifting loss", 600, 5, 1500)
    (low, high), later = ovs.mean(x[:400], horizon=5).prediction_interval(200), x[400:].mean(axis=0)
    return 100 * np.mean((low > later) | (high < later)), np.median(high - low)


def trend_width():
    """Of the next period's loss, after one whose scale grew a hundredfold."""
    losses = draw("ar1 0.0", 400, 1, 200) ** 2 * np.geomspace(0.1, 10, 400)[:, None]
    return np.median(ovs.mean(losses, horizon=1).prediction_interval(200)[1])


def misses_a_winner():
    """With the shape fitted to one model's worth of evidence, a real winner is missed more often."""
    families = draw("label", 300, 20, 200 * 30).T.reshape(200, 30, 300) + np.r_[0.8, np.zeros(29)][:, None]
    return 100 * np.mean([one_sided(ovs.mean(each.T, horizon=20)) > 0.05 for each in families])


def family_errs(name, n, h, models, test, runs=300, shared=0.7, extra=None):
    families = draw(name, n, h, runs * (models + 1)).T.reshape(runs, models + 1, n)
    families = families[:, 1:] + shared * families[:, :1]
    if extra:
        families = np.concatenate([families, draw(*extra, runs * 8).T.reshape(runs, 8, n)], axis=1)
    return 100 * np.mean([test(ovs.mean(each.T, horizon=h)) <= 0.05 for each in families])


def joint(estimate):
    return joint_pvalues([estimate]).min()


def one_sided(estimate):
    return ovs.step_down(estimate, higher_is_better=True, n_resamples=199).pvalue


NEVER = (1e9, 2e9)
# The constant, its value when switched off, a measure that is worse when higher, and the bound on it.
CASES = [
    ("overlap", 1e-300, lambda: width("label", 1500, 20), 1.2),
    ("fading", 1e-300, lambda: width("fading", 1500, 20), 1.006),
    ("increments", 1e-300, lambda: misses("increments", 120, 3), 6),
    ("white", 1e-300, lambda: width("ar1 0.0", 500, 20), 1.27),
    ("noisy", 1e-300, lambda: width("label + noise", 500, 20), 1.04),
    ("regime", 1e-300, lambda: misses("label + regime", 1250, 5), 6.5),
    ("weak regime", 1e-300, lambda: misses("weak regime", 1000, 5), 16.2),
    ("slow", 1e-300, lambda: misses("ar1 0.9", 200, 1), 6),
    ("longer", 1e-300, lambda: width("horizon stated as 1, truly 20", 1500, 1), 1.21),
    ("alternating", 1e-300, lambda: width("ar1 -0.9", 100, 1), 1.2),
    ("cycle", 1e-300, lambda: misses("weekly pattern", 350, 1), 6),
    (
        "EVIDENCE_FOR_SMALLER",
        (0, 1e-9),
        lambda: np.mean(ovs.mean(draw("ar1 0.0", 200, 1, 1000), horizon=1).effective_n > 201),
        0.05,
    ),
    ("NEAR_EXTREME", (0, -1), lambda: misses("absolute error", 250, 20, level=0.99), 1),
    ("FAR_EXTREME", (-1, 0), lambda: width("hit rate", 100, 20), 1.43),
    ("LOPSIDED", NEVER, lambda: misses("one long tail", 500, 2), 4.2),
    ("SKEW_SHARE", 0, lambda: misses("lognormal", 500, 20), 2),
    ("STABLE_SCALE", 1, lambda: misses("drifting loss", 1000, 5, 1), 35),
    ("DRIFT_TERMS", 8, lambda: width("squared error", 1500, 20), 1.16),
    ("MOST_DRIFT", 1e9, lambda: trend_width(), 18),
    ("GAP_DRIFT", 0, lambda: gap_misses("drifting loss", 500, 5, 1), 54),
    ("OUTWARD_STEPS", 0, lambda: gap_misses("squared error", 250, 20, 0), 4),
    ("FUTURE_DRIFT", 0, lambda: future()[0], 20),
    ("FUTURE_SKEW", 1, lambda: future()[1], 2),
    ("NO_SLOW_COMPONENT", (0, -1), lambda: width("ar1 0.0", 400, 1, 0.9999), 1.13),
    ("SKEWED_TAIL", 1, lambda: misses("two losses", 500, 20, level=0.999, count=20_000), 0.15),
    ("MOST_ROTATED", 1000, lambda: family_errs("label + regime", 600, 5, 20, one_sided), 3.7),
    ("EVIDENCE_POWER", 0, misses_a_winner, 64),
    ("CAUTION", 0, lambda: family_errs("label + regime", 250, 20, 20, one_sided), 6.5),
    ("MISFIT", 1e3, lambda: family_errs("ar1 0.0", 500, 5, 30, joint, extra=("ar1 0.9", 500, 5)), 5),
    ("JOINT_CAUTION", (0, 0), lambda: family_errs("label + regime", 250, 20, 20, joint), 6.5),
]


@pytest.fixture
def switch_off(monkeypatch):
    def change(name, value):
        monkeypatch.setitem(constants.PRIORS if name in constants.PRIORS else vars(constants), name, value)
        shapes._shapes.cache_clear()

    yield change
    shapes._shapes.cache_clear()


@pytest.mark.parametrize(("name", "off", "measure", "bound"), CASES, ids=[case[0] for case in CASES])
def test_a_constant_earns_its_place(switch_off, name, off, measure, bound):
    assert measure() < bound
    switch_off(name, off)
    assert measure() > bound
