"""Inference from one score per fold."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.estimate import Estimate
from overlapstats.inputs import Array, choice, distinct, whole
from overlapstats.labels import Labels, check_overlap_arguments
from overlapstats.metrics import MEAN, Metric, find_metric, mean_of
from overlapstats.scoring.calls import estimate
from overlapstats.scoring.data import ONE_SERIES, prepare
from overlapstats.scoring.inference import answered, ask, find_method
from overlapstats.splits import CombinatorialPurgedKFold, WalkForward
from overlapstats.splits.base import NoTimes, count_rows, folds_of, labels_of_rows, overlap_for
from overlapstats.steps import Period
from overlapstats.variance import Independent, Method, Sample, Spread
from overlapstats.variance.base import settings_of

_SHARED = (
    "cv has folds that share test rows or interleave in time, so their scores are not separate observations. "
    "Score the out-of-sample predictions with score() instead."
)


@dataclass(frozen=True)
class _LongFolds:
    def spread(self, sample: Sample) -> Spread:
        return replace(Independent().spread(sample), method="t interval on long folds")


def sklearn_scores(results: Any) -> dict[str, Any]:
    """From `cross_validate` or `cv_results_`, a (folds, candidates) table for each scorer. Empty for anything else."""
    keys = [str(key) for key in results] if isinstance(results, Mapping | pd.DataFrame) else []
    if "fit_time" in keys:
        return {key[5:]: pd.DataFrame({"model": results[key]}) for key in keys if key.startswith("test_")}
    folds: dict[str, dict[int, Any]] = {}
    for match in filter(None, (re.fullmatch(r"split(\d+)_test_(.+)", key) for key in keys)):
        folds.setdefault(match[2], {})[int(match[1])] = np.asarray(results[match[0]])
    names = [str(each) for each in results["params"]] if folds and "params" in keys else None
    return {scorer: pd.DataFrame(rows, index=names).T.sort_index() for scorer, rows in folds.items()}


def _fold_scores(scores: Any, metric: Metric) -> Any:
    if not (tables := sklearn_scores(scores)):
        return scores
    if metric.higher_is_better is False:  # scikit-learn's scorers negate a loss
        tables = {scorer: table if (table > 0).any(axis=None) else -table for scorer, table in tables.items()}
    if len(tables) > 1:
        return {f"{name} {scorer}": column for scorer, table in tables.items() for name, column in table.items()}
    (table,) = tables.values()
    return table["model"].to_numpy() if list(table) == ["model"] else table


def _measure(cv: Any, X: Any, groups: Any, found: Labels) -> tuple[float, float, Array, Period]:
    """From a splitter's own folds: the steps in a typical test block, the horizon, and each fold's rows."""
    rank, tests = distinct(found.step)[1], [test for _, test in folds_of(cv, found, X, None, groups)]
    spans = np.array([(rank[test].min(), rank[test].max()) for test in tests])
    spans = spans[spans[:, 0].argsort()]
    if (spans[1:, 0] < spans[:-1, 1]).any() or np.bincount(np.concatenate(tests)).max() > 1:
        raise ValueError(_SHARED)
    return (
        float(np.median(np.diff(spans) + 1)),
        found.by_step()[2].horizon,
        np.array([len(test) for test in tests]),
        found[np.concatenate(tests)].by_step()[2].period,
    )


def fold_mean(
    scores: Any,
    *,
    test_size: int | None = None,
    cv: Any = None,
    horizon: Any = None,
    labels: Labels | None = None,
    X: Any = None,
    groups: Any = None,
    metric: Any = None,
    baseline: Any = None,
    weights: Any = None,
    method: Method | None = None,
    confidence_level: float = 0.95,
    alternative: str = "two-sided",
    nan_policy: str = "raise",
) -> Estimate:
    """The mean of fold scores in time order, or of their differences from a baseline's.

    Folds at least five horizons long get a t interval. Shorter ones share labels with their neighbours, so they
    are a series with horizon `1 + ceil((horizon - 1) / test_size)`. The other keywords are those of `mean`.

    Args:
        scores: One row per fold, or what `cross_validate` returns, or `cv_results_`.
        test_size: The steps in each test block. Give this and `horizon`, or `cv`.
        cv: The splitter that made the folds.
        X: The rows that `cv` split (with their `groups`), if it has neither `labels` nor `test_size`.
        metric: The metric that the scores are values of, which gives their direction, range and no-skill value.
            A loss that scikit-learn negated gets its sign back.
        weights: "equal" (the default), "size" for each fold's rows, or one number per fold.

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
    period = None if labels is None else labels.by_step()[2].period
    sizes, expected, counts_rows = None, getattr(cv, "n_splits", None), False
    if cv is not None and not (X is None and groups is None and labels is None):
        try:
            rows = labels_of_rows(horizon, labels, X, groups)
        except NoTimes:
            rows, counts_rows = Labels(range(count_rows(X)), horizon=horizon), True
        steps, h, sizes, period = _measure(cv, X, groups, rows)
        period = None if counts_rows else period
        expected = len(sizes)
    else:
        counts_rows = test_size is None and not hasattr(cv, "labels")  # another library's sizes are in rows
        test_size = getattr(cv, "test_size", None) if test_size is None else test_size
        if test_size is None:
            raise ValueError("fold_mean needs the folds' length: give test_size= in steps, or cv= with X=.")
        steps = whole("test_size", test_size)
        h = whole("horizon", horizon) if labels is None else labels.by_step()[2].horizon
        stride = getattr(cv, "stride", None)
        if (
            getattr(cv, "shuffle", False)
            or hasattr(cv, "train_size")
            or hasattr(cv, "n_repeats")
            or (stride and whole("stride", stride) < steps)
        ):
            raise ValueError(_SHARED)
    weighting = "equal" if weights is None else "given"
    if isinstance(weights, str):
        weighting = choice("weights", weights, ("equal", "size"))
        if weighting == "size" and sizes is None:
            raise ValueError("weights='size' needs cv= with X= or labels; or pass the folds' sizes as weights.")
        weights = sizes if weighting == "size" else None
    long = steps >= 5 * h
    scored = replace(MEAN, name="mean fold score") if metric is None else mean_of(find_metric(metric))
    arguments = {
        "prediction": _fold_scores(scores, scored),
        "baseline": _fold_scores(baseline, scored),
        "weights": weights,
    }
    data = prepare(arguments, 1 if long else 1 + math.ceil((h - 1) / steps), None, nan_policy, "scores")
    if expected not in (None, data.steps.n_rows):
        raise ValueError(f"scores must hold one row for each of cv's {expected} folds; got {data.steps.n_rows}.")
    note = f"{weighting} fold weights; folds of {steps:g} steps at a horizon of {h:.3g}"
    question = ask(scored, baseline is not None, confidence_level, alternative, (note, *[ONE_SERIES] * counts_rows))
    question = replace(question, period=period, settings=settings_of(find_method(method)))
    method = _LongFolds() if method is None and long else method
    found = estimate(replace(question, fold_horizon=h), scored, replace(data, notes=()), method)
    named = tuple(each._replace(method=f"{each.method}, {weighting} weights") for each in found.results)
    return answered(replace(found, results=named))
