"""The tables of forecasting libraries. Each function gives a table's parts, or nothing if it is not that library's."""

import re
from collections.abc import Hashable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from overlapstats.labels.ahead import steps_ahead
from overlapstats.labels.clock import read_times
from overlapstats.metrics import MEAN, METRICS, Metric
from overlapstats.support.frames import Frame, key_of
from overlapstats.support.inputs import Column, whole
from overlapstats.tables.columns import MODEL_COLUMN, holds_times
from overlapstats.tables.long import repeats_outcomes
from overlapstats.tables.request import Recognised, Unstated
from overlapstats.variance.base import MIN_STEPS

LOSS_NAME = re.compile(
    r".*(error|loss|crps|violation|deviance|winkler|linex|aucalibration).*|nd|msse|rmae|s?pis|cfe_abs", re.IGNORECASE
)
_LAGS = re.compile(r"lag_?\d+")
_PROPHETS_PARTS = re.compile(r"(weekly|yearly|daily|holidays|cap|floor)(_lower|_upper)?")
_DISTRIBUTION = re.compile(r"loc|scale|df|[a-cs]")  # scipy's parameters, as skforecast's predict_dist names them


def _scores_named(name: str, higher_is_better: bool | None) -> tuple[str, Metric]:
    """The mean of scores of this name. Its direction is that of the name, if the name shows one."""
    known = METRICS.get(name.lower())
    direction = known.higher_is_better if known else None
    if known is None and LOSS_NAME.fullmatch(name):
        direction = False
    is_signed = name.lower() in ("bias", "cfe")
    metric = replace(MEAN, name=f"mean {name}", key="", higher_is_better=direction, no_skill=0.0 if is_signed else None)
    return name, metric.directed(higher_is_better)


def _entity(table: Recognised, usual: str) -> tuple[Hashable, ...]:
    return table.request.entity or tuple(filter(None, [table.frame.find(usual)]))


def _shifted(entity: list[Hashable], last: pd.Series, columns: dict[str, Hashable], frame: Frame) -> dict[str, object]:
    codes, names = frame.codes(entity)
    shift = last.reindex(names).to_numpy()[codes]
    return {new: frame[old].to_numpy() - shift for new, old in columns.items()}


def _by_cutoff(table: Recognised) -> Recognised:
    """Make each cutoff a step. Whole numbers may be a shared calendar, or count each series' own steps."""
    table = replace(table, of_forecasts=True).timed(own_steps=True)
    frame = table.frame
    request = table.request
    time = frame.column("time", request.time)
    if not frame.is_numeric(time) or request.align == "time" or request.over != "time":
        return table
    if not request.entity:
        keys = [name for name in map(frame.find, (request.end, request.model_column, "metric")) if name is not None]
        if len(frame.distinct(time, *keys)) == frame.counts(time).sum():
            return table
        return table.doubting("The cutoffs are whole numbers, so lining them up needs each row's series, entity=.")
    entity = [frame.column("entity", name) for name in request.entity]
    pairs = Frame(frame.distinct(*entity, time).reset_index(drop=True))
    codes, names = pairs.codes(entity)
    cutoffs = pairs[time].groupby(names.take(codes))
    if request.align is None:
        if cutoffs.max().nunique() == 1:
            return table
        text = (
            "The cutoffs are whole numbers, and the series end at different ones. Pass align='time' if they are a "
            "shared calendar, or align='end' if each series counts its own steps and all end at the same time."
        )
        if cutoffs.size().max() < MIN_STEPS:
            return table.doubting(f"{text} With so few cutoffs, only over='entity' can give a verdict.", over="entity")
        shares_start = cutoffs.min().value_counts(normalize=True).max() > 0.5
        return table.doubting(text, align="time" if shares_start else "end")
    end = frame.column("end", request.end)
    columns = {"cutoff from last": time} | ({} if end is None else {"end from last": end})
    table = replace(table, frame=frame.assign(partial(_shifted, entity, cutoffs.max(), columns)))
    table = table.asking(time="cutoff from last", end=end and "end from last").timed(real_start=time, real_end=end)
    return table.noted("the series are lined up at their last cutoff")


