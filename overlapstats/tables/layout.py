"""The role of each column of a table."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from overlapstats.inference.folds import Folds
from overlapstats.inference.forecasts import Outputs
from overlapstats.labels.clock import Size, read_times
from overlapstats.labels.labels import Coded, Labels
from overlapstats.metrics import Metric
from overlapstats.support.frames import Frame


class Unstated(str):
    """A default name, which a table's own shape may replace. The same name typed by the user is never replaced."""


@dataclass(frozen=True)
class Layout:
    """Roles as the user stated them, and then as they were settled. Most fields are arguments of `evaluate`.

    Attributes:
        chosen: The models that the user named, or None.
        models: Each model's columns.
        kind: Whether `quantile_column` tells "quantiles" or "draws" apart.
        known_at: The column of real decision times, if `time` had to be shifted.
        known_end: That of the real ends.
        own_steps: Each distinct start is one step, even if the times are integers.
        forecasts: The table is a forecasting library's, so a bare column is a point forecast and nothing else.
        default_metric: The metric to use if none is named.
        outcome: The name of the outcome, if the table has several.
        folds: What the rows are, if they are folds.
        empty: The models without any value.
        unused: The columns that have no role.
    """

    y: Any
    time: Any
    horizon: Size | None = None
    end: Any = None
    entity: tuple[Hashable, ...] = ()
    fold: Hashable = None
    weights: Hashable = None
    closed: str | None = None
    baseline: Hashable = None
    model_column: Hashable = None
    prediction: Hashable = None
    quantile_column: Hashable = None
    over: Hashable = "time"
    higher_is_better: bool | None = None
    chosen: list[Hashable] | None = None
    models: Mapping[Hashable, Outputs] = field(default_factory=dict)
    kind: str = "quantiles"
    known_at: Hashable = None
    known_end: Hashable = None
    own_steps: bool = False
    forecasts: bool = False
    default_metric: str = "mse"
    outcome: Hashable = None
    folds: Folds | None = None
    one_series: bool = False
    empty: frozenset[Hashable] = frozenset()
    unused: tuple[Hashable, ...] = ()
    notes: tuple[str, ...] = ()

    def noted(self, note: str, **changes: Any) -> Self:
        return replace(self, notes=(*self.notes, note), **changes)

    @property
    def clusters(self) -> tuple[Hashable, ...]:
        """The columns whose values are the observations, if those are not the steps."""
        return () if self.over == "time" else self.entity if self.over == "entity" else (self.over,)

    @property
    def roles(self) -> list[Hashable]:
        """The columns that have a role other than a model's."""
        named = (self.y, self.time, self.end, self.known_at, self.known_end, self.weights, *self.entity, *self.clusters)
        stacked = (self.model_column, self.prediction, self.quantile_column)
        return [name for name in dict.fromkeys(named + stacked) if name is not None]

    def labels(self, frame: Frame, calendar: Any = None, omit: bool = False) -> Labels:
        if self.own_steps and calendar is None and frame.is_numeric(self.time):
            calendar = np.unique(read_times("time", frame.distinct(self.time)[self.time])[0])
        return Labels(
            frame[self.time].array,
            end=None if self.end is None else frame[self.end].array,
            horizon=self.horizon,
            entity=Coded(*frame.codes(self.entity)) if self.entity else None,
            calendar=calendar,
            closed=self.closed or "right",
            nan_policy="omit" if omit else "raise",
        )


@dataclass(frozen=True)
class Task:
    """Some rows with their roles, and the metrics to work out on them, by name."""

    frame: Frame
    layout: Layout
    metrics: dict[str, Metric]
