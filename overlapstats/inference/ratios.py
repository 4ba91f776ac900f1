"""The limits of a ratio of two scores."""

import numpy as np

from overlapstats.support.inputs import Array


def ratio_limits(ratio: Array, reach: Array, difference: Array, difference_reach: Array) -> Array:
    """Limits that exclude 1 exactly when those of the difference exclude 0. Each reach is (2, entries).

    They are found on the log scale. As in Fieller's interval, the error depends on the ratio that is tested: it is
    the ratio's own at the estimate and the difference's at 1, and here moves linearly between them.
    """
    distance = np.abs(np.log(ratio))
    own = np.abs(reach) / ratio
    at_one = np.where(difference == 0, own, np.abs(difference_reach * distance / difference))
    at_one = np.where(np.isnan(at_one), own, at_one)
    inner = np.where(at_one >= distance, at_one, own * distance / (distance - at_one + own))
    faces_one = np.array([ratio > 1, ratio < 1])
    return np.asarray(ratio * np.exp(np.where(faces_one, inner, own) * [[-1], [1]]))
