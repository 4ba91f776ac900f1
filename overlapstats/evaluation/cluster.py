"""Dask: workers reduce whole dates to sums per step, and only those sums come back."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.evaluation.partition import ModelSums, Partition, Reading, Reduction, Whole
from overlapstats.evaluation.screens import Screens
from overlapstats.labels.clock import UNKNOWN, is_elapsed, read_times
from overlapstats.labels.horizons import own_stops
from overlapstats.labels.labels import Labels
from overlapstats.labels.timeline import Timeline
from overlapstats.support.frames import Frame
from overlapstats.support.inputs import Array, distinct
from overlapstats.tables.layout import Layout
from overlapstats.tables.partitioned import Partitioned

_GRID_CELLS = 2**22  # entities times steps that are unpacked at a time


def _survey(layout: Layout, with_entities: bool, part: pd.DataFrame) -> tuple[pd.Series, pd.Index | None, Array | None]:
    """A partition's distinct times and, if asked, its entities and one bit for each of those at each time."""
    frame = Frame(part.reset_index(drop=True))
    if not with_entities or not len(part):
        return frame[layout.time].drop_duplicates(), None, None
    (entity, names), (time, times) = frame.codes(layout.entity), pd.factorize(frame[layout.time], use_na_sentinel=False)
    grid = np.zeros((len(names), len(times)), bool)
    grid[entity, time] = True
    return pd.Series(times), names, np.packbits(grid, axis=1)


