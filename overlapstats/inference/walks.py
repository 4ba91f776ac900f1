"""Tell scores from their running total, such as an equity curve or a price, whose mean estimates nothing."""

import math

import numpy as np

from overlapstats.inference.influence import Linear
from overlapstats.support.inputs import Array
from overlapstats.variance import NoAnswer

_FEWEST_STEPS = 100  # in fewer independent steps, real scores that move slowly look the same
# Changes over one horizon have twice the variance of scores that overlap and no more. Below this share of it,
# scores a horizon apart correlate by over 0.95, which no loss on real histories does.
_SMOOTH = 0.1
# For a random walk, that share times the independent steps exceeds this about once in 300, whatever the length.
_BEYOND_A_WALK = 50

RANDOM_WALK = NoAnswer(
    "The scores cannot be told from a random walk, as an equity curve or a price cannot, so their mean has no "
    "interval. Pass returns or changes, such as curve.pct_change(). If they are scores, state their true horizon.",
    "random-walk",
)


def are_walks(linear: Linear) -> Array:
    """Which series wander like a random walk, although their horizon promises many independent steps."""
    overlap = linear.overlap
    if overlap.independent < _FEWEST_STEPS:
        return np.zeros(len(linear.value), bool)
    series = linear.influence if linear.weights is None else linear.influence / linear.weights
    lag = math.ceil(overlap.horizon)
    earlier = series[:, :-lag]
    later = series[:, lag:]
    changes = np.vecdot(earlier, earlier) + np.vecdot(later, later) - 2 * np.vecdot(earlier, later)
    share = changes / np.vecdot(series, series)
    varies = np.abs(series[:, :: overlap.n // _FEWEST_STEPS]).max(axis=1) > linear.noise
    return np.asarray(varies & (share < min(_SMOOTH, _BEYOND_A_WALK / overlap.independent)))
