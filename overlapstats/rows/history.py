"""The history of some series, checked and sorted, with the steps between its rows."""

import calendar
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from overlapstats.labels.clock import DAY, UNKNOWN, Clock, UnreadableTimes, read_times
from overlapstats.labels.indexes import dates_of
from overlapstats.metrics import Metric
from overlapstats.support.frames import Frame, is_frame
from overlapstats.support.inputs import Array, Column, Table, distinct, floats, index_of

_STRAY = 0.1  # a weekday with under this share of the commonest one's dates is no usual day
_UNDER_A_WEEK = 4 * DAY
_FEWEST_ADJACENT = 0.05  # with fewer rows one step apart the times are events, and only their order counts

type Names = Mapping[str, list[Hashable]]
type Entities = tuple[Array, pd.Index]


@dataclass(frozen=True, eq=False)
class History:
    """Rows in order of series and time.

    Attributes:
        series: Each row's position among `names`, which is None for a single series.
        first: Each series' first row.
    """

    y: Array
    series: Array
    first: Array
    names: pd.Index | None
    ticks: Array | None
    clock: Clock | None


def _weekdays(own: pd.DatetimeIndex, scored: pd.DatetimeIndex, lag: int) -> list[bool]:
    """The weekdays that are steps: those on which the history or the scored outcomes have a row."""
    counts = np.bincount(own.day_of_week, minlength=7)
    is_usual = counts > _STRAY * counts.max()
    is_step = (counts > 0) | np.isin(np.arange(7), scored.day_of_week)
    if 1 < lag == is_usual.sum() < is_step.sum():
        stray = calendar.day_name[int((is_step & ~is_usual).argmax())]
        raise ValueError(
            f"seasonality={lag} is a week of train's usual days, but a few rows are on a {stray}. "
            f"Drop those rows, or count that day too, with seasonality={is_step.sum()}."
        )
    return list(is_step)


def _calendars(times: Array, clock: Clock, scored: Array, lag: int) -> Iterator[Array]:
    """Sorted dates as counts of months, of weekdays, and of the times of day that occur on those."""
    local, scored_local = (clock.show(each).tz_localize(None) for each in (times, scored))
    yield np.asarray(12 * local.year + local.month, np.int64)
    days = local.to_numpy().astype("M8[D]")
    is_once_a_day = (days[1:] > days[:-1]).all()
    is_daily = is_once_a_day and np.median(np.diff(times)) < _UNDER_A_WEEK
    day = np.busday_count(days[0], days, weekmask=_weekdays(local, scored_local, lag if is_daily else 1))
    yield day
    times_of_day, slot = np.unique(local.to_numpy() - days, return_inverse=True)
    yield day * len(times_of_day) + slot


