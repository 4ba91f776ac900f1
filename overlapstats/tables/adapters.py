"""One function for each library's shape. It gives the table's parts with their roles, or nothing if it is not that."""

import math
import re
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from overlapstats.labels.clock import DAY, read_times
from overlapstats.metrics import MEAN, METRICS, Metric
from overlapstats.support.frames import Frame, key_of
from overlapstats.tables.columns import holds_times, is_fractional
from overlapstats.tables.layout import Layout, Unstated

FORWARD_RETURN = re.compile(r"(\d+(?:D|h|ms|us|ns|m|s))+|\d+d")
_LOSS_NAMES = re.compile(r".*(error|loss|crps|violation).*|nd|msse|rmae|spis|cfe_abs|.*deviance.*", re.IGNORECASE)


class Part(NamedTuple):
    """`scores` is the name and metric of a part whose columns hold scores already."""

    frame: Frame
    layout: Layout
    scores: tuple[str, Metric] | None = None


def _has(frame: Frame, *names: Hashable) -> bool:
    return all(frame.find(name) is not None for name in names)


def _first(frame: Frame, *names: Hashable) -> Hashable:
    return next((found for name in names if (found := frame.find(name)) is not None), None)


def _open(frame: Frame, name: Any) -> bool:
    """Whether a role was left at a default that names no column."""
    return isinstance(name, Unstated) and frame.find(name) is None


def _stated_scores(name: str, layout: Layout) -> tuple[str, Metric]:
    """The mean of scores of this name. Its direction is that of the name, if the name shows one."""
    known = METRICS.get(name.lower())
    direction = known.higher_is_better if known else False if _LOSS_NAMES.fullmatch(name) else None
    direction = direction if layout.higher_is_better is None else layout.higher_is_better
    null = 0.0 if name.lower() == "bias" else None
    return name, replace(MEAN, name=f"mean {name}", key="", higher_is_better=direction, no_skill=null)


def _shifted(
    entity: tuple[Hashable, ...], last: pd.Series, columns: dict[str, Hashable], frame: Frame
) -> dict[str, Any]:
    codes, names = frame.codes(entity)
    shift = last.reindex(names).to_numpy()[codes]
    return {new: frame[old].to_numpy() - shift for new, old in columns.items()}


def _by_cutoff(frame: Frame, layout: Layout) -> tuple[Frame, Layout]:
    """Make each cutoff a step. Whole numbers count each series' own steps, so line series up at their last cutoff."""
    layout = replace(layout, own_steps=True, forecasts=True)
    if not layout.entity or not frame.is_numeric(layout.time):
        return frame, layout
    entity, time = tuple(frame.column("entity", name) for name in layout.entity), frame.find(layout.time)
    pairs = Frame(frame.distinct(*entity, time).reset_index(drop=True))
    codes, names = pairs.codes(entity)
    last = pairs[time].groupby(names.take(codes)).max()
    if last.nunique() == 1:
        return frame, layout
    columns = {"cutoff from last": time} | ({} if layout.end is None else {"end from last": frame.find(layout.end)})
    note = "whole-number cutoffs are no shared calendar, so the series are lined up at their last cutoff"
    changes = {"time": "cutoff from last", "end": layout.end and "end from last", "known_at": time}
    changes["known_end"] = layout.end and frame.find(layout.end)
    frame = frame.assign(partial(_shifted, entity, last, columns))
    return frame, layout.noted(note, **changes)


def backtest(frame: Frame, layout: Layout) -> list[Part]:
    """Nixtla's and Prophet's `cross_validation`: a row for each cutoff and target."""
    cutoff = frame.find("cutoff")
    if cutoff is None or not (isinstance(layout.time, Unstated) or frame.find(layout.time) == cutoff):
        return []
    if layout.y is None or not holds_times(frame, cutoff):
        return []
    if (end := layout.end or frame.find("ds")) is None:
        if not isinstance(layout.time, Unstated) or (frame.is_numeric(cutoff) and not frame.is_numeric(_target(frame))):
            return []
        raise ValueError(
            "frame has a cutoff column, so it may be a backtest whose other times are the targets. If so, pass "
            f"time={cutoff!r}, end={_target(frame)!r}, and entity= for the series. "
            f"If not, pass time={_target(frame)!r}."
        )
    entity = layout.entity or tuple(filter(None, [frame.find("unique_id")]))
    note = f"backtest: each label is (cutoff, {end}], and each cutoff is one step, however many rows it has"
    note += "; horizon is not used" if layout.horizon is not None else ""
    return [Part(*_by_cutoff(frame, layout.noted(note, time=cutoff, end=end, horizon=None, entity=entity)))]


