"""From a recognised table to its roles and metrics."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from overlapstats.metrics import MEAN, Metric, find_metric, mean_of, of_scores
from overlapstats.scoring.folds import FOLD_MEAN
from overlapstats.support.frames import Frame, key_of
from overlapstats.support.inputs import floats
from overlapstats.tables.advice import Unclear
from overlapstats.tables.columns import MODEL_COLUMN, choose_models, holds_times, is_measured
from overlapstats.tables.request import Recognised
from overlapstats.tables.roles import Keys, Roles, Stacking, Task


def with_times(table: Recognised) -> Recognised:
    """With the times and series that an index gives, or with the rows' order if the user said that there are none."""
    frame = table.frame
    if table.is_open("time"):
        saved = [name for name in frame.names if name in ("index", "Unnamed: 0") and not frame.is_numeric(name)]
        time = frame.index_time or frame.find("datetime") or next((n for n in saved if holds_times(frame, n)), None)
        if time is not None or table.request.over != "time":
            table = table.asking(time=time)
    request = table.request
    if request.time is None and request.over == "time" and not table.doubts:
        table = replace(table, frame=frame.changed({"row": np.arange(frame.n_rows)}))
        return table.asking(time="row").timed(one_series=table.timing.folds is None)
    if not request.entity and frame.index_entity is not None and frame.find(request.time) == frame.index_time:
        return table.asking(entity=(frame.index_entity,))
    return table


def is_unclear(table: Recognised) -> bool:
    request = table.request
    lacks_length = request.over == "time" and (request.horizon is None) == (request.end is None)
    lacks_series = request.over == "entity" and not request.entity
    return bool(table.doubts) or table.is_open("time") or table.is_open("y") or lacks_length or lacks_series


def keys_of(table: Recognised) -> Keys:
    frame = table.frame
    request = table.request
    if request.align == "end" and table.timing.real_start is None and request.over == "time":
        raise ValueError("align='end' is for a backtest of several series with whole-number cutoffs. Leave it out.")
    if isinstance(request.horizon, list | tuple):
        raise ValueError(f"horizon must be one length, as y names one outcome; got {request.horizon!r}.")
    return Keys(
        frame.column("time", request.time),
        frame.column("end", request.end),
        request.horizon,
        request.closed or "right",
        tuple(frame.column("entity", name) for name in request.entity),
        request.over if request.over in ("time", "entity") else frame.column("over", request.over),
        table.timing,
    )


def _value_column(frame: Frame, taken: list[Hashable]) -> Hashable:
    free = [name for name in frame.names if name not in taken and is_measured(frame, name)]
    usual = [name for name in free if key_of(name) in ("yhat", "pred", "prediction", "predicted")]
    if len(usual or free) != 1:
        raise ValueError(f"prediction must name the column of the models' values; it could be any of {free[:12]}.")
    return (usual or free)[0]


def _stacking(table: Recognised, taken: list[Hashable]) -> Stacking | None:
    frame = table.frame
    model = frame.column("model_column", table.request.model_column)
    level = frame.column("quantile_column", table.request.quantile_column)
    if model is None and level is None and table.kind_column is None:
        return None
    value = frame.column("prediction", table.request.prediction) or _value_column(frame, [*taken, model, level])
    of_draws = "sample" in key_of(level) or "draw" in key_of(level)
    return Stacking(value, model, level, table.kind_column, "draws" if of_draws else "quantiles")


def _default_metric(table: Recognised, roles: Roles) -> str:
    """A long table's quantiles or draws are what its models are judged by."""
    kinds = {kind for each in roles.models.values() for kind in each.tables} if roles.stacking else set()
    if "quantiles" in kinds:
        return "wis"
    return "crps" if "draws" in kinds else table.default_metric


def _metrics(table: Recognised, roles: Roles, stated: dict[str, Metric]) -> dict[str, Metric]:
    if table.scores:
        return dict([table.scores])
    folds = table.timing.folds
    if roles.y is not None:
        default = _default_metric(table, roles)
        metrics = stated or {default: find_metric(default)}
    elif len(stated) > 1:
        raise ValueError(f"metrics: columns of scores are values of just one metric; got {list(stated)}.")
    else:
        metrics = {key: (mean_of if folds else of_scores)(metric) for key, metric in stated.items()}
        metrics = metrics or {"mean": FOLD_MEAN if folds else MEAN}
    intervals = {metric.reads.levels for metric in metrics.values() if len(metric.reads.levels) == 2}
    if len(intervals) > 1 and any("limits" in each.tables for each in roles.models.values()):
        raise ValueError(f"The table has one pair of limits, so metrics must state one level; got {list(metrics)}.")
    return {key: metric.directed(table.request.higher_is_better) for key, metric in metrics.items()}


def _check_one_model(frame: Frame, roles: Roles) -> None:
    """Models that cover different dates repeat no outcome, but pooling them would be as wrong."""
    value = next(iter(roles.models))
    for name in roles.unused:
        if MODEL_COLUMN.fullmatch(key_of(name)) and not frame.is_numeric(name) and len(frame.distinct(name)) > 1:
            raise Unclear(
                [f"Column {name!r} names several models. To pool their rows, name {value!r} in models=."],
                {"model_column": name, "prediction": value},
                {},
            )


def settle(table: Recognised, stated: dict[str, Metric]) -> Task:
    """For a table that leaves nothing unclear."""
    frame = table.frame
    request = table.request
    roles = Roles(
        y=frame.column("y", request.y),
        keys=keys_of(table),
        fold=frame.column("fold", request.fold) or frame.find("fold"),
        weights=frame.column("weights", request.weights),
        stacking=None,
        baseline=request.baseline,
        outcome=table.outcome,
        of_forecasts=table.of_forecasts,
        notes=table.notes,
    )
    stacking = _stacking(table, roles.columns)
    named = request.models
    if not stacking and request.prediction is not None:
        if named is not None:
            raise ValueError("prediction= is for long tables, and models= names this table's columns. Give only one.")
        named = [frame.column("prediction", request.prediction)]
    if stacking and stacking.model is not None and frame.any(stacking.model, pd.isna):
        frame = frame.where(lambda rows: rows[stacking.model].notna())
    if roles.y is not None:
        floats(f"y, column {roles.y!r},", frame.head(roles.y))
        if not frame.any(roles.y, pd.notna):
            raise ValueError(f"There are no values to evaluate: every cell of {roles.y} is empty.")
    roles = choose_models(frame, replace(roles, stacking=stacking), named, table.reserved)
    if named is None and not stacking and len(roles.models) == 1:
        _check_one_model(frame, roles)
    return Task(frame, roles, _metrics(table, roles, stated), table)
