"""The form that every metric takes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from overlapstats.inputs import Array, floats
from overlapstats.steps import Steps


@dataclass(frozen=True)
class Rows:
    """Complete rows in time order. `y` and `weights` have shape (1, rows), `prediction` (models, rows)."""

    y: Array
    prediction: Array
    weights: Array | None
    steps: Steps

    @property
    def mass(self) -> Array:
        """Each step's total weight."""
        return self.steps.sizes[None] if self.weights is None else self.steps.sum(self.weights)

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


@dataclass(frozen=True)
class Metric:
    """A score, as sums per step and a smooth function of their totals.

    Most users need only `Metric.from_loss` or `Metric.from_statistic`.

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
    def from_statistic(
        cls,
        statistic: Callable[[Array, Array], Any],
        *,
        name: str | None = None,
        higher_is_better: bool | None = None,
        no_skill: float | None = None,
    ) -> "Metric":
        """Any number `statistic(y, prediction)`, such as a median error. Use it with `BlockBootstrap`."""
        title = name or _name(statistic, "statistic")
        return cls(title, lambda rows: [], higher_is_better=higher_is_better, no_skill=no_skill, statistic=statistic)


def _name(function: Any, default: str) -> str:
    name = getattr(function, "__name__", default)
    return default if name == "<lambda>" else str(name)