def _target(frame: Frame) -> Hashable:
    dated = (name for name in frame.names if key_of(name) != "cutoff" and not frame.is_numeric(name))
    return frame.find("date") or next((name for name in dated if holds_times(frame, name)), frame.find("cutoff"))


def _is_metric(column: Hashable, name: str, frame: Frame) -> Any:
    return frame[column] == name


def stacked_scores(frame: Frame, layout: Layout) -> list[Part]:
    """utilsforecast's `evaluate`: a row for each series, cutoff and metric."""
    column = frame.find("metric")
    if column is None or frame.is_numeric(column) or not (layout.y is None or _open(frame, layout.y)):
        return []
    entity = layout.entity or tuple(filter(None, [frame.find("unique_id")]))
    layout = replace(layout, y=None, entity=entity, unused=(column,))
    if _open(frame, layout.time):
        layout = replace(layout, time=frame.find("cutoff"))
        if layout.time is None and layout.over == "time":
            raise ValueError("frame has a score for each series and no cutoff, so no steps. Pass over='entity'.")
    if key_of(layout.time) == "cutoff":
        frame, layout = _by_cutoff(frame, layout.noted("each cutoff is one step, so horizon counts cutoffs"))
    return [
        Part(frame.where(partial(_is_metric, column, name)), layout, _stated_scores(str(name), layout))
        for name in frame.distinct(column)[column].dropna()
    ]


def _renamed(name: Hashable, frame: Frame) -> dict[str, Any]:
    return {"model": frame[name]}


def sktime(frame: Frame, layout: Layout) -> list[Part]:
    """sktime's `evaluate`: a row for each cutoff, and a column `test_<metric>` for each metric."""
    tests = [name for name in frame.names if str(name).startswith("test_")]
    timed = any(re.fullmatch(r"pred(_\w+)?_time|len_train_window", str(name)) for name in frame.names)
    if not (tests and timed and _has(frame, "cutoff")):
        return []
    note = "sktime table: each cutoff is one step, so horizon counts cutoffs"
    layout = layout.noted(note, y=None, time="cutoff", own_steps=True, chosen=["model"])
    return [
        Part(frame.assign(partial(_renamed, name)), layout, _stated_scores(str(name).removeprefix("test_"), layout))
        for name in tests
    ]


def skforecast(frame: Frame, layout: Layout) -> list[Part]:
    """skforecast's `backtesting_forecaster`: a row for each fold and target, which is the index."""
    if not _has(frame, "fold", "pred") or not _open(frame, layout.time) or layout.end is not None:
        return []
    if _open(frame, layout.y):
        raise ValueError(
            "frame is a skforecast backtest, which does not hold the outcomes. Add them first, with "
            "frame.assign(y=series), or name their column with y=."
        )
    target = frame.index_time or _first(frame, "index", "Unnamed: 0")
    if target is None:
        return []
    ends, clock = read_times("The index", frame[target])
    # Each fold's forecasts were made just before its first target.
    starts = pd.Series(ends).groupby(frame["fold"].to_numpy()).transform("min").to_numpy()
    times = np.unique(ends)
    starts = np.r_[2 * times[0] - times[min(1, len(times) - 1)], times][np.searchsorted(times, starts)]
    entity = layout.entity or tuple(filter(None, [frame.find("level")]))
    layout = layout.noted("skforecast backtest: each fold is one step", time="cutoff", end=target, horizon=None)
    layout = replace(layout, entity=entity, own_steps=True, forecasts=True)
    return [Part(frame.changed({"cutoff": clock.show(starts)}), layout)]


def hub(frame: Frame, layout: Layout) -> list[Part]:
    """Forecast hubs and scoringutils: a row for each model, origin, target and quantile or draw."""
    origin = _first(frame, "forecast_date", "reference_date", "origin_date")
    model, value = _first(frame, "model", "model_id"), _first(frame, "predicted", "prediction", "value")
    if None in (origin, model, value) or not _has(frame, "target_end_date"):
        return []
    kinds = _first(frame, "output_type", "type")
    if kinds is not None and frame.any(kinds, lambda cells: cells == "quantile"):
        frame = frame.where(partial(_is_metric, kinds, "quantile"))
    output = layout.quantile_column or _first(frame, "quantile_level", "quantile", "output_type_id", "sample_id")
    kind = "draws" if key_of(output) == "sample_id" else "quantiles"
    layout = replace(
        layout,
        y=_first(frame, "observed", "true_value", "oracle_value") or layout.y if _open(frame, layout.y) else layout.y,
        time=origin if isinstance(layout.time, Unstated) else layout.time,
        end=layout.end or ("target_end_date" if layout.horizon is None else None),
        model_column=layout.model_column or model,
        prediction=layout.prediction or value,
        quantile_column=output,
        kind=kind,
        forecasts=True,
    )
    taken = {frame.find(name) for name in (*layout.roles, "horizon", "target_end_date", "Unnamed: 0", "index", kinds)}
    entity = [name for name in frame.names if name not in taken and not is_fractional(frame, name)]
    entity = layout.entity or tuple(name for name in entity if frame.any(name, pd.notna))  # type: ignore[assignment]
    return [Part(frame, layout.noted(f"forecast hub table: series are named by {list(entity)}", entity=entity))]


