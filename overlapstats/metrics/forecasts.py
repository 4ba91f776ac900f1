"""Forecasters' metrics: scaled and percentage errors, and the scores of intervals, quantiles and draws."""

import numpy as np

from overlapstats.metrics.batch import BadRow, Batch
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


def _quantiles(rows: Batch) -> tuple[Array, Array]:
    """The (models, rows, quantiles) forecasts and their levels."""
    assert rows.levels is not None
    forecasts = rows.prediction.reshape(*rows.prediction.shape[:2], -1)
    falls = forecasts[..., 1:] < forecasts[..., :-1]
    if falls.any():
        model, row, level = np.unravel_index(falls.argmax(), falls.shape)
        low, high = forecasts[model, row, level : level + 2]
        first, second = rows.levels[level : level + 2]
        raise BadRow(
            f"The quantiles are crossed at {{where}}: level {first:g} is {low:g}, above the {high:g} of level "
            f"{second:g}. Sort each forecast's quantiles, or correct them.",
            int(model),
            int(row),
            False,
        )
    return forecasts, rows.levels


def covered(rows: Batch) -> list[Array]:
    limits = _quantiles(rows)[0]
    return rows.average(1.0 * ((limits[..., 0] <= rows.y) & (rows.y <= limits[..., 1])))


def within_limit(rows: Batch, side: int) -> list[Array]:
    """The share of outcomes on the safe side of one limit: at or above it if `side` is 1."""
    return rows.average(1.0 * (side * (rows.y - rows.prediction) >= 0))


def _pinball_total(rows: Batch) -> tuple[Array, Array]:
    forecasts, levels = _quantiles(rows)
    error = rows.y[..., None] - forecasts
    signed = error @ (levels - 0.5)
    return signed + np.abs(error, out=error) @ np.full(len(levels), 0.5), levels


def interval_score(rows: Batch) -> list[Array]:
    """The width, plus `2 / alpha` times any miss. That is `2 / alpha` times the two limits' pinball losses."""
    total, levels = _pinball_total(rows)
    return rows.average(total / levels[0])


def weighted_interval_score(rows: Batch) -> list[Array]:
    """Twice the mean pinball loss, which for central intervals and a median is Bracher and others' score."""
    total, levels = _pinball_total(rows)
    return rows.average(total * (2 / len(levels)))


def crps(rows: Batch) -> list[Array]:
    """`mean|x - y| - mean|x - x'| / 2` over the draws x. Sorting gives the second mean without forming all pairs."""
    errors = np.sort(rows.prediction - rows.y[..., None], axis=2)
    count = errors.shape[2]
    spread = errors @ ((2 * np.arange(count) + 1 - count) / count**2)
    return rows.average(np.abs(errors, out=errors) @ np.full(count, 1 / count) - spread)
