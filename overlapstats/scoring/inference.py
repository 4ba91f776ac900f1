"""From sums per step to results, through a variance method."""

import math
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from overlapstats.estimate import Estimate, Question, Result
from overlapstats.flags import NoAnswer
from overlapstats.inputs import Array
from overlapstats.metrics import Metric
from overlapstats.scoring.influence import Combine, Linear, linearise
from overlapstats.scoring.sums import Sums, alike, row_of
from overlapstats.steps import Overlap
from overlapstats.variance import Calibrated, Method, Sample, Spread

Subject = tuple[Any, Any, int, int, Overlap]  # the first fields of a Result

UNDEFINED = NoAnswer(
    "The metric has no value: no row is usable, y or the prediction is constant, or a per-date metric (ic, "
    "rank_ic) has one row a date. Check the columns; for one series use pearson or spearman.",
    "undefined",
)
CONSTANT = NoAnswer(
    "The score is constant, the same at every step, so no standard error or test is possible. "
    "Check for identical models or a constant column.",
    "constant",
)
_NEGATIVE = NoAnswer(
    "The estimated variance is negative, zero or undefined, as unweighted lags or prewhitening can make it. "
    "Use the default method or NeweyWest, which are always positive.",
    "negative-variance",
)
_ONE_STEP = NoAnswer("An interval needs scores at several steps; got one. Pass one value per step, not an average.")


def find_method(method: Any) -> Method:
    if method is None:
        return Calibrated()
    if isinstance(method, type) or not hasattr(method, "spread"):
        raise ValueError(f"method must be None or a method such as NeweyWest(); got {method!r}.")
    found: Method = method
    return found


def conclude(question: Question, value: Array, spread: Spread, unit: Any = 1.0) -> list[Any]:
    """The columns of `Result` from standard_error to df, for a spread measured in `unit`."""
    below, above = spread.limits(1 - question.confidence_level, question.alternative)
    least, most = question.bounds
    low = np.maximum(value + below * unit, least) if question.alternative != "less" else least
    high = np.minimum(value + above * unit, most) if question.alternative != "greater" else most
    tested = (math.nan, math.nan)
    statistic, pvalue = (
        tested if question.null is None else spread.test((value - question.null) / unit, question.alternative)
    )
    return [spread.standard_error * unit, low, high, pvalue, statistic, spread.df]


def answer(question: Question, linear: Linear, method: Method, subjects: list[Subject]) -> list[Result]:
    """The results of models that share their steps."""
    overlap, series, unit = subjects[0][-1], linear.influence, np.ones(len(subjects))
    deviation = np.sqrt(np.vecdot(series, series) / (overlap.n - 1))
    if not 1e-100 < deviation.min() <= deviation.max() < 1e100:  # squares would leave the range of floats
        unit = np.where((deviation > 1e-100) & (deviation < 1e100), 1, np.abs(series).max(axis=1))
        series = series / unit[:, None]
        deviation = np.sqrt(np.vecdot(series, series) / (overlap.n - 1))
    varies = deviation * unit > linear.noise
    values = linear.value.tolist()
    results: list[Any] = [None] * len(subjects)

    def refuse(rows: Any, problem: NoAnswer) -> None:
        for row in rows:
            blank = Result(*subjects[row])
            if math.isfinite(values[row]):
                results[row] = blank._replace(value=values[row], influence=linear.influence[row], problem=problem)
            else:
                results[row] = blank._replace(problem=UNDEFINED)

    rows = np.flatnonzero(varies)
    part = slice(None) if len(rows) == len(subjects) else rows
    if part is rows:
        refuse(np.flatnonzero(~varies), CONSTANT if overlap.n > 1 else _ONE_STEP)
        if not len(rows):
            return results
    terms = None if linear.terms is None or (unit[part] != 1).any() else [row_of(term, part) for term in linear.terms]
    gap = (linear.value / unit)[part] if question.between_models else None
    try:
        spread = method.spread(
            Sample(series[part], deviation[part], overlap, terms, linear.function, question.fitted, gap)
        )
    except NoAnswer as problem:
        refuse(rows, problem.with_traceback(None))
        return results
    table = np.empty((7, len(rows)))
    effective = math.nan if question.of_folds else (deviation[part] / spread.standard_error) ** 2
    for out, column in zip(
        table, [*conclude(question, linear.value[part], spread, unit[part]), effective], strict=True
    ):
        out[:] = column
    names = [spread.method] * len(rows) if isinstance(spread.method, str) else spread.method
    ignores = spread.assumes_independence and overlap.horizon > 1
    fields = zip(
        linear.value[part].tolist(), *table.tolist(), names, repeat(ignores), linear.influence[part], repeat(None)
    )
    for row, rest in zip(rows.tolist(), fields, strict=True):
        results[row] = Result._make(subjects[row] + rest)
    refuse(rows[~(spread.standard_error > 1e-7 * deviation[part] / overlap.n)], _NEGATIVE)
    return results


@np.errstate(invalid="ignore", divide="ignore", over="ignore")
def infer(
    question: Question, metric: Metric, sums: Sums, overlap: Overlap, n_rows: int, method: Method, combine: Combine
) -> list[Result]:
    """The results of a block of models, each on the steps at which it and its baseline are defined."""
    weights = [side[0] for side in sums.sides]
    groups: list[tuple[Any, Array | None]] = [(range(len(sums.names)), None)]
    if not all((weight[:, :1] if weight.strides[1] == 0 else weight).all() for weight in weights):
        present = np.broadcast_to((weights[0] > 0) & (weights[-1] > 0), (len(sums.names), overlap.n))
        groups = [(models, present[models[0]]) for models in alike(present)]
    results: dict[int, Result] = {}
    for models, kept in groups:
        sides, rows, steps = sums.sides, sums.rows, overlap
        if kept is not None:
            sides = [[row_of(term, models).compress(kept, axis=1) for term in side] for side in sides]
            rows, steps = row_of(rows, models)[:, kept], overlap if kept.all() else overlap.take(kept)
        used = [steps.n] if rows.strides[1] == 0 else rows.sum(axis=1).tolist()
        used *= len(models) // len(used)
        subjects = [
            (sums.names[model], sums.baseline_names[model], n, n_rows - n, steps)
            for model, n in zip(models, used, strict=True)
        ]
        if steps.n:
            found = answer(question, linearise(metric, sides, combine, sums.spare), method, subjects)
        else:
            found = [Result(*subject, problem=UNDEFINED) for subject in subjects]
        results.update(zip(models, found, strict=True))
    return [results[model] for model in range(len(results))]


def answered(estimate: Estimate) -> Estimate:
    """Refuse an estimate in which no model has an answer."""
    if all(each.problem for each in estimate.results):
        problem = estimate.results[0].problem
        assert problem is not None
        raise NoAnswer(str(problem), problem.flag)
    return estimate


def ask(
    metric: Metric, paired: bool, confidence_level: float, alternative: str, notes: tuple[str, ...] = ()
) -> Question:
    """The question that a metric, or its difference between two models, puts."""
    question = Question(
        metric.name,
        metric.higher_is_better,
        metric.no_skill,
        metric.bounds,
        confidence_level,
        alternative,
        notes=notes,
        fitted=metric.fitted,
    )
    width = metric.bounds[1] - metric.bounds[0]
    return (
        replace(
            question,
            null=0.0,
            bounds=(-width, width),
            between_models=width == math.inf and not metric.precomputed,
        )
        if paired
        else question
    )
