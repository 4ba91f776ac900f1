"""Rows grouped into steps, and how far the labels of those steps overlap."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.labels.clock import Clock
from overlapstats.labels.closed_forms import effective_sample_size
from overlapstats.support.inputs import Array, distinct


def live_labels(start: Array, stop: Array, count: Array | None = None) -> tuple[Array, Array]:
    """The steps at which the number of live labels changes, and that number from each on."""
    edges, codes = distinct(np.concatenate([start, stop]))
    opened, closed = (np.bincount(part, count, len(edges)) for part in np.split(codes, 2))
    return edges, np.cumsum(opened - closed, dtype=float)


def independent_labels(start: Array, stop: Array, count: Array | None = None) -> float:
    """`n * sum(lengths) / sum(live labels per step, squared)`, for `count` copies of each label."""
    edges, live = live_labels(start, stop, count)
    spans = live[:-1] * np.diff(edges)
    return float((len(start) if count is None else count.sum()) * spans.sum() / (spans @ live[:-1]))


@dataclass(frozen=True)
class Steps:
    """Runs of rows, in time order, that share a step. Without `first`, each row is a step."""

    n_rows: int
    first: Array | None = None

    @classmethod
    def of(cls, step: Array) -> Steps:
        first = np.flatnonzero(np.r_[True, step[1:] != step[:-1]])
        return cls(len(step), None if len(first) == len(step) else first)

    @classmethod
    def sorting(cls, step: Array) -> tuple[Array | None, Steps]:
        """The order that sorts rows by step (None if they are sorted), and their runs in that order."""
        if (step[1:] >= step[:-1]).all():
            return None, cls.of(step)
        codes = step if 0 <= step.min() <= step.max() < 2**16 else distinct(step)[1]
        sizes = np.bincount(codes)
        # NumPy's stable sort is a radix sort for 16-bit keys.
        order = np.argsort(codes.astype(np.min_scalar_type(len(sizes))), kind="stable")
        first = (sizes.cumsum() - sizes)[sizes > 0]
        return order, cls(len(step), None if len(first) == len(step) else first)

    @cached_property
    def sizes(self) -> Array:
        if self.first is None:
            return np.broadcast_to(1, self.n_rows)
        return np.asarray(np.concatenate([self.first[1:], [self.n_rows]]) - self.first)

    @property
    def n(self) -> int:
        return self.n_rows if self.first is None else len(self.first)

    @cached_property
    def width(self) -> int | None:
        """The rows in every step, if all have as many."""
        return int(self.sizes[0]) if self.first is None or (self.sizes == self.sizes[0]).all() else None

    def pieces(self, size: int) -> Iterator[tuple[slice, Steps]]:
        """The rows and steps of runs of whole steps, of about `size` rows."""
        if size >= self.n_rows:
            return iter([(slice(0, self.n_rows), self)])
        rows = np.arange(0, self.n_rows, size)
        return self.cut(rows if self.first is None else np.unique(np.searchsorted(self.first, rows, "right") - 1))

    def cut(self, edges: Array) -> Iterator[tuple[slice, Steps]]:
        """The rows and steps of each run that begins at one of these steps."""
        rows = [*(edges if self.first is None else self.first[edges]).tolist(), self.n_rows]
        for (begin, end), (first, last) in zip(pairwise([*edges.tolist(), self.n]), pairwise(rows), strict=True):
            yield slice(first, last), Steps(last - first, None if self.first is None else self.first[begin:end] - first)

    def sum(self, values: Array) -> Array:
        return values if self.first is None else np.add.reduceat(values, self.first, axis=-1)

    def max(self, values: Array) -> Array:
        return values if self.first is None else np.maximum.reduceat(values, self.first, axis=-1)

    def to_rows(self, values: Array) -> Array:
        """Repeat each step's value for its rows."""
        return values if self.first is None else values.repeat(self.sizes, axis=-1)

    def leading(self, values: Array) -> Array:
        """Each step's first row."""
        return values if self.first is None else values[..., self.first]

    def typical(self, lengths: Array, count: Array | int = 1) -> Array:
        """Each step's label length: the geometric mean, weighted by length since long labels weigh more."""
        if self.first is None:
            return lengths
        longest: Array = np.maximum.reduceat(lengths, self.first)
        if longest.max() == lengths.min():
            return longest
        weight = np.multiply(lengths, count, dtype=float)
        mean = np.exp(self.sum(weight * np.log(np.maximum(lengths, 1))) / np.maximum(self.sum(weight), 1))
        return np.where(mean > longest * (1 - 1e-9), longest, np.ceil(mean - 1e-9).astype(np.int64))


@dataclass(frozen=True)
class Period:
    """When some labels lie, in ticks of this kind of `times`. Holidays could make an estimated end later."""

    times: str
    first_start: int
    last_start: int
    last_end: int
    last_end_at_most: int


