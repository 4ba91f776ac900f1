"""Labels counted by group, step and length. This is all that inference needs of them, and it can be merged."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from overlapstats.labels.clock import Clock
from overlapstats.labels.horizons import continue_fixed_horizon
from overlapstats.labels.steps import Overlap, Steps, independent_labels
from overlapstats.support.inputs import Array, alike, distinct, is_repeated


class Span(NamedTuple):
    """Some groups that have the same steps. `cells` is (groups, steps), or None for all cells of the only group."""

    overlap: Overlap
    groups: Array
    rows: Array
    cells: Array | None = None


@dataclass(frozen=True)
class Undated:
    """Rows without times, taken as one series with a step for each."""

    n: int
    horizon: int

    def spans(self) -> list[Span]:
        return [Span(Overlap(self.n, self.horizon), np.zeros(1, int), np.array([self.n]))]

    def by_step(self) -> TimeOrder:
        return TimeOrder(None, Steps(self.n), self)


@dataclass(frozen=True, eq=False)
class Timeline:
    """A cell is a step within a group. Cells are in order of group and then step, and sums have one value for each.

    Attributes:
        step: Each cell's step.
        start: Its time.
        end: Its latest end, if ends were given.
        group: Its position in `groups`, if there are any.
        kinds: The runs of `length` and `count` that belong to each cell.
        length: The distinct label lengths of each cell, in steps; 0 for labels whose end is unknown.
        count: The rows with each of those lengths.
    """

    clock: Clock
    step: Array
    start: Array
    end: Array | None
    kinds: Steps
    length: Array
    count: Array
    group: Array | None = None
    groups: pd.Index | None = None

    @classmethod
    def join(cls, parts: list[Timeline]) -> tuple[Timeline, Array]:
        """Put together timelines of separate steps. Also return the order that sorts their cells."""

        def joined(name: str) -> Array:
            return np.concatenate([getattr(part, name) for part in parts])

        first = parts[0]
        step = joined("step")
        group = None
        groups = None
        if first.groups is not None:
            values = [part.groups.take(part.group) for part in parts if part.groups is not None]
            group, groups = pd.factorize(values[0].append(values[1:]), sort=True, use_na_sentinel=False)
        order = np.argsort(step, kind="stable") if group is None else np.lexsort((step, group))
        cell = np.argsort(order).repeat(np.concatenate([part.kinds.sizes for part in parts]))
        by_cell = np.argsort(cell, kind="stable")
        kinds = Steps.of(cell[by_cell])
        length = joined("length")[by_cell]
        count = joined("count")[by_cell]
        step = step[order]
        end = None if first.end is None else joined("end")[order]
        if end is not None and first.clock.steps is not None:
            length = continue_fixed_horizon(kinds.to_rows(step), length, len(first.clock.steps), count)
        group = None if group is None else group[order]
        return cls(first.clock, step, joined("start")[order], end, kinds, length, count, group, groups), order

    @cached_property
    def sizes(self) -> Array:
        """The rows in each cell."""
        return self.kinds.sum(self.count)

    @property
    def n_rows(self) -> int:
        return int(self.count.sum())

    @property
    def lengths(self) -> tuple[int, int]:
        """The shortest and the longest label."""
        return int(self.length.min(where=self.length > 0, initial=self.length.max())), int(self.length.max())

    @cached_property
    def independent_labels(self) -> float:
        start = self.kinds.to_rows(self.step)
        return independent_labels(start, start + self.length, self.count * (self.length > 0))

    def by_row(self) -> Timeline:
        """The timeline in which each row is a step of its own."""
        rows = np.arange(self.n_rows)
        ones = np.ones(self.n_rows, int)
        group = None if self.group is None else self.group.repeat(self.sizes)
        return Timeline(Clock(), rows, rows, None, Steps(self.n_rows), ones, ones, group, self.groups)

    def _overlap(self, cells: Array | slice, typical: Array, longest: Array) -> Overlap:
        overlap = Overlap.of(self.step[cells], typical[cells], self.start[cells], self.clock)
        longest = None if self.kinds.first is None else longest[cells]  # type: ignore[assignment]
        return replace(overlap, longest=longest, ends=None if self.end is None else self.end[cells])

    def spans(self) -> list[Span]:
        """The groups, gathered by their steps and label lengths, so that many are estimated at once."""
        typical = self.kinds.typical(self.length, self.count)
        longest = self.kinds.max(self.length)
        if typical.min() == 0:  # these steps have no usable row, so they must not make the lengths look varied
            typical = np.where(typical > 0, typical, max(typical.max(), 1))
        if self.group is None:
            return [Span(self._overlap(slice(None), typical, longest), np.zeros(1, int), np.array([self.n_rows]))]
        first = np.flatnonzero(np.diff(self.group, prepend=-1))
        n_cells = np.diff(first, append=len(self.group))
        rows = np.add.reduceat(self.sizes, first)
        found = []
        for n in np.unique(n_cells):
            groups = np.flatnonzero(n_cells == n)
            cells = first[groups, None] + np.arange(n)
            for same in alike(np.hstack([self.step[cells], typical[cells]])):
                overlap = self._overlap(cells[same[0]], typical, longest)
                found.append(Span(overlap, self.group[first[groups[same]]], rows[groups[same]], cells[same]))
        return found


@dataclass(frozen=True)
class TimeOrder:
    """How to put some rows in order of group and step.

    Attributes:
        rows: The positions that sort them, or None if they are sorted.
        steps: Their runs, once sorted.
        known: Which of the sorted rows have a known end, or None if all do.
    """

    rows: Array | None
    steps: Steps
    timeline: Timeline | Undated
    known: Array | None = None


def count_lengths(steps: Steps, lengths: Array, order: Array | None) -> tuple[Steps, Array, Array]:
    """The `kinds`, `length` and `count` of a timeline, from the rows' lengths and the order that sorts those rows."""
    if is_repeated(lengths) or lengths.min() == lengths.max():
        return Steps(steps.n), steps.leading(lengths), steps.sizes
    lengths = lengths if order is None else lengths[order]
    if steps.first is None:
        return Steps(steps.n), lengths, steps.sizes
    longest = steps.max(lengths)
    if longest @ steps.sizes == lengths.sum():  # each step's labels are alike
        return Steps(steps.n), longest, steps.sizes
    values, codes = distinct(lengths)
    keys, kind = distinct(steps.to_rows(np.arange(steps.n) * len(values)) + codes)
    return Steps.of(keys // len(values)), values[keys % len(values)], np.bincount(kind)
