"""Some whole dates of a table, reduced to sums per step. A table in memory is the case of one partition."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from overlapstats.evaluation.screens import Screens, screen
from overlapstats.inference.data import Data, both, in_time_order
from overlapstats.inference.forecasts import class_positions
from overlapstats.inference.scales import Scales
from overlapstats.inference.sums import StepSums, sum_by_step
from overlapstats.labels.ahead import steps_ahead
from overlapstats.labels.clock import Clock, read_times
from overlapstats.labels.labels import Labels
from overlapstats.labels.timeline import Timeline
from overlapstats.metrics import Metric
from overlapstats.support.frames import Frame
from overlapstats.support.inputs import Array, Columns, floats
from overlapstats.tables.layout import Layout
from overlapstats.tables.long import check_repeats, spread_out

_PERIODS = {"year": "Y", "quarter": "Q", "month": "M"}


@dataclass(frozen=True)
class Reading:
    """A metric with the columns that it reads of each model, and what those stand for."""

    metric: Metric
    columns: dict[Hashable, Any]
    levels: Array | None
    by_row: bool


@dataclass(frozen=True)
class Whole:
    """What a partition must know of the whole table. In memory it can find most of that by itself.

    Attributes:
        calendar: The user's calendar, or the whole table's clock.
        stops: Corrects the labels' ends for steps that their entity misses in other partitions.
        clusters: The entities or clusters, if those are the observations.
        times: The distinct pairs of start and end.
        at_once: How many models to sum at a time, so that all partitions' blocks line up.
    """

    omit: bool = True
    calendar: Any = None
    scales: Scales | None = None
    stops: Callable[[Labels], Array] | None = None
    clusters: pd.Index | None = None
    times: tuple[Array, Array] | None = None
    at_once: int | None = None


@dataclass(frozen=True)
class ModelSums:
    """Blocks of models on their own rows, on those shared with the baseline, and on those that all models have.

    If no value is missing, the first serve for all three, and the others are None.
    """

    own: list[StepSums]
    paired: list[StepSums] | None = None
    common: list[StepSums] | None = None

    def baseline(self, name: Hashable) -> StepSums:
        return next(block for block in self.own if name in block.names).model(name)

    @classmethod
    def join(cls, parts: list["ModelSums"], order: Array, baseline: Hashable) -> "ModelSums":
        def joined(lists: list[list[StepSums]]) -> list[StepSums]:
            return [StepSums.join(list(blocks), order) for blocks in zip(*lists, strict=True)]

        paired = common = None
        if any(part.paired for part in parts):
            paired = joined(
                [part.paired or [each.against(part.baseline(baseline)) for each in part.own] for part in parts]
            )
        if any(part.common for part in parts):
            common = joined([part.common or part.own for part in parts])
        return cls(joined([part.own for part in parts]), paired, common)


@dataclass(frozen=True)
class Reduction:
    timeline: Timeline
    sums: dict[str, ModelSums]
    screens: Screens | None


class Partition:
    def __init__(self, frame: Frame, layout: Layout, whole: Whole, labels: Labels | None = None) -> None:
        self.frame = frame if layout.prediction is None else spread_out(frame, layout)
        self.layout, self.whole = layout, whole
        self.labels = labels or self._labels()
        check_repeats(self.frame, layout, None if layout.clusters else self.labels.step)

    def _labels(self) -> Labels:
        if self.layout.clusters:  # each takes the place of a step, and none overlaps another
            codes, names = self.frame.codes(self.layout.clusters)
            if codes.min() < 0:
                raise ValueError(f"over: {self.layout.clusters[0]!r} is missing at row {codes.argmin()}. Fill it in.")
            every = names.sort_values() if self.whole.clusters is None else self.whole.clusters
            return Labels(every.get_indexer(names)[codes], horizon=1, calendar=Clock())
        labels = self.layout.labels(self.frame, self.whole.calendar, self.whole.omit)
        if self.whole.stops:
            labels.stop = self.whole.stops(labels)
        return labels

    def _floats(self, key: Any) -> Array:
        if isinstance(key, list):
            return np.array([self._floats(each) for each in key]).T
        return floats(f"column {key!r}", self.frame[key])

    def _classes(self, classes: Array, key: Hashable) -> Array:
        return class_positions(self.frame[key], classes)

    def _groups(self, by: Hashable) -> pd.Series:
        frame, layout = self.frame, self.layout
        if by == "entity" and layout.entity:
            codes, names = frame.codes(layout.entity)
            return pd.Series(pd.Categorical.from_codes(codes, names).reorder_categories(names.sort_values()))
        if frame.find(by) is None and (by == "step" or by in _PERIODS) and layout.time is not None:
            start, clock = read_times("time", frame[layout.time])
            if by in _PERIODS and not clock.dated:
                raise ValueError(
                    f"by={by!r} needs dates, but the times are integers. Add a column for it to the table."
                )
            if by in _PERIODS:
                dates = clock.show(start).tz_localize(None)
                return pd.Series(dates.year if by == "year" else dates.to_period(_PERIODS[str(by)]))
            if layout.end is None:
                return pd.Series(self.labels.stop - self.labels.step)
            end = clock.read("end", frame[layout.end])
            return pd.Series(steps_ahead(start, end, clock, self.whole.times))
        return frame[frame.column("by", layout.fold if by == "fold" and layout.fold is not None else by)]

    def _scale(self, power: int) -> Array:
        assert self.whole.scales is not None
        layout, frame = self.layout, self.frame
        starts, clock = (
            (None, None)
            if layout.time is None or layout.one_series
            else read_times("time", frame[layout.known_at or layout.time])
        )
        return self.whole.scales.at(
            frame.n_rows, power, frame.codes(layout.entity) if layout.entity else None, starts, clock
        )

    def _data(self, reading: Reading, rows: Data, order: Array | None, read: dict[str, Columns]) -> Data:
        """`read` keeps the columns that are already in time order, for the next metric."""

        def columns(argument: str, keys: dict[Hashable, Any], get: Callable[[Any], Array] = self._floats) -> Columns:
            if (name := f"{argument} {keys}") not in read:
                found = Columns(argument, [get(key) for key in keys.values()], list(keys), False, order=order)
                read[name] = found.in_order()
            return read[name]

        layout, levels = self.layout, reading.levels
        found = {"prediction": columns("models", reading.columns)}
        found |= {
            role: columns(role, {key: key})
            for role, key in (("y", layout.y), ("weights", layout.weights))
            if key is not None
        }
        if reading.metric.outputs == "classes" and found["prediction"].outputs > 1 and levels is not None:
            found["y"] = columns("y", {"classes": layout.y}, partial(self._classes, levels))
            levels = np.arange(len(levels))
        if reading.metric.scale_power:
            found["scale"] = columns("scale", {"scale": reading.metric.scale_power}, self._scale)
        if "weights" in found and (found["weights"].data[0] < 0).any():
            raise ValueError(f"weights must be zero or more; the least is {np.nanmin(found['weights'].data[0]):g}.")
        data = replace(rows, columns=found, levels=levels)
        return data.by_row() if reading.by_row else data

    def _sums(self, metric: Metric, data: Data) -> ModelSums:
        def summed(data: Data) -> list[StepSums]:
            return list(sum_by_step(metric, data, 1 if models.outputs > 1 else self.whole.at_once))

        models, baseline = data.columns["prediction"], self.layout.baseline
        own = summed(data)
        if all(block.complete for block in own):
            return ModelSums(own)
        shared = None
        for name, values in zip(models.names, models.data, strict=True):
            if name not in self.layout.empty and np.isnan(values.sum()):
                shared = both(shared, ~np.isnan(values.reshape(len(values), -1)).any(axis=1))
        if shared is None and not self.layout.empty:  # only outcomes are missing, and that is so for every model
            return ModelSums(own)
        paired = None
        if baseline is not None:
            base = replace(models, data=[models.data[models.names.index(baseline)]], names=[baseline])
            paired = summed(replace(data, columns=data.columns | {"baseline": base}))
        return ModelSums(
            own, paired, None if shared is None else summed(replace(data, usable=both(data.usable, shared)))
        )

    def reduce(self, readings: dict[str, Reading], by: Hashable = None) -> Reduction:
        """Every metric's sums, by step and within the groups of `by`."""
        placeholder = Columns("rows", [self.labels.step], ["rows"], True)
        rows = in_time_order(
            {"rows": placeholder}, self.labels, self.whole.omit, None if by is None else self._groups(by)
        )
        order, read = rows.columns["rows"].order, dict[str, Columns]()
        sums = {key: self._sums(each.metric, self._data(each, rows, order, read)) for key, each in readings.items()}
        assert isinstance(rows.timeline, Timeline)
        return Reduction(rows.timeline, sums, screen(self.frame, self.layout) if by is None else None)

    @cached_property
    def fingerprint(self) -> str:
        """SHA-256 of the label intervals, outcomes and predictions, in the table's row order."""
        keys = [self.layout.y, self.layout.weights]
        keys += [key for each in self.layout.models.values() for key in (each.point, *(each.others or {}).values())]
        digest = hashlib.sha256()
        for array in (*self.labels.ticks[:2], *(self._floats(key) for key in keys if key is not None)):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()
