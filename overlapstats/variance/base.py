"""What a variance method receives and returns."""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Protocol

import numpy as np
from scipy import special

from overlapstats.labels.steps import Overlap
from overlapstats.support.inputs import Array

MIN_STEPS = 4  # with fewer independent steps, assumptions and not the data would decide an interval
FEW_STEPS = 12  # with fewer, skewed scores cover less than stated


class NoAnswer(ValueError):
    """These data cannot answer. Among many columns it becomes NaN and `flag`."""

    def __init__(self, message: str, flag: str = "too-few-steps") -> None:
        super().__init__(message)
        self.flag = flag


@dataclass(frozen=True)
class Sample:
    """Scores whose error is the mean of `influence`, a centred (columns, steps) array with no constant row.

    Attributes:
        deviation: Each row's standard deviation.
        terms: Where the score is not a plain mean, it is exactly `value` of the totals of these.
        fitted: How many means and variances were estimated along with it.
        gap: The score itself where it is a difference between two models' losses, and else 0.
        weights: Each step's weight over the mean weight, or None if all are equal.
        effect: The score less its null.
        bias: The likely bias of the score in a sample of this size.
        root: The score, if it is the square root of a mean.
        may_be_loss: False for a correlation, a Sharpe ratio or a coefficient, which has no scale that could drift.
    """

    influence: Array
    deviation: Array
    overlap: Overlap
    terms: list[Array] | None = None
    value: Callable[[list[Array]], Array] | None = None
    fitted: int = 0
    gap: Array | None = None
    weights: Array | None = None
    effect: Array | None = None
    bias: Array | None = None
    root: Array | None = None
    may_be_loss: bool = True


@dataclass(frozen=True)
class Spread:
    """Standard errors, and the distribution of the true value around the estimate: `scale` times a t variable.

    A NaN standard error marks a score with no answer: for `problem`, or else because its variance was not positive.
    `flags` says which scores raise each flag.
    """

    standard_error: Array
    df: Any
    method: str | list[str]
    scale: Any = 1.0
    assumes_independence: bool = False
    _: KW_ONLY
    flags: Mapping[str, Array] = field(default_factory=dict)
    problem: NoAnswer | None = None

    def critical(self, tail: Array | float) -> Array:
        """The t that is exceeded with this probability."""
        return np.asarray(-special.stdtrit(self.df, tail))

    def tail(self, t: Array) -> Array:
        """The inverse of `critical`."""
        return np.asarray(special.stdtr(self.df, -t))

    def distance(self, t: Any) -> Any:
        """How many standard errors from the estimate the limit for quantile `t` lies."""
        return t * self.scale

    def quantile(self, distance: Any) -> Any:
        """The inverse of `distance`."""
        return distance / self.scale

    def limits(self, alpha: float | Array, alternative: str) -> tuple[Array, Array]:
        """The lower and upper limit, less the estimate."""
        t = self.critical(alpha / 2 if alternative == "two-sided" else alpha)
        return self.standard_error * self.distance(-t), self.standard_error * self.distance(t)

    def test(self, effect: Array, alternative: str) -> tuple[Array, Array]:
        """The statistic and p-value for an estimate that lies `effect` above the null."""
        t = -self.quantile(-effect / self.standard_error)
        tail = self.tail({"less": -t, "greater": t, "two-sided": np.abs(t)}[alternative])
        return t, np.maximum(tail * (2 if alternative == "two-sided" else 1), np.finfo(float).tiny)


class Method(Protocol):
    """A variance method. It may also have:

    - `of_rows = True`, to be given each row of a panel as a step of its own;
    - `rotates = True`, if the rotation test of many models agrees with it;
    - `spread_of(error, overlap)`, to resample any function of the rows;
    - `covariance(sample)`, to test several entries at once. Otherwise that comes from the spreads of their sums.
    """

    def spread(self, sample: Sample) -> Spread: ...


def check_enough(overlap: Overlap) -> None:
    """Refuse a sample too short for settings to be chosen automatically."""
    if overlap.independent < MIN_STEPS - 1e-9:
        raise NoAnswer(
            f"{overlap.n:,} steps with this overlap hold {overlap.independent:.1f} independent steps, and an "
            f"interval needs at least {MIN_STEPS}. Use a longer sample or a shorter horizon. For many series in a "
            "few windows, evaluate can compare across the series, with over='entity'."
        )


def weight_share(weights: Array, overlap: Overlap, power: int = 1) -> Array:
    """For each row of weights, the share of the independent steps that they leave: Kish's, a horizon at a time."""
    edges = np.arange(0, overlap.n, math.ceil(overlap.horizon))
    blocks = (np.add.reduceat(each, edges, axis=1) ** power for each in (weights, np.ones((1, overlap.n))))
    uneven, even = (each.sum(axis=1) ** 2 / np.vecdot(each, each) for each in blocks)
    return np.asarray(np.minimum(uneven / even, 1))


def default_window(overlap: Overlap) -> float:
    """Bartlett weights over three horizons keep 8/9 of an overlap's variance; the root covers persistence."""
    return float(min(max(3 * overlap.horizon, 1.3 * overlap.n**0.5), overlap.n / 2))


def fixed_b(b: float) -> tuple[float, float]:
    """The degrees of freedom and scale of a t that matches the fixed-b law of a Bartlett t statistic.

    `b` is the bandwidth over the sample length. The coefficients are fitted to that law's exact
    quantiles, and are within 0.6% of them at the 95% level.
    """
    return 1.86 / b + 1.02 + 4.99 * b, 1 + b * (0.64 + b * (0.80 - 0.39 * b))


def settings_of(method: Method) -> dict[str, Any]:
    """A method's name and settings, as data."""
    settings = {name: value for name, value in getattr(method, "__dict__", {}).items() if not name.startswith("_")}
    return {"name": type(method).__name__, **settings}
