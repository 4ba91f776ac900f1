"""The tables of forecast hubs and scoringutils: a row for each model, origin, target and output."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from overlapstats.labels.clock import DAY, UNKNOWN, read_times
from overlapstats.support.frames import Frame
from overlapstats.tables.backtests import rows_with, without_horizon
from overlapstats.tables.columns import KINDS, is_fractional
from overlapstats.tables.partitioned import Partitioned
from overlapstats.tables.request import Recognised, Unstated

_SERIES = ("location", "target", "target_type", "target_variable", "age_group", "scenario_id")
_OUTCOMES = ("observed", "true_value", "oracle_value", "observation")
_AHEAD = r"^(-?\d+) (?:wk|day) ahead (.+)"
_SATURDAY = 5


def _dates(frame: Frame, name: Hashable) -> pd.Index:
    ticks, clock = read_times(str(name), frame[name])
    return clock.show(ticks)


def _split_target(target: Hashable, frame: Frame) -> dict[str, object]:
    codes, names = frame.codes([target])
    parts = names.astype(str).str.extract(_AHEAD).reindex(codes)
    return {"horizon": parts[0].astype(float).to_numpy(), str(target): parts[1].to_numpy()}


def _next_monday(origin: Hashable, frame: Frame) -> dict[str, pd.Index]:
    dates = _dates(frame, origin)
    return {"round": dates + pd.to_timedelta(-dates.day_of_week % 7, "D")}


def _later_end(end: Hashable, shift: int, frame: Frame) -> dict[str, object]:
    ticks, clock = read_times(str(end), frame[end])
    return {"label end": clock.show(np.where(ticks == UNKNOWN, UNKNOWN, ticks + shift))}


def _periods_ahead(origin: Hashable, end: Hashable, period: int, frame: Frame) -> dict[str, object]:
    length = read_times(str(end), frame[end])[0] - read_times(str(origin), frame[origin])[0]
    return {"horizon": -(-length // period)}


def _numbered_draws(keys: list[Hashable], kind: Hashable, level: Hashable, frame: Frame) -> dict[str, object]:
    """Each forecast's draws may have names of their own, so count them within it."""
    number = frame[kind].groupby([frame[key] for key in keys], dropna=False, observed=True).cumcount()
    return {
        str(level): frame[level]
        .astype(str)
        .where(frame[level].notna())
        .mask(frame[kind] == "sample", number.astype(str))
    }


def _scored_rows(table: Recognised, kind: Hashable) -> Recognised:
    """Without the outputs that no metric reads, which are counted."""
    counts = table.frame.counts(kind)
    others = counts[~counts.index.isin(KINDS) & (counts > 0)]
    if len(others) == (counts > 0).sum():
        raise ValueError(
            f"The hub's table has only outputs of type {list(others.index)}; one of {list(KINDS)} is needed."
        )
    if len(others):
        table = table.noted("passed over: " + ", ".join(f"{count:,} rows of {name}" for name, count in others.items()))
    return replace(table, frame=table.frame.where(partial(rows_with, kind, list(KINDS))), kind_column=kind)


def _with_rounds(table: Recognised) -> Recognised:
    """With a label for each row: its round, its end, and how far ahead it is."""
    frame = table.frame
    origin = frame.column("time", table.request.time)
    end = frame.column("end", table.request.end)
    target = frame.find("target")
    names_ahead = target is not None and frame.distinct(target)[target].dropna().astype(str).str.match(_AHEAD).all()
    frame = frame.assign(partial(_split_target, target)) if names_ahead else frame
    pairs = Frame(frame.distinct(origin, end).dropna().reset_index(drop=True))
    starts, clock = read_times("time", pairs[origin])
    ends = clock.read("end", pairs[end])
    is_weekly = clock.dated and (names_ahead or (clock.show(ends).day_of_week == _SATURDAY).all())
    if is_weekly and clock.show(starts).day_of_week.nunique() > 1:
        frame = frame.assign(partial(_next_monday, origin))
        starts = clock.read("time", _next_monday(origin, pairs)["round"])
        table = table.asking(time="round").reserving(origin).noted("each forecast belongs to the next Monday's round")
    gaps = np.diff(np.unique(ends))
    period = int(gaps.min()) if len(gaps) else DAY if clock.dated else 1
    if frame.find("horizon") is None:
        frame = frame.assign(partial(_periods_ahead, origin, end, period))
    if (starts >= ends).any():
        # A week that is over but not yet reported is a forecast like any other, so all labels are that much longer.
        frame = frame.assign(partial(_later_end, end, int((starts - ends).max()) + period))
        table = table.asking(end="label end").reserving(end)
    return replace(table, frame=frame).timed(ahead=frame.find("horizon"))


def _series_columns(table: Recognised, keys: list[Hashable]) -> tuple[Hashable, ...]:
    """The usual names of series, and any other column that tells one model's rows apart."""
    frame = table.frame
    request = table.request
    entity = [name for name in map(frame.find, _SERIES) if name is not None and frame.any(name, pd.notna)]
    taken = [request.y, request.prediction, request.weights, table.timing.ahead, "Unnamed: 0", "index"]
    taken = [*map(frame.find, taken), *keys, *entity, *table.reserved]
    for name in frame.names:
        if name in taken or is_fractional(frame, name):
            continue
        if len(frame.distinct(*keys, *entity, name)) > len(frame.distinct(*keys, *entity)):
            entity.append(name)
    return tuple(entity)


def hub(table: Recognised) -> list[Recognised]:
    frame = table.frame
    request = table.request
    origin = frame.first_of("forecast_date", "reference_date", "origin_date")
    value = request.prediction or frame.first_of("predicted", "prediction", "value")
    model = request.model_column or frame.first_of("model", "model_id")
    kind = frame.first_of("output_type", "type")
    has_ends = bool(frame.find("target_end_date"))
    is_unjoined = kind is not None and table.is_open("y") and not frame.first_of(*_OUTCOMES)
    if origin is None or value is None or not (model or kind) or not (has_ends or is_unjoined):
        return []
    if table.is_open("y"):
        table = table.asking(y=frame.first_of(*_OUTCOMES))
        if table.request.y is None:
            raise ValueError(
                "frame is a forecast hub's table whose outcomes are not joined yet. Merge the hub's target data onto "
                "it, by target_end_date and location, as a column named observed; or name that column with y=."
            )
    level = request.quantile_column or frame.first_of("quantile_level", "quantile", "output_type_id", "sample_id")
    table = replace(table, of_forecasts=True).asking(model_column=model, prediction=value, quantile_column=level)
    table = table.asking(time=origin if isinstance(request.time, Unstated) else request.time)
    table = table.asking(end=request.end or "target_end_date")
    if model is not None:  # some rows hold only an outcome
        table = replace(table, frame=frame.where(lambda rows: rows[rows.column("model_column", model)].notna()))
    table = without_horizon(_with_rounds(table if kind is None else _scored_rows(table, kind)))
    frame = table.frame
    forecast = [name for name in map(frame.find, (table.request.time, table.request.end, model, kind)) if name]
    entity = request.entity or _series_columns(table, forecast + ([frame.find(level)] if level else []))
    has_draws = kind is not None and level is not None and frame.any(kind, lambda cells: cells == "sample")
    if has_draws and not isinstance(frame, Partitioned):  # a partition may hold only some of a forecast's draws
        keys = [*forecast, *(frame.column("entity", name) for name in entity)]
        table = replace(table, frame=frame.assign(partial(_numbered_draws, keys, kind, frame.find(level))))
    return [table.asking(entity=entity).noted(f"forecast hub table: series are named by {list(entity)}")]
