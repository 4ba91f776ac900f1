"""Some whole dates of a table, reduced to sums per step. A table in memory is the case of one partition."""

import hashlib
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.engine.sums import StepSums, sum_by_step
from overlapstats.evaluation.screens import Screens, screen
from overlapstats.labels.ahead import steps_ahead
from overlapstats.labels.clock import Clock, read_times
from overlapstats.labels.labels import Labels
from overlapstats.labels.timeline import Timeline
from overlapstats.metrics import Metric
from overlapstats.rows.columns import Columns
from overlapstats.rows.outputs import Scoring, class_positions
from overlapstats.rows.rows import Rows
from overlapstats.rows.scales import Scales, left_out
from overlapstats.support.frames import Frame
from overlapstats.support.inputs import Array, Column, in_both
from overlapstats.tables.long import check_repeats, spread_out
from overlapstats.tables.roles import Roles

AHEAD_COLUMNS = ("h", "horizon")
_PERIODS = {"year": "Y", "quarter": "Q", "month": "M"}


@dataclass(frozen=True)
class TableFacts:
    """What a partition must know of the whole table. In memory it can find most of that by itself.

    Attributes:
        omit: Rows with missing values are left out, and not refused.
        by_row: The method takes each row as an observation.
        calendar: The user's calendar, or the whole table's clock.
        stops: Corrects the labels' ends for steps that their entity misses in other partitions.
        clusters: The entities or clusters, if those are the observations.
        times: The distinct pairs of start and end.
        at_once: How many models to sum at a time, so that all partitions' blocks line up.
    """

    omit: bool
    by_row: bool
    calendar: Column | Clock | None
    scales: Scales | None
    stops: Callable[[Labels], Array] | None = None
    clusters: pd.Index | None = None
    times: tuple[Array, Array] | None = None
    at_once: int | None = None

    def splits_steps(self, metric: Metric) -> bool:
        return self.by_row and metric.unit != "step"


@dataclass(frozen=True)
class ModelSums:
    """Blocks of models on their own rows, on those shared with the baseline, and on those that all models have.

    If no value is missing, the first serve for all three, and the others are None.
    """

    own: list[StepSums]
    paired: list[StepSums] | None = None
    common: list[StepSums] | None = None

    def against(self, baseline: Hashable) -> list[StepSums]:
        if self.paired:
            return self.paired
        base = next(block for block in self.own if baseline in block.names).model(baseline)
        return [block.against(base) for block in self.own]

    @classmethod
    def join(cls, parts: list[ModelSums], order: Array, baseline: Hashable) -> ModelSums:
        def joined(lists: list[list[StepSums]]) -> list[StepSums]:
            return [StepSums.join(list(blocks), order) for blocks in zip(*lists, strict=True)]

        paired = joined([part.against(baseline) for part in parts]) if any(part.paired for part in parts) else None
        common = joined([part.common or part.own for part in parts]) if any(part.common for part in parts) else None
        return cls(joined([part.own for part in parts]), paired, common)


@dataclass(frozen=True)
class Reduction:
    """`unscaled` are the series that lack a scale at some rows."""

    timeline: Timeline
    sums: dict[str, ModelSums]
    screens: Screens | None
    unscaled: list[Hashable]


@dataclass(frozen=True)
class Parts:
    """One metric's rows, in parts that each hold whole steps. `run` gives a function's result for each part.

    `order` sorts the steps of all the parts, when they are side by side.
    """

    run: Callable[[Callable[[Rows], Any]], list[Any]]
    order: Array | None = None


