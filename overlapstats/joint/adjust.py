"""Adjust p-values for the number of trials.

statsmodels' `multipletests` is the test oracle. It is not called, as it rejects failed trials and needs
unlisted ones padded in.
"""

import numpy as np
import pandas as pd
from scipy import special

from overlapstats.support.inputs import Array, Column, choice, floats, whole

METHODS = ("holm", "bonferroni", "hochberg", "bh", "by")
_ALIASES = {"fdr_bh": "bh", "fdr_by": "by", "simes-hochberg": "hochberg"}


def _method(method: str) -> str:
    name = str(method).lower()
    return choice("method", _ALIASES.get(name, name), METHODS)


def _thresholds(count: int, n_trials: int, method: str) -> Array:
    """The bar for each of the `count` smallest p-values, as a share of the level."""
    rank = np.arange(1, count + 1)
    method = _method(method)
    if method in ("bh", "by"):
        harmonic = special.digamma(n_trials + 1) + np.euler_gamma if method == "by" else 1
        return np.asarray(rank / n_trials / harmonic)
    return np.full(count, 1 / max(n_trials, 1)) if method == "bonferroni" else 1 / (n_trials + 1 - rank)


def _tested(pvalues: Array) -> Array:
    return np.argsort(pvalues)[: np.count_nonzero(~np.isnan(pvalues))]


def bars_for(pvalues: Array, n_trials: int, method: str) -> Array:
    """The bar that each raw p-value is held to at its rank, as a share of the level."""
    order = _tested(pvalues)
    bars = np.full(len(pvalues), np.nan)
    bars[order] = _thresholds(len(order), n_trials, method)
    return bars


def adjust_pvalues(pvalues: Column, method: str = "holm", *, n_trials: int | None = None) -> Array | pd.Series:
    """P-values adjusted for every trial. A failed trial (NaN) counts, stays NaN and is never rejected.

    Args:
        pvalues: Raw p-values. A Series keeps its index.
        method: "holm" or "bonferroni" bound the chance of any false finding under any dependence, and "hochberg"
            under positive dependence. "bh" (positive dependence) and "by" (any) bound the false discovery rate.
        n_trials: The size of the family, if it holds trials that are not listed.

    Returns:
        The adjusted p-values, in the order given.

    References:
        Holm (1979), Hochberg (1988), Benjamini and Hochberg (1995), and Benjamini and Yekutieli (2001).

    Examples:
        >>> adjust_pvalues([0.01, np.nan, 0.02])
        array([0.03,  nan, 0.04])
    """
    raw = floats("pvalues", pvalues)
    method = _method(method)
    if raw.ndim != 1 or (raw < 0).any() or (raw > 1).any():
        got = f"shape {raw.shape}" if raw.ndim != 1 else raw[(raw < 0) | (raw > 1)][0]
        raise ValueError(f"pvalues must be one column of numbers from 0 to 1, or NaN for a failed trial; got {got}.")
    size = len(raw) if n_trials is None else whole("n_trials", n_trials, len(raw))
    order = _tested(raw)
    scaled = np.minimum(raw[order] / _thresholds(len(order), size, method), 1)
    adjusted = np.full(len(raw), np.nan)
    adjusted[order] = np.maximum.accumulate(scaled) if method == "holm" else np.minimum.accumulate(scaled[::-1])[::-1]
    return pd.Series(adjusted, pvalues.index, name=pvalues.name) if isinstance(pvalues, pd.Series) else adjusted
