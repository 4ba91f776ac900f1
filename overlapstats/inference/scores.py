"""The scoring calls."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from overlapstats.inference.data import Data, prepare
from overlapstats.inference.engine import estimate_rows, require_answer
from overlapstats.inference.estimate import Estimate
from overlapstats.inference.forecasts import prepare_forecasts
from overlapstats.inference.question import Against, Question, find_method
from overlapstats.labels import Labels
from overlapstats.labels.clock import Size
from overlapstats.metrics import MEAN, METRICS, Metric, MetricLike, as_losses, find_metric
from overlapstats.support.inputs import Column, Table
from overlapstats.variance import Method

_CLARK_WEST = (
    "Clark-West asks whether the larger model's extra terms are zero in the population, "
    "not which model forecasts better in samples of this size"
)


def against_baseline(baseline: object, relative: bool) -> Against:
    if baseline is None and relative:
        raise ValueError("relative=True needs a baseline; got None. Pass baseline=.")
    return "nothing" if baseline is None else "ratio" if relative else "difference"


def mean_of_values(mean: Metric, data: Data, higher_is_better: bool | None) -> Metric:
    """The metric of values that the user has, in the direction stated."""
    directed = replace(mean, higher_is_better=higher_is_better)
    if higher_is_better is not False or any((each < 0).any() for each in data.columns["prediction"].data):
        return directed
    return as_losses(directed)


def _of_function(function: Callable[..., object], data: Data, method: Method) -> Metric:
    """Under a bootstrap, a function may give one number for all rows in place of a loss for each."""
    if hasattr(method, "spread_of"):
        y, prediction = (data.columns[role].block(slice(0, 1))[0] for role in ("y", "prediction"))
        known = np.isfinite(y + prediction)
        if np.ndim(function(y[known], prediction[known])) == 0:  # type: ignore[arg-type]
            return Metric.from_statistic(function)
    return Metric.from_loss(function)


def _clark_west(data: Data) -> Data:
    """The same rows, holding the model's adjusted losses and the baseline's losses."""
    y, model, baseline = (data.columns[role] for role in ("y", "prediction", "baseline"))
    outcome, larger, smaller = (each.block(slice(None)) for each in (y, model, baseline))
    adjusted = replace(model, data=(outcome - larger) ** 2 - (larger - smaller) ** 2, order=None)
    losses = replace(baseline, data=(outcome - smaller) ** 2, order=None)
    return replace(data, columns=data.columns | {"prediction": adjusted, "baseline": losses})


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
        higher_is_better: Which way is better, for `better` and the tests of many models. If lower is and no value is
            negative, they are losses, and are tested only against a baseline.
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
    data = prepare(
        {"prediction": values, "baseline": baseline, "weights": weights}, horizon, labels, nan_policy, "values"
    )
    metric = mean_of_values(MEAN, data, higher_is_better)
    question = Question(
        metric, against_baseline(baseline, relative), confidence_level, alternative, find_method(method)
    )
    return require_answer(estimate_rows(question, data))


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
    nan_policy: str = "raise",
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
        horizon: As in `mean`.
        labels: As in `mean`.
        baseline: For "r2", the benchmark: the score is `1 - MSE / MSE(baseline)`. For other metrics, as in `compare`.
        weights: As in `mean`.
        method: As in `mean`.
        confidence_level: As in `mean`.
        alternative: As in `mean`.
        nan_policy: As in `mean`.
        train: For "mase" and "rmsse", the series' history: a column, or a table with an entity, a time and `y`.
        seasonality: The lag of the naive forecast that scales those two.

    Returns:
        An `Estimate`, tested against the metric's no-skill value if it has one.

    References:
        Lazarus, Lewis, Stock and Watson (2018). HAR inference: recommendations for practice.

    Examples:
        >>> y = np.sin(np.arange(200))
        >>> round(score(y, 0.5 * y + np.cos(np.arange(200)), "r2", baseline=0, horizon=5).value, 2)
        -0.25
    """
    arguments = {"y": y, "prediction": prediction, "baseline": baseline, "weights": weights}
    method, against = find_method(method), against_baseline(baseline, False)
    chosen, data = prepare_forecasts(find_metric(metric), arguments, horizon, labels, nan_policy, train, seasonality)
    if callable(metric):
        chosen = _of_function(metric, data, method)
    if chosen is METRICS["r2"] and baseline is not None:
        names, mse = data.columns["baseline"].names, METRICS["mse"]
        name = f"R-squared against {names[0] if len(names) == 1 else 'each baseline'}"
        chosen, against = replace(chosen, name=name, sums=mse.sums, value=mse.value, pool=mse.pool), "skill"
    return require_answer(estimate_rows(Question(chosen, against, confidence_level, alternative, method), data))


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
    nan_policy: str = "raise",
    nested: bool = False,
    relative: bool = False,
    train: Column | Table | None = None,
    seasonality: int = 1,
) -> Estimate:
    """`metric(prediction) - metric(baseline)` on the rows that both have, tested against zero.

    Pairing the rows removes the noise that the models share, so this is far sharper than two separate intervals.

    Args:
        y: As in `score`.
        prediction: As in `score`.
        baseline: The predictions to compare with, in the form of `prediction`; or one number.
        metric: As in `score`.
        horizon: As in `mean`.
        labels: As in `mean`.
        weights: As in `mean`.
        method: As in `mean`.
        confidence_level: As in `mean`.
        alternative: About the sign of the difference. For a loss, "less" means that the prediction is better.
        nan_policy: As in `mean`.
        nested: Apply Clark and West's adjustment to "mse", for a baseline that the larger model contains.
            It tests whether the extra terms are zero, not which model forecasts better.
        relative: Give the ratio `metric(prediction) / metric(baseline)`. Its p-value is the difference's.
        train: As in `score`.
        seasonality: As in `score`.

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
    arguments = {"y": y, "prediction": prediction, "baseline": baseline, "weights": weights}
    method = find_method(method)
    chosen, data = prepare_forecasts(find_metric(metric), arguments, horizon, labels, nan_policy, train, seasonality)
    if callable(metric):
        chosen = _of_function(metric, data, method)
    question = Question(chosen, against_baseline(baseline, relative), confidence_level, alternative, method)
    if nested:
        if chosen is not METRICS["mse"] or relative:
            got = "relative=True" if relative else chosen.name
            raise ValueError(f"nested=True is Clark-West's test, which needs a difference in metric 'mse'; got {got}.")
        adjusted = replace(MEAN, name="Clark-West adjusted MSE", key="", higher_is_better=False)
        question, data = replace(question, metric=adjusted, notes=(_CLARK_WEST,), nested=True), _clark_west(data)
    return require_answer(estimate_rows(question, data))
