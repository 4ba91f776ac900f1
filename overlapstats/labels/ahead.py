"""How far ahead each forecast is, in the frequency of the targets."""

import numpy as np
import pandas as pd

from overlapstats.labels.clock import UNKNOWN, Clock
from overlapstats.support.inputs import Array, distinct

_ENOUGH_DAYS = 10  # this many targets with none on a weekend are taken to be business days


def _in_natural_units(times: Array, is_target: Array, clock: Clock) -> tuple[list[Array], bool]:
    """Distinct, sorted times as counts of months or days if the targets are those, and else as they are.

    Business days have two readings, since a weekday that is absent may be a holiday or just unsampled.
    Also say whether the counts are of months.
    """
    local = clock.show(times).tz_localize(None)
    targets = local[is_target]
    if (targets != targets.normalize() + (targets[0] - targets[0].normalize())).any():
        return [times], False
    month_ends = (targets + pd.offsets.BDay(2)).month != targets.month
    if targets.to_period("M").is_unique and (month_ends.all() or np.ptp(targets.day) <= 3):
        return [np.asarray(12 * local.year + local.month)], True
    days = local.to_numpy().astype("M8[D]")
    gaps = np.diff(days[is_target]).astype(int)
    if len(targets) < _ENOUGH_DAYS or targets.day_of_week.max() > 4 or gaps.min() > 4:
        return [days.astype(int)], False
    return [np.busday_count(days[0], days), np.arange(len(days))], False


def steps_ahead(start: Array, end: Array, clock: Clock, every: tuple[Array, Array] | None = None) -> Array:
    """Each label's length in steps of the series. `every` has the whole table's starts and ends."""
    if not clock.dated:
        return np.where(end == UNKNOWN, 0, end - start)
    starts, ends = (start, end) if every is None else every
    starts = starts[ends != UNKNOWN]
    ends = ends[ends != UNKNOWN]
    targets = distinct(ends)[0]
    origins = distinct(starts)[0]
    times = np.union1d(origins, targets)

    def lengths(position: Array, first: Array, last: Array) -> Array:
        begins, stops = (
            position.take(np.searchsorted(times, values), mode="clip")[codes]
            for values, codes in map(distinct, (first, last))
        )
        return np.asarray(stops - begins)

    readings, in_months = _in_natural_units(times, np.isin(times, targets), clock)
    position = min(readings, key=lambda each: len(distinct(lengths(each, starts, ends))[0]))  # the simpler one
    horizons = distinct(lengths(position, starts, ends))[0]
    unit = max(int(np.gcd.reduce(np.r_[np.diff(position), horizons])), 1)
    # A quarterly series is forecast for every quarter up to the last. Horizons that skip, such as 3, 6 and 12, from
    # origins no further apart, are those of a monthly series.
    skips = horizons.max() > unit * len(horizons)
    spacing = np.gcd.reduce(np.diff(position[np.isin(times, origins)]))
    is_under_a_year = in_months and unit < 12
    if is_under_a_year and skips and spacing == unit:
        unit = 1
    return np.where(end == UNKNOWN, 0, np.maximum(-(-lengths(position, start, end) // unit), 1))
