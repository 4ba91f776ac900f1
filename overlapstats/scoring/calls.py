"""The scoring calls."""

from dataclasses import replace
from typing import Any

import numpy as np

from overlapstats.estimate import Estimate, Question, Result
from overlapstats.inputs import Array
from overlapstats.labels import Labels
from overlapstats.metrics import MEAN, METRICS, Metric, find_metric
from overlapstats.scoring.data import Block, Data, prepare
from overlapstats.scoring.inference import answered, ask, find_method, infer
from overlapstats.scoring.influence import Combine
from overlapstats.scoring.statistic import bootstrap_statistic
from overlapstats.scoring.sums import reduce_rows
from overlapstats.steps import Overlap, Steps
from overlapstats.variance import BlockBootstrap, Independent, Method
from overlapstats.variance.base import settings_of

_CLARK_WEST = (
    "Clark-West asks whether the larger model's extra terms are zero in the population, "
    "not which model forecasts better in samples of this size"
)


def estimate(
    question: Question,
    metric: Metric,
    data: Data,
    method: Method | None,
    combine: Combine = np.subtract,
    nested: bool = False,
) -> Estimate:
    """Score every model. Those that the data cannot answer for carry their problem."""
    method = find_method(method)
    steps, overlap = data.steps, data.overlap
    by_row = isinstance(method, Independent) and metric.unit != "step" and steps.first is not None
    if by_row:
        steps, overlap = Steps(steps.n_rows), Overlap(steps.n_rows, 1)
    # A model holds a few hundred working shapes under the default method, or all its draws.
    at_once = 2**21 // method.n_resamples if isinstance(method, BlockBootstrap) else 1024
    results: list[Result] = []
    for block in data.blocks(1 if metric.statistic else at_once):
        if metric.statistic:
            results.append(bootstrap_statistic(question, metric, block, data, method))
        else:
            sums = reduce_rows(metric, _clark_west(block) if nested else block, steps)
            results += infer(question, metric, replace(sums, spare=True), overlap, steps.n_rows, method, combine)
    if by_row:
        results = [each._replace(assumed_independent=True, influence=None) for each in results]
    question = replace(question, notes=question.notes + data.notes, settings=question.settings or settings_of(method))
    return Estimate(question, tuple(results), data.columns["prediction"].single)


def _resolve(metric: Any, data: Data, method: Method | None) -> Metric:
    """Under the bootstrap, a function may give one number for all rows in place of a loss for each."""
    if callable(metric) and isinstance(method, BlockBootstrap):
        block = next(data.blocks(1))
        rows = np.arange(data.steps.n_rows) if block.usable is None else np.flatnonzero(block.usable[0])
        if np.ndim(metric(block.y[0, rows], block.prediction[0, rows])) == 0:
            return Metric.from_statistic(metric)
    return find_metric(metric)


def _clark_west(block: Block) -> Block:
    assert block.baseline is not None
    adjusted = (block.y - block.prediction) ** 2 - (block.prediction - block.baseline) ** 2
    return replace(block, prediction=adjusted, baseline=(block.y - block.baseline) ** 2)


def _skill(loss: Array, benchmark: Array) -> Array:
    return 1 - loss / benchmark


def mean(
    values: Any,
    *,
    horizon: Any = None,
    labels: Labels | None = None,
    baseline: Any = None,
    weights: Any = None,
    method: Method | None = None,
    confidence_level: float = 0.95,
    alternative: str = "two-sided",
    nan_policy: str = "raise",
) -> Estimate:
    """The mean of per-row scores, with an interval that allows for overlapping labels. It is tested against zero.

    Args:
        values: One column, or one column per model.
        horizon: Each label's length, in steps or as a timedelta. Times come from a pandas date index;
            without one, each row is a step.
        labels: In place of `horizon`, for panels and labels of varying length.
        baseline: A column or number to subtract, row by row.
        weights: Each row's weight.
        method: The variance method; by default `Calibrated()`.
        confidence_level: The interval's level.
        alternative: "two-sided", or "less" or "greater" for the sign of the value.
        nan_policy: "omit" leaves out rows with missing values, and counts them.

    Examples:
        >>> estimate = mean(np.repeat([1, -1, 2, 0, 1, 3], 5), horizon=5)
        >>> estimate.value, estimate.pvalue > 0.05
        (1.0, True)
    """
    question = ask(MEAN, baseline is not None, confidence_level, alternative)
    arguments = {"prediction": values, "baseline": baseline, "weights": weights}
    return answered(estimate(question, MEAN, prepare(arguments, horizon, labels, nan_policy, "values"), method))


