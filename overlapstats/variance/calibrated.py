"""The default interval."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from overlapstats.inputs import Array
from overlapstats.variance.base import Sample, Spread, check_enough
from overlapstats.variance.shapes import cosine_terms, shapes_for

_DF = np.geomspace(1000, 0.05, 2000)
_LOG_VARIANCE = special.polygamma(1, _DF / 2)  # of a chi-squared variable with these degrees of freedom


def _log_bias(df: Any) -> Any:
    return np.log(df / 2) - special.digamma(df / 2)


def _ramp(x: Array, zero: float, one: float) -> Array:
    return np.minimum(np.maximum((x - zero) / (one - zero), 0), 1)


def posterior(log_weight: Array) -> Array:
    """Normalise log weights along the last axis."""
    weight: Array = np.exp(np.maximum(log_weight - log_weight.max(axis=-1, keepdims=True), -200))
    weight /= weight.sum(axis=-1, keepdims=True)
    return weight


@dataclass(frozen=True)
class _Outward(Spread):
    """A t interval whose limit away from zero is stretched. No test of zero reads that limit."""

    outward: Any = 0.0

    def limits(self, alpha: float, alternative: str) -> tuple[Array, Array]:
        below, above = super().limits(alpha, alternative)
        return below * (1 + np.maximum(-self.outward, 0)), above * (1 + np.maximum(self.outward, 0))


@dataclass(frozen=True)
class _Skewed(_Outward):
    """A t interval with the side of the long tail (`side`, +1 or -1) stretched and the other on a log scale."""

    side: Any = 1.0
    stretch: Any = 0.0
    bend: Any = 0.0

    def distance(self, t: Any) -> Any:
        size = np.abs(t)
        short = np.maximum(-np.expm1(-self.bend * size) / self.bend, size / 3)
        return np.sign(t) * np.where(t * self.side > 0, size + self.stretch * size**2, short)

    def quantile(self, distance: Any) -> Any:
        size = np.abs(distance)
        short = np.minimum(-np.log1p(-np.minimum(self.bend * size, 1)) / self.bend, 3 * size)
        long = 2 * size / (1 + np.sqrt(1 + 4 * self.stretch * size))
        return np.sign(distance) * np.where(distance * self.side > 0, long, short)


def _skewness_of_mean(series: Array, horizon: float) -> Array:
    """From the moving sums, two horizons long, of the zero-padded series."""
    window = math.ceil(2 * horizon)
    total = np.cumsum(np.pad(series, ((0, 0), (window, window))), axis=1)
    sums = total[:, window:] - total[:, :-window]
    return np.asarray(np.vecdot(sums * sums, sums) * window**0.5 / np.vecdot(sums, sums) ** 1.5)


@dataclass(frozen=True)
class Calibrated:
    """The default method: low-frequency cosine terms, read through the labels' overlap.

    It averages over working models of the score's persistence, weighted by how well each fits, and
    skews the interval of a one-sided score such as a loss. It assumes a stable mean and finite variance,
    and refuses fewer than four independent steps.
    """

    def spread(self, sample: Sample) -> Spread:
        check_enough(sample.overlap)
        series, deviation, n = sample.influence, sample.deviation, sample.overlap.n
        shapes = shapes_for(sample.overlap)
        terms = cosine_terms(series, shapes.count) / deviation[:, None]
        log_variance, log_likelihood = shapes.fit(terms)
        weight = posterior(shapes.log_prior + log_likelihood)
        centre = np.vecdot(weight, log_variance)
        disagreement = np.vecdot(weight, (log_variance - centre[:, None]) ** 2)
        df = np.interp(special.zeta(2, shapes.count / 2) + disagreement, _LOG_VARIANCE, _DF)
        log_inflation = centre + _log_bias(shapes.count) - _log_bias(df)
        # Claim more precision than independent steps would give only on strong evidence.
        log_inflation *= np.where(log_inflation < 0, _ramp(-log_inflation * np.sqrt(df / 2), 2, 3.5), 1)
        error = deviation * np.sqrt(np.exp(log_inflation) * (1 + sample.fitted / sample.overlap.independent) / n)
        # Two models that differ more also differ more noisily, so the limit away from zero lies further out.
        outward = 0.0 if sample.gap is None else sample.gap * error / (sample.gap**2 + error**2)

        above, below = series.max(axis=1), -series.min(axis=1)
        room = np.maximum(np.minimum(above, below), 1e-12 * deviation)
        one_sided = _ramp(np.maximum(above, below) / room, 2, 4)
        if not one_sided.any():
            return _Outward(error, df, "calibrated", outward=outward)
        side, rows, skewness = np.sign(above - below), one_sided > 0, np.zeros(len(series))
        skewness[rows] = _skewness_of_mean(series[rows] / deviation[rows, None], sample.overlap.horizon)
        stretch = one_sided * (0.5 * error / room + 0.65 * np.maximum(side * skewness, 0))
        # Half a log scale from the nearest value; a whole one where the limit could otherwise pass that value.
        bend = one_sided * _ramp(room / deviation, 1.6, 1) * (1 + _ramp(error / room, 0.45, 0.75)) / 2 * error / room
        return _Skewed(
            error, df, "calibrated", outward=outward, side=side, stretch=stretch, bend=np.maximum(bend, 1e-100)
        )
