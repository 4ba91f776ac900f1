"""From whatever `evaluate` was given to tasks: rows, their roles, and the metrics to work out on them."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from overlapstats.inference.folds import FOLD_MEAN, Folds
from overlapstats.inference.forecasts import Outputs, stack_wide
from overlapstats.inference.scorers import scores_of, sklearn_scores
from overlapstats.labels.clock import read_times
from overlapstats.metrics import MEAN, Metric, as_losses, find_metric, mean_of, of_scores
from overlapstats.splits import Predictions
from overlapstats.support.frames import Frame, is_frame, key_of
from overlapstats.support.inputs import floats, positions_in, whole
from overlapstats.tables.adapters import ADAPTERS, Part
from overlapstats.tables.columns import choose_models, holds_times, is_fractional
from overlapstats.tables.layout import Layout, Task, Unstated
from overlapstats.tables.partitioned import as_frame


def _named_metrics(metrics: Any) -> dict[str, Metric]:
    listed = [] if metrics is None else list(metrics) if isinstance(metrics, list | tuple) else [metrics]
    found = {each.lower() if isinstance(each, str) else find_metric(each).name: find_metric(each) for each in listed}
    if metrics is not None and (not found or (len(found) < len(set(listed)) and not all(map(_is_text, listed)))):
        raise ValueError(f"metrics must have distinct names; got {listed}. Name them with Metric.from_loss.")
    return found


def _is_text(value: object) -> bool:
    return isinstance(value, str)


def _is_negative(cells: pd.Series) -> Any:
    return floats(f"column {cells.name!r}", cells) < 0


def _plain_mean(frame: Frame, layout: Layout) -> Metric:
    """The metric of columns that hold scores of no named metric."""
    mean = replace(FOLD_MEAN if layout.folds else MEAN, higher_is_better=layout.higher_is_better)
    if layout.higher_is_better is not False:
        return mean
    columns = [each.point for each in layout.models.values()] if layout.prediction is None else [layout.prediction]
    if not any(frame.any(name, _is_negative) for name in columns):
        return as_losses(mean)
    return mean if layout.baseline is None else replace(mean, no_skill=None)


def _metrics_for(part: Part, frame: Frame, layout: Layout, stated: dict[str, Metric]) -> dict[str, Metric]:
    if part.scores:
        return dict([part.scores])
    if layout.y is not None:
        kinds = {each.kind if each.others else None for each in layout.models.values()}
        stacked = layout.quantile_column is not None and None not in kinds
        default = {"quantiles": "wis", "draws": "crps"}[layout.kind] if stacked else layout.default_metric
        return stated or {default: find_metric(default)}
    if len(stated) > 1:
        raise ValueError(f"metrics: columns of scores are values of just one metric; got {list(stated)}.")
    named = {key: (mean_of if layout.folds else of_scores)(metric) for key, metric in stated.items()}
    return named or {"mean": _plain_mean(frame, layout)}


def _time_hint(frame: Frame) -> str:
    dated = [name for name in frame.names if not frame.is_numeric(name) and holds_times(frame, name)]
    dated = [name for name in dated if frame.head(name).notna().any()]
    dated.sort(key=lambda name: read_times("time", frame.head(name).dropna()[:1])[0][0])
    if not dated:
        return "Pass time= with the column of decision times, or time=None for one series in time order"
    end = f", end={dated[1]!r}" if len(dated) > 1 else ""
    return f"Say when each forecast was made{end and ' and when its label ends'}, perhaps with time={dated[0]!r}{end}"


def _has_model(column: Hashable, frame: Frame) -> Any:
    return frame[column].notna()


def find_roles(frame: Frame, layout: Layout) -> tuple[Frame, Layout]:
    """Every role but the models' as the name of a column."""
    if frame.find("number") and frame.find("state") and frame.find("datetime_start"):
        raise ValueError("frame is Optuna's table of trials, not of predictions. Import it into a ledger's family.")
    if isinstance(layout.time, Unstated) and frame.find(layout.time) is None:
        saved = [name for name in frame.names if name in ("index", "Unnamed: 0")]
        saved = [name for name in saved if not frame.is_numeric(name) and holds_times(frame, name)]
        time = frame.index_time or frame.find("datetime") or next(iter(saved), None)
        if time is None and layout.over == "time":
            raise ValueError(
                f"time must name one column; got 'date', and there are {frame.names[:30]}. {_time_hint(frame)}."
            )
        layout = replace(layout, time=time)
    if layout.time is None and layout.over == "time":
        frame = frame.changed({"row": np.arange(frame.n_rows)})
        layout = replace(layout, time="row", one_series=layout.folds is None)
    if not layout.entity and frame.index_entity is not None and frame.find(layout.time) == frame.index_time:
        layout = replace(layout, entity=(frame.index_entity,))
    if isinstance(layout.y, Unstated) and frame.find(layout.y) is None:
        raise ValueError(
            f"y must name one column; got 'y', and there are {frame.names[:30]}. Name the outcomes with y=, or pass "
            "y=None if the columns hold scores already."
        )
    names = ("y", "time", "end", "fold", "weights", "model_column", "prediction", "quantile_column")
    roles: dict[str, Any] = {role: frame.column(role, getattr(layout, role)) for role in names}
    roles["entity"] = tuple(frame.column("entity", name) for name in layout.entity)
    roles["fold"] = roles["fold"] or frame.find("fold")
    if layout.over == "entity" and not layout.entity:
        raise ValueError("over='entity' needs the column of series; got entity=None. Pass entity=.")
    roles["over"] = layout.over if layout.over in ("time", "entity") else frame.column("over", layout.over)
    if layout.over == "time" and (layout.horizon is None) == (layout.end is None):
        hint = f" Here end={frame.find('end')!r} may be right." if layout.end is None and frame.find("end") else ""
        raise ValueError(
            "Give exactly one of horizon= (each label's length in steps; 1 if labels do not overlap) and end= "
            f"(the column of label ends); got {'neither' if layout.end is None else 'both'}.{hint}"
        )
    return frame, replace(layout, **roles)


