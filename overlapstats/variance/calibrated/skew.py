"""The allowance for scores with a long tail."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from overlapstats.labels.steps import Overlap
from overlapstats.support.inputs import Array
from overlapstats.variance.base import Sample, Spread


def ramp(x: Array, zero: float, one: float) -> Array:
    return np.minimum(np.maximum((x - zero) / (one - zero), 0), 1)


@dataclass(frozen=True)
class Outward(Spread):
    """A t interval whose limit away from zero is stretched. No test of zero reads that limit."""

    outward: Any = 0.0

    def limits(self, alpha: float, alternative: str) -> tuple[Array, Array]:
        below, above = super().limits(alpha, alternative)
        return below * (1 + np.maximum(-self.outward, 0)), above * (1 + np.maximum(self.outward, 0))


@dataclass(frozen=True)
class Skewed(Outward):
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
    return np.asarray(np.clip(seen * error + ramp(size, 0, 0.5) / overlap.independent, 1e-100, 1))


def skew_of(sample: Sample, error: Array, df: Array) -> dict[str, Any]:
    """The fields of `Skewed`, or none if no row is one-sided. `error` is in standard deviations of a step.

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
    one_sided = np.maximum(ramp(near, 1.9, 1.4) * ramp(far, 1.3, 2.3), ramp(far / near, 2, 4))
    growth = np.maximum(one_sided * log_growth(size, error, sample.overlap), 1e-100)
    crowding = one_sided * ramp(size, 0, 0.5) * error / near
    # The second bound keeps a 95% limit from passing the near extreme.
    shrink = np.maximum(1 + crowding, 1.1 * special.stdtrit(df, 0.975) * crowding)
    return {"side": side, "growth": growth, "shrink": shrink}
