"""The allowance for a score with a long tail, such as a loss."""

from dataclasses import dataclass

import numpy as np

from overlapstats.labels.steps import Overlap
from overlapstats.support.inputs import Array
from overlapstats.variance.base import Spread
from overlapstats.variance.calibrated import constants

NO_GROWTH = 1e-100


def ramp(x: Array | float, zero: float, one: float) -> Array:
    """0 at `zero` and 1 at `one`, so that no rule makes the answer jump."""
    return np.asarray(np.minimum(np.maximum((x - zero) / (one - zero), 0), 1))


@dataclass(frozen=True)
class Skewed(Spread):
    """A t interval with the side of the long tail (`side`, +1 or -1) on a log scale, and the other shortened."""

    side: Array | float = 1.0
    growth: Array | float = NO_GROWTH
    shrink: Array | float = 1.0

    def distance(self, t: Array) -> Array:
        t = t * self.scale
        long = self.side * np.expm1(self.growth * np.abs(t)) / self.growth
        return np.asarray(np.where(t * self.side > 0, long, t / self.shrink))

    def quantile(self, distance: Array) -> Array:
        long = self.side * np.log1p(self.growth * np.abs(distance)) / self.growth
        return np.asarray(np.where(distance * self.side > 0, long, distance * self.shrink) / self.scale)


def skewness(series: Array) -> Array:
    """Of each centred row."""
    scaled = series / np.maximum(series.max(axis=1), -series.min(axis=1))[:, None]
    return np.asarray(np.vecdot(scaled * scaled, scaled) * series.shape[1] ** 0.5 / np.vecdot(scaled, scaled) ** 1.5)


def one_sidedness(near: Array, far: Array) -> Array:
    """From 0 to 1, for scores whose extremes lie this many deviations from their mean.

    A sample that happens to lack its rare large values has both a low mean and a small error, but it still hugs
    its near extreme. So the extremes decide, not the skewness of its sums.
    """
    hugs = ramp(near, *constants.NEAR_EXTREME) * ramp(far, *constants.FAR_EXTREME)
    return np.asarray(np.maximum(hugs, ramp(far / near, *constants.LOPSIDED)))


def log_growth(size: Array | float, error: Array, overlap: Overlap) -> Array:
    """How fast the error grows toward the long tail, for steps this skewed and an `error` in their deviations.

    It is at most that of a count of one event, the most skewed that a mean can be.
    """
    seen = constants.SKEW_SHARE * size
    return np.asarray(np.clip(seen * error + ramp(size, 0, 0.5) / overlap.independent, NO_GROWTH, 1))
