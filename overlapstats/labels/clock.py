"""Times as int64 ticks, and the clock that counts steps between them."""

import datetime
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.labels.indexes import date_format
from overlapstats.support.frames import to_series
from overlapstats.support.inputs import Array, Column, whole

type Size = int | datetime.timedelta | np.timedelta64 | pd.offsets.BaseOffset  # a number of steps, or elapsed time

UNKNOWN = np.iinfo(np.int64).min
LATEST = np.iinfo(np.int64).max
DAY = 86_400 * 10**9
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
# A gap between dates is odd if it outlasts a long weekend, and is well above the usual one. Holidays make few such
# gaps, and events that fall at random make a third.
_LONG_WEEKEND = 4 * DAY
_ODD_GAP = 1.5
_MOST_ODD_GAPS = 0.1


class UnreadableTimes(ValueError):
    """A column does not hold times."""


def is_elapsed(size: Size) -> bool:
    return isinstance(size, datetime.timedelta | np.timedelta64 | pd.offsets.BaseOffset)


def duration(name: str, size: Any, minimum: int = 1) -> Size:
    """Check a number of steps, or an elapsed time."""
    if np.ndim(size):
        raise ValueError(f"{name} must be one length; got a column. For labels of varying length, pass end=.")
    if not is_elapsed(size):
        return whole(f"{name} (steps, unless it is a timedelta)", size, minimum)
    origin = pd.Timestamp(0)
    if not origin + size >= origin + pd.Timedelta(minimum):
        raise ValueError(f"{name} must be a positive length of time; got {size!r}.")
    return size


def _of_text(cells: pd.Index) -> pd.Index | None:
    """Times written as whole numbers, such as the era 0001, or as quarters or months."""
    if cells.str.fullmatch(r"-?\d+").all():
        numbers = cells.astype("int64")
        are_years = 1900 <= numbers.min() <= numbers.max() <= 2100
        pattern = "%Y" if are_years else date_format(numbers.to_numpy())
        return pd.to_datetime(cells, format=pattern) if pattern else pd.Index(pd.array(numbers, dtype="Int64"))
    return periods_of(cells)


def periods_of(cells: pd.Index) -> pd.DatetimeIndex | None:
    """Quarters or months, written as 1984Q1 or 1984M01; None if any cell is something else."""
    if not cells[:1].str.contains("[QqMm]").all():
        return None
    parts = cells.str.upper().str.extract(r"^(\d{4})[- ]?(?:Q([1-4])|M(\d\d?))$").astype(float)
    if parts[0].isna().any():
        return None
    return pd.DatetimeIndex(pd.to_datetime({"year": parts[0], "month": parts[2].fillna(3 * parts[1] - 2), "day": 1}))


def _as_index(values: Column) -> pd.Index:
    if not isinstance(values, pd.Series | pd.Index | range | list):
        values = to_series(values)
    index = pd.Index(values, copy=False)
    if isinstance(index, pd.CategoricalIndex):
        index = pd.Index(np.asarray(index))
    if isinstance(index.dtype, pd.ArrowDtype) and index.dtype.kind == "M":
        return pd.DatetimeIndex(index)
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    if index.dtype.kind in "iuf" or isinstance(index, pd.DatetimeIndex):
        return index
    codes, uniques = pd.factorize(index)
    if uniques.inferred_type in ("integer", "floating", "mixed-integer-float"):
        return pd.Index(pd.array(list(index), dtype="Int64"))
    if uniques.inferred_type == "period":
        return pd.PeriodIndex(uniques).to_timestamp().take(codes, allow_fill=True, fill_value=pd.NaT)
    if uniques.inferred_type == "string" and (spelled := _of_text(uniques.str.strip())) is not None:
        return pd.Index(spelled.array.take(codes, allow_fill=True))
    zoned = {pd.Timestamp(each).tzinfo is not None for each in uniques}
    if len(zoned) > 1:
        raise ValueError("some times have a zone and some have none")
    parsed = pd.to_datetime(uniques.astype(object), format="ISO8601", utc=True in zoned)
    return parsed.take(codes, allow_fill=True, fill_value=pd.NaT)


