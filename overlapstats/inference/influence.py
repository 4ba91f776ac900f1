"""From sums per step to a score and its influence series, by the delta method."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np

from overlapstats.inference.bias import covariance_bias
from overlapstats.inference.question import Question
from overlapstats.inference.sums import row_of
from overlapstats.labels.steps import Overlap
from overlapstats.metrics.base import ratio
from overlapstats.support.inputs import Array
from overlapstats.variance import Sample

# Relative variation below these is rounding error. A user's own values may sit on a large mean; a metric's values
# carry the rounding of its arithmetic.
_GIVEN_ROUNDING, _METRIC_ROUNDING = 2e-13, 1e-10
_SAFE = 1e100  # squares of numbers beyond this, or below its inverse, could leave the range of floats

Function = Callable[[list[Array]], Array]


@dataclass(frozen=True)
class Linear:
    """Scores whose error is the mean of `influence`, a centred (scores, steps) array.

    Attributes:
        noise: A deviation below this is rounding error.
        weights: Each step's weight over the mean weight, or None if all are equal.
        baseline: The baseline's own score.
        bias: The likely bias of the score in a sample of this size.
        sides: The sums per step, kept unless the score is a plain mean.
        terms: Unless the score is a mean with equal weights, it is exactly `function` of the totals of these.
    """

    value: Array
    influence: Array
    noise: Array
    overlap: Overlap
    weights: Array | None = None
    baseline: Array | None = None
    bias: Array | None = None
    sides: list[list[Array]] | None = None
    terms: list[Array] | None = None
    function: Function | None = None

    def take(self, rows: Array | slice) -> "Linear":
        def taken(value: object) -> object:
            if isinstance(value, list):
                return [taken(each) for each in value]
            return row_of(value, rows) if isinstance(value, np.ndarray) else value

        return Linear(*(taken(getattr(self, each.name)) for each in fields(self)))  # type: ignore[arg-type]

    def take_weights(self, rows: Array | slice) -> Array | None:
        return None if self.weights is None else row_of(self.weights, rows)

    @property
    def scores(self) -> Array:
        """The score at each step, or for a metric that is not a mean, its first-order part."""
        return np.asarray(self.value[:, None] + self.influence / (1 if self.weights is None else self.weights))


def relative_weights(weight: Array) -> Array | None:
    return None if (weight == weight[:, :1]).all() else weight / weight.mean(axis=1, keepdims=True)


def _mean(weight: Array, total: Array, plain: bool, overlap: Overlap) -> Linear:
    mass = overlap.n if plain else weight.sum(axis=1, keepdims=True)
    value = total.sum(axis=1, keepdims=True) / mass
    linear = partial(Linear, value[:, 0], noise=np.abs(value[:, 0]), overlap=overlap)
    if plain:
        return linear(total - value)
    influence = (total - weight * value) * (overlap.n / mass)
    if (weights := relative_weights(weight)) is None:
        return linear(influence)
    return linear(influence, weights=weights, terms=[weight, total], function=ratio)


def _smooth(terms: list[Array], function: Function, overlap: Overlap) -> Linear:
    totals = [term.sum(axis=1, keepdims=True, dtype=float) for term in terms]
    value = function(totals)
    influence, size = np.zeros((len(value), overlap.n)), np.abs(value)
    for k, (term, total) in enumerate(zip(terms, totals, strict=True)):
        # A step along the imaginary axis gives the derivative to machine precision.
        scale = np.maximum(np.abs(total), np.abs(term).max(axis=1, keepdims=True))
        step = 1e-20 * np.where(scale > 0, scale, 1e-150)
        slope = function([*totals[:k], total + 1j * step, *totals[k + 1 :]]).imag / step
        influence += slope * overlap.n * (term - total / overlap.n)
        size = size + np.abs(slope * total)
    weights = relative_weights(terms[0])
    return Linear(value[:, 0], influence, size[:, 0], overlap, weights, terms=terms, function=function)


def _combined(question: Question, count: int, totals: list[Array]) -> Array:
    return question.combine(question.metric.value(totals[:count]), question.metric.value(totals[count:]))


def linearise(question: Question, sides: list[list[Array]], plain: bool, overlap: Overlap) -> Linear:
    """The metric of one side, or of one against the other."""
    metric = question.metric
    own, *others = (metric.pool(terms) for terms in sides)
    is_mean = metric.value is ratio
    if not others:
        linear = _mean(own[0], own[1], plain, overlap) if is_mean else _smooth(own, metric.value, overlap)
        if metric.factors and metric.chance is None and question.in_time:
            linear = replace(linear, bias=covariance_bias(*metric.factors(own), overlap.horizon))
    else:
        other = others[0]
        baseline = metric.value([term.sum(axis=1) for term in other])
        if is_mean and question.against == "difference":
            linear = _mean(own[0], own[1] - other[1], plain, overlap)
            size = (np.abs(other[1]).sum(axis=1) + np.abs(own[1].sum(axis=1))) / own[0].sum(axis=1)
            linear = replace(linear, noise=size)
        else:
            linear, is_mean = _smooth(own + other, partial(_combined, question, len(own)), overlap), False
        linear = replace(linear, baseline=baseline)
    rounding = _GIVEN_ROUNDING if metric.precomputed and is_mean else _METRIC_ROUNDING
    return replace(linear, noise=rounding * linear.noise, sides=None if is_mean else sides)


def _deviation(series: Array) -> Array:
    return np.asarray(np.sqrt(np.vecdot(series, series) / max(series.shape[1] - 1, 1)))


def sample_of(question: Question, linear: Linear) -> tuple[Sample, Array]:
    """What a variance method sees of some scores, and the unit that it is measured in."""
    series, terms = linear.influence, linear.terms
    deviation, unit = _deviation(series), np.ones(len(series))
    if (extreme := ~((deviation > 1 / _SAFE) & (deviation < _SAFE))).any():
        largest = np.abs(series).max(axis=1)
        unit = np.where(extreme & (largest > 0), largest, 1)
        series, terms = series / unit[:, None], terms if (unit == 1).all() else None
        deviation = _deviation(series)
    value = linear.value / unit
    sample = Sample(
        series,
        deviation,
        linear.overlap,
        terms,
        linear.function,
        question.metric.fitted,
        weights=linear.weights,
        bias=None if linear.bias is None else linear.bias / unit,
        root=value if question.power == 2 else None,
    )
    return sample, unit