def _forward_horizon(name: str, times: pd.Series) -> Any:
    """The length of one of alphalens' returns, whose days are trading days, at this factor's own frequency."""
    length = pd.Timedelta(re.sub(r"m(?!s)", "min", name.replace("d", "D")))
    ticks, clock = read_times("time", times)
    ticks = np.unique(ticks)
    if not clock.dated or len(ticks) < 2:
        return max(length.days, 1)
    spacing, rest = np.median(np.diff(ticks)), length - pd.Timedelta(days=length.days)
    if spacing > 1.5 * DAY:
        return pd.offsets.BDay(length.days + (rest.value > 0))
    per_day = np.unique(clock.midnight(ticks), return_counts=True)[1].max()
    return int(length.days * per_day + math.ceil(rest.value / spacing))


def alphalens(frame: Frame, layout: Layout) -> list[Part]:
    """alphalens' `get_clean_factor_and_forward_returns`: a column for each forward return, named by its length."""
    returns = [name for name in frame.names if FORWARD_RETURN.fullmatch(str(name))]
    asked = returns if _open(frame, layout.y) else [frame.find(layout.y)]
    if not asked or not set(asked) <= set(returns) or layout.end is not None:
        return []
    layout = replace(layout, time=frame.index_time or layout.time) if _open(frame, layout.time) else layout
    time, parts = frame.column("time", layout.time), []
    entity = layout.entity or tuple(filter(None, [frame.index_entity or frame.find("asset")]))
    for name in asked:
        horizon = _forward_horizon(str(name), frame.distinct(time)[time])
        steps = f"{horizon} trading steps" if isinstance(horizon, int) else f"{horizon.n} trading days"
        stated = layout.horizon
        if stated is not None and not (
            isinstance(stated, int) and stated >= (horizon if isinstance(horizon, int) else 1)
        ):
            raise ValueError(f"y={name!r} is {steps} long; got horizon={stated!r}. Leave it out.")
        changes = {"y": name, "horizon": stated or horizon, "entity": entity, "default_metric": "rank_ic"}
        changes["unused"] = (*layout.unused, *asked)
        outcome = name if len(asked) > 1 else layout.outcome
        parts.append(Part(frame, layout.noted(f"alphalens table: {name} is {steps}", outcome=outcome, **changes)))
    return parts


def qlib(frame: Frame, layout: Layout) -> list[Part]:
    """qlib's predictions joined with their label, indexed by datetime and instrument."""
    label = frame.find("LABEL0") or (_has(frame, "datetime", "instrument") and frame.find("label"))
    if not label or not (_open(frame, layout.y) or frame.find(layout.y) == label):
        return []
    entity = layout.entity or tuple(filter(None, [frame.find("instrument")]))
    layout = replace(layout, y=label, entity=entity, default_metric="rank_ic")
    if layout.horizon is None and layout.end is None:
        layout = layout.noted("qlib table: assumed the usual label, (t+1, t+2], so the horizon is 2", horizon=2)
    return [Part(frame, layout)]


def mlfinlab(frame: Frame, layout: Layout) -> list[Part]:
    """mlfinlab's events and bins: `t1` ends each label, and `ret` and `bin` are both the outcome."""
    if not _has(frame, "t1") or not (layout.end == "t1" or (layout.horizon is None and layout.end is None)):
        return []
    if not holds_times(frame, frame.find("t1")):
        return []
    others = tuple(filter(None, map(frame.find, ("trgt", "side", "pt", "sl", "ret", "bin"))))
    y = frame.find("bin") or layout.y if _open(frame, layout.y) else layout.y
    note = "mlfinlab table: t1 ends closed intervals"
    return [Part(frame, layout.noted(note, y=y, end="t1", closed=layout.closed or "both", unused=others))]


ADAPTERS: tuple[Callable[[Frame, Layout], list[Part]], ...] = (
    sktime,
    stacked_scores,
    hub,
    backtest,
    skforecast,
    alphalens,
    qlib,
    mlfinlab,
)
