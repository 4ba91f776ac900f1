"""Tell scores from their running total, such as an equity curve or a price, whose mean estimates nothing."""

import math
from dataclasses import replace

import numpy as np

from overlapstats.engine.influence import Influence
from overlapstats.labels.steps import Overlap
from overlapstats.support.inputs import Array
from overlapstats.variance import Calibrated, NoAnswer

_FEWEST_STEPS = 100  # in fewer independent steps, real scores that move slowly look the same
# Changes over one horizon have twice the variance of scores that overlap and no more. Below this share of it,
# scores a horizon apart correlate by over 0.95.
_SMOOTH = 0.1
# For a random walk, that share times the independent steps exceeds this about once in 300, whatever the length.
_BEYOND_A_WALK = 50
# A walk's typical change over this many horizons is 2.8 times that over one. For noise around a level that jumped,
# the two are equal.
_HORIZONS = 8
_LEAST_GROWTH = 1.6

RANDOM_WALK = NoAnswer(
    "The scores cannot be told from a random walk, as an equity curve or a price cannot, so their mean has no "
    "interval. Pass returns or changes, such as curve.pct_change(). If they are losses, pass higher_is_better=False.",
    "random-walk",
)


def _typical_change(series: Array, lag: int) -> Array:
    return np.asarray(np.median(np.abs(series[:, lag:] - series[:, :-lag]), axis=1))


def _are_walks(deviations: Array, overlap: Overlap) -> Array:
    """Which centred series wander like a random walk, although their horizon promises many independent steps."""
    lag = math.ceil(overlap.horizon)
    earlier = deviations[:, :-lag]
    later = deviations[:, lag:]
    changes = np.vecdot(earlier, earlier) + np.vecdot(later, later) - 2 * np.vecdot(earlier, later)
    share = changes / np.vecdot(deviations, deviations)
    walks: Array = share < min(_SMOOTH, _BEYOND_A_WALK / overlap.independent)
    if walks.any():
        smooth = deviations[walks]
        walks[walks] = _typical_change(smooth, _HORIZONS * lag) >= _LEAST_GROWTH * _typical_change(smooth, lag)
    return walks


@np.errstate(invalid="ignore", divide="ignore", over="ignore")
def refusing_walks(influence: Influence, sums: list[Array]) -> Influence:
    """The user's own scores, whose `sums` these are, with a refusal for any that is a running total."""
    question = influence.question
    is_checked = isinstance(question.method, Calibrated) and not question.quantity.nested
    if not is_checked or influence.overlap.independent < _FEWEST_STEPS:
        return influence
    of_returns = question.quantity.fitted > 0  # a Sharpe ratio's second sum is each step's return
    deviations = sums[1] - sums[1].mean(axis=1, keepdims=True) if of_returns else influence.deviations
    walks = _are_walks(deviations, influence.overlap)
    if not walks.any():
        return influence
    walks &= np.abs(influence.series).max(axis=1) > influence.noise
    if question.quantity.higher_is_better is False:  # losses may move slowly, but their total never falls
        walks &= (np.diff(sums[1] / sums[0], axis=1) >= 0).all(axis=1)
    refusal = np.where(walks, np.array(RANDOM_WALK, object), influence.entries.refusal)
    return replace(influence, entries=replace(influence.entries, refusal=refusal))
