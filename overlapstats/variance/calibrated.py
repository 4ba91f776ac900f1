"""The default interval."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from overlapstats.inputs import Array
from overlapstats.steps import Overlap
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
    """A t interval with the side of the long tail (`side`, +1 or -1) on a log scale, and the other shortened."""

    side: Any = 1.0
    growth: Any = 1e-100
    shrink: Any = 1.0

    def distance(self, t: Any) -> Any:
        long = self.side * np.expm1(self.growth * np.abs(t)) / self.growth
        return np.where(t * self.side > 0, long, t / self.shrink)

    def quantile(self, distance: Any) -> Any:
        long = self.side * np.log1p(self.growth * np.abs(distance)) / self.growth
        return np.where(distance * self.side > 0, long, distance * self.shrink)


def skewness(series: Array) -> Array:
    """Of each centred row."""
    scaled = series / np.maximum(series.max(axis=1), -series.min(axis=1))[:, None]
    return np.asarray(np.vecdot(scaled * scaled, scaled) * series.shape[1] ** 0.5 / np.vecdot(scaled, scaled) ** 1.5)


def log_growth(size: Any, error: Any, overlap: Overlap) -> Array:
    """How fast the error grows toward the long tail, for steps this skewed and an `error` in their deviations.

    It is at most that of a count of one event, the most skewed that a mean can be.
    """
    seen = size * np.clip(size / 2.8, 1, 1.3)  # a heavy tail shows only part of its skewness
    return np.asarray(np.minimum(seen * error + _ramp(size, 0, 0.5) / overlap.independent, 1))


def _skew(sample: Sample, error: Array, df: Array) -> dict[str, Any]:
    """The fields of `_Skewed`, or none if no row is one-sided. `error` is in standard deviations of a step.

    A sample that happens to lack its rare large values has both a low mean and a small error, but it keeps
    the skewness of its steps and still hugs its near extreme. So those decide, not the skewness of its sums.
    """
    series, deviation = sample.influence, sample.deviation
    above, below = series.max(axis=1) / deviation, -series.min(axis=1) / deviation
    rows = np.flatnonzero(np.minimum(above, below) < np.maximum(np.maximum(above, below) / 2, 1.9))
    if not len(rows):
        return {}
    signed = np.zeros(len(series))
    signed[rows] = skewness(series[rows])
    size, side = np.abs(signed), np.copysign(1, signed)
    near, far = np.where(side > 0, (below, above), (above, below))
    near = np.maximum(near, 1e-12)
    one_sided = np.maximum(_ramp(near, 1.9, 1.4) * _ramp(far, 1.3, 2.3), _ramp(far / near, 2, 4))
    growth = np.maximum(one_sided * log_growth(size, error, sample.overlap), 1e-100)
    crowding = one_sided * _ramp(size, 0, 0.5) * error / near
    # The second bound keeps a 95% limit from passing the near extreme.
    shrink = np.maximum(1 + crowding, 1.1 * special.stdtrit(df, 0.975) * crowding)
    return {"side": side, "growth": growth, "shrink": shrink}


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
        reach = min((60 / sample.overlap.independent) ** 0.5, 1.5)
        outward = 0.0 if sample.gap is None else reach * sample.gap * error / (sample.gap**2 + error**2)
        skew = _skew(sample, error / deviation, df)
        return (_Skewed if skew else _Outward)(error, df, "calibrated", outward=outward, **skew)