def _positions(times: Array, clock: Clock, scored: Array, lag: int) -> Array:
    """Distinct, sorted times on the calendar that leaves the fewest steps empty."""
    if len(times) < 2:
        return np.zeros(len(times), np.int64)
    readings = [times, *_calendars(times, clock, scored, lag)] if clock.dated else [times]
    rising = (each - each[0] for each in readings if (np.diff(each) > 0).all())
    counted: list[Array] = [each // np.gcd.reduce(each) for each in rising]
    return min(counted, key=lambda positions: int(positions[-1]))


def gaps_in(history: History, scored: Column | None, lag: int) -> Array | None:
    """The steps from each row to the next, and 0 after a series' last. None if each row is the step after the last.

    `scored` are the times of the outcomes that are scored.
    """
    if history.ticks is None or history.clock is None:
        return None
    times, rank = distinct(history.ticks)
    others = times[:0] if scored is None else read_times("time", scored)[0]
    gaps = np.diff(_positions(times, history.clock, others[others != UNKNOWN], lag)[rank], append=0)
    gaps[np.r_[history.first[1:], len(gaps)] - 1] = 0
    if gaps.max() <= 1:
        return None
    gaps //= np.maximum(np.gcd.reduceat(gaps, history.first), 1)[history.series]
    has_no_calendar = np.count_nonzero(gaps == 1) < _FEWEST_ADJACENT * np.count_nonzero(gaps)
    return None if has_no_calendar or gaps.max() <= 1 else gaps


def _could_be_times(frame: Frame, name: Hashable) -> bool:
    try:
        read_times("train", frame.head(name))
    except UnreadableTimes:
        return False
    return True


def _columns(frame: Frame, names: Names) -> tuple[pd.Series, pd.Series | None, Entities | None]:
    y = frame.first_of(*names.get("y", []), "y")
    time = frame.first_of(*names.get("time", []), "ds", "date", "time", frame.index_time)
    entity = [frame.find(each) for each in names.get("entity", [])]
    if not entity or None in entity:
        entity = list(filter(None, [frame.first_of("unique_id", "entity", frame.index_entity)]))
    if y is None:
        raise ValueError(
            f"train must be a column, or a long table with the outcome's column or one named y; got {frame.names[:12]}."
        )
    others = [name for name in frame.names if name not in (y, *entity, "index", "Unnamed: 0")]
    unread = [name for name in others if _could_be_times(frame, name)] if time is None else []
    if unread:
        raise ValueError(
            f"train's column {unread[0]!r} may hold its times. If so name it ds or date, and else drop it."
        )
    return frame[y], None if time is None else frame[time], frame.codes(entity) if entity else None


def _check_rows(y: Array, series: Array, ticks: Array | None) -> None:
    if y.ndim != 1 or not len(y):
        raise ValueError(f"train must be one series, or a table with an entity and y; got shape {y.shape}.")
    flaws = {"an infinite outcome": np.isinf(y), "no entity": series < 0, "no time": np.asarray(ticks == UNKNOWN)}
    for flaw, rows in flaws.items():
        if rows.any():
            raise ValueError(f"train has {flaw} at row {rows.argmax()}. Correct or drop that row.")


def _check_repeats(history: History) -> None:
    if history.ticks is None or history.clock is None:
        return
    repeats = (history.ticks[1:] == history.ticks[:-1]) & (history.series[1:] == history.series[:-1])
    if repeats.any():
        row = repeats.argmax()
        whose = "" if history.names is None else f" of series {history.names[history.series[row]]!r}"
        raise ValueError(
            f"train has several rows for the time {history.clock.show(history.ticks[[row]])[0]}{whose}. "
            "Drop the copies; or if they are of different series, name those with entity= in both tables."
        )


def read_history(
    train: Column | Table | None, metric: Metric, names: Names | None = None, index_is_time: bool = False
) -> History:
    """`names` lists columns to try as "y", "time" and "entity". With `index_is_time`, an integer index is times."""
    if train is None:
        raise ValueError(f"{metric.name} is scaled by each series' history; got train=None. Pass train=.")
    entities = None
    index = index_of(train)
    times = dates_of(index, strict=False)
    if is_frame(train):
        train, times, entities = _columns(Frame(train), names or {})
    if times is None and entities is None and index_is_time:
        times = index
    y = floats("train", train)
    ticks, clock = (None, None) if times is None else read_times("train's time", times)
    series, series_names = entities or (np.zeros(np.size(y), int), None)
    _check_rows(y, series, ticks)
    change = np.diff(series)
    if change.min(initial=0) < 0 or (ticks is not None and ((ticks[1:] < ticks[:-1]) & (change == 0)).any()):
        order = np.argsort(series, kind="stable") if ticks is None else np.lexsort((ticks, series))
        y = y[order]
        series = series[order]
        ticks = None if ticks is None else ticks[order]
        change = np.diff(series)
    history = History(y, series, np.r_[0, np.flatnonzero(change) + 1], series_names, ticks, clock)
    _check_repeats(history)
    return history
