"""Counting a horizon in steps: which step each row is on, and at which its label ends."""

from dataclasses import replace

import numpy as np

from overlapstats.labels.clock import UNKNOWN, Clock
from overlapstats.labels.indexes import read_as_dates
from overlapstats.support.inputs import Array, Column, distinct

_ASK = "Give each label's end (end=), or every step (calendar=)."
_SHORTEST_CONTINUED = 5  # shorter labels that all have one length may do so by chance
_HOLIDAY_SHARE = 0.1  # no more of a label's steps than this are lost to holidays
_CELLS_A_ROW = 8  # a grid with so many takes no more memory than one column of numbers
_MARKED_AT_ONCE = 2**15  # rows whose cells stay in the processor's cache


def check_steps(clock: Clock, step: Array, entity: Array | None) -> None:
    """Refuse times on which counting steps would silently shorten the horizon."""
    if clock.steps is None:
        _check_integers(distinct(step)[0])
    elif entity is not None:
        days, day = distinct(clock.midnight(clock.steps))
        if len(days) < len(day):
            stamps, daily = (len(distinct(entity.astype(np.int64) * len(day) + key)[0]) for key in (step, day[step]))
            if stamps == daily:
                raise ValueError(f"start: entities are stamped at different times of day. {_ASK}")


def _check_integers(times: Array) -> None:
    """Refuse sorted, distinct integer times that are not a count of steps."""
    if read_as_dates(times):
        raise ValueError(
            f"start holds integers that read as dates, such as {times[0]}, so a horizon in steps would be "
            f"too short. Convert them with pd.to_datetime. {_ASK}"
        )
    if len(times) > 1 and (spacing := np.diff(times).min()) > 1:
        raise ValueError(f"start holds integers at least {spacing:,} apart, so one step is ambiguous. {_ASK}")


def find_steps(start: Array, clock: Clock, calendar: Column | Clock | None) -> tuple[Clock, Array]:
    """The clock with its steps, and each row's step."""
    if isinstance(calendar, Clock):  # that of a larger sample, of which these rows are part
        if calendar.steps is None:
            return calendar, start
        times, codes = distinct(start)
        return calendar, (np.searchsorted(calendar.steps, times, "right") - 1)[codes]
    if calendar is None and not clock.dated:
        return clock, start
    times, codes = distinct(start)
    if calendar is None:
        return replace(clock, steps=times), codes
    steps = np.unique(clock.read("calendar", calendar))
    if not len(steps) or steps[0] == UNKNOWN:
        raise ValueError("calendar must list every step, with none missing.")
    if clock.dated and not np.isin(times, steps).all() and (clock.midnight(steps) == steps).all():
        times = clock.midnight(times)
    absent = ~np.isin(times, steps)
    if absent.any():
        raise ValueError(f"calendar lacks the start {clock.show(times[absent])[0]}. List every step in it.")
    return replace(clock, steps=steps), np.searchsorted(steps, times)[codes]


def presence(step: Array, entity: Array) -> Array | None:
    """Which entities have a row at each occupied step; None if that grid would be far larger than the rows."""
    first = int(step.min())
    width = int(entity.max()) + 1
    height = int(step.max()) - first + 1
    if height * width > _CELLS_A_ROW * len(step):
        return None
    grid = np.zeros((height, width), bool)
    for row in range(0, len(step), _MARKED_AT_ONCE):
        rows = slice(row, row + _MARKED_AT_ONCE)
        grid.ravel()[(step[rows] - first) * width + entity[rows]] = True
    return np.asarray(grid[grid.any(axis=1)])


def is_unbroken(grid: Array) -> bool:
    """Whether no entity misses a step between its first and last."""
    return bool(grid.all() or ((grid[1:] > grid[:-1]).sum(axis=0) + grid[0]).max() <= 1)


def own_stops(step: Array, entity: Array, horizon: int, occupied: Array | None = None) -> Array:
    """The step `horizon` later, skipping those at which other entities have a row and this one has none."""
    occupied, rank = distinct(step) if occupied is None else (occupied, np.searchsorted(occupied, step))
    keys, codes = distinct(entity.astype(np.int64) * len(occupied) + rank)
    owner, rank = np.divmod(keys, len(occupied))
    skipped = np.r_[0, np.where(owner[1:] == owner[:-1], np.diff(rank) - 1, 0)]
    if not skipped.any():
        return step + horizon
    # Lay the entities end to end on one axis of their own steps, too far apart for a label to span two.
    position = occupied[rank]
    advance = np.where(owner[1:] == owner[:-1], np.diff(position) - skipped[1:], horizon + 1)
    own = np.r_[0, advance.cumsum()]
    last = np.searchsorted(own, own + horizon, side="right") - 1
    stops: Array = (position[last] + own + horizon - own[last])[codes]
    return stops


def continue_fixed_horizon(step: Array, length: Array, n_steps: int, count: Array | None = None) -> Array:
    """Label lengths, with those that end past the last step set to the one length of all the others, if they have one.

    Steps past the last start are estimates that miss holidays, so that length is better evidence.
    A length of 0 marks an unknown end. `count` is the number of rows that each label stands for.
    """
    late = step + length >= n_steps
    known = length > 0
    if not late.any():
        return length
    settled = length[known & ~late]
    rows = np.broadcast_to(1 if count is None else count, late.shape)
    if rows[late].sum() > rows[known].sum() / 2 or np.ptp(settled) or settled[0] < _SHORTEST_CONTINUED:
        return length
    stays_late = step[late].min() + settled[0] >= n_steps
    is_close = np.abs(length[late] - settled[0]).max() <= 1 + _HOLIDAY_SHARE * settled[0]
    return np.where(late, settled[0], length) if stays_late and is_close else length