def _value_column(frame: Frame, layout: Layout) -> Hashable:
    free = [name for name in frame.names if name not in layout.roles and is_fractional(frame, name)]
    usual = [name for name in free if key_of(name) in ("yhat", "pred", "prediction", "predicted")]
    if len(usual or free) != 1:
        raise ValueError(f"prediction must name the column of the models' values; it could be any of {free[:12]}.")
    return (usual or free)[0]


def _settle(part: Part, stated: dict[str, Metric]) -> Task:
    frame, layout = find_roles(part.frame, part.layout)
    if layout.model_column is not None:  # a hub's table also has rows that hold only an outcome
        frame = frame.where(partial(_has_model, layout.model_column))
    if layout.model_column is not None or layout.quantile_column is not None:
        kind = (
            "draws"
            if "sample" in key_of(layout.quantile_column) or "draw" in key_of(layout.quantile_column)
            else layout.kind
        )
        layout = replace(layout, prediction=layout.prediction or _value_column(frame, layout), kind=kind)
    elif layout.prediction is not None:
        layout = replace(layout, chosen=[layout.prediction], prediction=None)
    if layout.y is not None:
        floats(f"y, column {layout.y!r},", frame.head(layout.y))
        if not frame.any(layout.y, pd.notna):
            raise ValueError(f"There are no values to evaluate: every cell of {layout.y} is empty.")
    layout = layout if layout.models else choose_models(frame, layout)
    return Task(frame, layout, _metrics_for(part, frame, layout, stated))


def _of_predictions(found: Predictions, layout: Layout, stated: dict[str, Metric]) -> list[Task]:
    table, names = found.table.reset_index(drop=True), layout.chosen or [*found.models, "train_mean"]
    entity = ("entity",) if "entity" in table else ()
    layout = replace(layout, y="y", time="time", horizon=None, end="end", entity=entity, chosen=names)
    if found.classes is None or len(found.classes) <= 2:
        return [_settle(Part(Frame(table), layout), stated)]
    frame = Frame(table)
    layout = choose_models(*find_roles(frame, replace(layout, default_metric="accuracy")))
    if set(layout.models) <= set(found.probabilities):
        tables = {name: found.probabilities[str(name)] for name in layout.models}
        frame = frame.changed({(name, key): each[key] for name, each in tables.items() for key in each})
        models = {name: Outputs(name, {key: (name, key) for key in each}, "classes") for name, each in tables.items()}
        layout = replace(layout, models=models)
    return [Task(frame, layout, stated or {"accuracy": find_metric("accuracy")})]


def _of_folds(raw: Any, layout: Layout, stated: dict[str, Metric], test_size: int | None) -> list[Task]:
    if test_size is None or layout.horizon is None:
        raise ValueError("Fold scores need horizon=, the labels' length, and test_size=, the steps in each fold.")
    folds = Folds(whole("test_size", test_size), whole("horizon", layout.horizon))
    layout = replace(layout, y=None, time=None, horizon=folds.overlap, folds=folds)
    if not (scorers := sklearn_scores(raw)):
        return [_settle(Part(as_frame(raw), layout), stated)]
    # A scorer is always better when higher, but its no-skill value is unknown.
    named = {
        key: (table, replace(FOLD_MEAN, name=key, higher_is_better=True, no_skill=None))
        for key, table in scorers.items()
    }
    if stated:
        if len(stated) > 1 and "score" in scorers:
            raise ValueError(f"metrics: the results hold one score, so it is just one metric; got {list(stated)}.")
        named = {key: (scores_of(metric, scorers), mean_of(metric)) for key, metric in stated.items()}
    return [
        _settle(Part(Frame(table), replace(layout, chosen=layout.chosen or list(table)), (key, metric)), {})
        for key, (table, metric) in named.items()
    ]


