"""The default interval."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from overlapstats.variance.base import Sample, Spread, check_enough
from overlapstats.variance.calibrated.shapes import cosine_terms, posterior, shapes_for
from overlapstats.variance.calibrated.skew import Outward, Skewed, ramp, skew_of

_DF = np.geomspace(1000, 0.05, 2000)
_LOG_VARIANCE = special.polygamma(1, _DF / 2)  # of a chi-squared variable with these degrees of freedom


def _log_bias(df: Any) -> Any:
    return np.log(df / 2) - special.digamma(df / 2)


@dataclass(frozen=True)
class Calibrated:
    """The default method: low-frequency cosine terms, read through the labels' overlap.

    It averages over working models of the score's persistence, weighted by how well each fits, and
    skews the interval of a one-sided score such as a loss. It assumes a stable mean and finite variance,
    and refuses fewer than four independent steps.
    """

    def spread(self, sample: Sample) -> Spread:
        check_enough(sample.overlap)
        series, deviation, n = sample.influence, sample.deviation, sample.overlap.n
        shapes = shapes_for(sample.overlap)
        terms = cosine_terms(series, shapes.count) / deviation[:, None]
        log_variance, log_likelihood = shapes.fit(terms)
        weight = posterior(shapes.log_prior + log_likelihood)
        centre = np.vecdot(weight, log_variance)
        disagreement = np.vecdot(weight, (log_variance - centre[:, None]) ** 2)
        df = np.interp(special.zeta(2, shapes.count / 2) + disagreement, _LOG_VARIANCE, _DF)
        log_inflation = centre + _log_bias(shapes.count) - _log_bias(df)
        # Claim more precision than independent steps would give only on strong evidence.
        log_inflation *= np.where(log_inflation < 0, ramp(-log_inflation * np.sqrt(df / 2), 2, 3.5), 1)
        error = deviation * np.sqrt(np.exp(log_inflation) * (1 + sample.fitted / sample.overlap.independent) / n)
        # Two models that differ more also differ more noisily, so the limit away from zero lies further out.
        reach = min((60 / sample.overlap.independent) ** 0.5, 1.5)
        outward = 0.0 if sample.gap is None else reach * sample.gap * error / (sample.gap**2 + error**2)
        skew = skew_of(sample, error / deviation, df)
        return (Skewed if skew else Outward)(error, df, "calibrated", outward=outward, **skew)
