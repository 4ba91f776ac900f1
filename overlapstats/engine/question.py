"""What a call declared: what is estimated, how its rows were sampled, and how it is tested."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from overlapstats.labels.steps import Period
from overlapstats.metrics import Metric
from overlapstats.support.inputs import Array, choice, probability
from overlapstats.variance import Calibrated, Independent, Method

type Against = Literal["nothing", "difference", "ratio", "skill"]
BY_OUTCOME = "outcome's coefficient"  # such an entry's name is (outcome, coefficient)
ALTERNATIVES = ("two-sided", "less", "greater")


@dataclass(frozen=True)
class Quantity:
    """What is estimated. It is plain data, so a ledger can hold it.

    Attributes:
        key: Its metric's name in the catalogue, if it has one.
        against: How the baseline's score enters. "skill" is one minus the ratio, as in an out-of-sample R-squared.
        null: The fixed value that means no skill or no difference, if there is one.
        by_chance: The no-skill value depends on the data.
        has_target: It should be at its null, as bias should.
        given: The user worked out the scores.
        fitted: How many means and variances are estimated along with it.
        power: The value to this power is a mean of the steps' scores, as an RMSE squared is.
        of_roots: It compares two such roots, and is tested as the difference of their squares.
        is_final: Later rows cannot change a step's score.
        is_plain_mean: Its series alone gives the score over any of its steps.
        nested: The difference has Clark and West's adjustment, so it does not say which model scored better.
        entry: What each entry of the estimate is.
        periods_per_year: The steps in a year, if the value is annualised.
    """

    name: str
    key: str = ""
    against: Against = "nothing"
    higher_is_better: bool | None = None
    null: float | None = 0.0
    bounds: tuple[float, float] = (-math.inf, math.inf)
    by_chance: bool = False
    has_target: bool = False
    given: bool = False
    fitted: int = 0
    power: int = 1
    of_roots: bool = False
    is_final: bool = True
    is_plain_mean: bool = True
    nested: bool = False
    entry: str = "model"
    periods_per_year: float | None = None

    @classmethod
    def of(cls, metric: Metric, against: Against = "nothing") -> Quantity:
        given = metric.reads.outputs == "scores"
        least, most = metric.bounds
        if against == "ratio" and least < 0 and not given:
            raise ValueError(
                f"relative=True needs a metric that is never negative; got {metric.name}. Use the difference."
            )
        return cls(
            metric.name,
            metric.key,
            against,
            metric.higher_is_better,
            null={"difference": 0.0, "ratio": 1.0}.get(against, metric.no_skill),
            bounds={"difference": (least - most, most - least), "ratio": (0, math.inf)}.get(against, metric.bounds),
            by_chance=against == "nothing" and metric.form.chance is not None,
            has_target=metric.has_target,
            given=given,
            fitted=metric.form.fitted,
            power=metric.form.power if against == "nothing" else 1,
            of_roots=metric.form.power == 2 and against in ("difference", "ratio"),
            is_final=metric.unit != "sample",
            is_plain_mean=metric.is_mean and against in ("nothing", "difference") and metric.form.trials is None,
        )


@dataclass(frozen=True)
class Sampling:
    """What the steps are.

    Attributes:
        over: "time", or for a fixed period the entities or their clusters.
        one_series: The rows had no times, and were taken as one series in time order.
        by_row: Each row was taken as independent, so there is no score per step.
        fold_horizon: If the rows are folds, the length of their labels in steps.
        fold_weights: And how they are weighted.
        period: When the labels lie, if the rows are folds whose dates are known.
        is_shifted: Each series' times were shifted to line them up, so they are no dates for a ledger.
        n_models: How many models, besides any baseline, were scored on these steps in one call.
    """

    over: str = "time"
    one_series: bool = False
    by_row: bool = False
    fold_horizon: float | None = None
    fold_weights: str = ""
    period: Period | None = None
    is_shifted: bool = False
    n_models: int = 1

    @property
    def of_folds(self) -> bool:
        return self.fold_horizon is not None


@dataclass(frozen=True)
class Question:
    quantity: Quantity
    confidence_level: float = 0.95
    alternative: str = "two-sided"
    method: Method = field(default_factory=Calibrated)
    sampling: Sampling = Sampling()
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, quantity: Quantity, method: Method | None, confidence_level: float, alternative: str = "two-sided"
    ) -> Question:
        """From the user's arguments, which are checked here."""
        if method is not None and (callable(method) or not hasattr(method, "spread")):
            raise ValueError(f"method must be None or a method such as NeweyWest(); got {method!r}.")
        level = probability("confidence_level", confidence_level)
        sides = choice("alternative", alternative, ALTERNATIVES)
        return cls(quantity, level, sides, Calibrated() if method is None else method)

    @property
    def alpha(self) -> float:
        return 1 - self.confidence_level

    @property
    def paired(self) -> bool:
        """Whether the value compares a model with a baseline that is named beside it."""
        return self.quantity.against in ("difference", "ratio")

    @property
    def sign(self) -> int:
        """-1 if lower is better, and else 1: a score times it is higher when better."""
        return -1 if self.quantity.higher_is_better is False else 1

    @property
    def has_direction(self) -> bool:
        return self.quantity.higher_is_better is not None

    @property
    def in_time(self) -> bool:
        """Whether the steps are times, and not rows or entities."""
        return self.sampling.over == "time" and not self.sampling.by_row

    @property
    def of_long_folds(self) -> bool:
        return self.sampling.of_folds and isinstance(self.method, Independent)

    @property
    def in_order(self) -> bool:
        """Whether neighbouring steps may depend on each other. Entities do not, and nor do long folds."""
        return self.in_time and not self.of_long_folds

    @property
    def wants_rows(self) -> bool:
        """Whether the method takes each row as an observation."""
        return getattr(self.method, "of_rows", False)


def combine(against: Against, own: Array, baseline: Array) -> Array:
    if against == "difference":
        return np.asarray(own - baseline)
    return np.asarray(own / baseline if against == "ratio" else 1 - own / baseline)
