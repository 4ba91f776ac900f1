"""A test of several entries of an estimate at once."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from overlapstats.inference.align import Aligned
from overlapstats.support.inputs import Array, Column, floats
from overlapstats.support.output import p_text
from overlapstats.variance import Method, Sample, Spread

if TYPE_CHECKING:
    from overlapstats.inference.estimate import Estimate

MAX_ENTRIES = 100


@dataclass(frozen=True, repr=False)
class JointTest:
    """Whether all entries are at their null.

    Attributes:
        statistic: Wald's.
        pvalue: From Hotelling's F, or the chi-squared law if the method has normal critical values.
        count: The number of entries.
        df: The degrees of freedom of their covariance.
    """

    statistic: float
    pvalue: float
    count: int
    df: float

    def __repr__(self) -> str:
        values = f"{self.count} value{'s' * (self.count > 1)}"
        return f"joint test of {values}: Wald statistic {self.statistic:.3g}, {p_text(self.pvalue)}"


def _from_sums(method: Method, sample: Sample) -> tuple[Array, Spread]:
    """A covariance from the variances of the entries and of their sums in pairs."""
    first, second = np.triu_indices(len(sample.influence), 1)
    own, variance = method.spread(sample), []
    for i, j in zip(first, second, strict=True):
        series = (sample.influence[i] + sample.influence[j])[None]
        summed = replace(sample, influence=series, deviation=series.std(axis=1, ddof=1))
        variance.append(method.spread(summed).standard_error[0] ** 2)
    covariance = np.diag(own.standard_error**2)
    shared = (np.array(variance) - own.standard_error[first] ** 2 - own.standard_error[second] ** 2) / 2
    covariance[first, second] = covariance[second, first] = shared
    return covariance, own


def joint_test(estimate: "Estimate", null: Column | float | None) -> JointTest:
    estimate = estimate.excess if null is None and estimate.excess else estimate
    entries, count = estimate.entries, len(estimate.entries)
    nulls = entries.null if null is None else floats("null", null)
    if nulls.shape not in ((), (count,)) or not np.isfinite(nulls).all():
        raise ValueError(
            f"null must be one number, or one for each of the {count} entries {estimate.names[:8]}; got {null!r}."
        )
    if count > MAX_ENTRIES or not (entries.standard_error > 0).all():
        raise ValueError(f"A joint test needs up to {MAX_ENTRIES} entries, each with a standard error. Take fewer.")
    aligned = Aligned([estimate])
    overlap = aligned.overlap
    series, effect = (
        aligned.series() / entries.standard_error[:, None],
        (entries.value - nulls) / entries.standard_error,
    )
    bias = np.zeros(count)
    for positions, block, rows in estimate.blocks():
        bias[positions] = (
            0 if block.linear.bias is None else block.linear.bias[rows] / entries.standard_error[positions]
        )
    # Make the entries uncorrelated step by step, so that each direction's variance is measured on its own scale.
    sizes, axes = np.linalg.eigh(series @ series.T / (overlap.n - 1))
    if sizes[0] < 1e-12 * sizes[-1]:
        raise ValueError(
            "Some entries are copies or sums of the others, so they cannot be tested jointly. Leave one out."
        )
    whiten, method = (axes / np.sqrt(sizes)) @ axes.T, estimate.question.method
    fitted = estimate.question.metric.fitted
    sample = Sample(whiten @ series, np.ones(count), overlap, fitted=fitted, weights=aligned.weights)
    own = getattr(method, "covariance", None)
    scale = 1.0
    if own:
        covariance, df = own(sample)
    else:
        covariance, spread = _from_sums(method, sample)
        df = float(np.min(spread.df))
        scale = float(np.max(spread.scale))
    if not np.isfinite(covariance).all() or np.linalg.eigvalsh(covariance)[0] <= 0 or df < count:
        raise ValueError(f"This sample is too short, under this method, to test {count} entries jointly. Test fewer.")
    effect, bias, precision = whiten @ effect, whiten @ bias * bool(own), np.linalg.inv(covariance)
    if bias.any():  # as for one entry, take the share of the bias that favours the null most
        effect = effect - bias * np.clip(bias @ precision @ effect / (bias @ precision @ bias), 0, 1)
    wald = float(effect @ precision @ effect)
    if count == 1 and (block := entries.block[0]).spread is not None:
        effects = np.full(len(block.linear.value), entries.value[0] - np.ravel(nulls)[0]) / block.unit
        pvalue = block.spread.test(effects, "two-sided")[1][entries.row[0]]
    elif math.isinf(df):
        pvalue = special.chdtrc(count, wald / scale**2)
    else:
        pvalue = special.fdtrc(count, df - count + 1, wald / scale**2 * (df - count + 1) / (df * count))
    return JointTest(wald, float(pvalue), count, df)
