"""From sums per step to a score and its influence series, by the delta method."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from overlapstats.inputs import Array
from overlapstats.metrics import Metric
from overlapstats.metrics.base import ratio

Combine = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class Linear:
    """Scores whose error is the mean of `influence`. A deviation below `noise` is rounding error.

    Unless the score is a plain mean, it is exactly `function` of the totals of `terms`.
    """

    value: Array
    influence: Array
    noise: Array
    terms: list[Array] | None = None
    function: Callable[[list[Array]], Array] | None = None


def _mean(weight: Array, total: Array, size: Array | None, tolerance: float, spare: bool) -> Linear:
    mass = weight[:, :1] * weight.shape[1] if weight.strides[1] == 0 else weight.sum(axis=1, keepdims=True)
    value = total.sum(axis=1, keepdims=True) / mass
    noise = tolerance * (np.abs(value) if size is None else size / mass)[:, 0]
    if weight.strides[1] == 0 and (weight[:, 0] == 1).all():
        return Linear(value[:, 0], np.subtract(total, value, out=total if spare else None), noise)
    return Linear(value[:, 0], (total - weight * value) * (weight.shape[1] / mass), noise, [weight, total], ratio)


def _smooth(terms: list[Array], function: Callable[[list[Array]], Array]) -> Linear:
    totals = [term.sum(axis=1, keepdims=True, dtype=float) for term in terms]
    value = function(totals)
    influence, size = np.zeros((len(value), terms[0].shape[1])), np.abs(value)
    for k, (term, total) in enumerate(zip(terms, totals, strict=True)):
        # A step along the imaginary axis gives the derivative to machine precision.
        step = 1e-20 * np.abs(total) + 1e-150
        slope = function([*totals[:k], total + 1j * step, *totals[k + 1 :]]).imag / step
        influence += slope * term.shape[1] * (term - total / term.shape[1])
        size = size + np.abs(slope * total)
    return Linear(value[:, 0], influence, 1e-10 * size[:, 0], terms, function)


def linearise(metric: Metric, sides: list[list[Array]], combine: Combine, spare: bool) -> Linear:
    """The metric of one side, or `combine` of the metric of two."""
    own, *others = (metric.pool(terms) for terms in sides)
    # A user's own values may sit on a large mean; a metric's carry the rounding of its arithmetic.
    tolerance = 2e-13 if metric.precomputed else 1e-10
    if not others:
        spare = spare and own[1].flags.owndata and own[1].dtype == float  # users' arrays arrive as views
        return _mean(own[0], own[1], None, tolerance, spare) if metric.value is ratio else _smooth(own, metric.value)
    other = others[0]
    if metric.value is ratio and combine is np.subtract and metric.unit != "step":
        size = np.abs(other[1]).sum(axis=1, keepdims=True) + np.abs(own[1].sum(axis=1, keepdims=True))
        return _mean(own[0], own[1] - other[1], size, tolerance, True)
    return _smooth(
        own + other, lambda totals: combine(metric.value(totals[: len(own)]), metric.value(totals[len(own) :]))
    )
