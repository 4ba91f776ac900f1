"""Every model and metric of a table, in one call."""

from dataclasses import replace
from typing import Any

import pandas as pd

from overlapstats.frames.cluster import OnCluster, first_rows, index_as_column, is_on_cluster
from overlapstats.frames.evaluation import Evaluation
from overlapstats.frames.layout import (
    Layout,
    Table,
    as_table,
    check_duplicates,
    choose_models,
    index_roles,
    recognise,
)
from overlapstats.frames.scores import Scores, score_models
from overlapstats.frames.source import InMemory, Source
from overlapstats.inputs import choice, floats, is_empty, positions_in, probability
from overlapstats.ledger import Family
from overlapstats.metrics import MEAN, Metric, find_metric, mean_of
from overlapstats.scoring.data import ONE_SERIES
from overlapstats.scoring.folds import fold_mean, sklearn_scores
from overlapstats.scoring.inference import find_method
from overlapstats.splits import Predictions
from overlapstats.variance import Method


def _metrics(metrics: Any, layout: Layout) -> dict[str, Metric]:
    """The metrics by name. Where the columns are scores already, a name gives only their direction and range."""
    if metrics is None:
        return {"mean": MEAN} if layout.y is None else {layout.metric: find_metric(layout.metric)}
    listed = list(metrics) if isinstance(metrics, list | tuple) else [metrics]
    found = {each.lower() if isinstance(each, str) else find_metric(each).name: find_metric(each) for each in listed}
    if not found or (layout.y is None and len(found) > 1) or (len(found) < len(set(listed)) and "loss" in found):
        raise ValueError(f"metrics must have distinct names, and columns of scores take just one; got {listed}.")
    return found if layout.y is not None else {key: mean_of(each) for key, each in found.items()}


def _check_values(table: Table, names: list[Any]) -> None:
    columns = (floats(f"column {name!r}", table[name]) for name in names)
    if names and all(map(is_empty, columns)):
        raise ValueError(f"There are no values to evaluate: every cell of {', '.join(map(str, names[:8]))} is empty.")


def _settle(frame: Any, layout: Layout) -> tuple[Any, Table, Layout]:
    """The frame, its columns (of its first rows, on a cluster), and every column's role."""
    if isinstance(frame, Predictions):
        frame, models = frame.table.reset_index(drop=True), layout.models or [*frame.models, "train_mean"]
        entity = "entity" if "entity" in frame else None
        layout = replace(layout, y="y", time="time", horizon=None, end="end", entity=entity, models=models)
    if isinstance(end := layout.end, pd.Series) and isinstance(frame, pd.DataFrame):
        order = positions_in("end", end.index, frame.index)
        layout = replace(layout, end="t1" if isinstance(end.index, pd.DatetimeIndex) else "end")
        frame = frame.assign(**{layout.end: end.array if order is None else end.array[order]})
    if is_on_cluster(frame):
        frame = index_as_column(frame)
    table = as_table(first_rows(frame) if is_on_cluster(frame) else frame)
    if layout.time is None:
        table["row"] = pd.RangeIndex(len(next(iter(table.values()))))
        layout = replace(layout, time="row", notes=(ONE_SERIES,))
    layout = choose_models(table, recognise(table, layout, index_roles(frame)))
    if not is_on_cluster(frame):
        _check_values(table, list(layout.models.values()))
        _check_values(table, [layout.y] * (layout.y is not None))
    return frame, table, layout