def read_times(name: str, values: Column) -> tuple[Array, Clock]:
    """Read times as ticks (integers as they are, dates in nanoseconds), with `UNKNOWN` where one is missing."""
    try:
        index = _as_index(values)
    except (TypeError, ValueError) as error:
        cause = str(error).splitlines()[0].partition(" You might")[0]
        raise UnreadableTimes(f"{name} must be one column of integers, dates or ISO date strings ({cause}).") from None
    if isinstance(index, pd.DatetimeIndex):
        factor = _NANOSECONDS[index.unit]
        ticks = index.asi8
        known = ticks[ticks != UNKNOWN] if index.hasnans else ticks
        if max(known.max(initial=0), -known.min(initial=0)) > LATEST // factor:
            raise UnreadableTimes(f"{name} must lie in the years 1678 to 2261; got {index.min()} to {index.max()}.")
        scaled = np.where(ticks == UNKNOWN, UNKNOWN, ticks * factor) if index.hasnans else ticks * factor
        return scaled, Clock(dated=True, zone=index.tz)
    if index.dtype.kind == "f":
        numbers = index.to_numpy(float, na_value=np.nan)
        bad = ~np.isnan(numbers) & ((numbers != np.floor(numbers)) | (np.abs(numbers) > 2**53))
        if bad.any():
            raise UnreadableTimes(f"{name} must hold whole numbers or dates; row {bad.argmax()} is {numbers[bad][0]}.")
        return np.where(np.isnan(numbers), UNKNOWN, numbers).astype(np.int64), Clock()
    return (index.to_numpy(np.int64, na_value=UNKNOWN) if index.hasnans else np.array(index, np.int64)), Clock()


def _frequency(dates: pd.DatetimeIndex) -> Any:
    with warnings.catch_warnings(action="ignore"):  # pandas is changing this string to an offset; both work
        return pd.infer_freq(dates)