@dataclass(frozen=True)
class _Gaps:
    """The entities that miss some steps between their first and last, with one bit for each occupied step."""

    entities: pd.Index
    present: Array
    occupied: Array
    horizon: int

    @classmethod
    def of(cls, surveys: list[Any], steps: list[Array], horizon: int) -> "_Gaps | None":
        occupied = distinct(np.concatenate(steps))[0]
        entities = pd.Index(np.concatenate([np.asarray(names) for _, names, _ in surveys])).unique()
        places = [
            (entities.get_indexer(names), np.searchsorted(occupied, own))
            for (_, names, _), own in zip(surveys, steps, strict=True)
        ]
        size, gappy, bits = max(_GRID_CELLS // len(occupied), 1), [], []
        for first in range(0, len(entities), size):
            grid = np.zeros((min(size, len(entities) - first), len(occupied)), bool)
            for (_, _, packed), (rows, ranks) in zip(surveys, places, strict=True):
                mine = (rows >= first) & (rows < first + size)
                grid[np.ix_(rows[mine] - first, ranks)] |= np.unpackbits(packed[mine], axis=1, count=len(ranks)) > 0
            has_gap = (grid[:, 1:] > grid[:, :-1]).sum(axis=1) + grid[:, 0] > 1
            gappy.append(first + np.flatnonzero(has_gap))
            bits.append(np.packbits(grid[has_gap], axis=1))
        found = entities.take(np.concatenate(gappy))
        return cls(found, np.concatenate(bits), occupied, horizon) if len(found) else None

    def _window(self, entities: Array, first: int, last: int) -> Array:
        """Presence from step `first` on, far enough past `last` to hold every label's end."""
        reach, present = 2 * self.horizon, self.present[entities]
        while True:
            stop = (last + reach) // 8 + 1
            grid = np.unpackbits(present[:, first // 8 : stop], axis=1)[:, first % 8 :]
            unsettled = (grid[:, last - first + 1 :].sum(axis=1) < self.horizon) & present[:, stop:].any(axis=1)
            if not unsettled.any():
                return grid
            reach *= 2

    def __call__(self, labels: Labels) -> Array:
        assert labels.entities is not None
        entity, rank = (
            self.entities.get_indexer(labels.entities.names)[labels.entities.codes],
            np.searchsorted(self.occupied, labels.step),
        )
        stops, first, last = labels.step + self.horizon, int(rank.min()), int(rank.max())
        size = max(_GRID_CELLS // (last - first + 1 + self.horizon), 1)
        for low in range(0, len(self.entities), size):
            if len(rows := np.flatnonzero((entity >= low) & (entity < low + size))):
                grid = self._window(np.arange(low, min(low + size, len(self.entities))), first, last)
                owner, place = np.nonzero(grid)
                found = own_stops(self.occupied[first + place], owner, self.horizon, self.occupied)
                keys = (entity[rows] - low) * grid.shape[1] + rank[rows] - first
                stops[rows] = found[np.searchsorted(owner * grid.shape[1] + place, keys)]
        return stops


def _reduce(
    layout: Layout, whole: Whole, readings: dict[str, Reading], by: Hashable, part: pd.DataFrame
) -> Reduction | None:
    return Partition(Frame(part.reset_index(drop=True)), layout, whole).reduce(readings, by) if len(part) else None


class OnCluster:
    """A Dask table, reduced on whichever scheduler is current."""

    def __init__(self, frame: Partitioned, layout: Layout, whole: Whole) -> None:
        self.frame, self.layout = frame, layout
        self.whole = replace(whole, at_once=len(layout.models))
        self._spanning: list[Any] = []
        self._share_spanning = 1.0
        if layout.clusters:
            names = Frame(frame.distinct(*layout.clusters).reset_index(drop=True)).codes(layout.clusters)[1]
            self.whole = replace(self.whole, clusters=names.sort_values())
        else:
            self._find_steps()

    def _find_steps(self) -> None:
        layout, calendar = self.layout, self.whole.calendar
        in_steps = layout.end is None and not is_elapsed(layout.horizon)
        counted = bool(layout.entity) and in_steps
        surveys = self.frame.map(partial(_survey, layout, counted), layout.time, *(layout.entity if counted else ()))
        surveys = [each for each in surveys if len(each[0])]
        times = pd.concat([each[0] for each in surveys], ignore_index=True)
        # The distinct times alone settle the clock, and raise the errors that the whole table would.
        ticks, clock = read_times("time", times)
        frame = Frame(pd.DataFrame({"time": times, "end": clock.show(ticks + (ticks != UNKNOWN))}))
        grid = replace(
            layout,
            time="time",
            end=None if in_steps else "end",
            horizon=layout.horizon if in_steps else None,
            entity=(),
        )
        labels = grid.labels(frame, calendar)
        shared = pd.Series(labels.step).duplicated(keep=False).to_numpy()
        if calendar is not None and times[shared].nunique() > len(np.unique(labels.step[shared])):
            raise ValueError("On Dask, time must hold one stamp per calendar step. Round the times to days first.")
        self._spanning, self._share_spanning = times[shared].drop_duplicates().tolist(), shared.mean()
        stops = None
        if counted:
            steps = np.split(labels.step, np.cumsum([len(each[0]) for each in surveys])[:-1])
            stops = _Gaps.of(surveys, steps, int(layout.horizon) + (layout.closed == "both"))  # type: ignore[arg-type]
        self.whole = replace(self.whole, calendar=labels.clock, stops=stops)

    def _partitions(self, columns: list[Hashable]) -> list[Any]:
        """Partitions that each hold whole dates, or whole entities. Only those that span partitions are moved."""
        table, time = self.frame.table[columns], self.layout.time
        if self.layout.clusters:
            return list(table.shuffle(list(self.layout.clusters)).to_delayed())
        if not self._spanning:
            return list(table.to_delayed())
        spans = table[time].isin(self._spanning)
        moved = table[spans].shuffle(time, npartitions=math.ceil(table.npartitions * self._share_spanning))
        return [*table[~spans].to_delayed(), *moved.to_delayed()]

    def reduce(self, readings: dict[str, Reading], by: Hashable = None) -> Reduction:
        import dask

        layout, whole = self.layout, self.whole
        for each in readings.values():
            if each.by_row or each.metric.unit == "sample":
                need = "single rows, under this method" if each.by_row else "global ranks of all rows"
                raise ValueError(
                    f"metrics: {each.metric.name} needs {need}, which partitions cannot give. "
                    "Use rank_ic or the default method, or evaluate frame.compute() in memory."
                )
        if by == "step" and layout.end is not None:
            pairs = self.frame.distinct(layout.time, layout.end)
            starts, ends = (read_times(name, pairs[name])[0] for name in (layout.time, layout.end))
            whole = replace(whole, times=(starts, ends))
        # Other columns are read only where they might tell repeated rows apart.
        unused = layout.unused if not layout.entity or layout.prediction is not None else ()
        outputs = (key for each in layout.models.values() for key in (each.point, *(each.others or {}).values()))
        wanted = {*layout.roles, layout.fold if by == "fold" else self.frame.find(by), *unused, *outputs}
        layout = replace(layout, unused=unused, fold=layout.fold if by == "fold" else None)
        task = dask.delayed(partial(_reduce, layout, whole, readings, by), pure=False)
        parts = dask.compute(*map(task, self._partitions([name for name in self.frame.names if name in wanted])))
        parts = [part for part in parts if part is not None]
        timeline, order = Timeline.join([part.timeline for part in parts])
        sums = {key: ModelSums.join([part.sums[key] for part in parts], order, layout.baseline) for key in readings}
        return Reduction(timeline, sums, Screens.join([part.screens for part in parts]) if by is None else None)
