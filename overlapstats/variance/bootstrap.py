"""Block bootstraps on prefix sums: a draw costs one or two look-ups a block, not one a step."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from overlapstats.labels.steps import Overlap
from overlapstats.support.inputs import Array, Seed, choice, whole
from overlapstats.variance.base import NoAnswer, Sample, Spread, check_enough, default_window, fixed_b

MAX_RESAMPLES = 1_000_000
_CHUNK = 2**16


def whole_block(length: Array | float, n: int) -> Array:
    """An automatic block length, rounded up and held to a third of the sample."""
    return np.asarray(np.minimum(np.ceil(length), max(n // 3, 1)), int)


def generator(rng: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except TypeError, ValueError:
        raise ValueError(f"rng must be a seed of at least 0, a NumPy Generator or None; got {rng!r}.") from None


@dataclass(frozen=True, kw_only=True)
class _Draws(Spread):
    """A spread given by draws of the error, with shape (columns, draws)."""

    draws: Array

    def limits(self, alpha: float | Array, alternative: str) -> tuple[Array, Array]:
        count = self.draws.shape[1]
        facing = self._facing(self.draws, alternative)
        rank = count - np.floor(np.multiply(alpha, count + 1) + 1e-9).astype(int)
        if np.ndim(rank):  # a family's levels may be finer than the draws can tell
            reach = np.sort(facing, axis=1)[np.arange(len(facing)), np.minimum(rank, count - 1)]
            reach = np.where(rank < count, reach, np.inf)
        elif rank >= count:
            raise ValueError(f"n_resamples must be at least {math.ceil(1 / alpha)} for this level; got {count}.")
        else:
            reach = np.partition(facing, rank, axis=1)[:, rank]
        return -reach, reach

    def test(self, effect: Array, alternative: str) -> tuple[Array, Array]:
        beyond = self._facing(self.draws, alternative) >= self._facing(effect, alternative)[:, None]
        return effect / self.standard_error / self.scale, (beyond.sum(axis=1) + 1) / (beyond.shape[1] + 1)

    @staticmethod
    def _facing(values: Array, alternative: str) -> Array:
        if alternative == "two-sided":
            return np.asarray(np.abs(values))
        return values if alternative == "greater" else -values


def _pick(table: Array, rows: Array) -> Array:
    """For each draw, the sum of its rows of `table`."""
    if table.shape[1] == 1:
        return np.asarray(np.einsum("ij->i", table.ravel().take(rows)))[:, None]
    pointers = np.arange(0, rows.size + 1, rows.shape[1])
    return np.asarray(sparse.csr_array((np.ones(rows.size), rows.ravel(), pointers), (len(rows), len(table))) @ table)


@dataclass(frozen=True)
class BlockBootstrap:
    """Resample blocks of whole steps, with the same draws for every model.

    The standard error is the deviation of the resampled scores. The interval is symmetric, from their
    quantiles after widening by the fixed-b law for blocks of that length. A p-value is at least
    `1 / (n_resamples + 1)`.

    Args:
        kind: "circular", "moving" or "stationary".
        block_length: In steps; the mean length for "stationary". By default the largest of three horizons,
            `1.3 * sqrt(n)` and Politis and White's length, at most a third of the sample.
        n_resamples: The number of draws, at most a million.
        rng: A seed or a NumPy Generator, which is not advanced: a method gives the same answer each time.

    References:
        Kuensch (1989), Politis and Romano (1992, 1994), and Politis and White (2004).
    """

    kind: str = "circular"
    block_length: int | None = None
    n_resamples: int = 9999
    rng: Seed = 0

    def __post_init__(self) -> None:
        choice("kind", self.kind, ("circular", "moving", "stationary"))
        object.__setattr__(self, "n_resamples", whole("n_resamples", self.n_resamples, 19, MAX_RESAMPLES))
        object.__setattr__(self, "_generator", copy.deepcopy(generator(self.rng)))
        if self.block_length is not None:
            whole("block_length", self.block_length)

    def _fresh(self) -> np.random.Generator:
        fresh: np.random.Generator = copy.deepcopy(vars(self)["_generator"])
        return fresh

    def _lengths(self, overlap: Overlap, sample: Sample | None) -> Array:
        n = overlap.n
        count = 1 if sample is None else len(sample.influence)
        if self.block_length is not None:
            if self.block_length >= n:
                raise NoAnswer(
                    f"block_length must be below the sample's {n:,} steps; got {self.block_length}. Shorten it."
                )
            return np.full(count, int(self.block_length))
        check_enough(overlap)
        lengths = np.full(count, default_window(overlap))
        if sample is not None and n >= 11 and lengths[0] < min(3 * n**0.5, n / 3):  # arch's own limits
            from arch.bootstrap import optimal_block_length

            column = "stationary" if self.kind == "stationary" else "circular"
            lengths = np.fmax(lengths, optimal_block_length(sample.influence.T / sample.deviation)[column].to_numpy())
        return np.asarray(whole_block(lengths, n))

    def _blocks(self, n: int, length: int, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
        """Batches of draws: (draws, blocks) starts, and lengths that broadcast to them and add up to n."""
        count = -(-n // length)
        lengths = np.r_[np.full(count - 1, length), n - (count - 1) * length]
        random = self.kind == "stationary" and length > 1
        high = n - length + 1 if self.kind == "moving" else n
        size = max(_CHUNK // count, 1)
        for done in range(0, self.n_resamples, size):
            draws = min(size, self.n_resamples - done)
            if random:
                lengths = _geometric_lengths(n, length, draws, rng)
            yield rng.integers(high, size=(draws, lengths.shape[-1])), lengths

    def _totals(self, series: Array, length: int, rng: np.random.Generator) -> Array:
        """The (draws, columns) totals of resampled centred series."""
        n = series.shape[1]
        prefix = np.zeros((n + 1, len(series)))
        np.cumsum(series.T, axis=0, out=prefix[1:])
        prefix = np.r_[prefix[:-1], prefix + prefix[-1]]  # twice round the circle
        sums = prefix[length : length + n] - prefix[:n]
        totals = []
        for starts, lengths in self._blocks(n, length, rng):
            if lengths.ndim == 2:
                totals.append(_pick(prefix, starts + lengths) - _pick(prefix, starts))
            else:  # only the last block may be shorter
                last = starts[:, -1]
                totals.append(_pick(sums, starts) + prefix[last + lengths[-1]] - prefix[last + length])
        return np.concatenate(totals)

    def spread(self, sample: Sample) -> Spread:
        def errors(rows: Array, length: int, rng: np.random.Generator) -> Array:
            return self._totals(sample.influence[rows], length, rng).T / sample.overlap.n

        return self._spread(sample.overlap, self._lengths(sample.overlap, sample), errors)

    def spread_of_totals(self, sample: Sample, terms: list[Array], value: Callable[[list[Array]], Array]) -> Spread:
        """The spread of scores that are exactly `value` of the totals of some (columns, steps) terms."""
        n = sample.overlap.n

        def errors(rows: Array, length: int, rng: np.random.Generator) -> Array:
            stacked = np.array([np.broadcast_to(term, sample.influence.shape)[rows] for term in terms], float)
            totals = stacked.sum(axis=2, keepdims=True)
            centred = (stacked - totals / n).reshape(-1, n)
            drawn = totals + self._totals(centred, length, rng).T.reshape(len(terms), len(rows), -1)
            return np.asarray(value(list(drawn)) - value(list(totals)))

        return self._spread(sample.overlap, self._lengths(sample.overlap, sample), errors)

    def spread_of(self, error: Callable[[Array], float], overlap: Overlap) -> Spread:
        """The spread of any statistic. `error` gives its change when the sample is replaced by some steps."""

        def errors(rows: Array, length: int, rng: np.random.Generator) -> Array:
            found = []
            for starts, lengths in self._blocks(overlap.n, length, rng):
                for first, size in zip(starts, np.broadcast_to(lengths, starts.shape), strict=True):
                    steps = np.repeat(first - size.cumsum() + size, size) + np.arange(overlap.n)
                    found.append(error(steps % overlap.n))
            return np.array([found])

        return self._spread(overlap, self._lengths(overlap, None), errors)

    def _spread(
        self, overlap: Overlap, lengths: Array, errors: Callable[[Array, int, np.random.Generator], Array]
    ) -> Spread:
        draws = np.empty((len(lengths), self.n_resamples))
        error, df, scale = np.empty((3, len(lengths)))
        for length in np.unique(lengths).tolist():
            rows = np.flatnonzero(lengths == length)
            rng = self._fresh()
            drawn = errors(rows, length, rng)
            drawn -= drawn.mean(axis=1, keepdims=True)
            nu, scale[rows] = _reference(self.kind, length / overlap.n)
            df[rows] = nu
            error[rows] = np.sqrt(np.vecdot(drawn, drawn) / (self.n_resamples - 1))
            draws[rows] = drawn * (scale[rows[0]] * np.sqrt(nu / rng.chisquare(nu, self.n_resamples)))
        names = [f"{self.kind} block bootstrap (blocks of {b}, {self.n_resamples:,} draws)" for b in lengths]
        return _Draws(error, df, names, scale, self.block_length == 1, draws=draws)


def _reference(kind: str, share: float) -> tuple[float, float]:
    """The degrees of freedom and scale of the t law for blocks that hold this share of the sample."""
    df, scale = fixed_b(share)
    rest = 1 - share
    if kind == "stationary":  # geometric blocks have the bias of fixed ones and 1.5 times their variance
        return df / 1.5, scale
    if share > rest:  # so long a block varies only by what it leaves out, and keeps this share of the variance
        scale *= math.sqrt((rest + share**2 / 3) / (2 * share * rest))
    if kind == "moving":  # blocks that do not wrap keep less of it than circular ones, by this factor
        scale *= math.sqrt(3 * share if share > rest else rest / (1 - share * (rest - share / 3) / rest**2))
    return df, scale


def _geometric_lengths(n: int, mean: int, draws: int, rng: np.random.Generator) -> Array:
    """Rows of geometric block lengths, cut so that each adds up to n."""
    count = math.ceil(n / mean + 3.5 * math.sqrt(n / mean))
    parts = []
    reached = np.zeros(draws)
    scale = np.float32(-1 / math.log1p(-1 / mean))
    while reached.min() < n:
        parts.append((rng.standard_exponential((draws, count), np.float32) * scale).astype(np.int64) + 1)
        reached += parts[-1].sum(axis=1)
        count = count // 8 + 1
    ends = np.minimum(np.hstack(parts).cumsum(axis=1), n)
    return np.asarray(np.diff(ends, axis=1, prepend=0))
