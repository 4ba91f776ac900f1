"""The interval of a rate: Clopper and Pearson's, at Korn and Graubard's effective number of trials."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from overlapstats.support.inputs import Array
from overlapstats.variance.base import SMALLEST_PVALUE, Spread

_WIDEST_TAIL = 0.49  # at a half, both quantiles of the ratio below are zero


def _effective_trials(tail: Array | float, seen: Array, df: Array | float, fewest: Array, most: Array) -> Array:
    """The trials that the error shows, cut by as much as a t quantile exceeds a normal one. NaN gives `fewest`."""
    tail = np.minimum(tail, _WIDEST_TAIL)
    trials = seen * (special.ndtri(tail) / special.stdtrit(df, tail)) ** 2
    return np.asarray(np.minimum(np.fmax(trials, fewest), most))


def _lower_limit(rate: Array, trials: Array, tail: Array | float) -> Array:
    events = rate * trials
    return np.asarray(np.where(events > 0, special.betaincinv(events, trials - events + 1, tail), 0))


def _chance_of_as_many(rate: Array, trials: Array, true_rate: Array) -> Array:
    events = rate * trials
    return np.asarray(np.where(events > 0, special.betainc(events, trials - events + 1, true_rate), 1))


def _log_chance_over_tail(log_tail: Array, rate: Array, null: Array, *counts: Array) -> Array:
    trials = _effective_trials(np.exp(log_tail), *counts)
    chance = np.maximum(_chance_of_as_many(rate, trials, null), SMALLEST_PVALUE)
    return np.asarray(np.log(chance) - log_tail)


@dataclass(frozen=True, kw_only=True)
class Binomial(Spread):
    """The exact interval of a `rate`, at the trials that its standard error shows, from `fewest` to `most`.

    A rate of exactly 0 or 1 has no standard error, and counts as `fewest` trials.
    """

    rate: Array
    fewest: Array
    most: Array

    @property
    def _seen(self) -> Array:
        return np.asarray(self.rate * (1 - self.rate) / self.standard_error**2)

    def limits(self, alpha: float | Array, alternative: str) -> tuple[Array, Array]:
        tail = alpha / 2 if alternative == "two-sided" else alpha
        trials = _effective_trials(tail, self._seen, self.df, self.fewest, self.most)
        rest = 1 - self.rate
        return _lower_limit(self.rate, trials, tail) - self.rate, rest - _lower_limit(rest, trials, tail)

    def test(self, effect: Array, alternative: str) -> tuple[Array, Array]:
        """The number of trials depends on the level, so the p-value is the level at which a limit meets the null."""
        from scipy.optimize.elementwise import find_root

        above = effect > 0 if alternative == "two-sided" else np.full(len(effect), alternative == "greater")
        rate = np.where(above, self.rate, 1 - self.rate)
        null = np.where(above, self.rate - effect, 1 - self.rate + effect)
        bracket = (np.log(SMALLEST_PVALUE) - 1, 1.0)
        found = find_root(
            _log_chance_over_tail, bracket, args=(rate, null, self._seen, self.df, self.fewest, self.most)
        )
        tail = np.exp(found.x)
        statistic = np.sign(effect) * np.abs(self.critical(np.minimum(tail, 0.5)))
        return statistic, np.minimum(2 * tail if alternative == "two-sided" else tail, 1)
