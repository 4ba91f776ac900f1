"""Dask: workers reduce whole dates to sums per step, and only those sums come back."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.clock import UNKNOWN, read_times
from overlapstats.frames.layout import Layout, as_table, check_duplicates
from overlapstats.frames.reduction import ModelSums, read_data, reduce_models
from overlapstats.frames.source import Summary
from overlapstats.horizons import own_stops
from overlapstats.inputs import Array, distinct
from overlapstats.labels import Labels
from overlapstats.metrics import Metric
from overlapstats.scoring.sums import Sums
from overlapstats.steps import Overlap, Steps, independent_labels


def is_on_cluster(frame: Any) -> bool:
    return hasattr(type(frame), "to_delayed")


def index_as_column(frame: Any) -> Any:
    """A Dask table whose named index, which may hold its times, is one of its columns."""
    return frame if frame.index.name in (None, *frame.columns) else frame.reset_index()


def first_rows(frame: Any) -> Any:
    """Some rows, from which the columns' roles are settled."""
    heads = (part.map_partitions(lambda rows: rows.head(1000)).compute() for part in frame.partitions)
    return next((head for head in heads if len(head)), pd.DataFrame())


def _survey(part: Any, layout: Layout) -> tuple[Any, set[Any]]:
    """A partition's distinct times, and the models that it has values for."""
    return part[layout.time].drop_duplicates(), {name for name, key in layout.models.items() if part[key].notna().any()}


