"""The limits of a score that is tested through another: its excess over a baseline, or over chance.

As in Fieller's interval, the error then depends on the value that is tested. It is the score's own at the estimate
and the excess's at the null, and moves linearly between them. So the limits exclude the null exactly when the test
rejects it. Each reach is a (2, entries) array of the lower and upper limit, less the estimate.
"""

import numpy as np

from overlapstats.support.inputs import Array


def _short_of_null(distance: Array, own: Array, at_null: Array) -> Array:
    """How far a limit lies toward a null that is `distance` away, and is rejected."""
    return np.asarray(own * distance / (distance - at_null + own))


def ratio_limits(ratio: Array, reach: Array, difference: Array, difference_reach: Array) -> Array:
    """The limits of a ratio, which are found on the log scale."""
    distance = np.abs(np.log(ratio))
    own = np.abs(reach) / ratio
    at_one = np.abs(difference_reach * distance / difference)
    at_one = np.where(np.isnan(at_one) | (difference == 0), own, at_one)
    inner = np.where(at_one >= distance, at_one, _short_of_null(distance, own, at_one))
    faces_one = np.array([ratio > 1, ratio < 1])
    return np.asarray(ratio * np.exp(np.where(faces_one, inner, own) * [[-1], [1]]))


def plain_limits(value: Array, null: Array, reach: Array, excess: Array, excess_reach: Array) -> Array:
    """The limits of any other score, which are found on its own scale."""
    distance = np.abs(value - null)
    own = np.abs(reach)
    at_null = np.abs(excess_reach * distance / excess)
    inner = np.where(at_null < distance, _short_of_null(distance, own, at_null), np.fmax(own, at_null))
    faces_null = np.array([excess > 0, excess < 0])
    return np.asarray(value + np.where(faces_null, inner, own) * [[-1], [1]])
