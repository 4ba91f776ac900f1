"""The joint null distribution of many models' t statistics, by random rotation.

If no model has an edge, its mean and its cosine terms are independent, with one covariance across models. Any rotation
of them is then as likely as they are, so a random unit vector times them is a null draw of the means. Rotation changes
no model's or pair's norm, so dividing by those norms studentises every draw for free. Statistics and draws are
therefore cosines: `t / sqrt(t^2 + df)`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from overlapstats.joint.align import Aligned
from overlapstats.support.inputs import Array, Seed, whole
from overlapstats.variance.base import check_enough
from overlapstats.variance.bootstrap import MAX_RESAMPLES, generator
from overlapstats.variance.calibrated import cosine_terms, term_count

MAX_DRAWN = 2 * 10**8
_AT_ONCE = 2**17  # draws worked out at a time, so that they stay in the cache
_NEGLIGIBLE = 1e-9  # an axis this much shorter than the longest is rounding error


def unit_rows(rows: Array) -> Array:
    largest = np.abs(rows).max(axis=1, keepdims=True)
    scaled = rows / np.where(largest > 0, largest, 1)  # so that no square leaves the range of floats
    return np.asarray(scaled / np.maximum(np.linalg.norm(scaled, axis=1, keepdims=True), 1))


def cosine_of(tail: Array, df: int) -> Array:
    """The cosine that a null draw exceeds with this probability."""
    return np.asarray(1 - 2 * special.betaincinv(df / 2, df / 2, tail))


def tail_of(cosine: Array | float, df: int) -> Array:
    """The inverse of `cosine_of`."""
    return np.asarray(special.betainc(df / 2, df / 2, np.clip((1 - cosine) / 2, 0, 1)))


@dataclass(frozen=True)
class Noise:
    """Each model's row of `terms` varies as its mean does, and they span `df` independent dimensions."""

    terms: Array
    df: int
    in_order: bool

    @classmethod
    def of(cls, aligned: Aligned) -> Noise:
        overlap = aligned.overlap
        if not aligned.in_order:
            return cls(aligned.series() / np.sqrt(overlap.n), overlap.n - 1, False)
        check_enough(overlap)
        count = term_count(overlap)
        terms = [cosine_terms(aligned.series(batch), overlap, count) for batch in aligned.batches()]
        return cls(np.concatenate(terms) / np.sqrt(overlap.n), count, True)

    def axes(self, terms: Array, means: Array) -> Array:
        """Terms in their principal axes, if those are fewer or if the order of entities must leave no trace."""
        if self.in_order and terms.shape[1] <= len(terms):
            return terms
        directions, lengths, _ = np.linalg.svd(terms, full_matrices=False)
        count = min(np.count_nonzero(lengths > _NEGLIGIBLE * lengths[0]), self.df)
        signs = np.where(means @ directions < 0, -1, 1)  # an axis has no sign of its own
        return np.asarray((directions * lengths * signs)[:, :count])


def random_turns(width: int, df: int, n_resamples: int, n_models: int, rng: Seed) -> Array:
    """The first `width` coordinates of random unit vectors in `df + 1` dimensions, as (width, draws).

    They are in single precision, which is far finer than their Monte Carlo error.
    """
    n_resamples = whole("n_resamples", n_resamples, 19, min(MAX_RESAMPLES, MAX_DRAWN // n_models))
    random = generator(rng)
    turns = random.standard_normal((width, n_resamples), np.float32)
    rest = 2 * random.standard_gamma((df + 1 - width) / 2, n_resamples, np.float32)
    return np.asarray(turns / np.sqrt(np.einsum("ij,ij->j", turns, turns) + rest))


def draws_of(rows: Array, turns: Array) -> Iterator[tuple[slice, Array]]:
    """A few models at a time, with their (models, draws) null draws."""
    size = max(_AT_ONCE // turns.shape[1], 1)
    for first in range(0, len(rows), size):
        models = slice(first, first + size)
        yield models, rows[models].astype(np.float32) @ turns
