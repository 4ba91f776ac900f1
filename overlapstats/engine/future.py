"""The range of the score over the next steps: the estimate's own limits, widened by the luck of those steps."""

import numpy as np
from scipy import special

from overlapstats.engine.fit import Fit, sample_of
from overlapstats.engine.question import Question
from overlapstats.support.inputs import Array, Selection
from overlapstats.variance import Calibrated, Sample, Spread
from overlapstats.variance.calibrated import Skewed, cosine_terms, lean_of, mean_square, root_reach, term_count

_FEWEST_SLOW_TERMS = 4  # with fewer degrees of freedom the range would be too wide to say anything


def _variance_of_mean(steps: int, persistence: Array) -> Array:
    """Over one step's variance, for steps that overlap by `persistence`, which may be fractional."""
    short = np.minimum(steps, persistence)
    long = np.maximum(steps, persistence)
    return np.asarray((3 * short**2 * long - short**3 + short) / (3 * steps**2 * persistence))


def _slow_error(sample: Sample, spread: Spread, steps: int, alpha: float) -> Array:
    """The error that movements as slow as the coming period show, widened for how few of them the sample holds."""
    overlap = sample.overlap
    count = min(max(round(overlap.n / steps), _FEWEST_SLOW_TERMS), term_count(overlap))
    error = np.sqrt(mean_square(cosine_terms(sample.influence, overlap, count)) / overlap.n)
    return np.asarray(error * -special.stdtrit(count, alpha / 2) / spread.critical(alpha / 2))


def _luck(question: Question, sample: Sample, spread: Spread, steps: int) -> Spread:
    """The spread of the mean of the next steps around the true value."""
    error = spread.standard_error
    if isinstance(question.method, Calibrated):
        error = np.maximum(error, _slow_error(sample, spread, steps, question.alpha))
    persistence = np.maximum(sample.overlap.n * (spread.standard_error / sample.deviation) ** 2, 1)
    growth = _variance_of_mean(steps, persistence) / _variance_of_mean(sample.overlap.n, persistence)
    error = np.minimum(error * np.sqrt(growth), sample.deviation)
    return Skewed(error, spread.df, "", lean=lean_of(sample))


def _without_events(reach: Array, trials: int, alpha: float) -> Array:
    """As many events as the highest plausible rate gives in so many trials. `reach` is zero on one side."""
    rate = np.abs(reach.sum(axis=0))
    events = np.clip(np.ceil(special.bdtrik(1 - alpha, trials, rate)), 1, trials)
    return np.asarray(np.sign(reach) * np.maximum(events / trials, rate))


def future_reach(fit: Fit, steps: int, alpha: float) -> Array:
    """The (2, rows) limits for the next `steps` steps, less the score."""
    influence = fit.influence
    sample, unit = sample_of(influence)

    def widened(rows: Selection, spread: Spread) -> Array:
        reach = np.array(spread.limits(alpha, "two-sided"))
        if np.isnan(spread.standard_error).all():
            return _without_events(reach, max(round(steps / influence.overlap.horizon), 1), alpha)
        luck = np.array(_luck(influence.question, sample.take(rows), spread, steps).limits(alpha, "two-sided"))
        if influence.question.quantity.power == 1:
            return np.asarray(np.copysign(np.hypot(reach, luck), luck))
        root = influence.value[rows] / unit[rows]
        of_square = reach + reach**2 / (2 * root)
        return root_reach(root, np.copysign(np.hypot(of_square, luck), luck))

    return np.asarray(fit.from_spreads(widened) * unit)