def _of_wide(tables: Mapping[Hashable, pd.DataFrame], outcomes: Mapping[Hashable, pd.DataFrame]) -> pd.DataFrame:
    like = next(iter(outcomes.values()))
    index = pd.MultiIndex.from_product([like.index, like.columns], names=["date", "asset"])
    return pd.DataFrame(
        {name: stack_wide(str(name), each, like) for name, each in {**outcomes, **tables}.items()}, index
    )


def _one_table(raw: Any, layout: Layout) -> tuple[Any, Layout]:
    """Frames of dates by assets, or one table for each model, as a single table."""
    is_dict = isinstance(raw, Mapping) and len(raw) > 0 and all(map(is_frame, raw.values()))
    y = layout.y
    if is_dict and isinstance(y, str) and y in raw:
        y, raw = {y: raw[y]}, {name: each for name, each in raw.items() if name != y}
    outcomes = {"y": y} if isinstance(y, pd.DataFrame) else y
    if isinstance(outcomes, Mapping):
        tables = raw if is_dict else {"prediction": raw}
        names = list(outcomes) if len(outcomes) > 1 else next(iter(outcomes))
        changes: dict[str, Any] = {"y": names, "time": "date", "entity": ("asset",), "default_metric": "rank_ic"}
        return _of_wide(tables, outcomes), replace(layout, chosen=layout.chosen or list(tables), **changes)
    if not is_dict:
        return raw, layout
    frames = [nw.from_native(each, eager_only=True).to_pandas().assign(model=name) for name, each in raw.items()]
    for name, each in zip(raw, frames, strict=True):
        if odd := set(each.columns) ^ set(frames[0].columns):
            raise ValueError(
                f"The table of {name!r} and the first differ in column {odd.pop()!r}. Give all the same columns."
            )
    return pd.concat(frames), replace(layout, model_column="model")


def _by_outcome(layout: Layout) -> list[Layout]:
    if not isinstance(layout.y, list | tuple):
        return [layout]

    def each_of(role: str) -> list[Any]:
        given = getattr(layout, role)
        if isinstance(given, Mapping):
            return [given.get(name) for name in layout.y]
        if given is not None and (not isinstance(given, list | tuple) or len(given) != len(layout.y)):
            raise ValueError(f"y names {len(layout.y)} outcomes, so {role} must be a list of as many; got {given!r}.")
        return [None] * len(layout.y) if given is None else list(given)

    return [
        replace(layout, y=y, horizon=horizon, end=end, outcome=y, unused=tuple(layout.y))
        for y, horizon, end in zip(layout.y, each_of("horizon"), each_of("end"), strict=True)
    ]


def recognise(frame: Frame, layout: Layout) -> list[Part]:
    """The parts of a table, as the first adapter that knows its shape gives them."""
    if not frame.any(frame.names[0], lambda cells: np.ones(len(cells), bool)):
        raise ValueError("frame has no rows, so there are no values to evaluate.")
    for name in (layout.y, layout.time, layout.end, *layout.entity):
        frame.find(name)  # this refuses an array in place of a name
    return next(filter(None, (adapter(frame, layout) for adapter in ADAPTERS)), [Part(frame, layout)])


def read_tasks(raw: Any, layout: Layout, metrics: Any, test_size: int | None) -> list[Task]:
    stated = _named_metrics(metrics)
    if isinstance(raw, Predictions):
        return _of_predictions(raw, layout, stated)
    if test_size is not None or sklearn_scores(raw):
        return _of_folds(raw, layout, stated, test_size)
    raw, layout = _one_table(raw, layout)
    if isinstance(end := layout.end, pd.Series) and isinstance(raw, pd.DataFrame):
        order = positions_in("end", end.index, raw.index)
        layout = replace(layout, end="t1" if isinstance(end.index, pd.DatetimeIndex) else "end")
        raw = raw.assign(**{layout.end: end.array if order is None else end.array[order]})
    frame = as_frame(raw)
    parts = [part for each in _by_outcome(layout) for part in recognise(frame, each)]
    if stated and parts[0].scores:
        held = [part.scores[0] for part in parts if part.scores]
        parts = [part for part, name in zip(parts, held, strict=True) if name.lower() in stated]
        if len(parts) < len(stated):
            raise ValueError(f"metrics must be among the scores that the table holds, {held}; got {list(stated)}.")
    return [_settle(part, stated) for part in parts]
