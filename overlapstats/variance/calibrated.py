"""The default method: a standard error from a series' slowest cosine terms, and a t interval that allows for skew."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from overlapstats.labels.steps import Overlap
from overlapstats.support.inputs import Array
from overlapstats.variance.base import (
    MIN_STEPS,
    NoAnswer,
    Sample,
    Spread,
    check_enough,
    evenness,
    independent_steps,
    too_few_steps,
)

_TERMS_FACTOR = 1.6  # more terms narrow the interval a little, and then err on scores with regimes
_LEAST_MEMORY = 6  # real scores stay correlated for about this many steps, even if their labels do not overlap
_FEWEST_TERMS = 3  # with fewer, the slower half would say nothing that the whole does not
_MOST_SKEW = 0.5  # a larger estimate comes from one or two outliers, and would put a limit out of all proportion
_FEWEST_WEIGHTED = MIN_STEPS - 0.5  # so that four steps of slightly unequal weight still get an answer
# Even a normal predictor puts its variance on a third of the steps, and a short sample is not refused for that.
_USUAL_SHARE = 1 / 4
# A long series is summed into bins first. With this many for each term, the error changes by under 1%.
_BINS_PER_TERM = 16
_FEWEST_BINS = 2**15  # a transform of a few times this length is quick as it is

CARRIED = NoAnswer(
    f"Fewer than {MIN_STEPS} independent steps carry this estimate, as with a rare event or a spike, so nothing shows "
    "its error. Use a sample with more such steps, or cap the spike.",
    "carried-by-few",
)


def _terms_for(blocks: Array | float) -> Array:
    return np.asarray(_TERMS_FACTOR * blocks ** (2 / 3))


def term_count(overlap: Overlap) -> int:
    """How many cosine terms show the variance of the mean. The labels alone decide it."""
    slow_enough = float(_terms_for(overlap.n / max(overlap.horizon, _LEAST_MEMORY)))
    return max(round(min(slow_enough, overlap.n / overlap.horizon)), _FEWEST_TERMS)


def cosine_terms(series: Array, overlap: Overlap, count: int) -> Array:
    """Each row's slowest cosine terms, with the overlap undone. The mean square of each is n times the mean's."""
    n = overlap.n
    bins = fft.next_fast_len(max(_BINS_PER_TERM * count, _FEWEST_BINS), real=True)
    if n > 4 * bins:
        series = np.add.reduceat(series, np.arange(bins) * n // bins, axis=1) * np.sqrt(bins / n)
    terms = fft.dct(series, norm="ortho")[:, 1 : count + 1]
    return np.asarray(terms / _damping(count, n, overlap.horizon))


def _damping(count: int, n: Array | float, horizon: float) -> Array:
    half_angle = np.pi * np.arange(1, count + 1) / (2 * n)
    return np.asarray(np.sin(horizon * half_angle) / (horizon * np.sin(half_angle)))


def _binned(series: Array, times: Array, bins: int) -> Array:
    """Each value, at its time from 0 to 1, shared between the two nearest of some equal bins."""
    rows = len(series)
    position = np.clip(times * bins - 0.5, 0, bins - 1 - 1e-9)
    before = position.astype(int)
    to_next = series * (position - before)
    cells = (before + bins * np.arange(rows)[:, None]).ravel()
    binned = np.bincount(cells, (series - to_next).ravel(), rows * bins)
    binned[1:] += np.bincount(cells, to_next.ravel(), rows * bins)[:-1]
    return binned.reshape(rows, bins)


def _carried_terms(sample: Sample, further: int = 0) -> tuple[Array, Array]:
    """Cosine terms on a clock that runs with the shares, and how many each row has, with some `further` ones.

    On the plain clock, the slowest terms would be flat across a short episode, and show none of its variance.
    """
    assert sample.shares is not None
    overlap = sample.overlap
    shares = np.nan_to_num(sample.shares, nan=1)
    carrying = independent_steps(overlap, shares)
    memory = max(overlap.horizon, _LEAST_MEMORY)
    blocks = overlap.n / memory * evenness(shares, math.ceil(memory))
    most = np.maximum(np.round(carrying) - 1, 1)
    counts = np.minimum(np.maximum(np.round(_terms_for(blocks)), _FEWEST_TERMS) + further, most)
    count = int(counts.max())
    bins = fft.next_fast_len(_BINS_PER_TERM * (term_count(overlap) + further), real=True)
    elapsed = shares.cumsum(axis=1)
    binned = _binned(sample.influence, (elapsed - shares / 2) / elapsed[:, -1:], bins)
    terms = fft.dct(binned, norm="ortho")[:, 1 : count + 1] * np.sqrt(bins / overlap.n)
    steps = np.maximum(carrying[:, None], np.arange(1, count + 1)) * overlap.horizon
    return terms / _damping(count, steps, overlap.horizon), np.broadcast_to(counts, len(terms))


def _mean_of_first(squares: Array, counts: Array) -> Array:
    return np.asarray(np.vecdot(squares, np.arange(squares.shape[1]) < counts[:, None]) / counts)


def mean_square(terms: Array) -> Array:
    return np.asarray(np.vecdot(terms, terms) / terms.shape[1])


def lean_of(sample: Sample) -> Array:
    """The steps' skewness over their deviation. Times the error of their mean, it is about that mean's skewness."""
    n = sample.overlap.n
    deviation = sample.deviation * np.sqrt((n - 1) / n)
    cubes = np.vecdot(sample.influence**2, sample.influence)
    return np.asarray(cubes / n / deviation**3 / deviation)


def root_reach(root: Array, reach: Array) -> Array:
    """How far the square root of a mean really moves, if to first order it moves by `reach`."""
    return np.asarray(root * (np.sqrt(np.maximum(1 + 2 * reach / root, 0)) - 1))


@dataclass(frozen=True)
class Skewed(Spread):
    """A t interval whose variance grows toward the long tail with the value that is tested, as in Wilson's.

    Attributes:
        lean: The skewness of each mean, over its standard error.
        bias: The interval spans both the estimate and the estimate less this.
        root: The estimate, if it is the square root of a mean.
    """

    lean: Array | float = 0.0
    bias: Array | float = 0.0
    root: Array | None = None

    @cached_property
    def skew(self) -> Array:
        return np.asarray(np.clip(self.lean * self.standard_error, -_MOST_SKEW, _MOST_SKEW))

    def distance(self, t: Array) -> Array:
        growth = np.maximum(self.skew * t, 0) / 2
        return np.asarray(t * (growth + np.hypot(1, growth)))

    def quantile(self, distance: Array) -> Array:
        return np.asarray(distance / np.sqrt(1 + np.maximum(self.skew * distance, 0)))

    def limits(self, alpha: float | Array, alternative: str) -> tuple[Array, Array]:
        below, above = super().limits(alpha, alternative)
        below = below - np.maximum(self.bias, 0)
        above = above - np.minimum(self.bias, 0)
        if self.root is None:
            return below, above
        return root_reach(self.root, below), root_reach(self.root, above)

    def test(self, effect: Array, alternative: str) -> tuple[Array, Array]:
        least = np.minimum(effect, effect - self.bias)
        most = np.maximum(effect, effect - self.bias)
        weakest = {"less": most, "greater": least, "two-sided": np.minimum(np.maximum(least, 0), most)}[alternative]
        return super().test(weakest, alternative)


def for_fitted(fitted: int, steps: Array) -> Array:
    """How much larger the error is, if so many moments were fitted on so many independent steps."""
    return np.asarray(np.sqrt(1 + fitted / steps))


def _for_weights(sample: Sample, error: Array, df: float) -> tuple[Array, Array]:
    """The error and its degrees of freedom, after allowing for steps of unequal weight or share."""
    if sample.shares is not None:
        weighted = telling = independent_steps(sample.overlap, sample.shares)
    elif sample.weights is not None:
        weighted = independent_steps(sample.overlap, sample.weights)
        telling = independent_steps(sample.overlap, sample.weights, power=2)
    else:
        return error, np.full(len(error), float(df))
    even = sample.overlap.independent
    # The estimate absorbs more of a heavy step's deviation, and such steps alone then show the variance.
    error = error * np.sqrt((1 - 1 / even) / (1 - 1 / np.maximum(weighted, 2)))
    lost = np.maximum(1 / np.maximum(telling - 1, 1) - 1 / (even - 1), 0)
    return error, np.broadcast_to(1 / (1 / df + lost), len(error))


def _interval(sample: Sample, error: Array, df: Array, name: str) -> Spread:
    """The spread of scores with these errors, unless too few steps stand behind them."""
    overlap = sample.overlap
    problem = None
    if sample.shares is not None:
        fewest = min(MIN_STEPS, overlap.independent * _USUAL_SHARE)
        is_carried = independent_steps(overlap, sample.shares) < fewest - 1e-9
        problem = CARRIED if is_carried.any() else None
        error = np.where(is_carried, np.nan, error)
    steps = independent_steps(overlap, sample.weights)
    if (steps < _FEWEST_WEIGHTED).any():
        problem = too_few_steps(overlap, float(steps.min()))
        error = np.where(steps < _FEWEST_WEIGHTED, np.nan, error)
    return Skewed(error, df, name, problem=problem, lean=lean_of(sample))


def least_error(plain: Array, shares: Array, squares: Array, overlap: Overlap) -> Array:
    """A floor for an error, from the `plain` one that assumes equal variances.

    The steps that carry an estimate show its variance only if some large residuals, whose `squares` these are, fall on
    them. The floor is the plain error where few are expected to, and fades as more are.
    """
    expected = independent_steps(overlap, shares) * independent_steps(overlap, squares) / overlap.independent
    return np.asarray(np.nan_to_num(plain * np.sqrt(np.minimum(MIN_STEPS / expected, 1))))


@dataclass(frozen=True)
class Calibrated:
    """The default method, for the score's expected value in a period like the one tested.

    For `n` steps and a horizon `h`, it takes the `q = 1.6 (n / max(h, 6))^(2/3)` slowest cosine terms of the scores and
    undoes the overlap in them. If `whole` is their mean square and `slow` that of the slower half, the variance of the
    mean is `max(whole, 2 slow - whole) / n`. The interval is Student's, with `q` degrees of freedom, and reaches
    further toward a long tail. It assumes a finite variance, and refuses fewer than four independent steps.

    References:
        Lazarus, Lewis, Stock and Watson (2018). HAR inference: recommendations for practice.
        Vats and Flegal (2022). Lugsail lag windows for estimating time-average covariance matrices.

    Examples:
        >>> import overlapstats as ovs
        >>> ovs.mean(np.random.default_rng(0).normal(size=1000), horizon=20, method=Calibrated()).df
        22.0
    """

    def spread(self, sample: Sample) -> Spread:
        check_enough(sample.overlap, sample.weights)
        if sample.shares is not None:
            terms, df = _carried_terms(sample)
            whole = _mean_of_first(terms**2, df)
            slow = _mean_of_first(terms**2, np.maximum(df // 2, 1))
        else:
            count = term_count(sample.overlap)
            terms = cosine_terms(sample.influence, sample.overlap, count)
            whole = mean_square(terms)
            slow = mean_square(terms[:, : count // 2])
        error = np.sqrt(np.maximum(whole, 2 * slow - whole) / sample.overlap.n)
        if sample.shares is None:
            error, df = _for_weights(sample, error, count)
        return _interval(sample, error, df, "calibrated")

    def covariance(self, sample: Sample) -> tuple[Array, float]:
        """The covariance of several means, and its degrees of freedom. Each further mean takes one more term."""
        overlap = sample.overlap
        check_enough(overlap, sample.weights)
        if sample.shares is not None:
            terms, _ = _carried_terms(sample, further=len(sample.influence) - 1)
            return terms @ terms.T / terms.shape[1] / overlap.n, float(terms.shape[1])
        most = min(round(overlap.n / overlap.horizon), overlap.n - 1)
        count = min(term_count(overlap) + len(sample.influence) - 1, most)
        terms = cosine_terms(sample.influence, overlap, count)
        further = min(len(sample.influence), count) - 1
        factor, df = _for_weights(sample, np.ones(1), count - further)
        return terms @ terms.T * (factor[0] ** 2 / count / overlap.n), float(df[0]) + further


@dataclass(frozen=True)
class AcrossEntities:
    """The method for observations that are whole entities: a t interval, with the default's allowance for skew."""

    def spread(self, sample: Sample) -> Spread:
        n = sample.overlap.n
        if n < MIN_STEPS:
            raise NoAnswer(f"A comparison across series needs at least {MIN_STEPS} series or clusters; got {n}.")
        error, df = _for_weights(sample, sample.deviation / np.sqrt(n), n - 1)
        return _interval(sample, error, df, "t interval across series")
