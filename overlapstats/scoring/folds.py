"""Inference from one score per fold."""

import math
from dataclasses import dataclass, replace

import numpy as np

from overlapstats.engine.question import Quantity, Question, Sampling
from overlapstats.estimates.estimate import Estimate
from overlapstats.labels.clock import Size
from overlapstats.labels.labels import Labels, check_overlap_arguments
from overlapstats.labels.steps import Period
from overlapstats.metrics import MEAN, Metric, MetricLike, find_metric, mean_of
from overlapstats.rows.rows import prepare
from overlapstats.rows.scorers import scores_of, sklearn_scores
from overlapstats.scoring.scores import against_baseline, estimate_of
from overlapstats.splits import CombinatorialPurgedKFold, WalkForward
from overlapstats.splits.base import NoTimes, count_rows, folds_of, labels_of_rows, overlap_for
from overlapstats.support.inputs import Array, Column, Table, choice, distinct, whole
from overlapstats.variance import Independent, Method

FOLD_MEAN = replace(MEAN, name="mean fold score", key="")
_LONG = 5  # neighbouring folds this many horizons long correlate by under 0.04
_SHARED = (
    "cv has folds that share test rows or interleave in time, so their scores are not separate observations. "
    "Score the out-of-sample predictions with score() instead."
)


@dataclass(frozen=True)
class Folds:
    """Test blocks of `steps` steps, whose labels are `horizon` long. The rest is known only from a splitter."""

    steps: float
    horizon: float
    count: int | None = None
    sizes: Array | None = None
    period: Period | None = None
    counts_rows: bool = False

    @property
    def overlap(self) -> int:
        """The horizon of the series of fold scores."""
        return 1 if self.steps >= _LONG * self.horizon else 1 + math.ceil((self.horizon - 1) / self.steps)

    def ask(self, question: Question, method: Method | None, weighting: str) -> Question:
        """The question for these folds. Long ones get a t interval unless another method is named."""
        note = f"{weighting} fold weights; folds of {self.steps:g} steps at a horizon of {self.horizon:.3g}"
        chosen = Independent() if method is None and self.steps >= _LONG * self.horizon else question.method
        sampling = Sampling("time", self.counts_rows, False, self.horizon, weighting, self.period)
        return replace(question, method=chosen, sampling=sampling, notes=(note,))


def _measured(cv: object, X: Table | None, groups: Column | None, horizon: Size | None, labels: Labels | None) -> Folds:
    """From a splitter's own folds."""
    counts_rows = False
    try:
        rows = labels_of_rows(horizon, labels, X, groups)
    except NoTimes:
        rows = Labels(range(count_rows(X)), horizon=horizon)
        counts_rows = True
    rank = distinct(rows.step)[1]
    tests = [test for _, test in folds_of(cv, rows, X, None, groups)]
    spans = np.array(sorted((rank[test].min(), rank[test].max()) for test in tests))
    tested = np.concatenate(tests)
    if (spans[1:, 0] < spans[:-1, 1]).any() or np.bincount(tested).max() > 1:
        raise ValueError(_SHARED)
    steps = float(np.median(np.diff(spans) + 1))
    period = None if counts_rows else rows[tested].overlap.period
    return Folds(steps, rows.overlap.horizon, len(tests), np.array(list(map(len, tests))), period, counts_rows)


def _stated(cv: object, test_size: int | None, horizon: Size | None, labels: Labels | None) -> Folds:
    """From the sizes that the user or the splitter states."""
    counts_rows = test_size is None and not hasattr(cv, "labels")  # another library's sizes are in rows
    test_size = getattr(cv, "test_size", None) if test_size is None else test_size
    if test_size is None:
        raise ValueError("fold_mean needs the folds' length: give test_size= in steps, or cv= with X=.")
    steps = whole("test_size", test_size)
    stride = getattr(cv, "stride", None)
    at_random = getattr(cv, "shuffle", False) or hasattr(cv, "train_size") or hasattr(cv, "n_repeats")
    if at_random or (stride and whole("stride", stride) < steps):
        raise ValueError(_SHARED)
    length = whole("horizon", horizon) if labels is None else labels.overlap.horizon
    period = None if labels is None else labels.overlap.period
    return Folds(steps, length, getattr(cv, "n_splits", None), None, period, counts_rows)


