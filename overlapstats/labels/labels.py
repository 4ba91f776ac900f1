"""When each row's label starts, ends and becomes known."""

import copy
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from overlapstats.labels.clock import UNKNOWN, Clock, Size, duration, is_elapsed, read_times
from overlapstats.labels.horizons import (
    check_steps,
    continue_fixed_horizon,
    find_steps,
    is_unbroken,
    own_stops,
    presence,
)
from overlapstats.labels.indexes import dates_of, entities_of, read_as_dates
from overlapstats.labels.steps import Overlap, Steps, independent_labels
from overlapstats.labels.timeline import Timeline, TimeOrder, count_lengths
from overlapstats.support.frames import factorize, is_dated, to_series
from overlapstats.support.inputs import Array, Column, Selection, choice, distinct, index_of, is_rising, positions_in


class Ticks(NamedTuple):
    start: Array
    end: Array
    available: Array


class Coded(NamedTuple):
    """Each row's position among some names."""

    codes: Array
    names: pd.Index


class Labels:
    """The interval `(start, end]` of each row's label. Labels that only touch do not overlap.

    Args:
        start: Each row's decision time: integers, dates or ISO strings, in any order.
        end: Each label's end. Give this or `horizon`.
        horizon: Every label's length, as a number of steps or a timedelta.
        available: When each label becomes known, or one delay after its end. By default, at its end.
        entity: Each row's asset or series. A label then ends at its own entity's `horizon`-th later step.
        calendar: Every step. By default dates count their distinct starts, and integers count themselves.
        closed: "both" for `[start, end]`, which moves each end one step later.
        nan_policy: "omit" keeps rows with an unknown end or availability out of every split and score.

    Examples:
        >>> labels = Labels(range(1500), horizon=20)
        >>> round(labels.effective_sample_size(), 1)
        75.3
    """

    def __init__(
        self,
        start: Column,
        *,
        end: Column | None = None,
        horizon: Size | None = None,
        available: Column | Size | None = None,
        entity: Column | Coded | None = None,
        calendar: Column | Clock | None = None,
        closed: str = "right",
        nan_policy: str = "raise",
    ) -> None:
        if (end is None) == (horizon is None):
            got = "neither" if end is None else "both"
            raise ValueError(f"Labels needs exactly one of end= and horizon=; got {got}.")
        extra = int(choice("closed", closed, ("right", "both")) == "both")
        self._omit = choice("nan_policy", nan_policy, ("raise", "omit")) == "omit"
        self.index: pd.Index = next((i for i in map(index_of, (start, end, entity)) if i is not None), None)
        if isinstance(start, pd.MultiIndex):
            self.index = start
            start = dates_of(start)
            if start is None:
                raise ValueError("start is a MultiIndex with no level of dates. Pass its level of times instead.")
            entity = entities_of(self.index) if entity is None else entity
        elif self.index is None and is_dated(start):
            self.index = start
        self._indexed_by_start = self.index is start
        self.name = getattr(start, "name", None)
        self.start, clock = read_times("start", start)
        if not len(self):
            raise ValueError("start must hold at least one time; got none.")
        if self.start.min() == UNKNOWN:
            raise ValueError(f"start is missing at row {self.start.argmin()}. Drop rows without a start.")
        self.known: Array | None = None
        self._codes: Array | None = None
        self._names: pd.Index = None
        if entity is not None:
            self._codes, self._names = self._read_entities(entity)
        self._is_part = isinstance(calendar, Clock)  # of a larger sample, which has checked and will complete it
        self.clock, self.step = find_steps(self.start, clock, calendar)
        # Nonzero only for times of day within a calendar of whole days.
        self._offset = None if calendar is None else self.start - self.clock.time(self.step)
        self._end: Array | None = None
        horizon = None if horizon is None else duration("horizon", horizon)
        self.stated_steps: int | None = None  # the horizon, if it was given in steps
        self._fills_cells_once = False
        self._stop: Array | None = None  # None if every label has the stated steps
        if isinstance(horizon, int):
            self.stated_steps = horizon + extra
            if calendar is None:
                check_steps(self.clock, self.step, self.entity_codes)
                self.clock = replace(self.clock, stands_for_calendar=self.stated_steps > 1)
            self._survey_entities(horizon + extra)
        else:
            self._set_ends(self._times("end", end) if horizon is None else clock.shift(self.start, horizon), extra)
        self._available = None if available is None else self._read_available(available, extra)

    def _survey_entities(self, horizon: int) -> None:
        """One grid shows whether an entity has two rows at a step, and whether its labels must skip missed steps."""
        if self._codes is None:
            return
        grid = presence(self.step, self._codes)
        self._fills_cells_once = grid is not None and bool(np.count_nonzero(grid) == len(self))
        if grid is None or not is_unbroken(grid):
            self.stop = own_stops(self.step, self._codes, horizon)

    @property
    def stop(self) -> Array:
        """The step at which each label ends."""
        return self.step + self._all_lengths() if self._stop is None else self._stop

    @stop.setter
    def stop(self, steps: Array) -> None:
        self._stop = steps

    def _read_entities(self, entity: Column | Coded) -> tuple[Array, pd.Index]:
        codes, names = entity if isinstance(entity, Coded) else factorize(to_series(self._rows("entity", entity)))
        if codes.min() < 0:
            raise ValueError(f"entity is missing at row {codes.argmin()}. Name every row's entity.")
        return codes, names

    def _rows(self, name: str, values: Any) -> Any:
        if getattr(values, "ndim", 1) != 1 or isinstance(values, str) or not hasattr(values, "__len__"):
            raise ValueError(f"{name} must be a column with one value per row; got {repr(values)[:60]}.")
        if len(values) != len(self):
            raise ValueError(f"{name} has {len(values):,} rows but start has {len(self):,}. Pass one per row.")
        order = positions_in(name, values.index, self.index) if self.pairs_with(index_of(values)) else None
        return values if order is None else values.iloc[order]

    def pairs_with(self, index: pd.Index | None) -> bool:
        """Whether rows with this index are matched by it. Bare dates match only another index of dates."""
        if self.index is None or index is None:
            return False
        return not (self._indexed_by_start and is_dated(self.index)) or is_dated(index)

    def _times(self, name: str, values: Column) -> Array:
        ticks = self.clock.read(name, self._rows(name, values))
        unknown = ticks == UNKNOWN
        if not unknown.any():
            return ticks
        if not self._omit or (unknown.all() and not self._is_part):
            raise ValueError(
                f"{name} is unknown for {unknown.sum():,} rows, first row {unknown.argmax()}. "
                "Drop those rows; in Python, nan_policy='omit' does."
            )
        self.known = ~unknown if self.known is None else self.known & ~unknown
        return np.where(unknown, self.start + 1, ticks)

    def _refuse(self, bad: Array, rule: str, name: str, ticks: Array) -> None:
        bad = bad if self.known is None else bad & self.known
        if bad.any():
            row = int(bad.argmax())
            start, got = self.clock.show(np.array([self.start[row], ticks[row]]))
            raise ValueError(f"{name} must {rule}; row {row} has start {start} and {name} {got}. Correct or drop it.")

    def _set_ends(self, end: Array, extra: int) -> None:
        self._refuse(end + extra <= self.start, "come after start", "end", end)
        aligned = (end if self._offset is None else end - self._offset) + extra
        if self.clock.steps is None:
            self.stop = aligned
        else:
            times, codes = distinct(aligned)
            self.stop = self.clock.position(times)[codes]
            if not self._is_part:
                lengths = continue_fixed_horizon(self.step, self._lengths(), len(self.clock.steps))
                self.stop = self.step + np.maximum(lengths, 1)
        self._end = None if extra else end

    def _lengths(self) -> Array:
        """In steps, and 0 where the end is unknown."""
        lengths = self._all_lengths()
        return lengths if self.known is None else lengths * self.known

    def _all_lengths(self) -> Array:
        if self._stop is not None:
            return np.asarray(self._stop - self.step)
        assert self.stated_steps is not None
        return np.broadcast_to(self.stated_steps, len(self))

    def _read_available(self, available: Any, extra: int) -> Array:
        end = self._ends()
        if np.ndim(available) == 0:
            return self.after(end, duration("available, as a delay after the end,", available, 0))
        ticks = self._times("available", available)
        early = self.clock.position(ticks) < self.stop - 1 if extra else ticks < end
        if self._end is None and self.clock.steps is not None:  # ends past the last step are only estimates
            early &= (self.stop < len(self.clock.steps)) | (ticks <= self.start)
        self._refuse(early, "not come before the label's end", "available", ticks)
        return ticks

    def after(self, ticks: Array, size: Size) -> Array:
        """Times `size` later. Within a calendar of whole days, a number of steps keeps the time of day."""
        if self._offset is None or not self._offset.any() or is_elapsed(size):
            return self.clock.shift(ticks, size)
        days = self.clock.midnight(ticks)
        return np.asarray(self.clock.shift(days, size) + ticks - days)

    @property
    def entity_codes(self) -> Array | None:
        return self._codes

    @property
    def entities(self) -> Coded | None:
        return None if self._codes is None else Coded(self._codes, self._names)

    def _ends(self) -> Array:
        if self._end is not None:
            return self._end
        return self.clock.time(self.stop) + (0 if self._offset is None else self._offset)

    @cached_property
    def ticks(self) -> Ticks:
        end = self._ends()
        return Ticks(self.start, end, end if self._available is None else self._available)

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Selection) -> Labels:
        """The labels at some row positions, or under a mask. They keep the whole sample's steps."""
        part = copy.copy(self)
        rows = rows if isinstance(rows, slice) else np.atleast_1d(rows) if np.size(rows) else slice(0)
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray) or (name == "index" and value is not None):
                setattr(part, name, value[rows])
        vars(part).pop("ticks", None)
        part._fills_cells_once = False  # a row may have been selected twice
        if not len(part):
            raise ValueError("rows must select at least one label; got none.")
        return part

    def select(self, n_rows: int, index: pd.Index | None = None) -> Labels:
        """The labels of some rows: by their pandas index if both sides have one, else all in order."""
        # Starts that were rounded to days repeat, so they can only be matched with the rows by position.
        repeats = self._indexed_by_start and n_rows == len(self) and not isinstance(self.index, pd.MultiIndex)
        if self.pairs_with(index) and not (repeats and self.index.has_duplicates):
            rows = positions_in("labels", self.index, index)
            return self if rows is None else self[rows]
        if n_rows != len(self):
            raise ValueError(
                f"labels has {len(self):,} rows but the data has {n_rows:,}. Pass labels[rows], build the labels "
                "from pandas columns that share the data's index, or give a splitter row positions as groups=. "
                "An estimator such as LassoCV strips the index before it splits; search with GridSearchCV instead."
            )
        if self.clock.dated and (dates := dates_of(index, strict=False)) is not None:
            self.check_times("the data's index", dates, is_start=True)
        return self

    def with_horizon(self, horizon: Size | None) -> Labels:
        """The same rows, entities and steps with another horizon."""
        return Labels(self.clock.show(self.start), horizon=horizon, entity=self.entities, calendar=self.clock)

    def check_size(self, name: str, size: Size, minimum: int = 1) -> Size:
        """Check a window or embargo. On dates held as integers, a number of steps would silently be too short."""
        size = duration(name, size, minimum)
        if size and self.clock.steps is None and not is_elapsed(size) and self.start.min() > 19_000:
            times = distinct(self.start)[0]
            if read_as_dates(times) or (times[0] > 10**8 and size < np.diff(times).min(initial=2**62)):
                raise ValueError(
                    f"{name}={size} counts integer steps, but the times read as dates or timestamps, such as "
                    f"{times[0]}. Convert them with pd.to_datetime, or pass calendar=."
                )
        return size

    def effective_sample_size(self) -> float:
        """How many independent labels have a mean as precise as these, if increments are uncorrelated and alike.

        It is `n * sum(lengths) / sum(live labels per step, squared)`. Entities share their increments,
        so it does not grow with the width of a panel.
        """
        rows = slice(None) if self.known is None else self.known
        return independent_labels(self.step[rows], self.stop[rows])

    def by_step(self, groups: pd.Series | None = None) -> TimeOrder:
        """The rows in order of group and step."""
        key = self.step
        group = names = None
        if groups is not None:
            group, names = pd.factorize(groups, sort=True, use_na_sentinel=False)
            occupied, rank = distinct(self.step)
            key = group * len(occupied) + rank
        order, steps = Steps.sorting(key)

        def in_order(values: Array) -> Array:
            return values if order is None else values[order]

        first: Array | slice = slice(None) if steps.first is None else steps.first
        first = first if order is None else order[first]
        ends = None
        if self._end is not None:
            ends = steps.max(in_order(self._end if self.known is None else np.where(self.known, self._end, UNKNOWN)))
        kinds = count_lengths(steps, self._lengths(), order)
        group = None if group is None else group[first]
        timeline = Timeline(self.clock, self.step[first], self.start[first], ends, *kinds, group, names)
        return TimeOrder(order, steps, timeline, None if self.known is None else in_order(self.known))

    @property
    def overlap(self) -> Overlap:
        """The occupied steps, and how far their labels reach."""
        return self.by_step().timeline.spans()[0].overlap

    def uniqueness(self) -> Array | pd.Series:
        """How much of each label is its own: the mean, over its steps, of one over the labels live at that step.

        Labels are counted within their entity. It is a usual sample weight for fitting on overlapping labels.

        Returns:
            A number from 0 to 1 for each row, and NaN where the end is unknown; a Series if the labels have an index.

        References:
            Lopez de Prado (2018). Advances in Financial Machine Learning.

        Examples:
            >>> Labels([0, 1, 5], end=[2, 3, 6]).uniqueness()
            array([0.75, 0.75, 1.  ])
        """
        lengths = self._lengths()
        times, rank = distinct(np.r_[self.step, self.step + lengths])
        entity = 0 if self._codes is None else np.tile(self._codes.astype(np.int64), 2)
        edges, place = distinct(entity * len(times) + rank)
        opens, closes = np.split(place, 2)
        live = np.cumsum(np.bincount(opens, minlength=len(edges)) - np.bincount(closes, minlength=len(edges)))[:-1]
        shares = np.where(live > 0, np.diff(times[edges % len(times)]) / np.maximum(live, 1), 0)
        total = np.r_[0, shares.cumsum()]
        found = (total[closes] - total[opens]) / np.where(lengths > 0, lengths, np.nan)
        return found if self.index is None else pd.Series(found, self.index, name="uniqueness")

    def may_repeat(self) -> bool:
        """False if it is plain that no two rows have the same entity, start and end. Finding those takes far longer."""
        if self._codes is None:
            return True
        if self._fills_cells_once:
            return False
        ends = [] if self._end is None else [self._end]
        return not (is_rising(self._codes, self.start, *ends) or is_rising(self.start, self._codes, *ends))

    def open_ended(self) -> Array | None:
        """The rows whose label outlasts their entity's last row, before the sample ends; None if there are none."""
        entity = self.entity_codes
        if entity is None or self._end is not None:
            return None
        last = np.full(entity.max() + 1, self.step.min())
        np.maximum.at(last, entity, self.step)
        found: Array = (self.stop > last[entity]) & (last < last.max())[entity]
        return found if found.any() else None

    def check_times(self, name: str, times: Column, is_start: bool) -> None:
        """Refuse a column of these rows that lists their starts in another order.

        If it `is_start`, by its name or role, any times that do not rise with the starts are refused.
        """
        ticks = read_times(name, times)[0]
        if np.array_equal(ticks, self.start) or np.array_equal(ticks, self.ticks.end):
            return
        if not self._agrees_with(ticks) if is_start else np.array_equal(np.sort(ticks), np.sort(self.start)):
            raise ValueError(
                f"labels and {name} have other dates, or the same dates in another order, as after a sort. "
                "Build the labels from these rows, after sorting them."
            )

    def _agrees_with(self, ticks: Array) -> bool:
        ranks = distinct(ticks)[1]
        start, end, _ = self.ticks
        by_day = map(self.clock.midnight, (start, end) if self.clock.dated else ())
        return any(_rises_with(ranks, each) for each in chain((start, end), by_day))

    def to_frame(self) -> pd.DataFrame:
        """Each row's start, end, availability and entity."""
        frame = pd.DataFrame({name: self.clock.show(ticks) for name, ticks in self.ticks._asdict().items()})
        if self.known is not None:
            frame[["end", "available"]] = frame[["end", "available"]].convert_dtypes()[self.known]
        if self._names is not None:
            frame["entity"] = self._names.take(self._codes)
        return frame if self.index is None else frame.set_axis(self.index)

    def __repr__(self) -> str:
        lengths = self.stop - self.step
        span = f"{lengths.min():,}" + (f" to {lengths.max():,}" if np.ptp(lengths) else "")
        return (
            f"{len(self):,} labels of {span} step{'s' * (span != '1')} on {len(distinct(self.step)[0]):,} start steps, "
            f"worth {self.effective_sample_size():,.1f} independent labels (overlap alone)"
        )


