"""From whatever `evaluate` was given to tasks: rows, their roles, and the metrics to work out on them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import pandas as pd

from overlapstats.metrics import Metric, MetricLike, find_metric, mean_of
from overlapstats.rows.outputs import Outputs
from overlapstats.rows.scorers import scores_of, sklearn_scores
from overlapstats.rows.wide import stack_wide
from overlapstats.scoring.folds import FOLD_MEAN, Folds
from overlapstats.splits import Predictions
from overlapstats.support.frames import Frame, is_frame
from overlapstats.support.inputs import positions_in, whole
from overlapstats.tables import backtests, factors
from overlapstats.tables.advice import refusal
from overlapstats.tables.hubs import hub
from overlapstats.tables.partitioned import as_frame
from overlapstats.tables.request import Recognised, Request, Timing
from overlapstats.tables.roles import Task
from overlapstats.tables.settle import is_unclear, settle, with_times

_ADAPTERS = (
    backtests.sktime,
    backtests.stacked_scores,
    hub,
    backtests.backtest,
    backtests.skforecast,
    factors.alphalens,
    factors.qlib,
    factors.mlfinlab,
)


def _named_metrics(metrics: MetricLike | Sequence[MetricLike] | None) -> dict[str, Metric]:
    if metrics is None:
        return {}
    given = [metrics] if isinstance(metrics, str) or not isinstance(metrics, Sequence) else list(metrics)
    found = {each.lower() if isinstance(each, str) else find_metric(each).name: find_metric(each) for each in given}
    if not found or len(found) < len({each.lower() if isinstance(each, str) else each for each in given}):
        raise ValueError(f"metrics must have distinct names; got {given}. Name them with Metric.from_loss.")
    return found


def _of_predictions(found: Predictions, request: Request, stated: dict[str, Metric]) -> Task:
    if request.horizon not in (None, found.labels.stated_steps) or request.end is not None:
        raise ValueError("The predictions bring their own labels, so horizon= and end= cannot apply. Leave them out.")
    rows = found.table.reset_index(drop=True)
    has_many_classes = found.classes is not None and len(found.classes) > 2
    table = Recognised(Frame(rows), request, default_metric="accuracy" if has_many_classes else "mse")
    table = table.asking(y="y", time="time", horizon=None, end="end", entity=("entity",) if "entity" in rows else ())
    task = settle(table.asking(models=request.models or [*found.models, "train_mean"]), stated)
    if not has_many_classes or not set(task.roles.models) <= set(found.probabilities):
        return task
    tables = {name: found.probabilities[str(name)] for name in task.roles.models}
    frame = task.frame.changed({(name, key): each[key].copy() for name, each in tables.items() for key in each})
    models = {name: Outputs(name, {"classes": {key: (name, key) for key in each}}) for name, each in tables.items()}
    return replace(task, frame=frame, roles=replace(task.roles, models=models))


def _of_folds(raw: object, request: Request, stated: dict[str, Metric], test_size: int | None) -> list[Recognised]:
    if test_size is None or request.horizon is None:
        raise ValueError("Fold scores need horizon=, the labels' length, and test_size=, the steps in each fold.")
    folds = Folds(whole("test_size", test_size), whole("horizon", request.horizon))
    request = replace(request, y=None, time=None, horizon=folds.overlap)
    scorers = sklearn_scores(raw)
    if not scorers:
        return [Recognised(as_frame(raw), request, Timing(folds=folds))]
    if len(stated) > 1 and "score" in scorers:
        raise ValueError(f"metrics: the results hold one score, so it is just one metric; got {list(stated)}.")
    # A scorer is always better when higher, but its no-skill value is unknown.
    metrics = {key: replace(FOLD_MEAN, name=key, higher_is_better=True, no_skill=None) for key in scorers}
    if stated:
        metrics = {key: mean_of(metric) for key, metric in stated.items()}
        scorers = {key: scores_of(metric, scorers) for key, metric in stated.items()}
    return [
        Recognised(
            Frame(rows),
            replace(request, models=request.models or list(rows)),
            Timing(folds=folds),
            scores=(key, metrics[key]),
        )
        for key, rows in scorers.items()
    ]


def _of_wide(raw: Any, request: Request, outcomes: Mapping[Hashable, pd.DataFrame]) -> Recognised:
    """Frames of dates by assets, as a table with a row for each cell."""
    tables = raw if isinstance(raw, Mapping) else {"prediction": raw}
    like = next(iter(outcomes.values()))
    index = pd.MultiIndex.from_product([like.index, like.columns], names=["date", "asset"])
    columns = {name: stack_wide(str(name), each, like) for name, each in {**outcomes, **tables}.items()}
    table = Recognised(Frame(pd.DataFrame(columns, index)), request, default_metric="rank_ic")
    y = list(outcomes) if len(outcomes) > 1 else next(iter(outcomes))
    return table.asking(y=y, time="date", entity=("asset",), models=request.models or list(tables))


def _stacked(tables: Mapping[Hashable, Any]) -> pd.DataFrame:
    """One table for each model, as a long one."""
    frames = [nw.from_native(each, eager_only=True).to_pandas().assign(model=name) for name, each in tables.items()]
    for name, each in zip(tables, frames, strict=True):
        odd = set(each.columns) ^ set(frames[0].columns)
        if odd:
            raise ValueError(
                f"The table of {name!r} and the first differ in column {odd.pop()!r}. Give all the same columns."
            )
    return pd.concat(frames)


def _by_outcome(table: Recognised) -> list[Recognised]:
    outcomes = table.request.y
    if not isinstance(outcomes, list | tuple):
        return [table]

    def each_of(role: str) -> list[object]:
        given = getattr(table.request, role)
        if isinstance(given, Mapping):
            return [given.get(name) for name in outcomes]
        if given is not None and (not isinstance(given, list | tuple) or len(given) != len(outcomes)):
            raise ValueError(f"y names {len(outcomes)} outcomes, so {role} must be a list of as many; got {given!r}.")
        return [None] * len(outcomes) if given is None else list(given)

    return [
        replace(table, outcome=y).reserving(*outcomes).asking(y=y, horizon=horizon, end=end)
        for y, horizon, end in zip(outcomes, each_of("horizon"), each_of("end"), strict=True)
    ]


def recognise(table: Recognised) -> list[Recognised]:
    """The parts of a table, as the first adapter that knows its shape gives them."""
    frame = table.frame
    request = table.request
    if not frame.names or not len(frame.head(frame.names[0])):
        raise ValueError("frame has no rows, so there are no values to evaluate.")
    if frame.find("number") and frame.find("state") and frame.find("datetime_start"):
        raise ValueError(
            "frame is Optuna's table of trials, not of predictions. Import it into a ledger's family, with "
            "family.record_many(frame) or: overlapstats ledger import trials.db FILE --family search"
        )
    if all(map(frame.find, ("horizon", "mse", "rmse", "mae"))) and table.is_open("y") and table.is_open("time"):
        raise ValueError(
            "frame holds Prophet's averages by horizon, not forecasts. Pass what cross_validation returned."
        )
    for name in (request.y, request.time, request.end, *request.entity):
        frame.find(name)  # this refuses an array in place of a name
    return next(filter(None, (adapter(table) for adapter in _ADAPTERS)), [table])


def _parts(raw: Any, request: Request) -> list[Recognised]:
    is_dict = isinstance(raw, Mapping) and len(raw) > 0 and all(map(is_frame, raw.values()))
    y = request.y
    if is_dict and isinstance(y, str) and y in raw:
        return _by_outcome(_of_wide({name: each for name, each in raw.items() if name != y}, request, {y: raw[y]}))
    if isinstance(y, pd.DataFrame | Mapping):
        return _by_outcome(_of_wide(raw, request, {"y": y} if isinstance(y, pd.DataFrame) else y))
    if is_dict:
        raw = _stacked(raw)
        request = replace(request, model_column="model")
    end = request.end
    if isinstance(end, pd.Series) and isinstance(raw, pd.DataFrame):
        order = positions_in("end", end.index, raw.index)
        request = replace(request, end="t1" if isinstance(end.index, pd.DatetimeIndex) else "end")
        raw = raw.assign(**{request.end: end.array.copy() if order is None else end.array[order]})
    return [part for each in _by_outcome(Recognised(as_frame(raw), request)) for part in recognise(each)]


def _holding(parts: list[Recognised], stated: dict[str, Metric]) -> list[Recognised]:
    """Of parts that each hold one metric's scores, those that were asked for."""
    held = {part.scores[0].lower(): part for part in parts if part.scores}
    if not stated or not held:
        return parts
    if not set(stated) <= set(held):
        raise ValueError(f"metrics must be among the scores that the table holds, {list(held)}; got {list(stated)}.")
    return [part for name, part in held.items() if name in stated]


def read_tasks(
    raw: object,
    request: Request,
    metrics: MetricLike | Sequence[MetricLike] | None,
    test_size: int | None,
) -> list[Task]:
    stated = _named_metrics(metrics)
    if isinstance(raw, Predictions):
        return [_of_predictions(raw, request, stated)]
    if test_size is not None or sklearn_scores(raw):
        parts = _of_folds(raw, request, stated, test_size)
    else:
        parts = _holding(_parts(raw, request), stated)
    parts = [with_times(part) for part in parts]
    unclear = next(filter(is_unclear, parts), None)
    if unclear:
        has_no_length = unclear.request.horizon is None and unclear.request.end is None
        if unclear.outcome is not None and has_no_length and not unclear.doubts:
            raise ValueError("y names several outcomes, so horizon= must list the length of each, in steps; got None.")
        raise refusal(unclear)
    return [settle(part, stated) for part in parts]
