"""Every model and metric of a table, in one call."""

from collections.abc import Hashable, Sequence
from inspect import signature
from typing import Any

import pandas as pd

from overlapstats.evaluation.findings import Findings
from overlapstats.evaluation.result import Evaluation
from overlapstats.evaluation.source import Scores, Settings, Source
from overlapstats.labels.clock import Size
from overlapstats.ledger import Family
from overlapstats.metrics import MetricLike
from overlapstats.rows.rows import omits
from overlapstats.splits import Predictions
from overlapstats.support.inputs import Column, Table, choice, probability
from overlapstats.tables.advice import Unclear, refusal
from overlapstats.tables.long import Repeated
from overlapstats.tables.partitioned import is_dask
from overlapstats.tables.request import TIME, Request, Y
from overlapstats.tables.roles import Task
from overlapstats.tables.tasks import read_tasks
from overlapstats.variance import Method


class _Name(str):
    """Prints without quotes, as the name of the caller's variable would."""

    def __repr__(self) -> str:
        return str(self)


def _stated(arguments: dict[str, object]) -> dict[str, object]:
    """The arguments that are not at their defaults, in a form that prints as a call. Data prints as its name."""
    stated: dict[str, object] = {}
    for name, parameter in list(signature(evaluate).parameters.items())[1:]:
        value = arguments[name]
        parts = value if isinstance(value, list | tuple) and len(value) <= 30 else [value]
        if not all(each is None or isinstance(each, str | int | float) for each in parts):
            stated[name] = _Name(name)
        elif type(value) is not type(parameter.default) or value != parameter.default:
            stated[name] = value
    return stated


def _scores(task: Task, settings: Settings, train: Column | Table | None, raw: object) -> list[Scores]:
    try:
        return Source(task, settings, train, raw.labels if isinstance(raw, Predictions) else None).score()
    except Repeated as error:
        raise refusal(task.table, str(error)) from None


def evaluate(
    frame: Table | Predictions,
    y: Any = Y,
    time: Hashable = TIME,
    horizon: Size | Sequence[Size] | None = None,
    end: Hashable | pd.Series | Sequence[Hashable] = None,
    entity: Hashable | Sequence[Hashable] = None,
    fold: Hashable = None,
    models: str | Sequence[Hashable] | None = None,
    metrics: MetricLike | Sequence[MetricLike] | None = None,
    baseline: Hashable = None,
    *,
    weights: Hashable = None,
    model_column: Hashable = None,
    prediction: Hashable = None,
    quantile_column: Hashable = None,
    train: Column | Table | None = None,
    seasonality: int = 1,
    relative: bool = False,
    nested: bool = False,
    over: Hashable = "time",
    higher_is_better: bool | None = None,
    test_size: int | None = None,
    calendar: Column | None = None,
    closed: str | None = None,
    align: str | None = None,
    method: Method | None = None,
    confidence_level: float = 0.95,
    nan_policy: str = "omit",
    family: Family | None = None,
) -> Evaluation:
    """Score every model of a table, compare each with a baseline, and adjust for their number.

    Every column gets one stated role. Where roles are unclear, one refusal lists them all, with a call to try.
    The tables of Nixtla, Prophet, sktime, skforecast, forecast hubs, alphalens, qlib, mlfinlab, scikit-learn and
    `cross_predict` are recognised.

    Args:
        frame: A pandas, Polars, Arrow or Dask table with one row per label, or a dict of one table per model.
        y: The column of outcomes; a list of them, each with its own horizon; None if the models' columns hold scores
            already; or a frame of dates by assets, if `frame` is one or a dict of them.
        time: The column or index level of decision times, or None for one series in time order.
        horizon: The labels' length. Give this or `end`.
        end: The column of label ends, or a Series of them.
        entity: The column, or list of columns, that names the asset or series.
        fold: The column of folds, for `Evaluation.by("fold")`.
        models: The models. By default every column that can be one; the result lists them.
        metrics: Names, `Metric` objects or loss functions. By default "mse"; "rank_ic" for factor tables, and "wis"
            for long tables of quantiles.
        baseline: The model that the others are compared with.
        weights: The column of row weights.
        model_column: In a long table, the column that names each row's model.
        prediction: In a long table, the column of the models' values.
        quantile_column: In a long table, the column of quantile levels.
        train: The series' history, for scaled metrics such as "mase": a table with the entity, a time and `y`.
        seasonality: The lag of the naive forecast in that scale.
        relative: Give each model's ratio to the baseline, in place of its difference.
        nested: Test differences in "mse" with Clark and West's adjustment, for a baseline that every model contains.
            That asks whether a model's extra terms are zero, not whether it forecasts better.
        over: "time" asks which model is better in periods like this one. "entity" asks which is better across series
            like these, in this period. A column's name does that with its values as clusters of series.
        higher_is_better: The direction of scores that the table already holds.
        test_size: The steps in each fold, if each row holds a fold's scores.
        calendar: Every step, if the rows are sampled less often than the horizon counts.
        closed: "both" if a label includes its start.
        align: For whole-number cutoffs that end apart: "time" if they are a shared calendar, or "end" if each series
            counts its own steps and all end at the same time.
        method: The variance method; by default `Calibrated()`.
        confidence_level: The level of the intervals and of the verdict.
        nan_policy: By default rows with missing values are left out, counted and flagged. "raise" refuses them.
        family: A ledger family. Each test is recorded in it as a trial, and the verdict is then the family's.

    Returns:
        An `Evaluation`. Print it, or use its `to_frame`, `by`, `table` or `report`.

    References:
        Romano and Wolf (2005). Stepwise multiple testing as formalized data snooping.
        Hansen, Lunde and Nason (2011). The model confidence set.

    Examples:
        >>> import numpy as np
        >>> y = np.sin(np.arange(300))
        >>> table = {"date": range(300), "y": y, "half": y / 2, "zero": 0.0}
        >>> evaluate(table, horizon=5, baseline="zero").to_frame()[["model", "baseline", "value"]].round(1).fillna("")
          model baseline  value
        0  half             0.1
        1  zero             0.5
        2  half     zero   -0.4
    """
    arguments = dict(locals())
    if (relative or nested) and baseline is None:
        option = "relative" if relative else "nested"
        raise ValueError(f"{option}=True needs a baseline; got None. Name one of the models with baseline=.")
    if over is None:
        raise ValueError("over must be 'time', 'entity' or a column of clusters; got None. Leave it out for 'time'.")
    series = list(entity) if isinstance(entity, list | tuple) else [entity]
    request = Request(
        y=y,
        time=time,
        horizon=horizon,
        end=end,
        entity=() if entity is None else tuple(series),
        fold=fold,
        weights=weights,
        closed=closed,
        models=[models] if isinstance(models, str) else None if models is None else list(models),
        baseline=baseline,
        model_column=model_column,
        prediction=prediction,
        quantile_column=quantile_column,
        over=over,
        higher_is_better=higher_is_better,
        align=None if align is None else choice("align", align, ("time", "end")),
    )
    level = probability("confidence_level", confidence_level)
    settings = Settings(method, level, relative, omits(nan_policy), calendar, seasonality, nested)
    try:
        tasks = read_tasks(frame, request, metrics, test_size)
        findings = Findings([scores for task in tasks for scores in _scores(task, settings, train, frame)])
    except Unclear as unclear:
        raise Unclear(unclear.doubts, unclear.arguments, _stated(arguments)) from None
    found = Evaluation(findings if family is None else findings.record(family))
    if is_dask(frame):
        found.sentence()  # where models cover different rows this reads them again, which no later printout should
    return found
