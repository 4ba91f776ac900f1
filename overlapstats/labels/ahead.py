"""How far ahead each forecast is, in the frequency of the targets."""

import numpy as np
import pandas as pd

from overlapstats.labels.clock import UNKNOWN, Clock
from overlapstats.support.inputs import Array, distinct

_ENOUGH_DAYS = 10  # this many targets with none on a weekend are taken to be business days


def _in_natural_units(times: Array, is_target: Array, clock: Clock) -> list[Array]:
    """Distinct, sorted times as counts of months or days if the targets are those, and else as they are.

    Business days have two readings, since a weekday that is absent may be a holiday or just unsampled.
    """
    if not clock.dated:
        return [times]
    local = clock.show(times).tz_localize(None)
    targets = local[is_target]
    if (targets != targets.normalize() + (targets[0] - targets[0].normalize())).any():
        return [times]
    month_ends = (targets + pd.offsets.BDay(2)).month != targets.month
    if targets.to_period("M").is_unique and (month_ends.all() or np.ptp(targets.day) <= 3):
        return [np.asarray(12 * local.year + local.month)]
    days = local.to_numpy().astype("M8[D]")
    gaps = np.diff(days[is_target]).astype(int)
    if len(targets) < _ENOUGH_DAYS or targets.day_of_week.max() > 4 or gaps.min() > 4:
        return [days.astype(int)]
    return [np.busday_count(days[0], days), np.arange(len(days))]


def steps_ahead(start: Array, end: Array, clock: Clock, whole: tuple[Array, Array] | None = None) -> Array:
    """Each label's length in steps of the targets, rounded up. `whole` has the whole table's starts and ends."""
    starts, ends = (start, end) if whole is None else whole
    starts, ends = starts[ends != UNKNOWN], ends[ends != UNKNOWN]
    targets = distinct(ends)[0]
    times = np.union1d(distinct(starts)[0], targets)
    is_target = np.isin(times, targets)

    def lengths(position: Array, first: Array, last: Array) -> Array:
        begins, stops = (
            position.take(np.searchsorted(times, values), mode="clip")[codes]
            for values, codes in map(distinct, (first, last))
        )
        return np.asarray(stops - begins)

    readings = _in_natural_units(times, is_target, clock)
    position = min(readings, key=lambda each: len(distinct(lengths(each, starts, ends))[0]))  # the simpler one
    length = lengths(position, start, end)
    unit = int(np.gcd.reduce(np.diff(position[is_target]))) or max(int(length.max()), 1)
    return np.where(end == UNKNOWN, 0, np.maximum(-(-length // unit), 1))
