"""The form that every metric takes."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from overlapstats.labels.steps import Steps
from overlapstats.support.inputs import Array, floats

_WIDE_STEP = 32  # from this many rows a step, a dot product for each is faster than multiplying and adding


class BadRow(ValueError):
    """A value that a metric cannot score. `rule` is a message with a place for {where} it is."""

    def __init__(self, rule: str, model: int, row: int, of_outcome: bool) -> None:
        super().__init__(rule, model, row, of_outcome)
        self.rule, self.model, self.row, self.of_outcome = rule, model, row, of_outcome


@dataclass(frozen=True)
class Rows:
    """Complete rows in time order.

    Attributes:
        y: The outcomes, with shape (1, rows).
        prediction: Shape (models, rows), or (models, rows, outputs) for quantiles, class probabilities or draws.
        weights: Shape (1, rows), or None.
        steps: Which rows share a step.
        levels: The quantile levels or the classes.
        columns: Further (1, rows) columns that the metric reads, such as "scale".
    """

    y: Array
    prediction: Array
    weights: Array | None
    steps: Steps
    levels: Array | None = None
    columns: Mapping[str, Array] = field(default_factory=dict)

    def take(self, models: Array, rows: Array, steps: Steps) -> "Rows":
        prediction = self.prediction if len(self.prediction) in (1, len(models)) else self.prediction[models]
        weights = None if self.weights is None else self.weights[:, rows]
        columns = {name: each[:, rows] for name, each in self.columns.items()}
        return Rows(self.y[:, rows], prediction.take(rows, axis=1), weights, steps, self.levels, columns)

    def placeholder(self) -> "Rows":
        """Two rows that any metric accepts, which tell how many terms it has."""
        shape = self.prediction.shape[2:]
        ones, prediction = np.ones((1, 2)), np.full((1, 2, *shape), 1 / math.prod(shape))
        return Rows(ones, prediction, None, Steps(2), self.levels, dict.fromkeys(self.columns, ones))

    def check(self, valid: Array, values: Array, rule: str, remedy: str = "") -> None:
        """Refuse the first of the outcomes or predictions that is not valid."""
        if not valid.all():
            place = tuple(np.argwhere(~valid)[0])
            remedy = remedy or "Correct those rows, or choose another metric"
            message = f"{rule}; got {values[place]:g} at {{where}}. {remedy}."
            raise BadRow(message, int(place[0]), int(place[1]), values is self.y)

    @cached_property
    def mass(self) -> Array:
        """Each step's total weight."""
        return self.steps.sizes[None] if self.weights is None else self.steps.sum(self.weights)

    def products(self, first: Array, second: Array) -> Array:
        """Each step's weighted sum of `first * second`. Steps of one size need no array of those products."""
        width = self.steps.width
        if self.weights is not None or width is None or width < _WIDE_STEP:
            return self.total(first * second)
        return np.asarray(np.vecdot(first.reshape(len(first), -1, width), second.reshape(len(second), -1, width)))

    def total(self, values: Array) -> Array:
        """Each step's weighted sum of `values`."""
        return self.steps.sum(values if self.weights is None else values * self.weights)

    def net(self, values: Array) -> Array:
        """`total`, but exactly zero where a step's values cancel, as demeaned ones do up to rounding."""
        total = self.total(values)
        if self.steps.first is not None:
            total[np.abs(total) <= 1e-12 * self.total(np.abs(values))] = 0
        return total

    def average(self, values: Array) -> list[Array]:
        """The sums whose ratio is the weighted mean of `values`."""
        return [self.mass, self.total(values)]


def ratio(totals: list[Array]) -> Array:
    return totals[1] / totals[0]


def every_row(sums: list[Array]) -> Array:
    return sums[0]


