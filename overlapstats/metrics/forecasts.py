"""Forecasters' metrics: scaled and percentage errors, and the scores of intervals, quantiles and draws."""

import numpy as np

from overlapstats.metrics.batch import Batch
from overlapstats.support.inputs import Array


def _errors(rows: Batch) -> Array:
    error = rows.prediction - rows.y
    return np.asarray(np.abs(error, out=error))


def scaled_absolute_error(rows: Batch) -> list[Array]:
    return [rows.mass, rows.products(_errors(rows), 1 / rows.columns["scale"])]


def scaled_squared_error(rows: Batch) -> list[Array]:
    return [rows.mass, rows.products(_errors(rows) ** 2, 1 / rows.columns["scale"])]


def percentage_error(rows: Batch) -> list[Array]:
    rows.check(rows.y != 0, rows.y, "mape divides by y, which must not be zero", "Use wape, smape or mase")
    return rows.average(_errors(rows) / np.abs(rows.y))


def symmetric_percentage_error(rows: Batch) -> list[Array]:
    """Forecasting zero for a zero is no error."""
    size = np.abs(rows.y) + np.abs(rows.prediction)
    return rows.average(2 * _errors(rows) / np.where(size > 0, size, 1))


def errors_and_outcomes(rows: Batch) -> list[Array]:
    return [*rows.average(_errors(rows)), rows.total(np.abs(rows.y))]


def second_over_third(totals: list[Array]) -> Array:
    return totals[1] / totals[2]


def signed_error(rows: Batch) -> list[Array]:
    return [rows.mass, rows.net(rows.prediction - rows.y)]


def errors_and_totals(rows: Batch) -> list[Array]:
    return [*signed_error(rows), rows.total(rows.y)]


def _forecasts(rows: Batch) -> Array:
    """The quantiles, as (models, rows, levels)."""
    return rows.prediction.reshape(*rows.prediction.shape[:2], -1)


def _with_crossings(rows: Batch, scores: Array) -> list[Array]:
    """The sums of a mean of scores. Every metric of quantiles then counts the forecasts that are out of order."""
    forecasts = _forecasts(rows)
    falls = forecasts[..., 1:] < forecasts[..., :-1]
    crossed = np.broadcast_to(0.0, (1, rows.steps.n))
    if falls.any():
        crossed = rows.steps.sum(np.asarray(falls.any(axis=2), float))
    return [*rows.average(scores), crossed]


def covered(rows: Batch) -> list[Array]:
    limits = _forecasts(rows)
    return _with_crossings(rows, 1.0 * ((limits[..., 0] <= rows.y) & (rows.y <= limits[..., 1])))


def within_limit(rows: Batch, side: int) -> list[Array]:
    """The share of outcomes on the safe side of one limit: at or above it if `side` is 1."""
    return rows.average(1.0 * (side * (rows.y - rows.prediction) >= 0))


def _mean_pinball(rows: Batch) -> Array:
    assert rows.levels is not None
    count = len(rows.levels)
    error = rows.y[..., None] - _forecasts(rows)
    signed = error @ ((rows.levels - 0.5) / count)
    return np.asarray(signed + np.abs(error, out=error) @ np.full(count, 0.5 / count))


def interval_score(rows: Batch) -> list[Array]:
    """The width, plus `2 / alpha` times any miss. That is `2 / alpha` times the two limits' pinball losses."""
    assert rows.levels is not None
    return _with_crossings(rows, _mean_pinball(rows) * (2 / rows.levels[0]))


def weighted_interval_score(rows: Batch) -> list[Array]:
    """Twice the mean pinball loss, which for central intervals and a median is Bracher and others' score."""
    return _with_crossings(rows, 2 * _mean_pinball(rows))


def scaled_interval_score(rows: Batch) -> list[Array]:
    return _with_crossings(rows, 2 * _mean_pinball(rows) / rows.columns["scale"])


def crps(rows: Batch, fair: bool = False) -> list[Array]:
    """`mean|x - y| - mean|x - x'| / 2` over the draws x. The fair score leaves out each draw's pair with itself."""
    errors = np.sort(rows.prediction - rows.y[..., None], axis=2)  # sorting spares forming all the pairs
    count = errors.shape[2]
    pairs = count * (count - 1 if fair else count)
    spread = errors @ ((2 * np.arange(count) + 1 - count) / pairs)
    return rows.average(np.abs(errors, out=errors) @ np.full(count, 1 / count) - spread)
