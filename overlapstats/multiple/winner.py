"""The best-scoring model's value, allowing for its having been chosen."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from overlapstats.inference.align import on_common_steps
from overlapstats.inference.estimate import Estimate
from overlapstats.multiple.candidates import directed
from overlapstats.multiple.rotation import low_terms
from overlapstats.support.inputs import Array, whole

_BETA = 0.005  # the error spent on the bound that holds for all models, as Andrews, Kitagawa and McCloskey advise
# In a near tie the hybrid estimate runs off to that bound, though luck cannot be worth that much. So the correction
# stops at the most that the choice can add on average, plus this many deviations of the noise between the models.
_SLACK = 1.0
_DRAWS = 500


@dataclass(frozen=True)
class Selection:
    """The winner's score in standard errors, at 0, with how far it could fall or rise and still be the winner.

    `unseen` trials have no scores, so nobody knows how close they came. `luck` is the largest correction.
    """

    least: float
    most: float
    n_trials: int
    unseen: int
    luck: float

    @property
    def bound(self) -> float:
        return float(-special.ndtri(_BETA / 2 / self.n_trials))

    def chance_below(self, mean: float) -> float:
        """The probability of a score no higher than this one, given that it won, if its true value were `mean`."""
        low, high = max(self.least - mean, -self.bound), min(self.most - mean, self.bound)
        if not low < -mean < high:
            return float(-mean >= high)
        side = -1 if low > 0 else 1  # work in the tail that keeps its digits
        low, own, high = special.ndtr(side * np.array([low, -mean, high]))
        return float((own - low) / (high - low))

    def quantile(self, chance: float) -> float:
        """The value that the true one is below with this probability."""
        low, high = -self.bound, self.bound
        for _ in range(50):
            middle = (low + high) / 2
            low, high = (middle, high) if self.chance_below(middle) > 1 - chance else (low, middle)
        return low

    def limits(self, alpha: float) -> tuple[float, float]:
        if alpha <= _BETA:
            reach = float(special.ndtri(alpha / 2 / self.n_trials))
            return reach, -reach
        tail = (alpha - _BETA) / (1 - _BETA) / 2
        z = -special.ndtri(alpha / 2)
        low, high = float(np.clip(self.quantile(tail), -z - self.luck, -z)), max(self.quantile(1 - tail), z - self.luck)
        return min(low, special.ndtri(alpha / 2 / (self.unseen + 1))) if self.unseen else low, high

    @property
    def correction(self) -> float:
        return float(np.clip(self.quantile(0.5), -self.luck, 0))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Winner(Estimate):
    """An `Estimate` of the chosen model. Its value is as likely to be too low as too high.

    Attributes:
        raw: The same model's estimate, with no allowance for the choice.
    """

    raw: Estimate
    selection: Selection
    unit: float

    @property
    def name(self) -> Hashable:
        """The model that scored best."""
        return self.names[0]

    def limits(self, alpha: float | Array, alternative: str = "two-sided") -> tuple[Array, Array]:
        """The raw limits, moved as far as the choice moves those of a normal score."""
        level = float(np.ravel(alpha)[0]) * (1 if alternative == "two-sided" else 2)
        z = -special.ndtri(level / 2)
        moves = np.add(self.selection.limits(level), [z, -z])[:: self.question.sign] * self.unit
        low, high = np.array(self.raw.limits(level)) + moves[:, None]
        return self.question.within_bounds(low, high, alternative)

    def prediction_interval(self, steps: int) -> tuple[Any, Any]:
        """The range for the chosen model's score over the next steps, allowing for its having been chosen.

        Args:
            steps: The length of that period.

        Returns:
            The lower and upper limit.
        """
        raw, alpha = self.raw, self.question.alpha
        ahead, plain = np.array(raw.prediction_interval(steps)) - raw.value, np.ravel(raw.limits(alpha)) - raw.value
        noise = np.sqrt(np.maximum(ahead**2 - plain**2, 0))
        limits = self.value + np.hypot(noise, np.ravel(self.limits(alpha)) - self.value) * [-1, 1]
        low, high = np.clip(limits, *self.question.bounds).tolist()
        return low, high


def _unseen_rival(others: Array, count: int, centre: float) -> float:
    """The median best of `count` unseen trials that are like the others and lost, in errors from the winner."""
    centre, spread = (others.mean(), max(others.std(), 1)) if len(others) else (centre, 1)
    return float(centre + spread * special.ndtri_exp(special.log_ndtr(-centre / spread) + np.log(0.5) / count))


def _most_luck(terms: Array, best: int, n_trials: int) -> float:
    """A choice adds most when all the models tie. Trials without scores are taken to be independent."""
    if n_trials > len(terms):
        return float(_SLACK - special.ndtri(0.5 / n_trials))
    noise = np.random.default_rng(0).standard_normal((_DRAWS, terms.shape[1])) @ terms.T / np.linalg.norm(terms[best])
    noise -= noise.mean(axis=1, keepdims=True)
    return float(noise.max(axis=1).mean() + _SLACK * noise.std())


def _pvalue(found: Winner) -> float:
    """The smallest error at which the interval excludes the null, and no less than the raw p-value."""
    if np.isnan(found.raw.pvalue):
        return np.nan
    low, high = (
        np.log(max(found.raw.pvalue, 1e-300)),
        np.log(0.4999 if found.question.alternative != "two-sided" else 1),
    )
    for _ in range(20):
        middle = (low + high) / 2
        least, most = found.limits(np.exp(middle), found.question.alternative)
        low, high = (middle, high) if least[0] <= found.null <= most[0] else (low, middle)
    return float(max(np.exp(high), found.raw.pvalue))


def winner(estimate: Estimate, *, n_trials: int | None = None, higher_is_better: bool | None = None) -> Winner:
    """The best-scoring model's value and interval, allowing for its having been chosen from these models.

    The best raw score is too good, since luck helped to choose it. Given the other models' scores, the winner's is
    normal and truncated to where it wins. The interval inverts that law within a bound that holds for all models.

    Args:
        estimate: The scores of all the candidates, or their differences from a baseline.
        n_trials: The size of the family, if it holds trials without scores. They are taken to be like the others.
        higher_is_better: The direction. By default the metric's, and for a plain mean, higher.

    Returns:
        An `Estimate` of one model, which also has its `name` and its `raw` estimate.
        Its `prediction_interval` is what to expect of that model next.

    References:
        The hybrid interval of Andrews, Kitagawa and McCloskey.

    Examples:
        >>> import overlapstats as ovs
        >>> found = winner(ovs.mean(np.random.default_rng(0).normal(size=(500, 40)), horizon=1))
        >>> round(found.raw.value, 2), round(found.value, 2)
        (0.08, -0.06)
    """
    if not isinstance(estimate, Estimate):
        raise ValueError(f"estimate must be the Estimate of all the candidates; got a {type(estimate).__name__}.")
    if higher_is_better is None and estimate.question.metric.key == "mean":
        higher_is_better = estimate.question.higher_is_better is not False
    count = len(estimate.entries)
    n_trials = count if n_trials is None else whole("n_trials", n_trials, count)
    if not (usable := estimate.has_series & (estimate.entries.standard_error > 0)).any():
        raise ValueError(f"No model has a score per step and a standard error. {estimate.entries.problem[0] or ''}")
    scored = directed(estimate, higher_is_better).take(usable)
    sign, entries = scored.question.sign, scored.entries
    best = int((sign * entries.value).argmax())
    raw = scored.take([best], single=True)
    unit = sign * raw.standard_error * float(special.stdtrit(min(raw.df, 1e6), 0.025) / special.ndtri(0.025))
    terms = on_common_steps([scored], low_terms)[0] / raw.standard_error
    # Were the winner's score lower by one, each other model's would be lower by its slope on the winner's.
    gaps, closing = (entries.value - raw.value) / unit, 1 - terms @ terms[best] / (terms[best] @ terms[best])
    rises, falls = closing > 1e-9, closing < -1e-9
    least = (gaps[rises] / closing[rises]).max(initial=-np.inf)
    if unseen := n_trials - int(usable.sum()):
        no_skill = np.nan_to_num((raw.null - raw.value) / unit)
        least = max(least, _unseen_rival(np.delete(gaps, best), unseen, no_skill))
    selection = Selection(
        min(least, -1e-9),
        max((gaps[falls] / closing[falls]).min(initial=np.inf), 1e-9),
        n_trials,
        unseen,
        _most_luck(terms, best, n_trials),
    )
    better = "higher" if sign > 0 else "lower"
    note = f"the best of {n_trials:,} ({better} is better), allowing for that choice; its raw value is {raw.value:.4g}"
    question = replace(raw.question, notes=(note, *raw.question.notes))
    found = Winner(question, raw.entries, raw=raw, selection=selection, unit=unit)
    low, high = found.limits(question.alpha, question.alternative)
    # The limits count in errors widened to a t's quantile, but the median is in the errors themselves.
    widening = abs(unit) / raw.standard_error
    plain = replace(selection, least=selection.least * widening, most=selection.most * widening)
    value = np.clip([raw.value + plain.correction * unit / widening], low, high)
    return replace(
        found, entries=replace(raw.entries, value=value, low=low, high=high, pvalue=np.array([_pvalue(found)]))
    )
