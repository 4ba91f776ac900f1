"""The working models of the calibrated interval: how a score's variance may spread over low frequencies."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import fft

from overlapstats.labels.steps import Overlap
from overlapstats.support.inputs import Array
from overlapstats.variance.calibrated import constants

MAX_TERMS = 128
_MAX_GRID = 2048
_BINS = 2**15
_SLOW = ("regime", "weak regime", "slow", "longer")


def cosine_terms(series: Array, count: int) -> Array:
    """The first non-constant terms of each row's orthonormal type-II cosine transform."""
    n = series.shape[1]
    if n > 4 * _BINS:  # the slowest cosines barely change within a bin
        series = np.add.reduceat(series, np.arange(_BINS) * n // _BINS, axis=1) * (_BINS / n) ** 0.5
    return np.array(fft.dct(series, norm="ortho")[:, 1 : count + 1])


def term_variances(autocovariance: Array, count: int) -> Array:
    """The exact variance of the constant term and the next `count`, for each row of autocovariances."""
    n = autocovariance.shape[1]
    folded = autocovariance * np.r_[1, np.full(n - 1, 2)]
    variances: Array = fft.rfft(folded * np.arange(n, 0, -1), 2 * n)[:, : count + 1].real
    variances[:, 1:] += fft.rfft(folded, 2 * n)[:, 1 : count + 1].imag / np.sin(np.pi * np.arange(1, count + 1) / n)
    variances /= n
    return variances


def posterior(log_weight: Array) -> Array:
    """Normalise log weights along the last axis."""
    weight: Array = log_weight - log_weight.max(axis=-1, keepdims=True)
    np.exp(np.maximum(weight, -200, out=weight), out=weight)
    weight *= 1 / weight.sum(axis=-1, keepdims=True)
    return weight


@dataclass(frozen=True)
class Shapes:
    """`precision[j, s]` is the variance of the constant term over that of term j + 1, under shape s."""

    precision: Array
    log_prior: Array
    log_determinant: Array
    is_slow: Array

    @property
    def count(self) -> int:
        return int(self.precision.shape[0])

    def slowness(self, weight: Array) -> Array:
        """The weight of the shapes with a slow component, over their prior weight."""
        return np.asarray(weight @ self.is_slow / (np.exp(self.log_prior) @ self.is_slow))

    def fit(self, terms: Array) -> tuple[Array, Array]:
        """For each column and shape: the log of n times the variance of the mean, and the log likelihood."""
        # The floor keeps a series with no low frequencies at all from getting no error at all.
        log_variance = np.log((terms**2 + 1e-10) @ self.precision / self.count)
        return log_variance, (self.log_determinant - self.count * log_variance) / 2


def shapes_for(overlap: Overlap) -> Shapes:
    n, h = overlap.n, overlap.horizon
    # Low frequencies depend on h / n alone, so a long sample borrows the shapes of a shorter one. Irregular
    # labels have only an approximate horizon, so they borrow from a coarse ladder, whose shapes are soon cached.
    if not h.is_integer() and h > 4 and n > 64:
        grid = min(2 ** int(math.log2(n)), _MAX_GRID)
        n, h = grid, 1.02 ** round(math.log(h * grid / n, 1.02))
    count, shrink = int(max(min(2 * n / h, n - 1, MAX_TERMS), 2)), min(_MAX_GRID / n, 1.0)
    return _shapes(round(n * shrink), max(h * shrink, 1.0), count)


def _mix(first: Array, second: Array, odds: Any) -> Array:
    """Every pair of shapes, with `second` holding each of these odds of the mean's variance."""
    odds = np.array(odds)[:, None]
    return np.reshape((first[:, None, None] + odds * second[:, None]) / (1 + odds), (-1, first.shape[1]))


@lru_cache(maxsize=192)
def _shapes(n: int, h: float, count: int) -> Shapes:
    lag = np.arange(n)

    def relative(autocovariance: Array) -> Array:
        variances = term_variances(autocovariance, count)
        return variances[:, 1:] / variances[:, :1]

    white = np.ones((1, count))
    # The overlap alone, and times a signal that fades over one and a half horizons or a third of one.
    overlap = relative(np.maximum(1 - lag / h, 0) * np.exp(-lag / h * np.array([[0], [0.7], [3]])))
    slow = relative(np.exp(-lag / np.geomspace(h / 2, n / 2, 12)[:, None]))
    longer = relative(np.maximum(1 - lag / np.geomspace(1.5 * h, max(0.3 * n, 2 * h), 20)[:, None], 0))
    alternating = np.array([[-0.4], [-0.7], [-0.95]]) ** lag
    differenced = (lag == 0) - np.array([[0.3], [0.42], [0.48]]) * (lag == 1)
    odds = np.geomspace(0.5, 64, 8)
    # Sums of h increments, each an autoregression.
    offsets = np.arange(1 - (width := min(math.ceil(h), 16)), width) * h / width
    increments = [
        (1 - np.abs(offsets) / h) @ np.exp(-np.abs(lag + offsets[:, None]) / span)
        for span in h * np.geomspace(0.2, 1.5, 6)
    ]
    families = {
        "overlap": overlap[:1],
        "fading": overlap[1:],
        "increments": relative(np.array(increments)),
        "white": white,
        "noisy": _mix(overlap, white, [0.03, 0.1, 0.4]),
        "regime": _mix(overlap[:1], slow, odds),
        "weak regime": _mix(np.r_[overlap[1:2], white], slow, odds),
        "slow": slow,
        "longer": _mix(longer, white, [1e-4, 0.01]),
        "alternating": relative(np.r_[alternating, differenced]),
    }
    # A weekly or monthly pattern adds variance at its own frequency and almost none to the mean.
    periods = np.array([[p] for p in (4, 5, 7, 12, 24) if 3 * p <= n and 2 * n / p <= count + 4])
    if len(periods) and n < _MAX_GRID:
        cycles = term_variances((lag % periods == 0) - 1 / periods, count)
        sized = (cycles[:, None] * np.geomspace(1, 300, 5)[:, None]).reshape(-1, count + 1)
        mixed = (np.r_[white, slow[2:3]][:, None] + sized[:, 1:]) / (1 + sized[:, :1])
        families["cycle"] = mixed.reshape(-1, count)
    precision = np.ascontiguousarray(1 / np.concatenate(list(families.values())).T)
    prior = np.concatenate([np.full(len(each), constants.PRIORS[name] / len(each)) for name, each in families.items()])
    is_slow = np.repeat([name in _SLOW for name in families], [len(each) for each in families.values()])
    return Shapes(precision, np.log(prior), np.log(precision).sum(axis=0), 1.0 * is_slow)


def _fit_together(terms: Array, shapes: Shapes) -> tuple[Array, Array, Array]:
    """The shapes' weights given several scores' terms, with each score's log variances and log likelihoods."""
    units = terms / np.linalg.norm(terms, axis=1, keepdims=True)
    log_variance, log_likelihood = shapes.fit(units)
    dimensions = len(units) ** 2 / np.sum((units.T @ units) ** 2)  # correlated scores repeat the same evidence
    evidence = log_likelihood.mean(axis=0) * dimensions**constants.EVIDENCE_POWER
    return posterior(shapes.log_prior + evidence), log_variance, log_likelihood


def common_shape(terms: Array, overlap: Overlap) -> tuple[Array, float, float]:
    """For several scores: the factors that whiten their terms, the doubt about their level as a log deviation,
    and the evidence for a slow component."""
    shapes, terms = shapes_for(overlap), terms[np.linalg.norm(terms, axis=1) > 0]
    if not len(terms):
        return np.ones(shapes.count), 0.0, 0.0
    weight, log_variance, _ = _fit_together(terms, shapes)
    level = log_variance.mean(axis=0) / 2
    doubt = float(weight @ (level - weight @ level) ** 2) ** 0.5
    return np.exp(np.log(shapes.precision) @ weight / 2), doubt, float(shapes.slowness(weight))


def share_a_shape(terms: Array, overlap: Overlap) -> Array:
    """Which of several scores fit the shape that is fitted to all of them."""
    shapes = shapes_for(overlap)
    weight, _, log_likelihood = _fit_together(terms + 1e-100, shapes)
    likelihood = posterior(log_likelihood)
    return np.asarray(likelihood @ weight > np.exp(-constants.MISFIT) * (likelihood @ np.exp(shapes.log_prior)))