def without_horizon(table: Recognised) -> Recognised:
    """A table of forecasts has its own label lengths, which must hold any horizon that was stated."""
    request = table.request
    if request.horizon is None:
        return table
    pairs = table.frame.distinct(table.frame.column("time", request.time), table.frame.column("end", request.end))
    start, clock = read_times("time", pairs.iloc[:, 0])
    longest = steps_ahead(start, clock.read("end", pairs.iloc[:, 1]), clock).max()
    if whole("horizon", request.horizon) > longest:
        raise ValueError(
            f"horizon={request.horizon} is longer than the table's forecasts, which reach {longest} steps ahead. "
            "Leave it out, or pass end= with the column at which each outcome is really known."
        )
    return table.asking(horizon=None).noted(f"the labels' own lengths, of up to {longest} steps, hold the horizon")


def _other_dates(frame: Frame) -> Hashable:
    dated = (name for name in frame.names if key_of(name) != "cutoff" and not frame.is_numeric(name))
    return frame.find("date") or next((name for name in dated if holds_times(frame, name)), frame.find("cutoff"))


def _only(table: Recognised, model: str) -> Recognised:
    """With its parts or its predictors in the table, only a model's own columns can be told from them."""
    others = [name for name in table.frame.names if not re.match(rf"{model}|q_0|(lower|upper)_bound", str(name))]
    return table.reserving(*others)


def _is_by_cutoff(table: Recognised) -> bool:
    return isinstance(table.request.time, Unstated) or key_of(table.request.time) == "cutoff"


def backtest(table: Recognised) -> list[Recognised]:
    """Nixtla's and Prophet's `cross_validation`: a row for each cutoff and target."""
    frame = table.frame
    request = table.request
    cutoff = frame.find("cutoff")
    is_unstated = isinstance(request.time, Unstated)
    if cutoff is None or request.y is None or not _is_by_cutoff(table):
        return []
    if not holds_times(frame, cutoff):
        return []
    end = request.end or frame.find("ds")
    if end is None:
        target = _other_dates(frame)
        if not is_unstated or (frame.is_numeric(cutoff) and not frame.is_numeric(target)):
            return []
        text = "frame has a cutoff column, so it may be a backtest whose other times are the targets"
        return [table.doubting(f"{text}. If it is not, pass time={target!r}.", time=cutoff, end=target, horizon=None)]
    table = table.asking(time=cutoff, end=end, entity=_entity(table, "unique_id"))
    table = table.noted(
        f"backtest: each label is (cutoff, {end}], and each cutoff is one step, however many rows it has"
    )
    if frame.find("yhat") and frame.first_of("trend", "additive_terms"):
        table = _only(table, "yhat")
    parts = _PROPHETS_PARTS if frame.find("yhat") else _LAGS
    table = table.reserving(*[name for name in frame.names if parts.fullmatch(str(name))])
    return [_by_cutoff(without_horizon(table))]


def rows_with(column: Hashable, values: list[str], frame: Frame) -> pd.Series:
    return frame[column].isin(values)


def stacked_scores(table: Recognised) -> list[Recognised]:
    """utilsforecast's `evaluate`: a row for each series, cutoff and metric."""
    frame = table.frame
    column = frame.find("metric")
    if column is None or frame.is_numeric(column) or not (table.request.y is None or table.is_open("y")):
        return []
    table = table.asking(y=None, entity=_entity(table, "unique_id")).reserving(column)
    if table.is_open("time"):
        table = table.asking(time=frame.find("cutoff"))
        if table.request.time is None and table.request.over == "time":
            table = table.doubting("frame has a score for each series and no cutoff, so no steps.", over="entity")
    if key_of(table.request.time) == "cutoff":
        table = _by_cutoff(table.noted("each cutoff is one step, so horizon counts cutoffs"))
    return [
        replace(
            table,
            frame=table.frame.where(partial(rows_with, column, [name])),
            scores=_scores_named(str(name), table.request.higher_is_better),
        )
        for name in frame.distinct(column)[column].dropna()
    ]


def _as_model(name: Hashable, frame: Frame) -> dict[str, object]:
    return {"model": frame[name]}


def _model_column(table: Recognised) -> Recognised:
    """Stacked results repeat their cutoffs, and some column must say whose each row is."""
    frame = table.frame
    named = (name for name in frame.names if MODEL_COLUMN.fullmatch(key_of(name)))
    table = table.asking(model_column=table.request.model_column or next(named, None))
    cutoff = frame.find("cutoff")
    if table.request.model_column is not None or table.request.entity or frame.counts(cutoff).max() == 1:
        return table
    text = "The cutoffs repeat, as in several results that are stacked. Name their model_column=."
    texts = (name for name in frame.names if name != cutoff and not frame.is_numeric(name))
    column = next((name for name in texts if pd.api.types.is_string_dtype(frame.head(name))), None)
    return table.doubting(text) if column is None else table.doubting(text, model_column=column)


