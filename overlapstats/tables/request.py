"""What the user said of a table, and what its shape adds to that."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from overlapstats.labels.clock import Size
from overlapstats.metrics import Metric
from overlapstats.scoring.folds import Folds
from overlapstats.support.frames import Frame


class Unstated(str):
    """A default name, which a table's own shape may replace. The same name typed by the user is never replaced."""


Y = Unstated("y")
TIME = Unstated("date")


@dataclass(frozen=True)
class Request:
    """The arguments of `evaluate` that are about columns. `y` and `end` may hold data until there is one table."""

    y: Any = Y
    time: Hashable = TIME
    horizon: Size | Sequence[Size] | None = None
    end: Any = None
    entity: tuple[Hashable, ...] = ()
    fold: Hashable = None
    weights: Hashable = None
    closed: str | None = None
    models: list[Hashable] | None = None
    baseline: Hashable = None
    model_column: Hashable = None
    prediction: Hashable = None
    quantile_column: Hashable = None
    over: Hashable = "time"
    higher_is_better: bool | None = None
    align: str | None = None


@dataclass(frozen=True)
class Doubt:
    """Something that the table cannot settle, and the arguments that most likely would."""

    text: str
    arguments: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Timing:
    """What a table's shape says of its times.

    Attributes:
        own_steps: Each distinct start is one step, even if the times are integers.
        one_series: There are no times, and the rows are taken to be in time order.
        folds: What the rows are, if they are folds.
        real_start: The column of real decision times, if each series' times were shifted.
        real_end: That of the real ends.
        ahead: The column that says how many steps ahead each forecast is.
    """

    own_steps: bool = False
    one_series: bool = False
    folds: Folds | None = None
    real_start: Hashable = None
    real_end: Hashable = None
    ahead: Hashable = None


@dataclass(frozen=True)
class Recognised:
    """Some rows, the request as their shape completes it, and what else that shape says.

    Attributes:
        reserved: Columns that are no models.
        kind_column: In a long table, the column that says which kind of output each row is.
        of_forecasts: The table is a forecasting library's, so a bare column is a point forecast and nothing else.
        default_metric: The metric to use if none is named.
        scores: The name and metric of columns that hold scores already.
        outcome: The name of the outcome, if the table has several.
    """

    frame: Frame
    request: Request
    timing: Timing = Timing()
    reserved: tuple[Hashable, ...] = ()
    kind_column: Hashable = None
    of_forecasts: bool = False
    default_metric: str = "mse"
    scores: tuple[str, Metric] | None = None
    outcome: Hashable = None
    notes: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()

    def asking(self, **arguments: Any) -> Recognised:
        """As if the user had passed these."""
        return replace(self, request=replace(self.request, **arguments))

    def timed(self, **facts: Any) -> Recognised:
        return replace(self, timing=replace(self.timing, **facts))

    def noted(self, note: str) -> Recognised:
        return replace(self, notes=(*self.notes, note))

    def doubting(self, text: str, **arguments: object) -> Recognised:
        return replace(self, doubts=(*self.doubts, Doubt(text, arguments)))

    def reserving(self, *names: Hashable) -> Recognised:
        return replace(self, reserved=(*self.reserved, *names))

    def is_open(self, role: str) -> bool:
        """Whether a role was left at a default that names no column."""
        name = getattr(self.request, role)
        return isinstance(name, Unstated) and self.frame.find(name) is None
