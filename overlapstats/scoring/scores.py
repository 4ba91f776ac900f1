"""The scoring calls."""

from dataclasses import replace

import numpy as np

from overlapstats.engine.question import Against, Quantity, Question
from overlapstats.engine.reduce import solve_rows
from overlapstats.estimates.estimate import Estimate
from overlapstats.labels import Labels
from overlapstats.labels.clock import Size
from overlapstats.metrics import MEAN, METRICS, Metric, MetricLike, find_metric
from overlapstats.metrics.base import OfRows
from overlapstats.metrics.losses import adjusted_squares
from overlapstats.rows.forecasts import prepare_forecasts
from overlapstats.rows.rows import Rows, prepare
from overlapstats.rows.wide import Arguments
from overlapstats.support.inputs import Column, Table
from overlapstats.variance import Method

CLARK_WEST = replace(MEAN, name="Clark-West adjusted MSE", key="", higher_is_better=False)
_NESTED = (
    "Clark-West asks whether the larger model's extra terms are zero in the population, "
    "not which model forecasts better in samples of this size"
)


def against_baseline(baseline: object, relative: bool) -> Against:
    if baseline is None and relative:
        raise ValueError("relative=True needs a baseline; got None. Pass baseline=.")
    return "nothing" if baseline is None else "ratio" if relative else "difference"


def estimate_of(metric: Metric, question: Question, rows: Rows) -> Estimate:
    return Estimate(solve_rows(metric, question, rows).require_answer(), rows.columns["prediction"].single)


def _of_function(function: OfRows, rows: Rows, method: Method | None) -> Metric:
    """Under a bootstrap, a function may give one number for all rows in place of a loss for each."""
    if hasattr(method, "spread_of"):
        y, prediction = (rows.columns[role].block(slice(0, 1))[0] for role in ("y", "prediction"))
        known = np.isfinite(y + prediction.reshape(len(y), -1).sum(axis=1))
        if prediction.ndim == 1 and np.ndim(function(y[known], prediction[known])) == 0:
            return Metric.from_statistic(function)
    return Metric.from_loss(function)


def nested_question(metric: Metric, question: Question) -> Question:
    """The question of a difference in MSE, as Clark and West ask it."""
    if metric.key != "mse" or question.quantity.against != "difference":
        got = metric.name if metric.key != "mse" else "relative=True"
        raise ValueError(f"nested=True is Clark-West's test, which needs a difference in metric 'mse'; got {got}.")
    return replace(question, quantity=replace(Quantity.of(CLARK_WEST, "difference"), nested=True), notes=(_NESTED,))


def _clark_west(metric: Metric, question: Question, rows: Rows) -> Estimate:
    question = nested_question(metric, question)
    outcome, larger, smaller = (rows.columns[role].block(slice(None)) for role in ("y", "prediction", "baseline"))
    losses = {"prediction": adjusted_squares(outcome, larger, smaller), "baseline": (outcome - smaller) ** 2}
    columns = {role: replace(rows.columns[role], data=each, order=None) for role, each in losses.items()}
    return estimate_of(CLARK_WEST, question, replace(rows, columns=rows.columns | columns))


def mean(
    values: Column | Table,
    *,
    horizon: Size | None = None,
    labels: Labels | None = None,
    baseline: Column | Table | float | None = None,
    weights: Column | None = None,
    method: Method | None = None,
    confidence_level: float = 0.95,
    alternative: str = "two-sided",
    nan_policy: str = "raise",
    higher_is_better: bool | None = None,
    relative: bool = False,
) -> Estimate:
    """The mean of scores that you already have, with an interval that allows for overlapping labels.

    The value is `sum(weights * values) / sum(weights)`, and it is tested against zero. Rows that share a start are
    added up first, so any dependence between them is allowed. The scores need a stable mean and a finite variance.

    Args:
        values: One score per row: a column, or a table with a column per model.
        horizon: Each label's length, in steps or as a timedelta. Times come from a pandas date index;
            without one, each row is a step.
        labels: In place of `horizon`, for panels and labels of varying length.
        baseline: A column or number to subtract, row by row.
        weights: Each row's weight.
        method: The variance method; by default `Calibrated()`.
        confidence_level: The interval's level.
        alternative: "two-sided", or "less" or "greater" for the value against its null.
        nan_policy: "omit" leaves out rows with missing values, and counts them.
        higher_is_better: Which way is better, for `better` and the tests of many models. If lower is, a column with no
            negative value holds losses, and is tested only against a baseline.
        relative: Divide by the baseline's mean, and test against 1.

    Returns:
        An `Estimate`, with one entry per model.

    References:
        Lazarus, Lewis, Stock and Watson (2018). HAR inference: recommendations for practice.

    Examples:
        >>> estimate = mean(np.repeat([1, -1, 2, 0, 1, 3], 5), horizon=5)
        >>> estimate.value, estimate.pvalue > 0.05
        (1.0, True)
    """
    arguments = {"prediction": values, "baseline": baseline, "weights": weights}
    metric = MEAN.directed(higher_is_better)
    quantity = Quantity.of(metric, against_baseline(baseline, relative))
    question = Question.of(quantity, method, confidence_level, alternative)
    return estimate_of(metric, question, prepare(arguments, "values", horizon, labels, nan_policy))