@dataclass(frozen=True, eq=False)
class Overlap:
    """The occupied steps of a sample and the length of the labels that start at each.

    `length` is one number or one per step. Without `positions` the steps are consecutive, from `origin`. Lags count
    in `unit` positions, or in occupied steps if that is None. `longest` is each step's longest label, where its
    labels differ, and `ends` its latest end, where ends were given.
    """

    n: int
    length: Any
    positions: Array | None = None
    ticks: Array | None = None
    clock: Clock = field(default_factory=Clock)
    unit: int | None = 1
    origin: int = 0
    longest: Array | None = None
    ends: Array | None = None

    @classmethod
    def of(cls, positions: Array, lengths: Array, ticks: Array, clock: Clock) -> Overlap:
        n = len(positions)
        gaps = np.diff(positions)
        length = int(lengths[0]) if lengths.min() == lengths.max() else lengths
        if (gaps == 1).all():
            return cls(n, length, None, ticks, clock, origin=int(positions[0]))
        if clock.steps is not None:
            return cls(n, length, positions, ticks, clock)
        unit = int(np.gcd.reduce(gaps))
        are_timestamps = np.median(gaps) > 100 * unit
        return cls(n, length, positions, ticks, clock, None if are_timestamps else unit)

    @property
    def starts(self) -> Array:
        return np.arange(self.origin, self.origin + self.n) if self.positions is None else self.positions

    @cached_property
    def period(self) -> Period:
        ticks = self.starts if self.ticks is None else self.ticks
        if self.ends is not None:
            end = at_most = int(self.ends.max())
        else:
            stop = int((self.starts + (self.length if self.longest is None else self.longest)).max())
            last_step, end = self.clock.time(np.array([self.starts[-1], stop])).tolist()
            time_of_day = int(ticks[-1]) - last_step
            end, at_most = end + time_of_day, max(end, self.clock.latest(stop)) + time_of_day
        return Period("rows" if self.ticks is None else self.clock.kind, int(ticks[0]), int(ticks[-1]), end, at_most)

    @property
    def times(self) -> pd.Index:
        return self.clock.show(self.starts if self.ticks is None else self.ticks)

    @property
    def _regular(self) -> bool:
        return self.positions is None and isinstance(self.length, int)

    def take(self, kept: Array) -> Overlap:
        """The steps under a mask; the others become gaps."""
        by_step = {name: getattr(self, name) for name in ("length", "ticks", "longest", "ends")}
        taken: dict[str, Any] = {name: each[kept] for name, each in by_step.items() if isinstance(each, np.ndarray)}
        return replace(self, n=int(kept.sum()), positions=self.starts[kept], **taken)

    def first(self, n: int) -> Overlap:
        """The first `n` steps, just as they were when they were the whole sample."""
        part = self.take(np.arange(self.n) < n)
        if self.ticks is None:
            return part if self.positions is not None else Overlap(n, self.length)
        assert part.ticks is not None
        found = Overlap.of(part.starts, np.broadcast_to(part.length, n), part.ticks, self.clock)
        return replace(found, longest=part.longest, ends=part.ends)

    @cached_property
    def independent(self) -> float:
        """The number of independent steps that the overlap leaves."""
        if self._regular:
            return effective_sample_size(self.n, self.length)
        return independent_labels(self.starts, self.starts + self.length)

    @cached_property
    def _covered(self) -> Array:
        """How many occupied steps each label covers."""
        covered: Array = np.searchsorted(self.starts, self.starts + self.length) - np.arange(self.n)
        return covered

    @cached_property
    def horizon(self) -> float:
        """The fixed horizon, in occupied steps, that best stands for this overlap."""
        if self._regular:
            return float(self.length)
        # Solve n / independent = h - (h^2 - 1) / (3n), which is exact for a fixed horizon.
        n = self.n
        covered = self._covered
        matched = 1.5 * n - math.sqrt(max(2.25 * n * n + 1 - 3 * n * n / self.independent, 0))
        # A few long labels among short ones reach much further than their share of the variance suggests.
        reach = math.exp(covered @ np.log(covered) / covered.sum())
        return round(max(1.0, matched, reach), 4)

    @cached_property
    def usual_gap(self) -> int:
        """The median number of lags from one occupied step to the next."""
        spacing = self.grid[0]
        return 1 if spacing is None else int(np.median(spacing))

    @cached_property
    def grid(self) -> tuple[Array | None, int]:
        """Where lags are counted: the spacing between steps (None if there is no gap) and the longest label."""
        if self.unit is None:
            return None, int(self._covered.max())
        longest = -(-int(np.max(self.length)) // self.unit)
        if self.positions is None or self.n == 1:
            return None, longest
        spacing = np.diff(self.positions) // self.unit
        return (None if spacing.max() == 1 else spacing), longest
