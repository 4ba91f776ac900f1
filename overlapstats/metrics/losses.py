"""Metrics that average one number per row."""

import numpy as np

from overlapstats.metrics.base import Rows
from overlapstats.support.inputs import Array


def _check_probabilities(rows: Rows, metric: str) -> None:
    rows.check((rows.y == 0) | (rows.y == 1), rows.y, f"{metric} of probabilities needs y to be 0 or 1")
    p = rows.prediction
    rows.check((p >= 0) & (p <= 1), p, f"{metric} needs each prediction to be a probability, from 0 to 1")


def squared_error(rows: Rows) -> list[Array]:
    error = rows.prediction - rows.y
    return [rows.mass, rows.products(error, error)]


def absolute_error(rows: Rows) -> list[Array]:
    error = rows.prediction - rows.y
    return rows.average(np.abs(error, out=error))


def qlike(rows: Rows) -> list[Array]:
    rows.check(rows.y > 0, rows.y, "qlike needs y to be a positive variance")
    rows.check(rows.prediction > 0, rows.prediction, "qlike needs each prediction to be a positive variance")
    ratio = rows.y / rows.prediction
    return rows.average(ratio - np.log(ratio) - 1)


def pinball(rows: Rows, quantile: float = 0.5) -> list[Array]:
    error = rows.y - rows.prediction
    return rows.average(np.maximum(quantile * error, (quantile - 1) * error))


def log_loss(rows: Rows) -> list[Array]:
    _check_probabilities(rows, "log_loss")
    eps = np.finfo(float).eps
    return rows.average(-np.log(np.where(rows.y == 1, rows.prediction, 1 - rows.prediction).clip(eps, 1 - eps)))


def brier(rows: Rows) -> list[Array]:
    _check_probabilities(rows, "brier")
    return squared_error(rows)


def accuracy(rows: Rows) -> list[Array]:
    rows.check(rows.y == np.floor(rows.y), rows.y, "accuracy needs y to hold classes (for signs, use hit_rate)")
    classes = np.round(rows.prediction)  # 0.5 rounds to 0, as in scikit-learn's predict
    if (fractional := (classes != rows.prediction).any(axis=1)).any():
        _check_probabilities(Rows(rows.y, rows.prediction[fractional], None, rows.steps), "accuracy")
    binary = {(float(each.min()), float(each.max())) for each in (rows.y, *classes)} & {(0, 1), (-1, 1)}
    if len(binary) == 2 and not ((rows.y == 0).any() and (rows.y == -1).any()):
        raise ValueError("accuracy needs y and the predictions coded alike; got 0 and 1 beside -1 and 1. Recode one.")
    return rows.average((classes == rows.y).astype(float))


def hit_rate(rows: Rows) -> list[Array]:
    if rows.y.min() == 0 and rows.y.max() == 1 and (rows.y % 1 == 0).all():
        raise ValueError("hit_rate compares signs, but y holds only 0 and 1. Use accuracy, or code y as -1 and 1.")
    return rows.average((np.sign(rows.prediction) == np.sign(rows.y)).astype(float))
