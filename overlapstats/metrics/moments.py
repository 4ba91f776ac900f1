"""Metrics made of means, variances and covariances."""

import numpy as np

from overlapstats.metrics.batch import Batch
from overlapstats.metrics.losses import squared_error
from overlapstats.support.inputs import Array


def _centre(rows: Batch, values: Array) -> tuple[Array, Array]:
    mass = rows.mass
    mean = rows.total(values) / np.where(mass > 0, mass, 1)
    return mean, values - rows.steps.to_rows(mean)


def _varies(squares: Array, mean: Array, mass: Array) -> Array:
    """Whether a sum of squared deviations is more than rounding error."""
    return np.asarray(squares > mass * (1e-13 * mean) ** 2)


def _pool(mass: Array, mean: Array, squares: Array) -> tuple[Array, Array]:
    """Move each step's squares from its own mean to the overall one. Constant columns become NaN."""
    total = mass.sum(axis=1, keepdims=True)
    overall = (mass * mean).sum(axis=1, keepdims=True) / total
    shift = mean - overall
    squares = squares + mass * shift**2
    return shift, np.where(_varies(squares.sum(axis=1, keepdims=True), overall, total), squares, np.nan)


def co_moments(rows: Batch) -> list[Array]:
    y_mean, y = _centre(rows, rows.y)
    p_mean, p = _centre(rows, rows.prediction)
    return [rows.mass, y_mean, p_mean, rows.products(y, y), rows.products(p, p), rows.products(y, p)]


def pool_co_moments(terms: list[Array]) -> list[Array]:
    mass, y_mean, p_mean, yy, pp, yp = terms
    y, yy = _pool(mass, y_mean, yy)
    p, pp = _pool(mass, p_mean, pp)
    return [mass, mass * y, mass * p, yy, pp, yp + mass * y * p]


def correlation(totals: list[Array]) -> Array:
    mass, y, p, yy, pp, yp = totals
    return np.asarray((yp - y * p / mass) / np.sqrt(yy - y * y / mass) / np.sqrt(pp - p * p / mass))


def standardised_means(terms: list[Array]) -> tuple[Array, Array]:
    mass, y, p, yy, pp, _ = terms
    total = mass.sum(axis=1, keepdims=True)
    return p / mass / np.sqrt(pp.sum(axis=1, keepdims=True) / total), y / mass / np.sqrt(
        yy.sum(axis=1, keepdims=True) / total
    )


def squares(terms: list[Array]) -> list[Array]:
    """Of the standardised outcomes and predictions."""
    mass = terms[0].sum(axis=1, keepdims=True)
    return [each / each.sum(axis=1, keepdims=True) * mass for each in terms[3:5]]


def ic(rows: Batch) -> list[Array]:
    mass, y_mean, p_mean, yy, pp, yp = co_moments(rows)
    defined = _varies(yy, y_mean, mass) & _varies(pp, p_mean, mass)
    return rows.per_step(yp / np.sqrt(yy) / np.sqrt(pp), defined)


def r2_moments(rows: Batch) -> list[Array]:
    mean, y = _centre(rows, rows.y)
    return [*squared_error(rows), mean, rows.total(y * y)]


def pool_r2(terms: list[Array]) -> list[Array]:
    mass, errors, mean, squares = terms
    shift, squares = _pool(mass, mean, squares)
    return [mass, errors, mass * shift, squares]


def r2(totals: list[Array]) -> Array:
    mass, errors, y, yy = totals
    return np.asarray(1 - errors / (yy - y * y / mass))


def returns(rows: Batch) -> list[Array]:
    """Each step's weight and its return, the mean of position times outcome."""
    return step_means(rows, rows.y * rows.prediction)


def step_means(rows: Batch, values: Array | None = None) -> list[Array]:
    """Each step's weight and the mean of its values, which by default are those in place of predictions."""
    mass = rows.mass
    total = rows.net(rows.prediction if values is None else values)
    return [mass / rows.steps.sizes, total / np.where(mass > 0, mass, 1)]


def pool_returns(terms: list[Array]) -> list[Array]:
    """The ratio has no units, so scale the returns before their squares can leave the range of floats."""
    weight, earned = terms
    earned = earned / np.abs(earned).max(axis=1, keepdims=True)
    return [weight, weight * earned, weight * earned**2]


def sharpe(totals: list[Array]) -> Array:
    mean = totals[1] / totals[0]
    square = totals[2] / totals[0]
    variance = square - mean**2
    return np.asarray(np.where(variance.real > 1e-13 * square.real, mean / np.sqrt(variance), np.nan))
