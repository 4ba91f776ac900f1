"""Metrics of classes. A prediction is a class, the probability of class 1, or a probability for each class."""

import numpy as np

from overlapstats.metrics.base import OfSums
from overlapstats.metrics.batch import Batch
from overlapstats.metrics.losses import squared_error
from overlapstats.support.inputs import Array

_EPS = np.finfo(float).eps
_ROUNDED = 0.02  # probabilities that were saved to two places add up to 1 within this


def _check_probabilities(rows: Batch, metric: str) -> None:
    p = rows.prediction
    if p.ndim == 2:
        remedy = "For more classes, pass a table with a probability for each"
        rows.check((rows.y == 0) | (rows.y == 1), rows.y, f"{metric} of probabilities needs y to be 0 or 1", remedy)
    rows.check((p >= 0) & (p <= 1), p, f"{metric} needs each prediction to be a probability, from 0 to 1")
    if p.ndim == 3:
        total = p.sum(axis=2)
        rows.check(np.abs(total - 1) <= _ROUNDED, total, f"{metric} needs each row's probabilities to add up to 1")


def _of_outcome(rows: Batch) -> Array:
    """The probability that each row gave to what happened."""
    if rows.prediction.ndim == 2:
        return np.where(rows.y == 1, rows.prediction, 1 - rows.prediction)
    return np.take_along_axis(rows.prediction, rows.y.astype(int)[..., None], axis=2)[..., 0]


def log_loss(rows: Batch) -> list[Array]:
    _check_probabilities(rows, "log_loss")
    return rows.average(-np.log(_of_outcome(rows).clip(_EPS, 1 - _EPS)))


def brier(rows: Batch) -> list[Array]:
    """Over several classes it is the sum of their squared errors, halved for two so that both forms agree."""
    _check_probabilities(rows, "brier")
    p = rows.prediction
    if p.ndim == 2:
        return squared_error(rows)
    return rows.average((np.vecdot(p, p) - 2 * _of_outcome(rows) + 1) / (2 if p.shape[2] == 2 else 1))


def _predicted(rows: Batch, metric: str) -> Array:
    """Each row's class: as given, the likeliest, or 1 for a probability above a half."""
    if rows.prediction.ndim == 3:
        _check_probabilities(rows, metric)
        return np.asarray(rows.prediction.argmax(axis=2))
    rows.check(rows.y == np.floor(rows.y), rows.y, f"{metric} needs y to hold classes (for signs, use hit_rate)")
    classes = np.round(rows.prediction)  # 0.5 rounds to 0, as in scikit-learn's predict
    fractional = (classes != rows.prediction).any(axis=1, keepdims=True)
    if fractional.any():
        _check_probabilities(Batch(rows.y, rows.prediction * fractional, None, rows.steps), metric)
    binary = {(float(each.min()), float(each.max())) for each in (rows.y, *classes)} & {(0, 1), (-1, 1)}
    if len(binary) == 2 and not ((rows.y == 0).any() and (rows.y == -1).any()):
        raise ValueError(f"{metric} needs y and the predictions coded alike; got 0 and 1 beside -1 and 1. Recode one.")
    return classes


def accuracy(rows: Batch) -> list[Array]:
    return rows.average((_predicted(rows, "accuracy") == rows.y).astype(float))


def scored_classes(rows: Batch) -> Array:
    """Of two classes the larger is the positive one. More are each scored against the rest, and averaged."""
    assert rows.levels is not None
    return rows.levels[-1:] if len(rows.levels) <= 2 else rows.levels


def counts(rows: Batch, others: Array | None = None) -> list[Array]:
    """For each scored class: the rows that were rightly given it, all that were given it, and all that are of it."""
    predicted = _predicted(rows, "This metric")
    terms = [rows.mass]
    for each in scored_classes(rows) if others is None else np.r_[rows.levels, others]:
        given = predicted == each
        actual = rows.y == each
        terms += [rows.total(1.0 * mask) for mask in (given & actual, given, actual)]
    return terms


def predicted(sums: list[Array]) -> Array:
    return np.asarray(sum(sums[2::3]))


def actual(sums: list[Array]) -> Array:
    return np.asarray(sum(sums[3::3]))


def predicted_or_actual(sums: list[Array]) -> Array:
    return np.asarray(np.minimum(predicted(sums) + actual(sums) - sum(sums[1::3]), sums[0]))


def _mean_rate(right: list[Array], trials: list[Array]) -> Array:
    """Among several classes, one that has no trials scores 0, as in scikit-learn."""
    several = len(right) > 1
    return np.asarray(
        sum(top / np.where(several & (n == 0), 1, n) for top, n in zip(right, trials, strict=True)) / len(right)
    )


def precision(totals: list[Array]) -> Array:
    return _mean_rate(totals[1::3], totals[2::3])


def recall(totals: list[Array]) -> Array:
    return _mean_rate(totals[1::3], totals[3::3])


def f1(totals: list[Array]) -> Array:
    return _mean_rate(
        totals[1::3], [(given + actual) / 2 for given, actual in zip(totals[2::3], totals[3::3], strict=True)]
    )


def with_others(rate: OfSums, n_actual: int, totals: list[Array]) -> Array:
    """Each class that a model predicts although it never occurs scores 0 in that model's mean over classes."""
    end = 1 + 3 * n_actual
    n_others = sum(given.real > 0 for given in totals[end + 1 :: 3])
    over_classes = rate(totals[:end]) * n_actual / (n_actual + n_others)
    if n_actual > 2:
        return np.asarray(over_classes)
    return np.where(n_others > 0, over_classes, rate([totals[0], *totals[end - 3 : end]]))


def trials_and_others(trials: OfSums | None, n_actual: int, sums: list[Array]) -> list[Array]:
    """The rows of each such class carry a comparison too, since the class would not count without them."""
    assert trials is not None
    return [trials(sums), *sums[2 + 3 * n_actual :: 3]]
