"""Which column of a table is what, once that is settled."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from overlapstats.labels.clock import Clock, Size, read_times
from overlapstats.labels.labels import Coded, Labels
from overlapstats.metrics import Metric
from overlapstats.rows.outputs import Models
from overlapstats.support.frames import Frame
from overlapstats.support.inputs import Column
from overlapstats.tables.request import Recognised, Timing


@dataclass(frozen=True)
class Keys:
    """What identifies a row's label.

    Attributes:
        over: "time", "entity", or the column of clusters.
    """

    time: Hashable
    end: Hashable
    horizon: Size | None
    closed: str
    entity: tuple[Hashable, ...]
    over: Hashable
    timing: Timing

    @property
    def columns(self) -> list[Hashable]:
        return [name for name in (self.time, self.end, *self.entity) if name is not None]

    @property
    def clusters(self) -> tuple[Hashable, ...]:
        """The columns whose values are the observations, if those are not the steps."""
        if self.over == "time":
            return ()
        return self.entity if self.over == "entity" else (self.over,)

    def labels(self, frame: Frame, calendar: Column | Clock | None = None, omit: bool = False) -> Labels:
        if self.timing.own_steps and calendar is None and frame.is_numeric(self.time):
            calendar = np.unique(read_times("time", frame.distinct(self.time)[self.time])[0])
        return Labels(
            frame[self.time].array,
            end=None if self.end is None else frame[self.end].array,
            horizon=self.horizon,
            entity=Coded(*frame.codes(self.entity)) if self.entity else None,
            calendar=calendar,
            closed=self.closed,
            nan_policy="omit" if omit else "raise",
        )


@dataclass(frozen=True)
class Stacking:
    """The columns of a long table: each row's value, and whose and which output it is.

    Once the table is spread out, an output's column has the key (model, kind, level).

    Attributes:
        usual_kind: What a row with a level is, if no column says.
    """

    value: Hashable
    model: Hashable
    level: Hashable
    kind: Hashable
    usual_kind: str

    @property
    def columns(self) -> list[Hashable]:
        return [name for name in (self.model, self.kind, self.level) if name is not None]


@dataclass(frozen=True)
class Roles:
    """Attributes:
    empty: The models without any value.
    unused: The columns that have no role.
    outcome: The name of the outcome, if the table has several.
    of_forecasts: The table is a forecasting library's.
    """

    y: Hashable
    keys: Keys
    fold: Hashable
    weights: Hashable
    stacking: Stacking | None
    baseline: Hashable
    outcome: Hashable
    of_forecasts: bool
    notes: tuple[str, ...]
    models: Models = field(default_factory=dict)
    empty: frozenset[Hashable] = frozenset()
    unused: tuple[Hashable, ...] = ()

    @property
    def columns(self) -> list[Hashable]:
        """The columns that have a role other than a model's or the folds'."""
        timing = self.keys.timing
        named = [self.y, self.weights, *self.keys.columns, *self.keys.clusters]
        named += [timing.real_start, timing.real_end, timing.ahead]
        named += [self.stacking.value, *self.stacking.columns] if self.stacking else []
        return [name for name in dict.fromkeys(named) if name is not None]


@dataclass(frozen=True)
class Task:
    """Some rows with their roles, the metrics to work out on them by name, and the table as it was recognised."""

    frame: Frame
    roles: Roles
    metrics: dict[str, Metric]
    table: Recognised
