"""The Sharpe ratio of returns that the user has."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from overlapstats.engine.question import Quantity, Question
from overlapstats.estimates.estimate import Estimate
from overlapstats.labels import Labels
from overlapstats.labels.clock import Size
from overlapstats.metrics import METRICS, moments, of_scores
from overlapstats.rows.rows import in_time_order, labels_for, omits, read_arguments
from overlapstats.scoring.scores import against_baseline, estimate_of
from overlapstats.support.inputs import Array, Column, Table, floats
from overlapstats.variance import Method

SHARPE = of_scores(METRICS["sharpe"])


def _annual(factor: float, totals: list[Array]) -> Array:
    return factor * moments.sharpe(totals)


def sharpe(
    returns: Column | Table,
    baseline: Column | Table | None = None,
    periods_per_year: float | None = None,
    *,
    horizon: Size | None = None,
    labels: Labels | None = None,
    weights: Column | None = None,
    method: Method | None = None,
    confidence_level: float = 0.95,
    alternative: str = "two-sided",
    nan_policy: str = "raise",
) -> Estimate:
    """The mean of returns over their standard deviation, or that ratio minus a benchmark's.

    Returns over `h` steps are annualised by `sqrt(periods_per_year / h)`, which assumes uncorrelated increments.
    The error assumes no such thing. Rows that share a start are averaged first, as a portfolio.

    Args:
        returns: Excess returns: a column, or a table with a column per strategy.
        baseline: The benchmark's excess returns. The value is then the difference of the two Sharpe ratios.
        periods_per_year: The steps in a year, such as 252. Without it the ratio is per label.
        horizon: The steps that each return spans; 1 for ordinary daily returns.
        labels: In place of `horizon`, for panels and labels of varying length.
        weights: Each row's weight.
        method: The variance method; by default `Calibrated()`.
        confidence_level: The interval's level.
        alternative: "two-sided", or "less" or "greater" for the value against its null.
        nan_policy: "omit" leaves out rows with missing values, and counts them. "raise" refuses them.

    Returns:
        An `Estimate`, tested against zero. The family tests and `deflated_sharpe` take it.

    References:
        Bailey and Lopez de Prado (2014). The deflated Sharpe ratio.

    Examples:
        >>> round(sharpe(np.tile([0.02, -0.01, 0.01, 0], 30), periods_per_year=12, horizon=1).value, 2)
        1.55
    """
    if np.isscalar(baseline):
        raise ValueError(
            f"baseline must be the benchmark's returns; got {baseline!r}. Subtract a risk-free rate first."
        )
    if periods_per_year is not None and not 0 < floats("periods_per_year", periods_per_year) < math.inf:
        raise ValueError(f"periods_per_year must be a positive number of steps; got {periods_per_year!r}.")
    columns = read_arguments({"prediction": returns, "baseline": baseline, "weights": weights}, "returns")
    found = labels_for(columns, horizon, labels)
    rows = in_time_order(columns, found, omits(nan_policy))
    # An asset's missed days lengthen its label, but its return is still of the stated horizon.
    length = getattr(found, "stated_steps", None) or float(np.mean(rows.timeline.spans()[0].overlap.length))
    metric = SHARPE
    notes: tuple[str, ...] = (f"not annualised: the ratio is of {length:.3g}-step returns",)
    if periods_per_year is not None:
        metric = replace(
            metric, name="annual Sharpe ratio", value=partial(_annual, math.sqrt(periods_per_year / length))
        )
        notes = ()
    quantity = replace(Quantity.of(metric, against_baseline(baseline, False)), periods_per_year=periods_per_year)
    question = Question.of(quantity, method, confidence_level, alternative)
    return estimate_of(metric, replace(question, notes=notes), rows)
