"""Dask: workers reduce whole dates to sums per step, and only those sums come back."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd

from overlapstats.evaluation.partition import AHEAD_COLUMNS, ModelSums, Partition, Parts, Reduction, TableFacts
from overlapstats.evaluation.screens import Screens
from overlapstats.labels.clock import UNKNOWN, is_elapsed, read_times
from overlapstats.labels.horizons import own_stops
from overlapstats.labels.labels import Labels
from overlapstats.labels.timeline import Timeline
from overlapstats.rows.outputs import Scoring
from overlapstats.rows.rows import Rows
from overlapstats.support.frames import Frame
from overlapstats.support.inputs import Array, distinct
from overlapstats.tables.partitioned import Partitioned
from overlapstats.tables.roles import Keys, Roles

_GRID_CELLS = 2**22  # entities times steps that are unpacked at a time


@dataclass(frozen=True)
class _Survey:
    """A partition's distinct times, its entities, and one bit for each of those at each time."""

    times: pd.Series
    entities: pd.Index
    present: Array


def _survey(keys: Keys, with_entities: bool, part: pd.DataFrame) -> _Survey:
    frame = Frame(part.reset_index(drop=True))
    # The labels will refuse a missing key, and name it.
    if not with_entities or not len(part) or any(frame[name].hasnans for name in keys.columns):
        return _Survey(frame[keys.time].drop_duplicates(), pd.Index([]), np.empty(0))
    entity, names = frame.codes(keys.entity)
    time, times = frame.codes([keys.time])
    grid = np.zeros((len(names), len(times)), bool)
    grid[entity, time] = True
    return _Survey(pd.Series(times), names, np.packbits(grid, axis=1))


