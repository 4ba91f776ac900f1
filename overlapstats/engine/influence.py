"""The one record of some scores. Scoring, regression and a ledger make it, and all inference starts from it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from overlapstats.engine.entries import Entries
from overlapstats.engine.question import Against, Question, combine
from overlapstats.labels.steps import Overlap
from overlapstats.metrics import Metric
from overlapstats.support.inputs import Array, Selection, row_of
from overlapstats.variance.base import independent_steps


@dataclass(frozen=True)
class Formula:
    """How scores that are not plain means follow from sums per step. `sides` are a model's sums and its baseline's."""

    metric: Metric
    against: Against
    sides: list[list[Array]]

    def terms(self) -> list[Array]:
        """The (scores, steps) arrays of whose totals the scores are a function."""
        return [term for side in self.sides for term in self.metric.form.pool(side)]

    def value(self, totals: list[Array]) -> Array:
        if len(self.sides) == 1:
            return self.metric.value(totals)
        half = len(totals) // 2
        return combine(self.against, self.metric.value(totals[:half]), self.metric.value(totals[half:]))

    def take(self, rows: Selection) -> Formula:
        return replace(self, sides=[[row_of(term, rows) for term in side] for side in self.sides])


@dataclass(frozen=True, eq=False)
class Influence:
    """Scores on the same steps, whose errors are the means of `series`, a centred (scores, steps) array.

    Attributes:
        noise: A deviation below this is rounding error.
        weights: Each step's weight over the mean weight, for each score or for all. None if all are equal.
        bias: The likely bias of each score in a sample of this size.
        trials: For rates, a row for each: its fewest independent trials, its most, and those without any event.
        excess: The scores' distance from their null, if that is what is tested, as for a ratio or a hit rate.
        formula: Their exact form, if they are not plain means. It is not stored.
        shares: Each step's part in the variance that regressors or rare classes give it, for each score or for all.
        least_error: A floor for each score's error, where few steps may show it.
    """

    question: Question
    entries: Entries
    value: Array
    series: Array
    overlap: Overlap
    noise: Array
    weights: Array | None = None
    bias: Array | None = None
    trials: Array | None = None
    excess: Influence | None = None
    formula: Formula | None = None
    shares: Array | None = None
    least_error: Array | None = None

    def take(self, rows: Selection) -> Influence:
        def taken(values: Array | None) -> Array | None:
            return None if values is None else row_of(values, rows)

        return Influence(
            self.question,
            self.entries.take(rows),
            self.value[rows],
            self.series[rows],
            self.overlap,
            self.noise[rows],
            taken(self.weights),
            taken(self.bias),
            taken(self.trials),
            self.excess and self.excess.take(rows),
            self.formula and self.formula.take(rows),
            taken(self.shares),
            taken(self.least_error),
        )

    @cached_property
    def null(self) -> Array:
        """The value that each score is tested against, or NaN."""
        quantity = self.question.quantity
        if quantity.by_chance and self.excess:
            return np.asarray(self.value - self.excess.value)
        return np.where(self.entries.is_loss, np.nan, np.nan if quantity.null is None else quantity.null)

    @cached_property
    def independent(self) -> Array:
        """The independent steps behind each score, from its labels and weights. Refusals and flags use this count."""
        count = independent_steps(self.overlap, self.weights) if self.overlap.n else np.nan
        return np.full(len(self.value), count)

    @property
    def has_series(self) -> bool:
        return self.series.size > 0 and not self.question.sampling.by_row

    @property
    def deviations(self) -> Array:
        """Each step's own score less the mean, or for a metric that is not a mean, the first-order part of that."""
        return self.series if self.weights is None else np.asarray(self.series / self.weights)

    @property
    def scores(self) -> Array:
        return np.asarray(self.value[:, None] + self.deviations)

    def within_bounds(self, low: Array, high: Array, alternative: str) -> tuple[Array, Array]:
        least, most = self.question.quantity.bounds
        floor = np.where(self.entries.is_loss, 0.0, least)
        low = floor if alternative == "less" else np.maximum(low, floor)
        high = np.full(len(high), most, float) if alternative == "greater" else np.minimum(high, most)
        return low, high


def relative(values: Array) -> Array:
    """Each row over its mean."""
    return np.asarray(values / values.mean(axis=1, keepdims=True))


def relative_weights(weight: Array) -> Array | None:
    return None if (weight == weight[:, :1]).all() else relative(weight)
