"""A test of several entries of an estimate at once."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from overlapstats.engine.influence import relative
from overlapstats.engine.solution import Solution
from overlapstats.joint.align import Aligned
from overlapstats.support.inputs import Array, Column, floats
from overlapstats.support.output import p_text
from overlapstats.variance import Method, Sample
from overlapstats.variance.base import independent_steps
from overlapstats.variance.calibrated import for_fitted

MAX_ENTRIES = 100
_SHOWN_SHARE = 0.4  # four normal residuals show less of their deviation than this about once in 25 times
_DEPENDENT = 1e-12  # a direction with less than this share of the largest variance is rounding error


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
        df = f", from a covariance with {self.df:.0f} df" if math.isfinite(self.df) else ""
        return f"joint test of {values}: Wald statistic {self.statistic:.3g}{df}, {p_text(self.pvalue)}"


def _from_sums(method: Method, sample: Sample) -> tuple[Array, float, float]:
    """A covariance from the variances of the entries and of their sums in pairs, with its df and its scale."""
    own = method.spread(sample)
    variances = own.standard_error**2
    covariance = np.diag(variances)
    for i, j in zip(*np.triu_indices(len(variances), 1), strict=True):
        series = (sample.influence[i] + sample.influence[j])[None]
        summed = method.spread(replace(sample, influence=series, deviation=series.std(axis=1, ddof=1)))
        covariance[i, j] = covariance[j, i] = (summed.standard_error[0] ** 2 - variances[i] - variances[j]) / 2
    return covariance, float(np.min(own.df)), float(np.max(own.scale))


def _whitening(series: Array) -> Array:
    """What makes the entries uncorrelated step by step, so that each direction is measured on its own scale."""
    sizes, axes = np.linalg.eigh(series @ series.T / (series.shape[1] - 1))
    if sizes[0] < _DEPENDENT * sizes[-1]:
        raise ValueError(
            "Some entries are copies or sums of the others, so they cannot be tested jointly. Leave one out."
        )
    return np.asarray((axes / np.sqrt(sizes)) @ axes.T)


def _check_shown(solution: Solution, series: Array) -> None:
    """An entry whose floor is far above the error of its own series has no covariance with the others to show."""
    floors = solution.gather(lambda fit: 0 if fit.influence.least_error is None else fit.influence.least_error)
    shown = np.sqrt(np.vecdot(series, series)) / series.shape[1] * solution.figures.standard_error
    is_hidden = shown < _SHOWN_SHARE * floors
    if is_hidden.any():
        raise ValueError(
            f"Too few events fall on the steps that carry {solution.names[is_hidden.argmax()]!r} to test it jointly "
            "with others. Read each entry's own p-value, which allows for that."
        )


def joint_test(solution: Solution, null: Column | float | None) -> JointTest:
    solution = solution.tested_by if null is None else solution
    figures = solution.figures
    count = len(solution)
    nulls = figures.null if null is None else floats("null", null)
    if nulls.shape not in ((), (count,)) or not np.isfinite(nulls).all():
        raise ValueError(
            f"null must be one number, or one for each of the {count} entries {solution.names[:8]}; got {null!r}."
        )
    error = figures.standard_error
    if count > MAX_ENTRIES:
        raise ValueError(f"A joint test takes up to {MAX_ENTRIES} entries; got {count:,}. Use step_down.")
    if not (error > 0).all():
        position = int((error > 0).argmin())
        cause = figures.problem[position] or ""
        raise ValueError(f"A joint test needs each standard error, and {solution.names[position]!r} has none. {cause}")
    aligned = Aligned([solution])
    series = aligned.series() / error[:, None]
    if count > 1 and hasattr(solution.question.method, "covariance"):
        _check_shown(solution, series)
    whiten = _whitening(series)
    shares = relative(aligned.shares()).mean(axis=0, keepdims=True) if aligned.has_shares else None
    sample = Sample(whiten @ series, np.ones(count), aligned.overlap, aligned.weights, shares)
    method = solution.question.method
    bias = np.zeros(count)
    if hasattr(method, "covariance"):
        covariance, df = method.covariance(sample)
        steps = independent_steps(aligned.overlap, aligned.weights)
        covariance *= for_fitted(solution.question.quantity.fitted, steps) ** 2
        bias = whiten @ (solution.gather(lambda fit: 0 if fit.influence.bias is None else fit.influence.bias) / error)
        scale = 1.0
    else:
        covariance, df, scale = _from_sums(method, sample)
    if not np.isfinite(covariance).all() or np.linalg.eigvalsh(covariance)[0] <= 0 or df < count:
        raise ValueError(f"This sample is too short to test {count} entries jointly. Test fewer.")
    effect = whiten @ ((figures.value - nulls) / error)
    precision = np.linalg.inv(covariance)
    if bias.any():  # as for one entry, take the share of the bias that favours the null most
        effect = effect - bias * np.clip(bias @ precision @ effect / (bias @ precision @ bias), 0, 1)
    wald = float(effect @ precision @ effect)
    if count == 1:
        pvalue = solution.gather(lambda fit: fit.test("two-sided", nulls)[1])[0]
    elif math.isinf(df):
        pvalue = special.chdtrc(count, wald / scale**2)
    else:
        hotelling = (df - count + 1) / (df * count)
        pvalue = special.fdtrc(count, df - count + 1, wald / scale**2 * hotelling)
    return JointTest(wald, float(pvalue), count, df)