@dataclass(frozen=True)
class _Gaps:
    """The entities that miss some steps between their first and last, with one bit for each occupied step."""

    entities: pd.Index
    present: Array
    occupied: Array
    horizon: int

    @classmethod
    def of(cls, surveys: list[_Survey], steps: list[Array], horizon: int) -> _Gaps | None:
        if not all(len(each.entities) for each in surveys):  # a key is missing
            return None
        entities = pd.Index(np.concatenate([np.asarray(each.entities) for each in surveys])).unique()
        is_balanced = all(np.bitwise_count(each.present).sum() == len(entities) * len(each.times) for each in surveys)
        if is_balanced:
            return None
        occupied = distinct(np.concatenate(steps))[0]
        places = [
            (entities.get_indexer(each.entities), np.searchsorted(occupied, own))
            for each, own in zip(surveys, steps, strict=True)
        ]
        size = max(_GRID_CELLS // len(occupied), 1)
        gappy = []
        bits = []
        for first in range(0, len(entities), size):
            grid = np.zeros((min(size, len(entities) - first), len(occupied)), bool)
            for each, (rows, ranks) in zip(surveys, places, strict=True):
                mine = (rows >= first) & (rows < first + size)
                grid[np.ix_(rows[mine] - first, ranks)] |= (
                    np.unpackbits(each.present[mine], axis=1, count=len(ranks)) > 0
                )
            has_gap = (grid[:, 1:] > grid[:, :-1]).sum(axis=1) + grid[:, 0] > 1
            gappy.append(first + np.flatnonzero(has_gap))
            bits.append(np.packbits(grid[has_gap], axis=1))
        found = entities.take(np.concatenate(gappy))
        return cls(found, np.concatenate(bits), occupied, horizon) if len(found) else None

    def _window(self, entities: Array, first: int, last: int) -> Array:
        """Presence from step `first` on, far enough past `last` to hold every label's end."""
        reach = 2 * self.horizon
        present = self.present[entities]
        while True:
            stop = (last + reach) // 8 + 1
            grid = np.unpackbits(present[:, first // 8 : stop], axis=1)[:, first % 8 :]
            unsettled = (grid[:, last - first + 1 :].sum(axis=1) < self.horizon) & present[:, stop:].any(axis=1)
            if not unsettled.any():
                return grid
            reach *= 2

    def __call__(self, labels: Labels) -> Array:
        assert labels.entities is not None
        entity = self.entities.get_indexer(labels.entities.names)[labels.entities.codes]
        rank = np.searchsorted(self.occupied, labels.step)
        stops = labels.step + self.horizon
        first = int(rank.min())
        last = int(rank.max())
        size = max(_GRID_CELLS // (last - first + 1 + self.horizon), 1)
        for low in range(0, len(self.entities), size):
            rows = np.flatnonzero((entity >= low) & (entity < low + size))
            if len(rows):
                grid = self._window(np.arange(low, min(low + size, len(self.entities))), first, last)
                owner, place = np.nonzero(grid)
                found = own_stops(self.occupied[first + place], owner, self.horizon, self.occupied)
                keys = (entity[rows] - low) * grid.shape[1] + rank[rows] - first
                stops[rows] = found[np.searchsorted(owner * grid.shape[1] + place, keys)]
        return stops


def _on_partition[Result](
    function: Callable[[Partition], Result], roles: Roles, facts: TableFacts, part: pd.DataFrame
) -> Result | None:
    return function(Partition(Frame(part.reset_index(drop=True)), roles, facts)) if len(part) else None


class OnCluster:
    """A Dask table, reduced on whichever scheduler is current."""

    def __init__(self, frame: Partitioned, roles: Roles, facts: TableFacts) -> None:
        self.frame = frame
        self.roles = roles
        self.facts = replace(facts, at_once=len(roles.models))
        self._spanning: list[Hashable] = []
        self._share_spanning = 1.0
        clusters = roles.keys.clusters
        if clusters:
            names = Frame(frame.distinct(*clusters).reset_index(drop=True)).codes(clusters)[1]
            self.facts = replace(self.facts, clusters=names.sort_values())
        else:
            self._find_steps()

    def _find_steps(self) -> None:
        keys = self.roles.keys
        calendar = self.facts.calendar
        in_steps = keys.end is None and not is_elapsed(keys.horizon)
        entity = keys.entity if in_steps else ()
        surveys = self.frame.map(partial(_survey, keys, bool(entity)), keys.time, *entity)
        surveys = [each for each in surveys if len(each.times)]
        times = pd.concat([each.times for each in surveys], ignore_index=True)
        # The distinct times alone settle the clock, and raise the errors that the whole table would.
        ticks, clock = read_times("time", times)
        frame = Frame(pd.DataFrame({"time": times, "end": clock.show(ticks + (ticks != UNKNOWN))}))
        grid = replace(keys, time="time", entity=())
        labels = (grid if in_steps else replace(grid, end="end", horizon=None)).labels(frame, calendar)
        shared = pd.Series(labels.step).duplicated(keep=False).to_numpy()
        if calendar is not None and times[shared].nunique() > len(np.unique(labels.step[shared])):
            raise ValueError("On Dask, time must hold one stamp per calendar step. Round the times to days first.")
        self._spanning = times[shared].drop_duplicates().tolist()
        self._share_spanning = shared.mean()
        stops = None
        if entity and labels.stated_steps:
            steps = np.split(labels.step, np.cumsum([len(each.times) for each in surveys])[:-1])
            stops = _Gaps.of(surveys, steps, labels.stated_steps)
        self.facts = replace(self.facts, calendar=labels.clock, stops=stops)

    def _partitions(self, columns: list[Hashable]) -> list[Any]:
        """Partitions that each hold whole dates, or whole entities. Only those that span partitions are moved."""
        table = self.frame.table[columns]
        time = self.roles.keys.time
        if self.roles.keys.clusters:
            return list(table.shuffle(list(self.roles.keys.clusters)).to_delayed())
        if not self._spanning:
            return list(table.to_delayed())
        spans = table[time].isin(self._spanning)
        moved = table[spans].shuffle(time, npartitions=math.ceil(table.npartitions * self._share_spanning))
        return [*table[~spans].to_delayed(), *moved.to_delayed()]

    def _run[Result](
        self, function: Callable[[Partition], Result], facts: TableFacts, by: Hashable = None
    ) -> list[Result]:
        import dask

        roles = self.roles
        groupings = by if isinstance(by, tuple) else (by,)
        # Other columns are read only where they might tell repeated rows apart.
        unused = roles.unused if not roles.keys.entity or roles.stacking else ()
        roles = replace(roles, unused=unused, fold=roles.fold if "fold" in groupings else None)
        outputs = [key for each in roles.models.values() for key in each.columns]
        groups = map(self.frame.find, (*groupings, *AHEAD_COLUMNS))
        wanted = {*roles.columns, roles.fold, *groups, *unused, *outputs}
        task = dask.delayed(partial(_on_partition, function, roles, facts), pure=False)
        found = dask.compute(*map(task, self._partitions([name for name in self.frame.names if name in wanted])))
        return [each for each in found if each is not None]

    def parts(self, scoring: Scoring) -> Parts:
        def run[Result](function: Callable[[Rows], Result]) -> list[Result]:
            return self._run(lambda partition: function(partition.rows(scoring)), self.facts)

        timelines = self._run(lambda partition: partition.labels.by_step().timeline, self.facts)
        return Parts(run, Timeline.join(cast(list[Timeline], timelines))[1])

    def reduce(self, scorings: dict[str, Scoring], by: Hashable = None) -> Reduction:
        roles = self.roles
        keys = roles.keys
        facts = self.facts
        for metric in (each.metric for each in scorings.values()):
            if facts.splits_steps(metric) or metric.unit == "sample":
                need = "global ranks of all rows" if metric.unit == "sample" else "single rows, under this method"
                raise ValueError(
                    f"metrics: {metric.name} needs {need}, which partitions cannot give. "
                    "Use rank_ic or the default method, or evaluate frame.compute() in memory."
                )
        if "step" in (by if isinstance(by, tuple) else (by,)) and keys.end is not None:
            pairs = self.frame.distinct(keys.time, keys.end)
            facts = replace(
                facts, times=(read_times("time", pairs[keys.time])[0], read_times("end", pairs[keys.end])[0])
            )
        parts = self._run(lambda partition: partition.reduce(scorings, by), facts, by)
        timeline, order = Timeline.join([part.timeline for part in parts])
        sums = {key: ModelSums.join([part.sums[key] for part in parts], order, roles.baseline) for key in scorings}
        screens = Screens.join([part.screens for part in parts if part.screens]) if by is None else None
        return Reduction(timeline, sums, screens, list({name for part in parts for name in part.unscaled}))
