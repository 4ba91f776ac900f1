"""What a variance method receives and returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy import special

from overlapstats.labels.steps import Overlap
from overlapstats.support.inputs import Array

MIN_STEPS = 4  # with fewer independent steps, assumptions and not the data would decide an interval


class NoAnswer(ValueError):
    """These data cannot answer. Among many columns it becomes NaN and `flag`."""

    def __init__(self, message: str, flag: str = "too-few-steps") -> None:
        super().__init__(message)
        self.flag = flag


@dataclass(frozen=True)
class Sample:
    """Scores whose error is the mean of `influence`, a centred (columns, steps) array with no constant row.

    `deviation` is each row's standard deviation. Where the score is not a plain mean, it is exactly
    `value` of the totals of `terms`. `fitted` counts the means and variances estimated along with it.
    `gap` is the score itself if it is a difference between two models on an unbounded metric.
    """

    influence: Array
    deviation: Array
    overlap: Overlap
    terms: list[Array] | None = None
    value: Callable[[list[Array]], Array] | None = None
    fitted: int = 0
    gap: Array | None = None


@dataclass(frozen=True)
class Spread:
    """Standard errors, and the distribution of the true value around the estimate: `scale` times a t variable.

    A NaN standard error marks a variance that was not positive.
    """

    standard_error: Array
    df: Any
    method: str | list[str]
    scale: Any = 1.0
    assumes_independence: bool = False

    def distance(self, t: Any) -> Any:
        """How many standard errors from the estimate the limit for quantile `t` lies."""
        return t * self.scale

    def quantile(self, distance: Any) -> Any:
        """The inverse of `distance`."""
        return distance / self.scale

    def limits(self, alpha: float | Array, alternative: str) -> tuple[Array, Array]:
        """The lower and upper limit, less the estimate."""
        t = -special.stdtrit(self.df, alpha / 2 if alternative == "two-sided" else alpha)
        return self.standard_error * self.distance(-t), self.standard_error * self.distance(t)

    def test(self, effect: Array, alternative: str) -> tuple[Array, Array]:
        """The statistic and p-value for an estimate that lies `effect` above the null."""
        t = -self.quantile(-effect / self.standard_error)
        tail = special.stdtr(self.df, {"less": t, "greater": -t, "two-sided": -np.abs(t)}[alternative])
        return t, np.maximum(tail * (2 if alternative == "two-sided" else 1), np.finfo(float).tiny)


class Method(Protocol):
    """A variance method. It may also have:

    - `of_rows = True`, to be given each row of a panel as a step of its own;
    - `spread_of(error, overlap)`, to resample any function of the rows;
    - `covariance(sample)`, to test several entries at once. Otherwise that comes from the spreads of their sums.
    """

    def spread(self, sample: Sample) -> Spread: ...


def check_enough(overlap: Overlap) -> None:
    """Refuse a sample too short for settings to be chosen automatically."""
    if overlap.independent < MIN_STEPS - 1e-9:
        raise NoAnswer(
            f"{overlap.n:,} steps with this overlap hold {overlap.independent:.1f} independent steps, and an "
            f"interval needs at least {MIN_STEPS}. Use a longer sample or a shorter horizon; a method with "
            "explicit settings, such as NeweyWest(lags=...), answers at your own risk."
        )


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
