"""The rows that a metric is given."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from overlapstats.labels.steps import Steps
from overlapstats.support.inputs import Array

_WIDE_STEP = 32  # from this many rows a step, a dot product for each is faster than multiplying and adding


class BadRow(ValueError):
    """A value that a metric cannot score. `rule` is a message with a place for {where} it is."""

    def __init__(self, rule: str, model: int, row: int, of_outcome: bool) -> None:
        super().__init__(rule, model, row, of_outcome)
        self.rule = rule
        self.model = model
        self.row = row
        self.of_outcome = of_outcome


@dataclass(frozen=True)
class Batch:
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

    def take(self, models: Array, rows: Array, steps: Steps) -> Batch:
        prediction = self.prediction if len(self.prediction) in (1, len(models)) else self.prediction[models]
        weights = None if self.weights is None else self.weights[:, rows]
        columns = {name: each[:, rows] for name, each in self.columns.items()}
        return Batch(self.y[:, rows], prediction.take(rows, axis=1), weights, steps, self.levels, columns)

    def placeholder(self) -> Batch:
        """Two rows that any metric accepts, which tell how many terms it has."""
        shape = self.prediction.shape[2:]
        ones = np.ones((1, 2))
        prediction = np.full((1, 2, *shape), 1 / math.prod(shape))
        return Batch(ones, prediction, None, Steps(2), self.levels, dict.fromkeys(self.columns, ones))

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

    def per_step(self, values: Array, defined: Array) -> list[Array]:
        """The sums whose ratio is the mean of one value per step. A step weighs as much as its average row."""
        weight = defined * self.mass / self.steps.sizes
        return [weight, np.where(defined, values, 0) * weight]
