"""One test of many scores, which uses the dependence between them. Every verdict on a family comes from it."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from overlapstats.inference.align import Aligned, common_steps
from overlapstats.inference.estimate import Estimate
from overlapstats.multiple.adjust import adjust_pvalues
from overlapstats.multiple.rotation import Noise, cosine_of, draws_of, random_turns, tail_of, unit_rows
from overlapstats.support.inputs import Array, Seed
from overlapstats.variance.base import MIN_STEPS, independent_steps

DRAWS = 3999
_MOST_JOINT = 5000  # beyond this many tests, as in a breakdown by entity, an evaluation uses Holm's method alone
_LEAST_COVER = 0.6  # a score on less of the family's steps than this has too few cosine terms of its own to rotate
_FEWEST_BEYOND = 10  # a quantile with fewer draws beyond it is too rough to use


def _can_rotate(estimates: list[Estimate]) -> list[Array]:
    """Which entries of each estimate have a series on enough of the family's steps."""
    usable = [each.has_series & (each.entries.standard_error > 0) for each in estimates]
    blocks = [
        (mask, positions, block.linear, rows)
        for each, mask in zip(estimates, usable, strict=True)
        for positions, block, rows in each.blocks()
        if mask[positions].any()
    ]
    if not blocks:
        return usable
    shared = common_steps([linear.overlap for _, _, linear, _ in blocks])[0]
    for mask, positions, linear, rows in blocks:
        weights = linear.take_weights(rows)
        steps = linear.overlap.n * independent_steps(linear.overlap, weights) / linear.overlap.independent
        mask[positions] &= (steps >= _LEAST_COVER * shared.n) & (shared.independent >= MIN_STEPS)
    return usable


@dataclass(frozen=True)
class _Rotation:
    """`terms` has a unit row for each model. The first row of `turns` is for the means."""

    terms: Array
    turns: Array
    df: int

    def step_down(self, cosines: Array, raw: Array, two_sided: bool) -> Array:
        """From the weakest model up: the chance that its own draw, or a weaker model's, reaches its statistic."""
        rows = np.c_[cosines, self.terms * np.sqrt(1 - cosines**2)[:, None]]
        statistics = np.abs(cosines) if two_sided else cosines
        order = np.argsort(-raw, kind="stable")
        count = self.turns.shape[1]
        highest = np.full(count, -np.inf, np.float32)
        by_others = np.empty(len(rows))
        each_model = chain.from_iterable(draws for _, draws in draws_of(rows[order], self.turns))
        for model, own in zip(order, each_model, strict=True):
            own = np.abs(own) if two_sided else own
            np.maximum(highest, own, out=highest)
            statistic = float(statistics[model])
            by_others[model] = np.count_nonzero(highest >= statistic) - np.count_nonzero(own >= statistic)
        # The chance of its own draw is known exactly, so only the others' share is simulated.
        adjusted: Array = np.maximum(raw + by_others / count, 1 / (count + 1))
        strongest_first = order[::-1]
        adjusted[strongest_first] = np.maximum.accumulate(adjusted[strongest_first])
        return adjusted

    def multiplicity(self, alpha: float, two_sided: bool) -> float:
        """The models count as this many in Bonferroni's rule. The terms are a null sample, whatever the means."""
        alpha = min(max(alpha, _FEWEST_BEYOND / self.turns.shape[1]), 0.5)
        turns = self.turns[1:] / np.sqrt(1 - self.turns[0] ** 2)
        highest = np.full(turns.shape[1], -np.inf, np.float32)
        for _, draws in draws_of(self.terms, turns):
            np.maximum(highest, (np.abs(draws) if two_sided else draws).max(axis=0), out=highest)
        critical = float(np.quantile(highest, 1 - alpha))
        level = float(tail_of(critical, self.df - 1)) * (2 if two_sided else 1)
        return float(np.clip(alpha / max(level, alpha / len(self.terms)), 1, len(self.terms)))