@dataclass(frozen=True, eq=False)
class Clock:
    """The steps of a sample. Without `steps`, every integer is one.

    Past its last step the clock keeps its latest frequency, or else its mean spacing.

    Attributes:
        stands_for_calendar: A horizon of several steps counts the rows' own times, since no calendar was given.
    """

    dated: bool = False
    zone: datetime.tzinfo | None = None
    steps: Array | None = None
    stands_for_calendar: bool = False

    @cached_property
    def counts_events(self) -> bool:
        """Whether the horizon counts dates that are too irregular to be a calendar's."""
        if not self.stands_for_calendar or self.steps is None or len(self.steps) == 1:
            return False
        gaps = np.diff(self.steps)
        is_odd = gaps > max(_LONG_WEEKEND, _ODD_GAP * np.median(gaps))
        return bool(is_odd.mean() > _MOST_ODD_GAPS)

    @property
    def kind(self) -> str:
        return "integers" if not self.dated else "naive dates" if self.zone is None else "zoned dates"

    def read(self, name: str, values: Column) -> Array:
        """Read more times, which must be of this clock's kind."""
        ticks, other = read_times(name, values)
        if other.kind != self.kind and (ticks != UNKNOWN).any():
            raise ValueError(f"{name} holds {other.kind} but the starts are {self.kind}. Convert one of them.")
        return ticks

    def show(self, ticks: Array) -> pd.Index:
        """Ticks as a pandas index of the user's kind."""
        if not self.dated:
            return pd.Index(ticks)
        dates = pd.DatetimeIndex(np.asarray(ticks).view("M8[ns]"))
        return dates if self.zone is None else dates.tz_localize("UTC").tz_convert(self.zone)

    def _on_the_wall(self, ticks: Array, change: Callable[[pd.DatetimeIndex], pd.DatetimeIndex]) -> Array:
        """Change local times. One that daylight saving skips or repeats becomes the later instant."""
        local = change(self.show(ticks).tz_localize(None)).as_unit("ns")
        return np.asarray(
            local.tz_localize(self.zone, ambiguous=np.zeros(len(local), bool), nonexistent="shift_forward").asi8
        )

    def midnight(self, ticks: Array) -> Array:
        return self._on_the_wall(ticks, pd.DatetimeIndex.normalize)

    @cached_property
    def _spacing(self) -> int:
        assert self.steps is not None
        if len(self.steps) == 1:
            return DAY if self.dated else 1
        return (int(self.steps[-1]) - int(self.steps[0])) // (len(self.steps) - 1)

    @cached_property
    def _pace(self) -> Any:
        assert self.steps is not None
        tail = self.steps[-30:]
        frequency = self.dated and len(tail) > 2 and np.ptp(np.diff(tail)) and _frequency(self.show(tail))
        return pd.tseries.frequencies.to_offset(frequency) if frequency else self._spacing

    def position(self, ticks: Array) -> Array:
        """The first step at or after each time."""
        if self.steps is None:
            return ticks
        found = np.searchsorted(self.steps, ticks)
        late = np.flatnonzero(found == len(self.steps))
        if len(late) and isinstance(self._pace, int):
            found[late] += (ticks[late] - self.steps[-1] - 1) // self._pace
        elif len(late):
            last, until = self.show(np.array([self.steps[-1], ticks[late].max()]))
            future = pd.date_range(last, until, freq=self._pace).as_unit("ns").asi8[1:]
            found[late] += np.searchsorted(future, ticks[late])
        return found

    def time(self, positions: Array) -> Array:
        """The time of each step. Steps before the first are all just before it."""
        if self.steps is None:
            return positions
        ticks = self.steps.take(positions, mode="clip") - (positions < 0)
        late = np.flatnonzero(positions >= len(self.steps))
        if len(late):
            ahead = positions[late] - len(self.steps) + 1
            if int(self.steps[-1]) + int(ahead.max()) * self._spacing > LATEST:
                raise ValueError(f"{ahead.max():,} steps past the last start is beyond 2261. Use fewer steps.")
            if not isinstance(self._pace, int):
                last = self.show(self.steps[-1:])[0]
                future = pd.date_range(last, periods=ahead.max() + 1, freq=self._pace)
                ticks[late] = future.as_unit("ns").asi8[ahead]
            else:
                ticks[late] += ahead * self._pace
        return ticks

    def latest(self, position: int) -> int:
        """How late a step may lie, if those past the last can be as slow as any run of the known ones."""
        steps = self.steps
        if steps is None or not self.dated or not 0 < (ahead := position - len(steps) + 1) < len(steps) - 1:
            return int(UNKNOWN)
        if _frequency(self.show(steps)):  # no holiday was ever seen
            return int(UNKNOWN)
        return int(steps[-1] + (steps[ahead:] - steps[:-ahead]).max())

    def shift(self, ticks: Array, size: Size, sign: int = 1) -> Array:
        """Move times by a number of steps or by an elapsed time."""
        if not is_elapsed(size):
            return self.time(self.position(ticks) + sign * size) if size else ticks
        if not self.dated:
            raise ValueError(f"A length of {size!r} needs dates, but the times are integers. Give it in steps.")
        in_days = isinstance(size, pd.offsets.BaseOffset) and not isinstance(size, pd.offsets.Tick)
        units = getattr(size, "kwds", ())
        if in_days and not any(unit.endswith(("hours", "minutes", "seconds")) for unit in units):
            return self._on_the_wall(ticks, lambda local: local + sign * size)
        # In UTC, so that hours are elapsed time even where the wall clock changes.
        return np.asarray((Clock(dated=True).show(ticks) + sign * size).as_unit("ns").asi8)