def _fold_scores(scores: object, metric: Metric | None) -> object:
    tables = sklearn_scores(scores)
    if not tables:
        return scores
    if metric is None and len(tables) > 1:
        return {f"{name} {scorer}": column for scorer, table in tables.items() for name, column in table.items()}
    table = next(iter(tables.values())) if metric is None else scores_of(metric, tables)
    return table["model"].to_numpy() if list(table) == ["model"] else table


def fold_mean(
    scores: Column | Table,
    *,
    test_size: int | None = None,
    cv: object = None,
    horizon: Size | None = None,
    labels: Labels | None = None,
    X: Table | None = None,
    groups: Column | None = None,
    metric: MetricLike | None = None,
    baseline: Column | Table | float | None = None,
    weights: Column | str | None = None,
    method: Method | None = None,
    confidence_level: float = 0.95,
    alternative: str = "two-sided",
    nan_policy: str = "raise",
    higher_is_better: bool | None = None,
) -> Estimate:
    """The mean of fold scores in time order, or of their differences from a baseline's.

    Folds at least five horizons long get a t interval. Shorter ones share labels with their neighbours, so they
    are a series with horizon `1 + ceil((horizon - 1) / test_size)`. Folds that share test rows are refused.

    Args:
        scores: One row per fold, or what `cross_validate` returns, or `cv_results_`.
        test_size: The steps in each test block. Give this and `horizon`, or `cv`.
        cv: The splitter that made the folds. With its labels or `X`, the estimate carries the folds' dates.
        horizon: The labels' length, if the splitter does not have it.
        labels: In place of `horizon`.
        X: The rows that `cv` split, if it has neither `labels` nor `test_size`.
        groups: Their groups, if the splitter took any.
        metric: The metric that the scores are values of, which gives their direction, range and no-skill value.
            Of scikit-learn's scorers it picks that one, and a negated loss gets its sign back.
        baseline: The baseline's fold scores, or one number.
        weights: "equal" (the default), "size" for each fold's rows, or one number per fold.
        method: The variance method; by default `Calibrated()`.
        confidence_level: The interval's level.
        alternative: "two-sided", or "less" or "greater" for the value against its null.
        nan_policy: "omit" leaves out rows with missing values, and counts them. "raise" refuses them.
        higher_is_better: The direction of scores that are of no named metric.

    Returns:
        An `Estimate`. It is of the mean fold score, which is not the score of the pooled predictions.

    Examples:
        >>> estimate = fold_mean([0.22, 0.51, 0.37, -0.81, -0.06], horizon=5, test_size=250)
        >>> round(estimate.low, 3), round(estimate.high, 3)
        (-0.604, 0.696)
    """
    if isinstance(cv, CombinatorialPurgedKFold) and cv.n_test_groups > 1:
        raise ValueError(_SHARED)
    if isinstance(cv, WalkForward) and isinstance(cv.test_size, int) and test_size not in (None, cv.test_size):
        raise ValueError(f"test_size={test_size!r} contradicts the splitter's test_size={cv.test_size}. Give it once.")
    horizon, labels = overlap_for(cv, horizon, labels)
    check_overlap_arguments(horizon, labels)
    has_rows = cv is not None and not (X is None and groups is None and labels is None)
    folds = _measured(cv, X, groups, horizon, labels) if has_rows else _stated(cv, test_size, horizon, labels)
    weighting = "equal" if weights is None else "given"
    if isinstance(weights, str):
        weighting = choice("weights", weights, ("equal", "size"))
        if weighting == "size" and folds.sizes is None:
            raise ValueError("weights='size' needs cv= with X= or labels; or pass the folds' sizes as weights.")
        weights = folds.sizes if weighting == "size" else None
    named = None if metric is None else find_metric(metric)
    arguments = {"prediction": _fold_scores(scores, named), "baseline": _fold_scores(baseline, named)}
    rows = prepare(arguments | {"weights": weights}, "scores", folds.overlap, None, nan_policy)
    if folds.count not in (None, rows.steps.n_rows):
        raise ValueError(f"scores must hold one row for each of cv's {folds.count} folds; got {rows.steps.n_rows}.")
    scored = (FOLD_MEAN if named is None else mean_of(named)).directed(higher_is_better)
    question = Question.of(
        Quantity.of(scored, against_baseline(baseline, False)), method, confidence_level, alternative
    )
    return estimate_of(scored, folds.ask(question, method, weighting), rows)