class Partition:
    def __init__(self, frame: Frame, roles: Roles, facts: TableFacts, labels: Labels | None = None) -> None:
        self.frame = frame if roles.stacking is None else spread_out(frame, roles)
        self.roles = roles
        self.facts = facts
        self._unscaled: list[Hashable] = []
        self.labels = labels or self._labels()
        check_repeats(self.frame, roles, None if roles.keys.clusters else self.labels)

    def _labels(self) -> Labels:
        clusters = self.roles.keys.clusters
        if clusters:  # each takes the place of a step, and none overlaps another
            codes, names = self.frame.codes(clusters)
            if codes.min() < 0:
                raise ValueError(f"over: {clusters[0]!r} is missing at row {codes.argmin()}. Fill it in.")
            every = names.sort_values() if self.facts.clusters is None else self.facts.clusters
            return Labels(every.get_indexer(names)[codes], horizon=1, calendar=Clock())
        labels = self.roles.keys.labels(self.frame, self.facts.calendar, self.facts.omit)
        if self.facts.stops:
            labels.stop = self.facts.stops(labels)
        return labels

    def _numbers(self, key: Hashable | list[Hashable]) -> Array:
        """One column, or several side by side. A model that lacks what a metric reads has the key None."""
        if isinstance(key, list):
            return np.array([self._numbers(each) for each in key]).T
        return np.full(self.frame.n_rows, np.nan) if key is None else self.frame.numbers(key)

    def _groups(self, by: Hashable) -> pd.Series:
        frame = self.frame
        keys = self.roles.keys
        if isinstance(by, tuple):
            return pd.Series(pd.MultiIndex.from_arrays([self._groups(each).array for each in by]).to_flat_index())
        if by == "entity" and keys.entity:
            codes, names = frame.codes(keys.entity)
            order = names.argsort()
            # As a list, since pandas would take the categories of a categorical index in place of its values.
            in_order = pd.Index(names.take(order).tolist(), tupleize_cols=False)
            return pd.Series(pd.Categorical.from_codes(np.argsort(order)[codes], in_order))
        if frame.find(by) is not None or by not in ("step", *_PERIODS) or keys.time is None:
            return frame[frame.column("by", self.roles.fold if by == "fold" and self.roles.fold is not None else by)]
        start, clock = read_times("time", frame[keys.time])
        if by in _PERIODS:
            if not clock.dated:
                raise ValueError(
                    f"by={by!r} needs dates, but the times are integers. Add a column for it to the table."
                )
            dates = clock.show(start).tz_localize(None)
            return pd.Series(dates.year if by == "year" else dates.to_period(_PERIODS[str(by)]))
        if keys.timing.ahead is not None:
            return pd.to_numeric(frame[keys.timing.ahead], downcast="integer")
        if keys.end is None:
            return pd.Series(self.labels.stop - self.labels.step)
        ahead = steps_ahead(start, clock.read("end", frame[keys.end]), clock, self.facts.times)
        # Dates alone cannot tell 1, 2 and 4 quarters from 3, 6 and 12 months.
        stated = frame.first_of(*AHEAD_COLUMNS)
        in_quarters = stated is not None and frame.is_numeric(stated) and (3 * frame.numbers(stated) == ahead).all()
        return pd.Series(ahead // 3 if in_quarters else ahead)

    def _scale(self, power: int) -> Array:
        assert self.facts.scales is not None
        keys = self.roles.keys
        starts = clock = None
        if keys.time is not None and not keys.timing.one_series:
            starts, clock = read_times("time", self.frame[keys.timing.real_start or keys.time])
        entity = self.frame.codes(keys.entity) if keys.entity else None
        scale, self._unscaled = self.facts.scales.at(self.frame.n_rows, power, entity, starts, clock)
        left_out(self._unscaled, may_omit=self.facts.omit)
        return scale

    def _columns(self, scoring: Scoring, order: Array | None, read: dict[str, Columns]) -> dict[str, Columns]:
        """A metric's columns in time order. `read` keeps them for the next metric."""

        def in_order(argument: str, keys: Mapping[Hashable, Hashable | list[Hashable]]) -> Columns:
            name = f"{argument} {keys}"
            if name not in read:
                read[name] = Columns(
                    argument, list(map(self._numbers, keys.values())), list(keys), False, order=order
                ).in_order()
            return read[name]

        def worked_out(argument: str, values: Array) -> Columns:
            return Columns(argument, [values], [argument], False, order=order).in_order()

        y = self.roles.y
        found = {"prediction": in_order("models", scoring.columns)}
        if scoring.classes is not None:
            found["y"] = worked_out("y", class_positions(self.frame[y], scoring.classes))
        elif y is not None:
            found["y"] = in_order("y", {y: y})
        if self.roles.weights is not None:
            found["weights"] = in_order("weights", {self.roles.weights: self.roles.weights})
        if scoring.smaller is not None:
            found["smaller"] = in_order("baseline", {self.roles.baseline: scoring.smaller})
        if scoring.metric.reads.scale_power:
            found["scale"] = worked_out("scale", self._scale(scoring.metric.reads.scale_power))
        return found

    def _sums(self, scoring: Scoring, rows: Rows) -> ModelSums:
        def summed(rows: Rows) -> list[StepSums]:
            return list(sum_by_step(scoring.metric, rows, self.facts.at_once))

        own = summed(rows)
        if all(block.complete for block in own):
            return ModelSums(own)
        models = rows.columns["prediction"]
        empty = self.roles.empty | scoring.lacking
        shared = None
        for name, values in zip(models.names, models.data, strict=True):
            if name not in empty and np.isnan(values.sum()):
                shared = in_both(shared, np.asarray(~np.isnan(values.reshape(len(values), -1)).any(axis=1)))
        if shared is None and not empty:  # only outcomes are missing, and that is so for every model
            return ModelSums(own)
        baseline = self.roles.baseline
        paired = None
        if baseline is not None:
            base = replace(models, data=[models.data[models.names.index(baseline)]], names=[baseline])
            paired = summed(replace(rows, columns=rows.columns | {"baseline": base}))
        common = None if shared is None else summed(replace(rows, usable=in_both(rows.usable, shared)))
        return ModelSums(own, paired, common)

    def rows(self, scoring: Scoring) -> Rows:
        order = self.labels.by_step()
        return Rows.of(self._columns(scoring, order.rows, {}), order, self.facts.omit, scoring.levels)

    def parts(self, scoring: Scoring) -> Parts:
        rows = self.rows(scoring)
        return Parts(lambda function: [function(rows)])

    def reduce(self, scorings: dict[str, Scoring], by: Hashable = None) -> Reduction:
        """Every metric's sums, by step and within the groups of `by`."""
        order = self.labels.by_step(None if by is None else self._groups(by))
        read: dict[str, Columns] = {}
        sums = {}
        for key, scoring in scorings.items():
            rows = Rows.of(self._columns(scoring, order.rows, read), order, self.facts.omit, scoring.levels)
            sums[key] = self._sums(scoring, rows.by_row() if self.facts.splits_steps(scoring.metric) else rows)
        assert isinstance(order.timeline, Timeline)
        screens = screen(self.frame, self.roles, self.labels) if by is None else None
        return Reduction(order.timeline, sums, screens, self._unscaled)

    @cached_property
    def fingerprint(self) -> str:
        """SHA-256 of the label intervals, outcomes and predictions, in the table's row order."""
        keys = [key for key in (self.roles.y, self.roles.weights) if key is not None]
        keys += [key for each in self.roles.models.values() for key in each.columns]
        digest = hashlib.sha256()
        for array in (*self.labels.ticks[:2], *map(self._numbers, keys)):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()