def score(
    y: Any,
    prediction: Any,
    metric: Any,
    *,
    horizon: Any = None,
    labels: Labels | None = None,
    baseline: Any = None,
    weights: Any = None,
    method: Method | None = None,
    confidence_level: float = 0.95,
    alternative: str = "two-sided",
    nan_policy: str = "raise",
) -> Estimate:
    """A metric of out-of-sample predictions, with its interval. The keywords are those of `mean`.

    Args:
        y: The outcomes.
        prediction: One column, or one column per model.
        metric: A name such as "mse" or "rank_ic", a `Metric`, or a function `(y, prediction)` that gives
            each row's loss. With `BlockBootstrap` it may give any one number.
        baseline: For "r2", the benchmark: the score is `1 - MSE / MSE(baseline)`. For other metrics, as in `compare`.

    Examples:
        >>> y = np.sin(np.arange(200))
        >>> round(score(y, 0.5 * y + np.cos(np.arange(200)), "r2", baseline=0, horizon=5).value, 2)
        -0.25
    """
    arguments = {"y": y, "prediction": prediction, "baseline": baseline, "weights": weights}
    data = prepare(arguments, horizon, labels, nan_policy)
    metric = _resolve(metric, data, method)
    if metric is not METRICS["r2"] or baseline is None:
        return answered(
            estimate(ask(metric, baseline is not None, confidence_level, alternative), metric, data, method)
        )
    names = data.columns["baseline"].names
    against = replace(metric, name=f"R-squared against {names[0] if len(names) == 1 else 'each baseline'}")
    found = estimate(ask(against, False, confidence_level, alternative), METRICS["mse"], data, method, _skill)
    return answered(replace(found, results=tuple(each._replace(baseline=None) for each in found.results)))


def compare(
    y: Any,
    prediction: Any,
    baseline: Any,
    metric: Any,
    *,
    horizon: Any = None,
    labels: Labels | None = None,
    weights: Any = None,
    method: Method | None = None,
    confidence_level: float = 0.95,
    alternative: str = "two-sided",
    nan_policy: str = "raise",
    nested: bool = False,
) -> Estimate:
    """`metric(prediction) - metric(baseline)`, paired row by row. The keywords are those of `mean`.

    Args:
        alternative: About the sign of that difference. For a loss, "less" means the prediction is better.
        nested: Apply Clark and West's adjustment to "mse", for a baseline that the larger model contains.
            It tests whether the extra terms are zero, not which model forecasts better.

    Examples:
        >>> a, b = [1, 3, 2, 4, 3, 5, 2, 4], [2, 1, 1, 2, 3, 2, 1, 3]
        >>> compare([0] * 8, a, b, "mse", horizon=1).better
        'baseline'
    """
    if baseline is None:
        raise ValueError("baseline must be a column or a number; got None. Without one, use score.")
    arguments = {"y": y, "prediction": prediction, "baseline": baseline, "weights": weights}
    data = prepare(arguments, horizon, labels, nan_policy)
    metric = _resolve(metric, data, method)
    if nested and metric is not METRICS["mse"]:
        raise ValueError(f"nested=True is Clark-West's test, which needs metric 'mse'; got {metric.name}.")
    metric = replace(MEAN, name="Clark-West adjusted MSE", higher_is_better=False) if nested else metric
    question = ask(metric, True, confidence_level, alternative, (_CLARK_WEST,) * nested)
    return answered(estimate(question, metric, data, method, nested=nested))