def _evaluate_folds(frame: Any, asked: Layout, metrics: Any, **options: Any) -> Evaluation:
    if options["test_size"] is None or is_on_cluster(frame):
        raise ValueError("Fold scores need a table in memory, horizon=, and test_size=, the steps in each fold.")
    scorers, asked, found = sklearn_scores(frame), replace(asked, y=None, time=None), {}
    # A scorer is always better when higher, but its no-skill value is unknown.
    chosen = {key: replace(MEAN, name=key, higher_is_better=True, no_skill=None) for key in scorers}
    for key, metric in (chosen or _metrics(metrics, asked)).items():
        _, table, layout = _settle(scorers.get(key, frame), asked)
        columns = {name: table[column] for name, column in layout.models.items()}
        options |= {"horizon": layout.horizon, "weights": table.get(layout.weights)}
        options["metric"] = None if metric is MEAN else metric
        baseline = {name: column for name, column in columns.items() if name == layout.baseline}
        paired = fold_mean(columns, baseline=baseline, **options) if baseline and len(columns) > 1 else None
        found[key] = Scores.of(fold_mean(columns, **options), paired)
    return Evaluation(found, layout, None, chosen, find_method(options["method"]))


def evaluate(
    frame: Any,
    y: Any = "y",
    time: Any = "date",
    horizon: Any = None,
    end: Any = None,
    entity: Any = None,
    fold: Any = None,
    models: Any = None,
    metrics: Any = None,
    baseline: Any = None,
    *,
    weights: Any = None,
    test_size: int | None = None,
    calendar: Any = None,
    closed: str | None = None,
    method: Method | None = None,
    confidence_level: float = 0.95,
    nan_policy: str = "omit",
    family: Family | None = None,
) -> Evaluation:
    """Score every model of a table, compare each with a baseline, and adjust for their number.

    Tables from Nixtla, alphalens, qlib, mlfinlab, scikit-learn and `cross_predict` are recognised.

    Args:
        frame: A pandas, Polars, Arrow or Dask table with one row per label.
        y: The column of outcomes, or None if the models' columns hold scores already.
        time: The column or index level of decision times, or None for one series in time order.
        horizon: The labels' length. Give this or `end`.
        end: The column of label ends, or a Series of them.
        entity: The column of assets or series.
        fold: The column of folds, for `Evaluation.by("fold")`.
        models: The models' columns. By default every other numeric column; the result lists them.
        metrics: Names, `Metric` objects or loss functions. By default "mse", or "rank_ic" for factor tables.
        baseline: The model that the others are compared with.
        weights: The column of row weights.
        test_size: The steps in each fold, if each row holds a fold's scores.
        calendar: As in `Labels`; so is `closed`.
        nan_policy: By default rows with missing values are left out, counted and flagged.
        family: A ledger family, in which each model's tests are recorded as trials.

    Examples:
        >>> import numpy as np
        >>> y = np.sin(np.arange(300))
        >>> table = pd.DataFrame({"date": range(300), "y": y, "half": y / 2, "zero": 0.0})
        >>> evaluate(table, horizon=5, baseline="zero").to_frame()[["model", "baseline", "value"]].round(1).fillna("")
          model baseline  value
        0  half             0.1
        1  zero             0.5
        2  half     zero   -0.4
    """
    probability("confidence_level", confidence_level)
    omit = choice("nan_policy", nan_policy, ("raise", "omit")) == "omit"
    layout = Layout(y, time, horizon, end, entity, fold, closed, weights=weights, models=models, baseline=baseline)
    if test_size is not None or sklearn_scores(frame):
        options = {"method": method, "confidence_level": confidence_level, "nan_policy": nan_policy}
        evaluation = _evaluate_folds(frame, layout, metrics, test_size=test_size, **options)
    else:
        rows, table, layout = _settle(frame, layout)
        chosen, method = _metrics(metrics, layout), find_method(method)
        source: Source
        if is_on_cluster(rows):
            source = OnCluster(rows, layout, list(chosen.values()), calendar, nan_policy)
        else:
            labels = frame.labels if isinstance(frame, Predictions) else layout.labels(table, calendar, omit)
            check_duplicates(table, layout, labels)
            source = InMemory(table, layout, labels, nan_policy)
        found = {key: score_models(source, each, method, confidence_level, baseline) for key, each in chosen.items()}
        evaluation = Evaluation(found, layout, source, chosen, method)
    return evaluation if family is None else evaluation.record(family)
