"""The interval of a rate: Clopper and Pearson's, at Korn and Graubard's effective number of trials."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special

from overlapstats.support.inputs import Array
from overlapstats.variance.base import SMALLEST_PVALUE, Rate, Spread

_WIDEST_TAIL = 0.49  # at a half, both quantiles of the ratio below are zero


def _effective_trials(seen: Array, df: Array, fewest: Array, most: Array, tail: Array | float) -> Array:
    """The trials that the error shows, cut by as much as a t quantile exceeds a normal one. NaN gives `fewest`."""
    tail = np.minimum(tail, _WIDEST_TAIL)
    trials = seen * (special.ndtri(tail) / special.stdtrit(df, tail)) ** 2
    return np.asarray(np.minimum(np.fmax(trials, fewest), most))


def _lower_limit(rate: Array, trials: Array, tail: Array | float) -> Array:
    events = rate * trials
    return np.where(events > 0, special.betaincinv(events, trials - events + 1, tail), 0)


def _chance_of_as_many(rate: Array, trials: Array, true_rate: Array) -> Array:
    events = rate * trials
    return np.where(events > 0, special.betainc(events, trials - events + 1, true_rate), 1)


@dataclass(frozen=True)
class Binomial(Spread):
    """A rate of exactly 0 or 1 has no standard error, and counts as `rate.fewest` trials."""

    rate: Rate = field(kw_only=True)

    @property
    def _counts(self) -> tuple[Array, ...]:
        """The arguments of `_effective_trials`, but for the tail."""
        seen = self.rate.value * (1 - self.rate.value) / self.standard_error**2
        return seen, self.df, self.rate.fewest, self.rate.most

    def limits(self, alpha: float | Array, alternative: str) -> tuple[Array, Array]:
        tail = alpha / 2 if alternative == "two-sided" else alpha
        seen, df, fewest, most = self._counts
        trials = _effective_trials(seen, df, fewest, most, tail)
        value = self.rate.value
        return _lower_limit(value, trials, tail) - value, (1 - value) - _lower_limit(1 - value, trials, tail)

    def test(self, effect: Array, alternative: str) -> tuple[Array, Array]:
        """The number of trials depends on the level, so the p-value is the level at which a limit meets the null."""
        from scipy.optimize.elementwise import find_root

        def excess(log_tail: Array, rate: Array, null: Array, *counts: Array) -> Array:
            seen, df, fewest, most = counts
            trials = _effective_trials(seen, df, fewest, most, np.exp(log_tail))
            chance = np.maximum(_chance_of_as_many(rate, trials, null), SMALLEST_PVALUE)
            return np.asarray(np.log(chance) - log_tail)

        value = self.rate.value
        above = effect > 0 if alternative == "two-sided" else np.full(len(effect), alternative == "greater")
        rate = np.where(above, value, 1 - value)
        null = np.where(above, value - effect, 1 - value + effect)
        bracket = (np.log(SMALLEST_PVALUE) - 1, 1.0)
        tail = np.exp(find_root(excess, bracket, args=(rate, null, *self._counts)).x)
        statistic = np.sign(effect) * np.abs(self.critical(np.minimum(tail, 0.5)))
        return statistic, np.minimum(2 * tail if alternative == "two-sided" else tail, 1)