def score(
    y: Column | Table,
    prediction: Column | Table,
    metric: MetricLike,
    *,
    horizon: Size | None = None,
    labels: Labels | None = None,
    baseline: Column | Table | float | None = None,
    weights: Column | None = None,
    method: Method | None = None,
    confidence_level: float = 0.95,
    alternative: str = "two-sided",
    nan_policy: str | None = None,
    train: Column | Table | None = None,
    seasonality: int = 1,
) -> Estimate:
    """A metric of out-of-sample predictions, with an interval that allows for overlapping labels.

    The interval describes these predictions. It does not allow for retraining, leakage or a choice among models.

    Args:
        y: The outcomes: a column, or a frame of dates by assets.
        prediction: A column, or a table with a column per model. For a model with several outputs, a dict that maps
            its name to a table whose columns are its quantile levels, classes or draws.
        metric: A name such as "mse" or "rank_ic", a `Metric`, or a function `(y, prediction)` that gives
            each row's loss. With `BlockBootstrap` it may give any one number.
        horizon: Each label's length, in steps or as a timedelta. Times come from a pandas date index.
        labels: In place of `horizon`, for panels and labels of varying length.
        baseline: For "r2", the benchmark: the score is `1 - MSE / MSE(baseline)`. For other metrics, the
            value is the difference from its score.
        weights: Each row's weight.
        method: The variance method; by default `Calibrated()`.
        confidence_level: The interval's level.
        alternative: "two-sided", or "less" or "greater" for the value against its null.
        nan_policy: "omit" leaves out rows with missing values, and "raise" refuses them. By default they are refused,
            except for the empty cells of frames of dates by assets.
        train: For scaled metrics, the series' history: a column, or a table with an entity, a time and `y`.
        seasonality: The lag of the naive forecast that gives the scale.

    Returns:
        An `Estimate`, tested against the metric's no-skill value if it has one.

    References:
        Lazarus, Lewis, Stock and Watson (2018). HAR inference: recommendations for practice.

    Examples:
        >>> y = np.sin(np.arange(200))
        >>> round(score(y, 0.5 * y + np.cos(np.arange(200)), "r2", baseline=0, horizon=5).value, 2)
        -0.25
    """
    columns: dict[str, object] = {"y": y, "prediction": prediction, "baseline": baseline, "weights": weights}
    arguments = Arguments(columns, horizon, labels, nan_policy)
    chosen, rows = prepare_forecasts(find_metric(metric), arguments, train, seasonality)
    chosen = _of_function(metric, rows, method) if callable(metric) else chosen
    quantity = Quantity.of(chosen, against_baseline(baseline, False))
    if chosen.key == "r2" and baseline is not None:
        names = rows.columns["baseline"].names
        name = f"R-squared against {names[0] if len(names) == 1 else 'each baseline'}"
        quantity = replace(Quantity.of(chosen, "skill"), name=name)
        chosen = METRICS["mse"]
    return estimate_of(chosen, Question.of(quantity, method, confidence_level, alternative), rows)


def compare(
    y: Column | Table,
    prediction: Column | Table,
    baseline: Column | Table | float,
    metric: MetricLike,
    *,
    horizon: Size | None = None,
    labels: Labels | None = None,
    weights: Column | None = None,
    method: Method | None = None,
    confidence_level: float = 0.95,
    alternative: str = "two-sided",
    nan_policy: str | None = None,
    nested: bool = False,
    relative: bool = False,
    train: Column | Table | None = None,
    seasonality: int = 1,
) -> Estimate:
    """`metric(prediction) - metric(baseline)` on the rows that both have, tested against zero.

    Pairing the rows removes the noise that the models share, so this is far sharper than two separate intervals.

    Args:
        y: The outcomes: a column, or a frame of dates by assets.
        prediction: A column, or a table with a column per model; or a dict of tables of quantiles, classes or draws.
        baseline: The predictions to compare with, in the form of `prediction`; or one number.
        metric: A name such as "mse" or "rank_ic", a `Metric`, or a function that gives each row's loss.
        horizon: Each label's length, in steps or as a timedelta. Times come from a pandas date index.
        labels: In place of `horizon`, for panels and labels of varying length.
        weights: Each row's weight.
        method: The variance method; by default `Calibrated()`.
        confidence_level: The interval's level.
        alternative: About the sign of the difference. For a loss, "less" means that the prediction is better.
        nan_policy: "omit" leaves out rows with missing values, and "raise" refuses them. By default they are refused,
            except for the empty cells of frames of dates by assets.
        nested: Apply Clark and West's adjustment to "mse", for a baseline that the larger model contains.
            It tests whether the extra terms are zero, not which model forecasts better.
        relative: Give the ratio `metric(prediction) / metric(baseline)`. Its p-value is the difference's.
        train: For scaled metrics, the series' history: a column, or a table with an entity, a time and `y`.
        seasonality: The lag of the naive forecast that gives the scale.

    Returns:
        An `Estimate`, whose `better` names the side that scored better.

    References:
        Diebold and Mariano (1995). Comparing predictive accuracy.
        Clark and West (2007). Approximately normal tests for equal predictive accuracy in nested models.

    Examples:
        >>> a, b = [1, 3, 2, 4, 3, 5, 2, 4], [2, 1, 1, 2, 3, 2, 1, 3]
        >>> compare([0] * 8, a, b, "mse", horizon=1).better
        'baseline'
    """
    if baseline is None:
        raise ValueError("baseline must be a column or a number; got None. Without one, use score.")
    columns: dict[str, object] = {"y": y, "prediction": prediction, "baseline": baseline, "weights": weights}
    arguments = Arguments(columns, horizon, labels, nan_policy)
    chosen, rows = prepare_forecasts(find_metric(metric), arguments, train, seasonality)
    chosen = _of_function(metric, rows, method) if callable(metric) else chosen
    quantity = Quantity.of(chosen, against_baseline(baseline, relative))
    question = Question.of(quantity, method, confidence_level, alternative)
    return _clark_west(chosen, question, rows) if nested else estimate_of(chosen, question, rows)