class Joint:
    """The entries of some estimates, in order, as one family of `n_trials` tests.

    Entries that cannot be rotated with the others, and trials that are not among them, count as by Bonferroni.

    Attributes:
        raw: Each entry's own p-value for the alternative.
    """

    def __init__(
        self,
        estimates: list[Estimate],
        alternative: str = "two-sided",
        n_trials: int | None = None,
        n_resamples: int = DRAWS,
        rng: Seed = 0,
    ) -> None:
        self.raw = np.concatenate([each.pvalues_for(alternative) for each in estimates])
        self._two_sided = alternative == "two-sided"
        self._n_trials = n_trials or len(self.raw)
        estimates = [each.excess or each for each in estimates]
        usable = _can_rotate(estimates)
        self._members = np.concatenate(usable)
        self._rotation = None
        if self._members.sum() < 2:
            return
        members = [each.take(mask) for each, mask in zip(estimates, usable, strict=True) if mask.any()]
        effects = [
            (each.entries.value - np.nan_to_num(each.entries.null)) / each.entries.standard_error for each in members
        ]
        self._effects = np.concatenate(effects) * (-1 if alternative == "less" else 1)
        noise = Noise.of(Aligned(members))
        terms = noise.axes(unit_rows(noise.terms) * (-1 if alternative == "less" else 1), self._effects)
        turns = random_turns(terms.shape[1] + 1, noise.df, n_resamples, len(terms), rng)
        self._rotation = _Rotation(terms, turns, noise.df)

    @property
    def _share(self) -> float:
        """The part of the error that the rotated entries may spend."""
        return float(self._members.sum() / self._n_trials)

    def adjusted(self) -> Array:
        """The step-down test's p-values, or Holm's where those are lower."""
        adjusted: Array = adjust_pvalues(self.raw, n_trials=self._n_trials)
        raw = self.raw[self._members]
        if self._rotation is None or np.isnan(raw).any():
            return adjusted
        if self._two_sided:
            cosines = np.sign(self._effects) * cosine_of(raw / 2, self._rotation.df)
        else:
            cosines = cosine_of(raw, self._rotation.df)
        stepped = self._rotation.step_down(cosines, raw, self._two_sided) / self._share
        adjusted[self._members] = np.minimum(adjusted[self._members], stepped)
        return adjusted

    def multiplicities(self, alpha: float) -> Array:
        """What each entry's error must be divided by, for all their intervals to hold at once."""
        found = np.full(len(self.raw), float(self._n_trials))
        if self._rotation is not None:
            found[self._members] = self._rotation.multiplicity(alpha * self._share, self._two_sided) / self._share
        return found


def agreeing_levels(alpha: float, multiplicities: Array, raw: Array, adjusted: Array) -> Array:
    """The error at which to take each entry's limits, so that they exclude the null exactly if the test rejects it.

    That is the joint level, except where stepping down decides otherwise. There it is the bar of that step.
    """
    joint = alpha / multiplicities
    return np.where((raw <= joint) == (adjusted <= alpha), joint, alpha * raw / adjusted)


def joint_pvalues(estimates: list[Estimate]) -> Array:
    """Adjusted p-values for all the entries of some estimates, under the alternative that they were made with."""
    raw = np.concatenate([each.entries.pvalue for each in estimates])
    if not 1 < len(raw) <= _MOST_JOINT or np.isnan(raw).all():
        return np.asarray(adjust_pvalues(raw))
    return Joint(estimates, estimates[0].question.alternative).adjusted()


def thresholds(raw: Array, adjusted: Array, alpha: float) -> Array:
    """The bar that the adjustment holds each raw p-value to. It lies under that bar exactly if it is significant."""
    bars = np.asarray(alpha * raw / adjusted)
    kept = adjusted > alpha
    if kept.any():  # a p-value that was capped at 1 would otherwise get too high a bar
        bars[kept] = np.minimum(bars[kept], bars[kept][raw[kept].argmin()])
    return bars
