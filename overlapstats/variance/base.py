"""What a variance method receives and returns."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Protocol

import numpy as np
from scipy import special

from overlapstats.labels.steps import Overlap
from overlapstats.support.inputs import Array, Selection, one_if_equal, row_of

MIN_STEPS = 4  # with fewer independent steps, assumptions and not the data would decide an interval
FEW_STEPS = 12  # with fewer, skewed scores cover less than stated
SMALLEST_PVALUE = float(np.finfo(float).tiny)


class NoAnswer(ValueError):
    """These data cannot answer. Among many columns it becomes NaN and `flag`."""

    def __init__(self, message: str, flag: str = "too-few-steps") -> None:
        super().__init__(message)
        self.flag = flag

    def __reduce__(self) -> tuple[object, ...]:
        return NoAnswer, (str(self), self.flag)


@dataclass(frozen=True)
class Sample:
    """Scores whose error is the mean of `influence`, a centred (columns, steps) array with no constant row.

    Attributes:
        deviation: Each row's standard deviation.
        weights: Each step's weight over the mean weight, or None if all are equal.
        shares: Each step's part in the variance that its regressors give it, where those differ; or None.
    """

    influence: Array
    deviation: Array
    overlap: Overlap
    weights: Array | None = None
    shares: Array | None = None

    def take(self, rows: Selection) -> Sample:
        weights = None if self.weights is None else row_of(self.weights, rows)
        shares = None if self.shares is None else row_of(self.shares, rows)
        return Sample(self.influence[rows], self.deviation[rows], self.overlap, weights, shares)


@dataclass(frozen=True)
class Spread:
    """Standard errors, and the distribution of the true value around the estimate: `scale` times a t variable.

    A NaN standard error marks a score with no answer: for `problem`, or else because its variance was not positive.
    """

    standard_error: Array
    df: Array | float
    method: str | list[str]
    scale: Array | float = 1.0
    assumes_independence: bool = False
    _: KW_ONLY
    problem: NoAnswer | None = None

    def critical(self, tail: Array | float) -> Array:
        """The t that is exceeded with this probability."""
        return np.asarray(-special.stdtrit(one_if_equal(self.df), tail))

    def tail(self, t: Array) -> Array:
        """The inverse of `critical`."""
        return np.asarray(special.stdtr(self.df, -t))

    def distance(self, t: Array) -> Array:
        """How many standard errors from the estimate the limit for quantile `t` lies."""
        return t * self.scale

    def quantile(self, distance: Array) -> Array:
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
        return t, np.maximum(tail * (2 if alternative == "two-sided" else 1), SMALLEST_PVALUE)


class Method(Protocol):
    """A variance method. It may also have:

    - `of_rows = True`, to be given each row of a panel as a step of its own;
    - `spread_of(error, overlap)` and `spread_of_totals(sample, terms, value)`, to resample a score itself and not
      its influence series;
    - `covariance(sample)`, which gives that of several entries and its degrees of freedom, to test them at once.
      Otherwise that comes from the spreads of their sums.
    """

    def spread(self, sample: Sample) -> Spread: ...


def evenness(weights: Array, length: int, power: int = 1) -> Array:
    """Kish's effective share of the runs of `length` steps, for each row of weights. It is 1 if all are equal."""
    n = weights.shape[-1]
    edges = np.arange(0, n, length)

    def kish(blocks: Array) -> Array:
        return np.asarray(blocks.sum(axis=-1) ** 2 / np.vecdot(blocks, blocks))

    blocks = weights if length == 1 else np.add.reduceat(weights, edges, axis=-1)
    uneven = kish(blocks if power == 1 else blocks**power)
    even = kish(np.diff(edges, append=n).astype(float) ** power)
    return np.asarray(np.minimum(uneven / even, 1))


def independent_steps(overlap: Overlap, weights: Array | None = None, power: int = 1) -> Array:
    """What the labels' overlap leaves of the steps, for each row of weights."""
    if weights is None:
        return np.array([overlap.independent])
    return overlap.independent * evenness(weights, math.ceil(overlap.horizon), power)


def steps_text(count: float) -> str:
    """A count of independent steps, which is never rounded up to a bar that it misses."""
    for bar in (MIN_STEPS, FEW_STEPS):
        if count < bar - 1e-9:
            count = min(count, bar - 0.1)
    return f"{count:,.{1 if count < 100 else 0}f}".removesuffix(".0") + " independent steps"


def too_few_steps(overlap: Overlap, count: float) -> NoAnswer:
    cause = "this overlap" if count > overlap.independent - 0.05 else "this overlap and such unequal rows or weights"
    remedy = "Use a longer sample or a shorter horizon."
    if overlap.clock.counts_events:
        remedy = (
            "The horizon counts these rows' own dates, which are irregular. If they are events, pass calendar= "
            "with every day, or each label's end=. Otherwise use a longer sample or a shorter horizon."
        )
    return NoAnswer(
        f"{overlap.n:,} steps with {cause} hold {steps_text(count)}, and an interval needs at least {MIN_STEPS}. "
        f"{remedy} With many series and a few windows, evaluate can compare across the series, with over='entity'."
    )


def check_enough(overlap: Overlap, weights: Array | None = None) -> None:
    """Refuse a sample too short for settings to be chosen automatically."""
    if overlap.independent < MIN_STEPS - 1e-9:
        raise too_few_steps(overlap, float(independent_steps(overlap, weights).max()))


def default_window(overlap: Overlap) -> float:
    """Bartlett weights over three horizons keep 8/9 of an overlap's variance; the root covers persistence."""
    return float(min(max(3 * overlap.horizon, 1.3 * overlap.n**0.5), overlap.n / 2))


def fixed_b(b: float) -> tuple[float, float]:
    """The degrees of freedom and scale of a t that matches the fixed-b law of a Bartlett t statistic.

    `b` is the bandwidth over the sample length. The coefficients are fitted to that law's exact
    quantiles, and are within 0.6% of them at the 95% level.
    """
    return 1.86 / b + 1.02 + 4.99 * b, 1 + b * (0.64 + b * (0.80 - 0.39 * b))


def settings_of(method: Method) -> dict[str, object]:
    """A method's name and settings, as data."""
    settings = {name: value for name, value in getattr(method, "__dict__", {}).items() if not name.startswith("_")}
    return {"name": type(method).__name__, **settings}