def _rises_with(ranks: Array, times: Array) -> bool:
    """Whether rows of one rank share one time, and later ranks never have an earlier one."""
    of_rank = np.empty(ranks.max() + 1, times.dtype)
    of_rank[ranks] = times
    return bool((of_rank[ranks] == times).all() and (of_rank[1:] >= of_rank[:-1]).all())


def find_labels(horizon: Size | None, labels: Labels | None, n_rows: int, index: pd.Index | None) -> Labels | None:
    """The labels of some rows, from `labels` or from `horizon` and their index. None if they have no times."""
    check_overlap_arguments(horizon, labels)
    if isinstance(labels, Labels):
        return labels.select(n_rows, index)
    if dates_of(index) is not None:
        return Labels(index, horizon=horizon)
    return None


def check_overlap_arguments(horizon: Size | None, labels: Labels | None) -> None:
    if (horizon is None) == (labels is None):
        raise ValueError(
            "Give exactly one of horizon= (each label's length in steps; 1 if labels do not overlap) and "
            f"labels= (a Labels); got {'neither' if horizon is None else 'both'}."
        )
    if horizon is not None:
        duration("horizon", horizon)
    elif not isinstance(labels, Labels):
        raise ValueError(f"labels must be made by Labels(start, ...); got {type(labels).__name__}.")
