"""How far the scale of a loss drifts. A window of a few years sees only one stretch of it."""

from functools import lru_cache

import numpy as np

from overlapstats.support.inputs import Array
from overlapstats.variance.calibrated import constants
from overlapstats.variance.calibrated.shapes import cosine_terms, posterior, term_variances

_GRID = 512  # fractional noise looks the same at any length, so one serves all
_FEWEST_STEPS = 8
# The scale of a stable loss is white noise, with an echo because an increment leaves a label a horizon after it
# enters, and with a short memory because the label's own size lasts about that long. That memory is
# strong for a quantile loss, whose changes are many times larger while the outcome is beyond the quantile.
_STABLE = ((0.0, 0.0), (0.6, 0.0), (0.5, 1.0), (0.5, 4.0), (0.0, 16.0), (0.0, 64.0))
_FRESH = 0.6  # where fresh noise drives a loss, one large value makes two large changes in a row


@lru_cache(maxsize=192)
def _shapes(
    count: int, share: float, step: float, memories: tuple[float, ...], odds: tuple[float, ...]
) -> tuple[Array, Array]:
    """Each shape's precision of each term, and its odds of drift in the variance of the mean.

    `share` and `step` are the horizon and one step over the sample's length, or 0 for a series that is not of changes.
    """
    lag, power = np.arange(_GRID), 2 * np.array(memories)[:, None] + 1
    variances = term_variances(((lag + 1) ** power - 2 * lag**power + np.abs(lag - 1) ** power) / 2, count)
    drifting = (variances[:, None, 1:] / variances[:, None, :1] * np.array(odds)[:, None]).reshape(-1, count)
    turns = np.pi * np.arange(1, count + 1) * share
    stable = np.array([1 + echo * np.cos(turns) + memory / (1 + (turns / 2) ** 2) for echo, memory in _STABLE])
    stable = np.r_[stable, [1 + _FRESH * np.cos(np.pi * np.arange(1, count + 1) * step)]]
    shapes = stable[:, None] + np.r_[np.zeros((1, count)), drifting]
    return 1 / shapes.reshape(-1, count).T, np.tile(np.r_[0, np.tile(odds, len(memories))], len(stable))


def _drift_of(scale: Array, share: float) -> Array:
    """The relative error that drift adds to the mean of each row."""
    n = scale.shape[1]
    count = min(constants.DRIFT_TERMS, n - 1)
    precision, odds = _shapes(count, share, share and round(1 / n, 4), constants.MEMORIES, constants.DRIFT_ODDS)
    terms = cosine_terms(scale, count) / (scale.mean(axis=1, keepdims=True) + 1e-100)
    variance = (terms**2 + 1e-20) @ precision / count
    prior = np.where(
        odds > 0, (1 - constants.STABLE_SCALE) / (odds > 0).sum(), constants.STABLE_SCALE / (odds == 0).sum()
    )
    weight = posterior(np.log(prior + 1e-300) + (np.log(precision).sum(axis=0) - count * np.log(variance)) / 2)
    return np.asarray(np.vecdot(weight, np.sqrt(odds * variance / n)))


def scale_drift(losses: Array, horizon: float) -> Array:
    """For each row of losses, the deviation of its long-run scale from this sample's, on the log scale."""
    n = losses.shape[1]
    if n < _FEWEST_STEPS:
        return np.zeros(len(losses))
    drift = 3 * _drift_of(np.cbrt(losses), 0.0)  # a cube root tames the outliers that would hide the drift
    if horizon > 2:
        # Overlap looks like drift in that figure. But such a loss's changes follow its scale with about one
        # independent value a step, once it is linear in the error. Each wrong reading overstates, so take the least.
        share = round(horizon / n, 4)
        linear, squared = (_drift_of(np.cbrt(np.diff(each) ** 2), share) for each in (losses, np.sqrt(losses)))
        drift = np.minimum(drift, np.minimum(1.5 * linear, 3 * squared))
    return np.asarray(np.minimum(drift, constants.MOST_DRIFT))