@dataclass(frozen=True)
class Metric:
    """A score, as sums per step and a smooth function of their totals.

    Most users need only `from_loss`, `from_cross_section` or `from_statistic`.

    Attributes:
        name: How results print it.
        sums: Turns rows into (models, steps) arrays. The first is the step's weight, zero where it is undefined.
        value: Turns the totals of those arrays into the score. It must accept complex numbers,
            which is how it is differentiated.
        higher_is_better: The direction, or None if it has none.
        no_skill: The value that the p-value tests, or None.
        bounds: The range that intervals respect.
        unit: What one observation is: a "row", a "step", or the whole "sample" for pooled ranks.
        pool: Makes per-step statistics additive once all steps are known, where `sums` alone would lose precision.
        statistic: Any function of the rows, in place of `sums`. It can only be bootstrapped.
        fitted: How many means and variances it estimates along the way. Each costs one independent step.
        precomputed: Whether the rows hold the scores themselves, and not predictions.
        key: Its name in the catalogue, if it has one.
        outputs: What it reads of a model: a "point" forecast, "quantiles", "classes" or "draws".
        levels: The quantile levels that it reads, if not all.
        scale_power: If not 0, it reads `rows.columns["scale"]`: the mean naive error in training, to this power.
        chance: Turns the totals into the no-skill value, where that depends on the data.
        factors: Turns the pooled sums into a predictor and an outcome per step, whose covariance the score is.
        trials: For a rate from 0 to 1, turns the sums into the weight of its trials.
        power: The score to this power is a mean, as for RMSE.
        in_units: It has the units of the outcome, so large series weigh more in it.
        in_pieces: A row's part in it does not depend on other steps' rows, so they may be summed a few at a time.
    """

    name: str
    sums: Callable[[Rows], list[Array]]
    value: Callable[[list[Array]], Array] = ratio
    higher_is_better: bool | None = False
    no_skill: float | None = None
    bounds: tuple[float, float] = (-math.inf, math.inf)
    unit: Literal["row", "step", "sample"] = "row"
    pool: Callable[[list[Array]], list[Array]] = list
    statistic: Callable[[Array, Array], Any] | None = None
    fitted: int = 0
    precomputed: bool = False
    key: str = ""
    outputs: Literal["point", "quantiles", "classes", "draws"] = "point"
    levels: tuple[float, ...] = ()
    scale_power: int = 0
    chance: Callable[[list[Array]], Array] | None = None
    factors: Callable[[list[Array]], tuple[Array, Array]] | None = None
    trials: Callable[[list[Array]], Array] | None = None
    power: int = 1
    in_units: bool = False
    in_pieces: bool = False

    @property
    def has_target(self) -> bool:
        """Whether it should be at its no-skill value, as bias should, so that no side of that is better."""
        return self.key in ("bias", "coverage")

    def without_rows(self) -> "Metric":
        """This metric for sums that are already made."""
        return replace(self, sums=_no_sums, statistic=None)

    @classmethod
    def from_loss(
        cls,
        loss: Callable[[Array, Array], Any],
        *,
        name: str | None = None,
        higher_is_better: bool = False,
        no_skill: float | None = None,
    ) -> "Metric":
        """The mean of `loss(y, prediction)`, which gives one number per row.

        Args:
            loss: Takes the outcomes and one model's predictions.
            name: How results print it.
            higher_is_better: The direction.
            no_skill: The value that the p-value tests, or None.

        Returns:
            The `Metric`.

        Examples:
            >>> Metric.from_loss(lambda y, p: abs(y - p) ** 3, name="cubed error").name
            'cubed error'
        """
        title = name or _name(loss, "loss")

        def sums(rows: Rows) -> list[Array]:
            losses = floats(title, [loss(rows.y[0].copy(), each.copy()) for each in rows.prediction])
            if losses.shape != rows.prediction.shape or not np.isfinite(losses).all():
                raise ValueError(
                    f"metric {title} must return one finite number per row; got shape {losses.shape[1:]} with "
                    f"{np.sum(~np.isfinite(losses))} not finite. A single number needs method=BlockBootstrap()."
                )
            return rows.average(losses)

        return cls(title, sums, higher_is_better=higher_is_better, no_skill=no_skill)

    @classmethod
    def from_cross_section(
        cls,
        function: Callable[[Array, Array], float],
        *,
        name: str | None = None,
        higher_is_better: bool | None = True,
        no_skill: float | None = 0.0,
    ) -> "Metric":
        """The mean over dates of a number that is worked out from each date's rows.

        Args:
            function: Takes one date's outcomes and predictions. A date on which it gives NaN is left out.
            name: How results print it.
            higher_is_better: The direction.
            no_skill: The value that the p-value tests, or None.

        Returns:
            The `Metric`.

        Examples:
            >>> Metric.from_cross_section(lambda y, p: y[p.argmax()] - y.mean(), name="top pick").unit
            'step'
        """
        title = name or _name(function, "cross-sectional score")

        def sums(rows: Rows) -> list[Array]:
            edges = rows.steps.sizes.cumsum()[:-1]
            found = [
                list(map(function, np.split(rows.y[0].copy(), edges), np.split(each.copy(), edges)))
                for each in rows.prediction
            ]
            if (values := floats(title, found)).ndim != 2 or np.isinf(values).any():
                raise ValueError(f"metric {title} must return one finite number, or NaN, for each date's rows.")
            weight = ~np.isnan(values) * rows.mass / rows.steps.sizes
            return [weight, np.nan_to_num(values) * weight]

        return cls(title, sums, higher_is_better=higher_is_better, no_skill=no_skill, unit="step")

    @classmethod
    def from_statistic(
        cls,
        statistic: Callable[[Array, Array], Any],
        *,
        name: str | None = None,
        higher_is_better: bool | None = None,
        no_skill: float | None = None,
    ) -> "Metric":
        """Any number `statistic(y, prediction)`, such as a median error. Use it with `BlockBootstrap`.

        Args:
            statistic: Takes the outcomes and one model's predictions.
            name: How results print it.
            higher_is_better: The direction.
            no_skill: The value that the p-value tests, or None.

        Returns:
            The `Metric`.
        """
        title = name or _name(statistic, "statistic")
        return cls(title, _rows_by_step, higher_is_better=higher_is_better, no_skill=no_skill, statistic=statistic)


MetricLike: TypeAlias = str | Metric | Callable[[Array, Array], Any]


def _no_sums(rows: Rows) -> list[Array]:
    return []


def _rows_by_step(rows: Rows) -> list[Array]:
    """A function of all the rows has no sums, so each step keeps its (rows, 2) outcomes and predictions."""
    if rows.weights is not None:
        raise ValueError("A metric that is a function of all the rows takes no weights. Leave them out.")
    kept = np.empty((len(rows.prediction), rows.steps.n), object)
    for prediction, out in zip(rows.prediction, kept, strict=True):
        out[:] = np.fromiter(np.split(np.c_[rows.y[0], prediction], rows.steps.sizes.cumsum()[:-1]), object)
    return [rows.mass, kept]


def _name(function: Any, default: str) -> str:
    name = getattr(function, "__name__", default)
    return default if name == "<lambda>" else str(name)
