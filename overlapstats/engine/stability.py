"""Whether a score holds through time. If it does, its slowest cosine terms are no larger than the faster ones."""

from functools import lru_cache

import numpy as np

from overlapstats.labels.steps import Overlap
from overlapstats.support.inputs import Array
from overlapstats.variance.calibrated import cosine_terms, term_count

_DRAWS = 19_999  # a p-value near 5% then has a Monte Carlo error of 0.15 points
_DRAWN_TERMS = 30  # later terms weigh so little that their mean serves


@lru_cache(maxsize=1)
def _squared_normals() -> Array:
    return np.random.default_rng(0).standard_normal((_DRAWS, _DRAWN_TERMS), np.float32) ** 2


def _weights(count: int) -> Array:
    return 1 / np.arange(1, count + 1) ** 2


@lru_cache(maxsize=64)
def _null_draws(count: int) -> Array:
    """The statistic of so many independent normal terms, sorted."""
    squares = _squared_normals()[:, :count]
    weighted = squares @ _weights(squares.shape[1]).astype(np.float32)
    total = squares.sum(axis=1)
    later = count - squares.shape[1]
    if later:
        rest = np.random.default_rng(1).chisquare(later, _DRAWS)
        weighted = weighted + rest * _weights(count)[-later:].mean()
        total = total + rest
    return np.asarray(np.sort(weighted / total))


def stability_pvalues(series: Array, overlap: Overlap) -> Array:
    """For each row's terms `c`, the chance of so large a `sum(c^2 / j^2) / sum(c^2)`."""
    count = term_count(overlap)
    squares = cosine_terms(series, overlap, count) ** 2
    statistic = squares @ _weights(count) / squares.sum(axis=1)
    as_large = _DRAWS - np.searchsorted(_null_draws(count), statistic)
    return np.asarray(np.where(np.isnan(statistic), np.nan, (1 + as_large) / (1 + _DRAWS)))
