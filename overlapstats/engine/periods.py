"""Scores within parts of their sample. An influence series gives those only for a mean, so others use their sums."""

import math
from collections.abc import Callable

import numpy as np

from overlapstats.engine.influence import Influence
from overlapstats.support.inputs import Array

_PERIODS = 24  # enough for a chart to show a score's course
_FEWEST_STEPS = 10  # a correlation of fewer says nothing


def _weights(influence: Influence) -> Array:
    return np.ones((1, influence.overlap.n)) if influence.weights is None else influence.weights


def is_mean(influence: Influence) -> bool:
    """Whether the scores are means of one score for each step."""
    formula = influence.formula
    return formula is None or (formula.metric.is_mean and formula.against in ("nothing", "difference"))


@np.errstate(invalid="ignore", divide="ignore")
def values_within(influence: Influence, summed: Callable[[Array], Array]) -> Array:
    """The (scores, parts) values, where `summed` adds up a (rows, steps) array within each part.

    A metric of pooled ranks keeps those of the whole sample.
    """
    formula = influence.formula
    if formula is None or formula.metric.unit == "sample":
        return np.asarray(influence.value[:, None] + summed(influence.series) / summed(_weights(influence)))
    return formula.value([summed(term) for term in formula.terms()])


def gains_within(influence: Influence, starts: Array) -> Array:
    """How far each score lies on the better side of its null, in the runs of steps that begin at `starts`."""
    values = values_within(influence, lambda term: np.add.reduceat(term, starts, axis=1, dtype=float))
    gains = influence.question.sign * (values - np.nan_to_num(influence.null)[:, None])
    return np.where(np.abs(gains) <= influence.noise[:, None], 0, gains)


def shortest_periods(influence: Influence) -> Array:
    """The starts of the shortest runs of steps that each have a score: single steps for a mean or across entities."""
    overlap = influence.overlap
    if is_mean(influence) or not influence.question.in_time:
        return np.arange(overlap.n)
    length = max(overlap.n // _PERIODS, math.ceil(2 * overlap.horizon), _FEWEST_STEPS)
    count = max(overlap.n // length, 1)
    return np.arange(count) * overlap.n // count


def win_rates(influence: Influence) -> Array:
    """The share of the shortest periods in which each score is on the better side. A tie counts half."""
    signs = np.nan_to_num(np.sign(gains_within(influence, shortest_periods(influence))))
    return np.asarray((1 + signs.mean(axis=1)) / 2)


def running_gain(influence: Influence) -> tuple[Array, Array]:
    """For one score: the last step of each shortest period, and the gains of all the steps so far, added up."""
    starts = shortest_periods(influence)
    mass = np.add.reduceat(_weights(influence)[0], starts)
    gains = np.nan_to_num(gains_within(influence, starts)[0], posinf=0, neginf=0)
    return np.r_[starts[1:], influence.overlap.n] - 1, np.cumsum(gains * mass)
