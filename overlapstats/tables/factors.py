"""The tables of finance libraries. Each function gives a table's parts, or nothing if it is not that library's."""

import math
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from overlapstats.labels.clock import DAY, read_times
from overlapstats.tables.columns import holds_times
from overlapstats.tables.request import Recognised

_FORWARD_RETURN = re.compile(r"(\d+(?:D|h|ms|us|ns|m|s))+|\d+d")
_DAILY = 1.5 * DAY  # the median gap of trading days is one day
_MONTH = 30.44 * DAY
_SHORTEST_MONTH = 28 * DAY
_TRADING_DAY = _MONTH / 21


def _length(name: object) -> pd.Timedelta:
    return pd.Timedelta(re.sub(r"m(?!s)", "min", str(name).replace("d", "D")))


def _forward_steps(name: object, times: pd.Series) -> tuple[int, bool]:
    """The length of one of alphalens' returns in the factor's steps, and whether its name makes that certain.

    Its days are periods of the prices. Those are trading days only if the factor itself is at least daily.
    """
    length = _length(name)
    ticks, clock = read_times("time", times)
    ticks = np.unique(ticks)
    spacing = np.median(np.diff(ticks)) if clock.dated and len(ticks) > 1 else math.inf
    months = re.fullmatch(r"(\d+)m", str(name))
    if months and length.value < spacing:
        return int(months[1]) * max(round(_MONTH / max(spacing, _TRADING_DAY)), 1), False
    if spacing > _DAILY:
        may_be_months = spacing >= _SHORTEST_MONTH and length.days <= 12
        trading_days = 1 if may_be_months or math.isinf(spacing) else round(spacing / _TRADING_DAY)
        return max(math.ceil(length.days / trading_days), 1), False
    per_day = np.unique(clock.midnight(ticks), return_counts=True)[1].max()
    hours = length.value - length.days * DAY
    return int(length.days * per_day + math.ceil(hours / spacing)), bool(length.value >= spacing)


def alphalens(table: Recognised) -> list[Recognised]:
    """alphalens' `get_clean_factor_and_forward_returns`: a column for each forward return, named by its length."""
    frame = table.frame
    request = table.request
    returns = [name for name in frame.names if _FORWARD_RETURN.fullmatch(str(name))]
    asked = returns if table.is_open("y") else [frame.find(request.y)]
    time = frame.index_time if table.is_open("time") else frame.find(request.time)
    if not asked or not set(asked) <= set(returns) or request.end is not None or time is None:
        return []
    times = frame.distinct(time)[time]
    entity = request.entity or tuple(filter(None, [frame.index_entity or frame.find("asset")]))
    table = replace(table, default_metric="rank_ic").asking(time=time, entity=entity).reserving(*asked)
    lengths = {name: _forward_steps(name, times) for name in asked}
    if request.horizon is None and not all(is_certain for _, is_certain in lengths.values()):
        outcomes = returns if table.outcome is not None else asked
        text = (
            f"The names {outcomes} do not show their length in these dates' steps. alphalens counts periods of the "
            "prices, which may be months: pass horizon= in the factor's own steps. The call below is only the "
            "likeliest reading."
        )
        return [table.doubting(text, y=outcomes, horizon=[_forward_steps(name, times)[0] for name in outcomes])]
    is_list = isinstance(request.horizon, list | tuple)
    stated = request.horizon if isinstance(request.horizon, list | tuple) else [request.horizon] * len(asked)
    is_one_for_all = len(asked) > 1 and request.horizon is not None and not is_list
    if len(stated) != len(asked) or (is_one_for_all and not all(is_certain for _, is_certain in lengths.values())):
        raise ValueError(
            f"frame has the returns {asked}, so horizon must be a list of as many; got {request.horizon!r}."
        )
    parts = []
    for (name, (steps, is_certain)), horizon in zip(lengths.items(), stated, strict=True):
        if is_certain and horizon is not None and not (isinstance(horizon, int) and horizon >= steps):
            raise ValueError(f"y={name!r} is {steps} trading steps long; got horizon={horizon!r}. Leave it out.")
        part = table.asking(y=name, horizon=horizon or steps)
        part = part if horizon else part.noted(f"alphalens table: {name} is {steps} trading steps")
        parts.append(replace(part, outcome=name) if len(asked) > 1 else part)
    return parts


def qlib(table: Recognised) -> list[Recognised]:
    """qlib's predictions joined with their label, indexed by datetime and instrument."""
    frame = table.frame
    request = table.request
    label = frame.find("LABEL0") or (frame.find("datetime") and frame.find("instrument") and frame.find("label"))
    if not label or not (table.is_open("y") or frame.find(request.y) == label):
        return []
    entity = request.entity or tuple(filter(None, [frame.find("instrument")]))
    table = replace(table, default_metric="rank_ic").asking(y=label, entity=entity)
    if request.horizon is None and request.end is None:
        table = table.asking(horizon=2).noted("qlib table: assumed the usual label, (t+1, t+2], so the horizon is 2")
    return [table]


def mlfinlab(table: Recognised) -> list[Recognised]:
    """mlfinlab's events and bins: `t1` ends each label, and `ret` and `bin` are both the outcome."""
    frame = table.frame
    request = table.request
    is_unstated = request.horizon is None and request.end is None
    if not frame.find("t1") or not (request.end == "t1" or is_unstated) or not holds_times(frame, frame.find("t1")):
        return []
    if table.is_open("y") and frame.find("bin"):
        table = table.asking(y="bin")
    table = table.asking(end="t1", closed=request.closed or "both").noted("mlfinlab table: t1 ends closed intervals")
    return [table.reserving(*filter(None, map(frame.find, ("trgt", "side", "pt", "sl", "ret", "bin"))))]
