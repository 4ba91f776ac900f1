"""Stambaugh's bias: a persistent predictor whose shocks move with the outcome's seems to predict it."""

import math

import numpy as np

from overlapstats.support.inputs import Array

_FEWEST_PAIRS = 8
_MOST_PERSISTENCE = 0.9995  # the formula is for a predictor that returns to its mean


def _centred(values: Array) -> Array:
    return np.asarray(values - values.mean(axis=1, keepdims=True))


def _slope(x: Array, y: Array) -> Array:
    return np.asarray(np.vecdot(x, y) / np.vecdot(x, x))


@np.errstate(invalid="ignore", divide="ignore")
def covariance_bias(x: Array, y: Array, horizon: float) -> Array:
    """The bias of the sample covariance of each row of `x` with `y`, a label of the next `horizon` steps.

    The slope of `x[t + h]` on `x[t]` is biased downward by a known amount. The slope of `y` shares that bias, times
    the loading of its residual on that regression's.
    """
    n = x.shape[1]
    h = math.ceil(horizon)
    if n - h < _FEWEST_PAIRS:
        return np.zeros(len(x))
    x = _centred(x)
    p = _slope(x[:, :-1], x[:, 1:])
    p = np.clip(p + (1 + 3 * p) / n, 0, _MOST_PERSISTENCE)
    own_bias = -((1 + p) * (1 - p**h) / (1 - p) + 2 * h * p**h) / n
    now = _centred(x[:, :-h])
    later = _centred(x[:, h:])
    outcome = y[:, :-h]
    shocks = later - _slope(now, later)[:, None] * now
    is_random = np.vecdot(shocks, shocks) > 1e-10 * np.vecdot(later, later)  # a trend has no shocks
    return np.asarray(np.where(is_random, np.nan_to_num(_slope(shocks, outcome) * own_bias * np.vecdot(x, x) / n), 0))
