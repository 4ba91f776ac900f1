"""The default method: a standard error from cosine terms, read through the labels' overlap."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy import special

from overlapstats.support.inputs import Array
from overlapstats.variance.base import FEW_STEPS, MIN_STEPS, NoAnswer, Sample, Spread, check_enough, weight_share
from overlapstats.variance.calibrated import constants
from overlapstats.variance.calibrated.limits import limits_around
from overlapstats.variance.calibrated.shapes import common_shape, cosine_terms, posterior, shapes_for
from overlapstats.variance.calibrated.skew import ramp

_DF = np.geomspace(1000, 0.05, 2000)
_LOG_VARIANCE = special.polygamma(1, _DF / 2)  # of a chi-squared variable with these degrees of freedom
_SLOW_DF, _SLOW_STEPS = 4, 50  # so few degrees of freedom from so many independent steps need an explanation
_UNEVEN = NoAnswer(
    f"A few steps hold nearly all of the rows or the weight, and are worth fewer than {MIN_STEPS} independent steps. "
    "Use more steps. For many series in a few windows, evaluate can compare across the series, with over='entity'."
)


def _log_bias(df: Array | float) -> Array:
    return np.asarray(np.log(df / 2) - special.digamma(df / 2))


def _df_for(count: int, disagreement: Array | float) -> Array:
    """The degrees of freedom of a variance from this many terms, whose log is also in doubt by `disagreement`."""
    return np.asarray(np.interp(special.zeta(2, count / 2) + disagreement, _LOG_VARIANCE, _DF))


def _completed(sample: Sample, error: Array, df: Array, name: str, lighter: Array | None = None) -> Spread:
    """The spread, after allowing for fitted moments and for steps of unequal weight."""
    size = sample.overlap.independent
    weighted = np.full(len(error), size)
    if sample.weights is not None:
        weighted = weighted * weight_share(sample.weights, sample.overlap)
        # The mean absorbs more of a heavy step's deviation, and such steps alone then show the variance.
        telling = size * weight_share(sample.weights, sample.overlap, power=2)
        error = error * np.sqrt((1 - 1 / size) / (1 - 1 / np.maximum(weighted, 2)))
        df = 1 / (1 / df + np.maximum(1 / np.maximum(telling - 1, 1) - 1 / (size - 1), 0))
    spread = limits_around(sample, error * np.sqrt(1 + sample.fitted / weighted), df, name, lighter)
    flags = {
        "few-steps": (weighted < FEW_STEPS) & (size >= FEW_STEPS),
        "slow-change": (df < _SLOW_DF) & (weighted > _SLOW_STEPS),
    }
    enough = weighted > MIN_STEPS - 0.5  # four steps of slightly unequal weight still get an answer
    error = np.where(enough, spread.standard_error, np.nan)
    return replace(spread, standard_error=error, flags={**spread.flags, **flags}, problem=_UNEVEN)


@dataclass(frozen=True)
class Calibrated:
    """The default method. It averages over working models of the score's persistence, weighted by how well each fits.

    The variance of the mean comes from the series' lowest cosine terms. The limits of a loss are on a log scale,
    and also allow for drift in its scale. It assumes a finite variance, and refuses fewer than four independent steps.

    References:
        Lazarus, Lewis, Stock and Watson (2018). HAR inference: recommendations for practice.
        Mueller and Watson (2016). Measuring uncertainty about long-run predictions.

    Examples:
        >>> import overlapstats as ovs
        >>> ovs.mean(np.sin(np.arange(100)), horizon=5, method=Calibrated()).method
        'calibrated'
    """

    rotates: ClassVar[bool] = True

    def spread(self, sample: Sample) -> Spread:
        check_enough(sample.overlap)
        series, deviation, shapes = sample.influence, sample.deviation, shapes_for(sample.overlap)
        log_variance, log_likelihood = shapes.fit(cosine_terms(series, shapes.count) / deviation[:, None])
        weight = posterior(shapes.log_prior + log_likelihood)
        centre = np.vecdot(weight, log_variance)
        df = _df_for(shapes.count, np.vecdot(weight, (log_variance - centre[:, None]) ** 2))
        log_inflation = centre + _log_bias(shapes.count) - _log_bias(df)
        evidence = ramp(-log_inflation * np.sqrt(df / 2), *constants.EVIDENCE_FOR_SMALLER)
        log_inflation *= np.where(log_inflation < 0, evidence, 1)
        error = deviation * np.sqrt(np.exp(log_inflation) / sample.overlap.n)
        slow = shapes.slowness(weight)
        return _completed(
            sample, error, df, "calibrated", (shapes.count / df) ** ramp(slow, *constants.NO_SLOW_COMPONENT)
        )

    def covariance(self, sample: Sample) -> tuple[Array, Spread]:
        """The covariance of several means, and the spread that gives its degrees of freedom."""
        spread, overlap = self.spread(sample), sample.overlap
        terms = cosine_terms(sample.influence / sample.deviation[:, None], shapes_for(overlap).count)
        whitened = terms * common_shape(terms, overlap)[0]
        whitened *= (spread.standard_error / np.linalg.norm(whitened, axis=1))[:, None]
        df = min(len(terms) / np.sum(1 / spread.df) + len(terms) - 1, terms.shape[1])
        return whitened @ whitened.T, Spread(spread.standard_error, df, spread.method)


@dataclass(frozen=True)
class AcrossEntities:
    """The method for observations that are whole entities: a t interval, with the default's allowance for skew."""

    def spread(self, sample: Sample) -> Spread:
        if (n := sample.overlap.n) < MIN_STEPS:
            raise NoAnswer(f"A comparison across series needs at least {MIN_STEPS} series or clusters; got {n}.")
        df = np.full(len(sample.deviation), n - 1.0)
        return _completed(sample, sample.deviation / n**0.5, df, "t interval across series")
