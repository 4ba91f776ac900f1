"""The Sharpe ratio of returns that the user has."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from overlapstats.inference.data import prepare
from overlapstats.inference.engine import estimate_rows, require_answer
from overlapstats.inference.estimate import Estimate
from overlapstats.inference.question import Question, find_method
from overlapstats.inference.scores import against_baseline
from overlapstats.labels import Labels
from overlapstats.labels.clock import Size
from overlapstats.metrics import METRICS, moments, of_scores
from overlapstats.support.inputs import Array, Column, Table, floats
from overlapstats.variance import Method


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
        labels: As in `mean`.
        weights: As in `mean`.
        method: As in `mean`.
        confidence_level: As in `mean`.
        alternative: As in `mean`.
        nan_policy: As in `mean`.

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
    data = prepare(
        {"prediction": returns, "baseline": baseline, "weights": weights}, horizon, labels, nan_policy, "returns"
    )
    metric, length = of_scores(METRICS["sharpe"]), float(np.mean(data.timeline.spans()[0].overlap.length))
    if periods_per_year is not None:
        if not 0 < floats("periods_per_year", periods_per_year) < math.inf:
            raise ValueError(f"periods_per_year must be a positive number of steps; got {periods_per_year!r}.")
        metric = replace(
            metric, name="annual Sharpe ratio", value=partial(_annual, math.sqrt(periods_per_year / length))
        )
    notes = () if periods_per_year else (f"not annualised: the ratio is of {length:.3g}-step returns",)
    question = Question(
        metric, against_baseline(baseline, False), confidence_level, alternative, find_method(method), notes
    )
    return require_answer(estimate_rows(replace(question, periods_per_year=periods_per_year), data))