def sktime(table: Recognised) -> list[Recognised]:
    """sktime's `evaluate`: a row for each cutoff, and a column `test_<metric>` for each metric."""
    frame = table.frame
    request = table.request
    tests = [name for name in frame.names if str(name).startswith("test_")]
    timed = any(re.fullmatch(r"pred(_\w+)?_time|len_train_window", str(name)) for name in frame.names)
    if request.prediction is not None:
        tests = [name for name in tests if name == frame.find(request.prediction)]
    has_other_roles = not (request.y is None or table.is_open("y")) or not _is_by_cutoff(table)
    if not (tests and timed and frame.find("cutoff")) or has_other_roles:
        return []
    table = _model_column(table.asking(y=None, time="cutoff").timed(own_steps=True))
    table = table.noted("sktime table: each cutoff is one step, so horizon counts cutoffs")
    if table.request.model_column is None and request.models is not None:
        tests = [frame.column("models", name) for name in request.models]
    parts = []
    for name in tests:
        part = table.asking(prediction=name)
        if table.request.model_column is None:
            part = replace(table, frame=frame.assign(partial(_as_model, name)))
            part = part.asking(models=["model"], prediction=None)
        parts.append(replace(part, scores=_scores_named(str(name).removeprefix("test_"), request.higher_is_better)))
    return parts


def _fold_labels(targets: Column, folds: pd.Series, horizon: object) -> dict[Hashable, object]:
    """Each fold's forecasts were made just before its first target, unless a longer horizon shows a gap."""
    ends, clock = read_times("The index", targets)
    times, position = np.unique(ends, return_inverse=True)
    first_of_fold = pd.Series(position).groupby(folds).transform("min").to_numpy()
    fold_steps = int((position - first_of_fold).max()) + 1
    reach = fold_steps if horizon is None else whole("horizon, a fold's steps and any gap's,", horizon, fold_steps)
    origin = first_of_fold - 1 - (reach - fold_steps)
    spacing = int(np.median(np.diff(times))) if len(times) > 1 else 1
    starts = np.where(origin < 0, times[0] + spacing * origin, times[np.maximum(origin, 0)])
    return {"cutoff": clock.show(starts), "target time": clock.show(ends), "ahead": position - origin}


def skforecast(table: Recognised) -> list[Recognised]:
    """skforecast's `backtesting_forecaster`: a row for each fold and target, which is the index."""
    frame = table.frame
    request = table.request
    if not (frame.find("fold") and frame.find("pred") and table.is_open("time")) or request.end is not None:
        return []
    target = frame.index_time or frame.first_of("index", "Unnamed: 0")
    others = (name for name in frame.names if name not in (target, "level") and not frame.is_numeric(name))
    if target is None or (frame.is_numeric(target) and any(holds_times(frame, name) for name in others)):
        return []
    if table.is_open("y"):
        raise ValueError(
            "frame is a skforecast backtest, which does not hold the outcomes. Add them as a column named y, with "
            "frame.assign(y=series) before you save it; or name their column with y=."
        )
    level = frame.find("level")
    if level and repeats_outcomes(frame, frame.column("y", request.y), target, level, np.arange(frame.n_rows)):
        raise ValueError("Every level has the same outcomes. Join each level's own series, by time and level.")
    columns = _fold_labels(frame[target], frame[frame.find("fold")], request.horizon)
    table = replace(table, frame=frame.changed(columns), of_forecasts=True).timed(own_steps=True, ahead="ahead")
    table = table.asking(time="cutoff", end="target time", horizon=None, entity=_entity(table, "level"))
    table = table.reserving(*[name for name in frame.names if _DISTRIBUTION.fullmatch(str(name)) and frame.find("loc")])
    if any(re.fullmatch(r"(lag|roll)_.+", str(name)) for name in frame.names):
        table = _only(table, "pred")
    gap = ", with no gap before it unless horizon= says so" if request.horizon is None else ""
    return [table.noted(f"skforecast backtest: each fold is one step{gap}")]
