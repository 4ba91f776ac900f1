"""Closed forms for labels that each sum `horizon` uncorrelated increments."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from overlapstats.support.inputs import floats, whole


def _variance(value: float) -> float:
    if not 0 <= floats("variance", value) < np.inf:
        raise ValueError(f"variance must be finite and not negative; got {value!r}.")
    return float(value)


def _shared(lag: ArrayLike, horizon: int) -> Any:
    lags = np.abs(floats("lag", lag))
    if not np.all(lags == np.floor(lags)):
        raise ValueError(f"lag must be a whole number of steps, or an array of them; got {lag!r}.")
    return np.maximum(whole("horizon", horizon) - lags, 0)


def _plain(result: Any) -> Any:
    return result if np.ndim(result) else float(result)


def overlap_correlation(lag: ArrayLike, horizon: int) -> Any:
    """Correlation of two labels `lag` steps apart: `max(1 - |lag| / horizon, 0)`.

    Args:
        lag: The steps between the two labels' starts.
        horizon: The increments that each label spans.

    Returns:
        The correlation.

    Examples:
        >>> overlap_correlation(1, 8)
        0.875
    """
    return _plain(_shared(lag, horizon) / horizon)


def overlap_covariance(lag: ArrayLike, horizon: int, *, variance: float = 1.0) -> Any:
    """Covariance of two labels `lag` steps apart: `variance * max(horizon - |lag|, 0)`.

    `variance` is that of one increment.

    Args:
        lag: The steps between the two labels' starts.
        horizon: The increments that each label spans.
        variance: One increment's variance.

    Returns:
        The covariance.

    Examples:
        >>> overlap_covariance([0, 2, 5], 5)
        array([5., 3., 0.])
    """
    return _plain(_variance(variance) * _shared(lag, horizon))


def compounded_covariance(lag: ArrayLike, horizon: int, *, mean: float = 0.0, variance: float) -> Any:
    """Covariance of two compounded labels, `prod(1 + r) - 1`, of independent, identically distributed returns.

    With `m1 = 1 + mean`, `m2 = m1**2 + variance` and `k = |lag| < horizon` it is
    `m1**(2k) * m2**(horizon - k) - m1**(2 * horizon)`, and zero beyond.

    Args:
        lag: The steps between the two labels' starts.
        horizon: The increments that each label spans.
        mean: One increment's mean.
        variance: One increment's variance.

    Returns:
        The covariance.

    Examples:
        >>> round(compounded_covariance(1, 3, variance=0.01), 4)
        0.0201
    """
    if not -1 < floats("mean", mean) < np.inf:
        raise ValueError(f"mean must be a finite return above -1; got {mean!r}.")
    # Written with expm1, since the two terms of the formula nearly cancel for daily variances.
    growth = np.expm1(_shared(lag, horizon) * np.log1p(_variance(variance) / (1 + mean) ** 2))
    return _plain((1 + mean) ** (2 * int(horizon)) * growth)


def variance_of_mean(n: int, horizon: int, *, variance: float = 1.0) -> float:
    """Variance of the mean of `n` consecutive labels, also for `n < horizon`.

    It is `variance / n**2` times the sum of `(n - |k|) * (horizon - |k|)` over `|k| < min(n, horizon)`.

    Args:
        n: The number of consecutive labels.
        horizon: The increments that each label spans.
        variance: One increment's variance.

    Returns:
        The variance.

    Examples:
        >>> round(variance_of_mean(3, 5) * 9)
        37
    """
    short, long = sorted((whole("n", n), whole("horizon", horizon)))
    return _variance(variance) * ((3 * short**2 * long - short**3 + short) / (3 * int(n) ** 2))


def effective_sample_size(n: int, horizon: int) -> float:
    """How many independent labels have a mean as precise as that of `n` consecutive ones.

    It is one label's variance over `variance_of_mean`, and describes the labels, not a score on them.

    Args:
        n: The number of consecutive labels.
        horizon: The increments that each label spans.

    Returns:
        That number, which need not be whole.

    Examples:
        >>> round(effective_sample_size(1500, 20), 3)
        75.334
    """
    return whole("horizon", horizon) / variance_of_mean(n, horizon)