def _counted(step: Array, stop: Array, count: Array | None = None) -> Any:
    """Each distinct (step, stop) with its number of rows, in order."""
    (steps, first), (lengths, second) = distinct(step), distinct(stop - step)
    keys, codes = distinct(first * len(lengths) + second)
    start = steps[keys // len(lengths)]
    return np.array([start, start + lengths[keys % len(lengths)], np.bincount(codes, count).astype(np.int64)])


@dataclass(frozen=True)
class _Reduced:
    """What a partition returns. `present` has one bit for each of its `entities` at each of its `steps`."""

    rows: int
    steps: Array
    labels: Array
    entities: Any
    present: Array | None
    sums: list[list[ModelSums]]


def _reduce(
    part: Any, layout: Layout, calendar: Any, metrics: list[Metric], nan_policy: str, absent: Any
) -> _Reduced | None:
    if not len(part):
        return None
    table = as_table(part.reset_index(drop=True))
    labels = layout.labels(table, calendar, nan_policy == "omit")
    check_duplicates(table, layout, labels)
    data = read_data(table, layout, labels, nan_policy)
    steps, rank = distinct(labels.step)
    entities, present = None, None
    if labels.entity_codes is not None:
        entities = pd.unique(table[layout.entity])
        grid = np.zeros((len(entities), len(steps)), bool)
        grid[labels.entity_codes, rank] = True
        present = np.packbits(grid, axis=1)
    # One model a block, so that partitions of any size give blocks that line up.
    sums = [list(reduce_models(metric, data, absent, 1)) for metric in metrics]
    return _Reduced(len(part), steps, _counted(labels.step, labels.stop), entities, present, sums)


def _entity_labels(parts: list[_Reduced], entities: Any, occupied: Array, horizon: int) -> Iterator[Array]:
    """Labels that end at their own entity's later step, a batch of entities at a time."""
    places = [(entities.get_indexer(part.entities), np.searchsorted(occupied, part.steps)) for part in parts]
    size = max(2**21 // len(occupied), 1)
    for first in range(0, len(entities), size):
        grid = np.zeros((size, len(occupied)), bool)
        for part, (rows, ranks) in zip(parts, places, strict=True):
            assert part.present is not None
            mine = (rows >= first) & (rows < first + size)
            grid[np.ix_(rows[mine] - first, ranks)] = np.unpackbits(part.present[mine], axis=1, count=len(ranks))
        entity, rank = np.nonzero(grid)
        yield _counted(occupied[rank], own_stops(occupied[rank], entity, horizon, occupied))


class OnCluster:
    """A Dask DataFrame, reduced once for all metrics on whichever scheduler is current."""

    def __init__(self, frame: Any, layout: Layout, metrics: list[Metric], calendar: Any, nan_policy: str) -> None:
        import dask

        if pooled := [metric.name for metric in metrics if metric.unit == "sample"]:
            raise ValueError(
                f"metrics: {pooled[0]} needs global ranks of all rows, which partitions cannot give. "
                "Use rank_ic, or evaluate frame.compute() in memory."
            )
        used = [layout.time, layout.end, layout.entity, layout.y, layout.weights, *layout.models.values()]
        frame = frame[[name for name in dict.fromkeys(used) if name is not None]]
        surveys = dask.compute(*(dask.delayed(_survey)(part, layout) for part in frame.to_delayed()))
        times = pd.concat([each for each, _ in surveys if len(each)], ignore_index=True)
        absent = frozenset(layout.models).difference(*(seen for _, seen in surveys))
        # The distinct times alone settle the clock, and raise the errors that the whole table would.
        horizon = layout.horizon if layout.end is None else pd.Timedelta(1) if times.dtype.kind not in "iuf" else None
        ticks = read_times("time", times)[0]
        grid = Labels(
            times, horizon=horizon, end=ticks + (ticks != UNKNOWN) if horizon is None else None, calendar=calendar
        )
        shared = pd.Series(grid.step).duplicated(keep=False).to_numpy()
        if calendar is not None and times[shared].nunique() > len(np.unique(grid.step[shared])):
            raise ValueError("On Dask, time must hold one stamp per calendar step. Round the times to days first.")
        partitions = frame.to_delayed()
        if shared.any():  # only the dates that span partitions move
            spans = frame[layout.time].isin(times[shared].drop_duplicates().tolist())
            moved = frame[spans].shuffle(layout.time, npartitions=math.ceil(frame.npartitions * shared.mean()))
            partitions = [*frame[~spans].to_delayed(), *moved.to_delayed()]
        task = dask.delayed(lambda part: _reduce(part, layout, grid.clock, metrics, nan_policy, absent))
        self._parts = [part for part in dask.compute(*map(task, partitions)) if part is not None]
        self._metrics, self._order = metrics, np.argsort(np.concatenate([part.steps for part in self._parts]))
        self.summary = self._summarise(layout, grid)

    def _summarise(self, layout: Layout, grid: Labels) -> Summary:
        parts, entities = self._parts, None
        counted, occupied = [part.labels for part in parts], distinct(grid.step)[0]
        rows = sum(part.rows for part in parts)
        if layout.entity is not None:
            entities = pd.Index(np.concatenate([np.asarray(part.entities) for part in parts])).unique()
            if isinstance(layout.horizon, int | np.integer):
                horizon = int(layout.horizon) + (layout.closed == "both")
                balanced = [np.array([occupied, occupied + horizon, np.full(len(occupied), len(entities))])]
                is_balanced = rows == len(entities) * len(occupied)
                counted = balanced if is_balanced else list(_entity_labels(parts, entities, occupied, horizon))
        step, stop, count = _counted(*np.hstack(counted))
        lengths = stop - step
        overlap = Overlap.of(occupied, Steps.of(step).typical(lengths, count), grid.clock.time(occupied), grid.clock)
        span, size = (int(lengths.min()), int(lengths.max())), independent_labels(step, stop, count)
        return Summary(rows, overlap, None if entities is None else len(entities), span, size)

    def sums(self, metric: Metric) -> Iterator[ModelSums]:
        for blocks in zip(*(part.sums[self._metrics.index(metric)] for part in self._parts), strict=True):
            paired = [block.paired for block in blocks if block.paired is not None]
            any_missing = any(block.common for block in blocks)
            yield ModelSums(
                Sums.join([block.own for block in blocks], self._order),
                Sums.join(paired, self._order) if paired else None,
                Sums.join([block.common or block.own for block in blocks], self._order) if any_missing else None,
            )
