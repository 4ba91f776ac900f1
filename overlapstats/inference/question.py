"""What an estimate is of, and how it is tested."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from overlapstats.labels.steps import Period
from overlapstats.metrics import Metric
from overlapstats.support.inputs import Array, choice, probability
from overlapstats.variance import Calibrated, Independent, Method

Against = Literal["nothing", "difference", "ratio", "skill"]


def find_method(method: Method | None) -> Method:
    if method is None:
        return Calibrated()
    if callable(method) or not hasattr(method, "spread"):
        raise ValueError(f"method must be None or a method such as NeweyWest(); got {method!r}.")
    return method


@dataclass(frozen=True)
class Question:
    """A metric, alone or set against a baseline's.

    Attributes:
        against: How the baseline's score enters. "skill" is one minus the ratio, as in an out-of-sample R-squared.
        one_series: The rows had no times, and were taken as one series in time order.
        fold_horizon: If the rows are folds, the length of their labels in steps.
        period: When the labels lie, if the rows are folds whose dates are known.
        over: What is sampled: "time", or for a fixed period the entities or their clusters.
        by_row: Each row was taken as independent, so there is no score per step.
        nested: The difference has Clark and West's adjustment, so it does not say which model scored better.
        entry: What each entry of the estimate is.
        periods_per_year: The steps in a year, if the value is annualised.
    """

    metric: Metric
    against: Against = "nothing"
    confidence_level: float = 0.95
    alternative: str = "two-sided"
    method: Method = field(default_factory=Calibrated)
    notes: tuple[str, ...] = ()
    one_series: bool = False
    fold_horizon: float | None = None
    period: Period | None = None
    over: str = "time"
    by_row: bool = False
    nested: bool = False
    entry: str = "model"
    periods_per_year: float | None = None

    def __post_init__(self) -> None:
        probability("confidence_level", self.confidence_level)
        choice("alternative", self.alternative, ("two-sided", "less", "greater"))
        if self.against == "ratio" and (self.metric.bounds[0] < 0 and not self.metric.precomputed):
            raise ValueError(
                f"relative=True needs a metric that is never negative; got {self.metric.name}. Use the difference."
            )

    @property
    def alpha(self) -> float:
        return 1 - self.confidence_level

    @property
    def paired(self) -> bool:
        """Whether the value compares a model with a baseline that is named beside it."""
        return self.against in ("difference", "ratio")

    @property
    def higher_is_better(self) -> bool | None:
        return self.metric.higher_is_better

    @property
    def sign(self) -> int:
        """-1 if lower is better, and else 1: a score times it is higher when better."""
        return -1 if self.higher_is_better is False else 1

    @property
    def null(self) -> float | None:
        """The value that means no skill or no difference, if there is a fixed one."""
        return {"difference": 0.0, "ratio": 1.0}.get(self.against, self.metric.no_skill)

    @property
    def tested(self) -> bool:
        return self.null is not None or self.metric.chance is not None

    @property
    def bounds(self) -> tuple[float, float]:
        least, most = self.metric.bounds
        return {"difference": (least - most, most - least), "ratio": (0, math.inf)}.get(self.against, (least, most))

    @property
    def of_folds(self) -> bool:
        return self.fold_horizon is not None

    @property
    def in_time(self) -> bool:
        """Whether the steps are times, and not rows or entities."""
        return self.over == "time" and not self.by_row

    @property
    def in_order(self) -> bool:
        """Whether neighbouring steps may depend on each other. Entities do not, and nor do long folds."""
        return self.in_time and not (self.of_folds and isinstance(self.method, Independent))

    @property
    def is_rate(self) -> bool:
        return self.metric.trials is not None and self.against == "nothing"

    @property
    def power(self) -> int:
        """The value to this power is a mean of the steps' scores, as an RMSE squared is."""
        return self.metric.power if self.against == "nothing" else 1

    def within_bounds(self, low: Array, high: Array, alternative: str) -> tuple[Array, Array]:
        least, most = self.bounds
        low = np.full(len(low), least) if alternative == "less" else np.maximum(low, least)
        return low, np.full(len(high), most) if alternative == "greater" else np.minimum(high, most)

    def combine(self, own: Array, baseline: Array) -> Array:
        if self.against == "difference":
            return np.asarray(own - baseline)
        return np.asarray(own / baseline if self.against == "ratio" else 1 - own / baseline)
