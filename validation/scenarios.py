"""Series whose true mean is zero. Each generator takes (rng, n, h, columns) and returns (n, columns)."""

from functools import partial

import numpy as np
from scipy.signal import fftconvolve, lfilter


def moving_sum(increments, h):
    total = np.cumsum(np.insert(increments, 0, 0, axis=0), axis=0)
    return total[h:] - total[:-h]


def ar1(rng, n, columns, rho):
    shocks = rng.standard_normal((n, columns))
    shocks[1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], shocks, axis=0)


def label(rng, n, h, columns):
    return moving_sum(rng.standard_normal((n + h - 1, columns)), h) / np.sqrt(h)


def garch_label(rng, n, h, columns):
    """Sums of GARCH(0.08, 0.90) returns with t(8) shocks, after 300 steps of burn-in."""
    returns, variance = rng.standard_t(8, (n + h + 299, columns)) * np.sqrt(0.75), np.ones(columns)
    for row in returns:
        row *= np.sqrt(variance)
        variance = 0.02 + 0.08 * row**2 + 0.90 * variance
    return moving_sum(returns[300:], h) / np.sqrt(h)


def slow_signal(rng, n, h, columns):
    return ar1(rng, n, columns, 1 - 1 / (3 * h))


def loss_difference(*size):
    y = garch_label(*size)
    return (y - 0.3 * slow_signal(*size)) ** 2 - (y - 0.3 * slow_signal(*size)) ** 2


def autoregression(rho, rng, n, h, columns):
    return ar1(rng, n, columns, rho)


# The default's constants were chosen with these in view.
USUAL = {
    "label": label,
    "garch label": garch_label,
    "slow signal x label": lambda *size: label(*size) * slow_signal(*size),
    "fast signal x label": lambda rng, n, h, c: label(rng, n, h, c) * ar1(rng, n, c, 0.3),
    "hit rate": lambda *size: np.sign(label(*size) * slow_signal(*size)),
    "loss difference": loss_difference,
    "squared error": lambda *size: label(*size) ** 2 - 1,
    "absolute error": lambda *size: np.abs(label(*size)) - np.sqrt(2 / np.pi),
    "label + regime": lambda rng, n, h, c: label(rng, n, h, c) + 0.5 * ar1(rng, n, c, 1 - 0.5 / h),
    "squared garch error": lambda *size: garch_label(*size) ** 2 - 1,
}
HEAVY = "squared garch error"
SIZES = [(60, 5), (250, 20), (500, 20), (1500, 20), (1500, 60), (1250, 5), (5000, 20)]
CELLS = [(name, n, h) for name in USUAL for n, h in SIZES]
USUAL |= {f"ar1 {rho}": partial(autoregression, rho) for rho in (0.0, 0.5, 0.9)}
CELLS += [(f"ar1 {rho}", n, 1) for rho in (0.0, 0.5, 0.9) for n in (50, 200, 1000)]


def _switching(rng, n, h, columns):
    flips = np.where(rng.random((n, columns)) < 1 / (4 * h), -1, 1)
    return label(rng, n, h, columns) + 0.4 * rng.choice([-1, 1], columns) * flips.cumprod(axis=0)


def _long_memory(rng, n, h, columns):
    weights = np.cumprod(np.r_[1, (np.arange(1, 2 * n) - 0.85) / np.arange(1, 2 * n)])
    return moving_sum(fftconvolve(rng.standard_normal((3 * n + h - 2, columns)), weights[:, None], "valid", axes=0), h)


def _cycle(rng, n, h, columns):
    roots = [1, -2 * (1 - 0.5 / h) * np.cos(np.pi / (2 * h)), (1 - 0.5 / h) ** 2]
    return lfilter([1], roots, rng.standard_normal((n + 20 * h, columns)), axis=0)[20 * h :]


def _pinball(*size):
    error = label(*size) - 1.2815516
    return np.maximum(0.9 * error, -0.1 * error) - 0.1754983


# Other tails and other kinds of dependence, some of which break the default's assumptions.
FURTHER = {
    "t(3) increments": lambda rng, n, h, c: moving_sum(rng.standard_t(3, (n + h - 1, c)), h),
    "compounded label": lambda *size: np.exp(0.4 * label(*size)) - np.exp(0.08),
    "jump counts": lambda rng, n, h, c: moving_sum(rng.poisson(0.5 / h, (n + h - 1, c)), h) - 0.5,
    "pinball loss at 0.9": _pinball,
    "multi-step AR error": lambda rng, n, h, c: lfilter(0.9 ** np.arange(h), 1, rng.normal(size=(n + h, c)), 0)[h:],
    "label + noise": lambda rng, n, h, c: label(rng, n, h, c) + rng.normal(0, 2, (n, c)),
    "volatility break": lambda rng, n, h, c: label(rng, n, h, c) * np.where(np.arange(n) < 0.7 * n, 1, 3)[:, None],
    "cycle of four horizons": _cycle,
    "switching mean": _switching,
    "long memory, d = 0.15": _long_memory,
}
FURTHER_CELLS = [(name, n, h) for name in FURTHER for n, h in [(120, 3), (400, 12), (2520, 21), (3000, 126)]]


def _weekly(rng, n, h, columns):
    return rng.normal(size=(n, columns)) + np.tile([3, 1, 0, 0, 0, -2, -2], n // 7)[:, None]


STRESS = {
    "horizon stated as 1, truly 20": lambda rng, n, h, c: label(rng, n, 20, c),
    "horizon stated as 20, truly 1": lambda rng, n, h, c: rng.normal(size=(n, c)),
    "ar1 -0.5": partial(autoregression, -0.5),
    "ar1 -0.9": partial(autoregression, -0.9),
    "weekly pattern": _weekly,
    "events of probability 0.01": lambda rng, n, h, c: (label(rng, n, h, c) > 2.3263479) - 0.01,
}
STRESS_CELLS = [
    ("horizon stated as 1, truly 20", 1500, 1),
    ("horizon stated as 20, truly 1", 1500, 20),
    ("ar1 -0.5", 100, 1),
    ("ar1 -0.9", 100, 1),
    ("weekly pattern", 70, 1),
    ("weekly pattern", 350, 1),
    ("events of probability 0.01", 500, 1),
    ("events of probability 0.01", 2500, 20),
]
GENERATORS = USUAL | FURTHER | STRESS
