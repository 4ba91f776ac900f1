"""Metrics that average one number per row."""

import numpy as np

from overlapstats.metrics.batch import Batch
from overlapstats.support.inputs import Array


def squared_error(rows: Batch) -> list[Array]:
    error = rows.prediction - rows.y
    return [rows.mass, rows.products(error, error)]


def adjusted_squares(y: Array, larger: Array, smaller: Array) -> Array:
    """Clark and West's: a model's squared errors, less the noise that it adds to a smaller one's predictions."""
    return np.asarray((y - larger) ** 2 - (larger - smaller) ** 2)


def adjusted_squared_error(rows: Batch) -> list[Array]:
    return rows.average(adjusted_squares(rows.y, rows.prediction, rows.columns["smaller"]))


def absolute_error(rows: Batch) -> list[Array]:
    error = rows.prediction - rows.y
    return rows.average(np.abs(error, out=error))


def qlike(rows: Batch) -> list[Array]:
    rows.check(rows.y > 0, rows.y, "qlike needs y to be a positive variance")
    rows.check(rows.prediction > 0, rows.prediction, "qlike needs each prediction to be a positive variance")
    ratio = rows.y / rows.prediction
    return rows.average(ratio - np.log(ratio) - 1)


def pinball(rows: Batch, quantile: float = 0.5) -> list[Array]:
    error = rows.y - rows.prediction
    return rows.average(np.maximum(quantile * error, (quantile - 1) * error))


def hit_rate(rows: Batch) -> list[Array]:
    if rows.y.min() == 0 and rows.y.max() == 1 and (rows.y % 1 == 0).all():
        raise ValueError("hit_rate compares signs, but y holds only 0 and 1. Use accuracy, or code y as -1 and 1.")
    y = np.sign(rows.y)
    p = np.sign(rows.prediction)
    return [*rows.average(1.0 * (y == p)), *map(rows.total, (y, p, np.abs(y), np.abs(p)))]


def hits_by_chance(totals: list[Array]) -> Array:
    """The share of hits if outcomes and predictions had unrelated signs, as in Pesaran and Timmermann's test."""
    y, p, y_moves, p_moves = (total / totals[0] for total in totals[2:])
    return np.asarray((y * p + y_moves * p_moves) / 2 + (1 - y_moves) * (1 - p_moves))


def mean_signs(terms: list[Array]) -> tuple[Array, Array]:
    return terms[3] / terms[0] / 2, terms[2] / terms[0]
